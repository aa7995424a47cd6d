//! The protocol: one session on one agent, a turn at a time.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, PromptRequest, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SessionNotification, TextContent,
};
use agent_client_protocol::{
    Agent, ByteStreams, Client, UntypedMessage, is_incoming_transport_closed,
};
use serde::Deserialize;
use taskbell_core::{Ending, phrase, text};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::background::{CLAUDE_MESSAGE, ClaudeMessage, Orphans};
use super::course::{Course, listed};
use super::session::{Opening, Session};
use super::{Fault, Turn, Update};
use crate::runtime::process::GRACE;

/// Long, because the agent's command may download it first.
const OPEN_PATIENCE: Duration = Duration::from_secs(300);
/// An agent that has not begun to follow up on finished work by now is not going to.
const FOLLOW_UP_PATIENCE: Duration = Duration::from_secs(2);

pub struct Connection {
    cwd: PathBuf,
    /// The agent's id for the session. One that is there at the start is loaded, if the agent can do that.
    pub acp_id: watch::Sender<Option<String>>,
    current: Current,
}

/// The turn under way, which gets whatever the agent sends. Clones share it.
#[derive(Clone, Default)]
struct Current(watch::Sender<Option<Course>>);

impl Current {
    fn begin(&self, turn: &Turn) {
        self.0.send_replace(Some(Course::new(turn.clone())));
    }

    fn with<T>(&self, change: impl FnOnce(&mut Course) -> T) -> Option<T> {
        let mut result = None;
        self.0
            .send_modify(|course| result = course.as_mut().map(change));
        result
    }

    /// Returns once the turn's background work is over, and the agent has said what it had to say about that.
    async fn settled(&self) {
        let mut changes = self.0.subscribe();
        let is_busy = |course: &Option<Course>| {
            course
                .as_ref()
                .is_some_and(|course| course.background.is_busy())
        };
        loop {
            drop(changes.wait_for(|course| !is_busy(course)).await);
            if self.with(|course| course.background.may_follow_up()) != Some(true)
                || timeout(FOLLOW_UP_PATIENCE, changes.wait_for(is_busy))
                    .await
                    .is_err()
            {
                return;
            }
        }
    }
}

impl Connection {
    pub fn new(cwd: PathBuf, acp_id: Option<String>) -> Self {
        Self {
            cwd,
            acp_id: watch::Sender::new(acp_id),
            current: Current::default(),
        }
    }

    pub fn report(&self, update: Update) {
        self.current.with(|course| course.turn.report(update));
    }

    pub fn take_turn(&self) -> Option<Turn> {
        Some(self.current.0.send_replace(None)?.turn)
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
        self.current.begin(&first);
        let is_open = Arc::new(AtomicBool::new(false));
        let is_listening = Arc::clone(&is_open);
        let [updated, told, asked] = std::array::from_fn(|_| self.current.clone());
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    // Loading a session replays its history, which is not this turn's answer.
                    if is_listening.load(Ordering::Relaxed) {
                        updated.with(|course| course.hear(notification.update));
                    }
                    Ok(())
                },
                agent_client_protocol::on_receive_notification!(),
            )
            .on_receive_notification(
                async move |other: UntypedMessage, _| {
                    if other.method == CLAUDE_MESSAGE
                        && let Ok(message) = ClaudeMessage::deserialize(&other.params["message"])
                    {
                        told.with(|course| course.hear_claude(message));
                    }
                    Ok(())
                },
                agent_client_protocol::on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let outcome = asked.with(|course| course.decide(&request));
                    responder.respond(RequestPermissionResponse::new(
                        outcome.unwrap_or(RequestPermissionOutcome::Cancelled),
                    ))
                },
                agent_client_protocol::on_receive_request!(),
            );
        let talk = async |agent: ConnectionTo<Agent>| {
            let session = before_prompt(&first, self.open(&agent, &first)).await?;
            is_open.store(true, Ordering::Relaxed);
            let mut next = Some(first);
            while let Some(turn) = next {
                self.current.begin(&turn);
                before_prompt(&turn, enter_mode(&agent, &session, &turn)).await?;
                let end = self.take(&agent, &session, &turn).await?;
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

    async fn open(&self, agent: &ConnectionTo<Agent>, turn: &Turn) -> Result<Session, Fault> {
        let opening = Opening {
            cwd: &self.cwd,
            earlier: self.acp_id.borrow().clone(),
            auth_method: turn.prompt.auth_method.as_deref(),
        };
        let session = opening.open(agent).await?;
        if opening.earlier.is_some() && !session.is_loaded {
            turn.report(Update::Activity(phrase!("stored-agent-afresh").into()));
        }
        self.acp_id.send_replace(Some(session.id.to_string()));
        Ok(session)
    }

    /// Sends the prompt, and returns the turn's end.
    async fn take(
        &self,
        agent: &ConnectionTo<Agent>,
        session: &Session,
        turn: &Turn,
    ) -> Result<Update, Fault> {
        let cancel = || {
            agent
                .send_notification(CancelNotification::new(session.id.clone()))
                .map_err(|_| Fault::Closed)
        };
        let orphans = Orphans::from_now().await;
        let prompt = vec![ContentBlock::Text(TextContent::new(
            turn.prompt.text.clone(),
        ))];
        let mut answer = pin!(
            agent
                .send_request(PromptRequest::new(session.id.clone(), prompt))
                .block_task()
        );
        let answer = tokio::select! {
            answer = &mut answer => answer,
            () = turn.cancel.cancelled() => {
                cancel()?;
                timeout(GRACE, answer).await.map_err(|_| Fault::IgnoredCancel)?
            }
        };
        if answer.as_ref().is_err_and(is_incoming_transport_closed) {
            return Err(Fault::Closed);
        }
        let answer = answer.map(|answer| answer.stop_reason);
        if let Some(end) = self
            .current
            .with(|course| course.answered(answer))
            .flatten()
        {
            return Ok(end);
        }
        let mut unfinished = tokio::select! {
            biased;
            unfinished = self.wait_for_background(turn) => unfinished,
            () = agent.incoming_closed() => return Err(Fault::Closed),
            () = turn.cancel.cancelled() => return cancel().map(|()| Update::End(Ending::Cancelled, None)),
        };
        unfinished.extend(orphans.lingering().await);
        self.current
            .with(|course| course.conclude(&unfinished))
            .ok_or(Fault::Closed)
    }

    /// Returns what is unfinished when the wait is over.
    async fn wait_for_background(&self, turn: &Turn) -> Vec<String> {
        let running = || {
            self.current
                .with(|course| course.background.running())
                .unwrap_or_default()
        };
        let (work, patience) = (running(), turn.prompt.background_wait);
        if patience.is_zero() {
            return work;
        }
        if !work.is_empty() {
            let patience = text::duration(patience);
            turn.report(Update::Activity(
                phrase!(
                    "stored-agent-waiting",
                    patience = patience,
                    things = listed(&work)
                )
                .into(),
            ));
        }
        let _ = timeout(patience, self.current.settled()).await;
        let mut work = running();
        if work.is_empty() && self.current.with(|course| course.background.is_busy()) == Some(true)
        {
            work.push(phrase!("stored-agent-follow-up").into());
        }
        work
    }
}

/// Runs a `step` that the protocol has no cancel for.
async fn before_prompt<T>(
    turn: &Turn,
    step: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    match turn
        .cancel
        .run_until_cancelled(timeout(OPEN_PATIENCE, step))
        .await
    {
        Some(Ok(result)) => result,
        Some(Err(_)) => Err(Fault::silent_for(OPEN_PATIENCE)),
        None => Err(Fault::NoSession(
            phrase!("stored-agent-cancelled-first").into(),
        )),
    }
}

/// This is done before every prompt, since both the config and the agent can change the mode.
async fn enter_mode(
    agent: &ConnectionTo<Agent>,
    Session { id, modes, .. }: &Session,
    turn: &Turn,
) -> Result<(), Fault> {
    let prompt = &turn.prompt;
    match modes.choose(prompt.mode.as_deref(), prompt.grant_permissions)? {
        Some(mode) => modes.enter(agent, id, mode).await?,
        None if prompt.grant_permissions || modes.ids().is_empty() => {}
        None => turn.report(Update::Activity(phrase!("stored-agent-never-asks").into())),
    }
    Ok(())
}
