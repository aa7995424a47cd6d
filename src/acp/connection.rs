//! The protocol: one session on one agent, a turn at a time.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, Implementation, InitializeRequest, LoadSessionRequest,
    NewSessionRequest, PermissionOptionKind, Plan, PlanEntryStatus, PromptRequest,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionId, SessionNotification, SessionUpdate, StopReason,
    TextContent,
};
use agent_client_protocol::{Agent, ByteStreams, Client, is_incoming_transport_closed};
use taskbell_core::{Ending, text};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::{Turn, Update};
use crate::process::GRACE;

/// Why an agent can take no more turns.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("The agent closed the connection without answering.")]
    Closed,
    #[error("The agent did not answer the cancel, so it was stopped.")]
    IgnoredCancel,
    #[error("The agent did not open a session: {0}")]
    NoSession(String),
}

pub struct Connection {
    cwd: PathBuf,
    /// The agent's id for the session. One that is there at the start is loaded, if the agent can do that.
    pub acp_id: watch::Sender<Option<String>>,
    /// The turn under way, which gets whatever the agent sends.
    turn: Arc<watch::Sender<Option<Turn>>>,
}

impl Connection {
    pub fn new(cwd: PathBuf, acp_id: Option<String>) -> Self {
        Self {
            cwd,
            acp_id: watch::Sender::new(acp_id),
            turn: Arc::default(),
        }
    }

    pub fn report(&self, update: Update) {
        if let Some(turn) = &*self.turn.borrow() {
            turn.report(update);
        }
    }

    pub fn take_turn(&self) -> Option<Turn> {
        self.turn.send_replace(None)
    }

    pub async fn serve(
        &self,
        stdin: pipe::Sender,
        stdout: pipe::Receiver,
        turns: &mut UnboundedReceiver<Turn>,
    ) -> Result<(), Fault> {
        // The first turn is taken up before the session opens, so that it hears why if that fails.
        let Some(first) = turns.recv().await else {
            return Ok(());
        };
        self.turn.send_replace(Some(first.clone()));
        let is_open = Arc::new(watch::Sender::new(false));
        let (listener, asked, is_listening) = (
            Arc::clone(&self.turn),
            Arc::clone(&self.turn),
            Arc::clone(&is_open),
        );
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    // Loading a session replays its history, which is not this turn's answer.
                    if let (true, Some(turn)) = (*is_listening.borrow(), &*listener.borrow()) {
                        describe(notification.update)
                            .into_iter()
                            .for_each(|update| turn.report(update));
                    }
                    Ok(())
                },
                agent_client_protocol::on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let outcome = asked
                        .borrow()
                        .as_ref()
                        .and_then(|turn| decide(turn, request));
                    responder.respond(RequestPermissionResponse::new(
                        outcome.unwrap_or(RequestPermissionOutcome::Cancelled),
                    ))
                },
                agent_client_protocol::on_receive_request!(),
            );
        let talk = async |agent: ConnectionTo<Agent>| {
            let opened = first.cancel.run_until_cancelled(self.open(&agent)).await;
            let session =
                opened.ok_or_else(|| Fault::NoSession("it was cancelled first".into()))??;
            is_open.send_replace(true);
            let mut next = Some(first);
            while let Some(turn) = next {
                self.turn.send_replace(Some(turn.clone()));
                let end = take(&agent, &session, &turn).await?;
                self.take_turn();
                turn.report(end);
                next = tokio::select! {
                    turn = turns.recv() => turn,
                    () = agent.incoming_closed() => return Err(Fault::Closed),
                };
            }
            Ok(())
        };
        let streams = ByteStreams::new(stdin.compat_write(), stdout.compat());
        client
            .connect_with(streams, async |agent| Ok(talk(agent).await))
            .await
            .unwrap_or(Err(Fault::Closed))
    }

    async fn open(&self, agent: &ConnectionTo<Agent>) -> Result<SessionId, Fault> {
        let refused = |error: agent_client_protocol::Error| {
            if is_incoming_transport_closed(&error) {
                Fault::Closed
            } else {
                Fault::NoSession(text::one_line(&error.to_string()))
            }
        };
        let us = Implementation::new("taskbell", env!("CARGO_PKG_VERSION"));
        let hello = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
        let abilities = agent
            .send_request(hello)
            .block_task()
            .await
            .map_err(refused)?
            .agent_capabilities;
        let earlier = self.acp_id.borrow().clone();
        if let Some(id) = earlier {
            let load = || {
                agent
                    .send_request(LoadSessionRequest::new(id.clone(), &self.cwd))
                    .block_task()
            };
            if abilities.load_session && load().await.is_ok() {
                return Ok(id.into());
            }
            self.report(Update::Activity(
                "The agent had stopped and cannot load its session, so it starts afresh".into(),
            ));
        }
        let id = agent
            .send_request(NewSessionRequest::new(&self.cwd))
            .block_task()
            .await
            .map_err(refused)?
            .session_id;
        self.acp_id.send_replace(Some(id.to_string()));
        Ok(id)
    }
}

/// Sends the prompt, and returns the turn's end.
async fn take(
    agent: &ConnectionTo<Agent>,
    session: &SessionId,
    turn: &Turn,
) -> Result<Update, Fault> {
    let prompt = vec![ContentBlock::Text(TextContent::new(
        turn.prompt.text.clone(),
    ))];
    let mut answer = pin!(
        agent
            .send_request(PromptRequest::new(session.clone(), prompt))
            .block_task()
    );
    let answer = tokio::select! {
        answer = &mut answer => answer,
        () = turn.cancel.cancelled() => {
            agent.send_notification(CancelNotification::new(session.clone())).map_err(|_| Fault::Closed)?;
            tokio::time::timeout(GRACE, answer).await.map_err(|_| Fault::IgnoredCancel)?
        }
    };
    let failed = |error: &str| Update::End(Ending::Failed, Some(error.into()));
    Ok(match answer.map(|answer| answer.stop_reason) {
        Ok(StopReason::EndTurn) => Update::End(Ending::Succeeded, None),
        Ok(StopReason::Cancelled) => Update::End(Ending::Cancelled, None),
        Ok(StopReason::Refusal) => failed("The agent refused to go on."),
        Ok(StopReason::MaxTokens) => failed("The agent reached its limit of tokens."),
        Ok(StopReason::MaxTurnRequests) => {
            failed("The agent reached its limit of requests for one turn.")
        }
        Ok(_) => failed("The agent stopped for a reason that taskbell does not know."),
        Err(error) if is_incoming_transport_closed(&error) => return Err(Fault::Closed),
        Err(error) => failed(&format!("The agent reported an error: {error}")),
    })
}

/// Chooses by kind, never by name or position, and prefers what holds only this once.
fn decide(turn: &Turn, request: RequestPermissionRequest) -> Option<RequestPermissionOutcome> {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};
    if turn.cancel.is_cancelled() {
        return None;
    }
    let offered = |kinds: [PermissionOptionKind; 2]| {
        kinds
            .into_iter()
            .find_map(|kind| request.options.iter().find(|option| option.kind == kind))
    };
    let granted = offered([AllowOnce, AllowAlways]).filter(|_| turn.prompt.grant_permissions);
    let verdict = if granted.is_some() {
        "granted"
    } else {
        "refused"
    };
    let action = request
        .tool_call
        .fields
        .title
        .as_deref()
        .unwrap_or("a tool call");
    turn.report(Update::Activity(format!("Permission {verdict}: {action}")));
    let option = granted.or_else(|| offered([RejectOnce, RejectAlways]))?;
    Some(RequestPermissionOutcome::Selected(
        SelectedPermissionOutcome::new(option.option_id.clone()),
    ))
}

fn describe(update: SessionUpdate) -> Option<Update> {
    match update {
        SessionUpdate::AgentMessageChunk(chunk) => match chunk.content {
            ContentBlock::Text(content) => Some(Update::Text(
                content.text,
                chunk.message_id.map(|id| id.to_string()),
            )),
            _ => None,
        },
        SessionUpdate::ToolCall(call) => Some(Update::Activity(call.title)),
        SessionUpdate::Plan(plan) => current_step(&plan).map(Update::Activity),
        _ => None,
    }
}

fn current_step(plan: &Plan) -> Option<String> {
    let step = plan
        .entries
        .iter()
        .find(|entry| entry.status != PlanEntryStatus::Completed)?;
    let done = plan
        .entries
        .iter()
        .filter(|entry| entry.status == PlanEntryStatus::Completed)
        .count();
    Some(format!(
        "{done} of {} done: {}",
        plan.entries.len(),
        step.content
    ))
}
