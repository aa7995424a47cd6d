//! The course of one turn: all that the agent sends meanwhile, and what that makes of its stop reason. An agent also
//! answers `end_turn` when its model failed, when it was refused what it needed, and when its work still runs.

use std::collections::HashMap;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    ContentBlock, Meta, Plan, PlanEntryStatus, RequestPermissionOutcome, RequestPermissionRequest,
    SessionUpdate, StopReason, ToolCall, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use agent_client_protocol::{Error, ErrorCode};
use serde_json::Value;
use taskbell_commands::agents::error_in_words;
use taskbell_core::{Ending, Redactor, Text, limits, phrase};
use tokio::sync::watch;
use tokio::time::timeout;

use super::background::{Background, ClaudeMessage};
use super::{Fault, Turn, Update, cause, questions};
use crate::config::Permissions;

/// An agent that has not begun to follow up on finished work by now is not going to.
const FOLLOW_UP_PATIENCE: Duration = Duration::from_secs(2);

/// The turn under way, which gets whatever the agent sends. Clones share it.
#[derive(Clone, Default)]
pub struct Current(watch::Sender<Option<Course>>);

impl Current {
    pub fn begin(&self, turn: &Turn) {
        self.0.send_replace(Some(Course::new(turn.clone())));
    }

    pub fn take_turn(&self) -> Option<Turn> {
        Some(self.0.send_replace(None)?.turn)
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut Course) -> T) -> Option<T> {
        let mut result = None;
        self.0
            .send_modify(|course| result = course.as_mut().map(change));
        result
    }

    /// Returns once the turn's background work is over, and the agent has said what it had to say about that.
    pub async fn settled(&self) {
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

/// The most things that a notice lists, and the most that it says of each.
const LISTED: usize = 3;
const ITEM: usize = 200;

pub struct Course {
    pub turn: Turn,
    pub background: Background,
    /// The calls under way, where a request for permission is to be shown. It may leave out what they said.
    calls: HashMap<ToolCallId, ToolCall>,
    refused: Vec<Text>,
    unasked: Option<Unasked>,
    /// What the agent has said of a failure that its stop reason does not show.
    failure: Option<String>,
    is_answered: bool,
}

/// The changes to files that an agent makes without asking.
#[derive(Default)]
struct Unasked {
    /// By tool call. One that it has asked about has no title.
    begun: HashMap<ToolCallId, Option<Text>>,
    made: Vec<Text>,
}

impl Unasked {
    fn call_made(&mut self, call: &ToolCall) {
        if matches!(
            call.kind,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move
        ) {
            let title = Some(call.title.as_str().into());
            self.begun.entry(call.tool_call_id.clone()).or_insert(title);
            self.call_changed(&call.tool_call_id, call.status);
        }
    }

    fn call_changed(&mut self, call: &ToolCallId, status: ToolCallStatus) {
        if status == ToolCallStatus::Completed {
            self.made.extend(self.begun.remove(call).flatten());
        }
    }
}

impl Course {
    fn new(turn: Turn) -> Self {
        Self {
            turn,
            background: Background::default(),
            calls: HashMap::new(),
            refused: Vec::new(),
            unasked: None,
            failure: None,
            is_answered: false,
        }
    }

    /// For an agent with no modes, which cannot be made to ask.
    pub fn watch_for_unasked_changes(&mut self) {
        self.unasked = Some(Unasked::default());
    }

    pub fn hear(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                let ContentBlock::Text(content) = chunk.content else {
                    return;
                };
                match &mut self.failure {
                    Some(cause) if cause.len() < limits::TEXT => cause.push_str(&content.text),
                    Some(_) => {}
                    None => self.turn.report(Update::Text(
                        content.text,
                        chunk.message_id.map(|id| id.to_string()),
                    )),
                }
            }
            SessionUpdate::ToolCall(call) => {
                self.background.call_made(&call);
                self.unasked.iter_mut().for_each(|it| it.call_made(&call));
                self.turn
                    .report(Update::Activity(call.title.clone().into()));
                if self.turn.prompt.permissions == Permissions::Ask {
                    self.calls.insert(call.tool_call_id.clone(), call);
                }
            }
            SessionUpdate::ToolCallUpdate(call) => {
                if let Some(status) = call.fields.status {
                    self.background.call_changed(&call.tool_call_id, status);
                    (self.unasked.iter_mut())
                        .for_each(|it| it.call_changed(&call.tool_call_id, status));
                }
                if let Some(ToolCallStatus::Completed | ToolCallStatus::Failed) = call.fields.status
                {
                    self.calls.remove(&call.tool_call_id);
                } else if let Some(known) = self.calls.get_mut(&call.tool_call_id) {
                    known.update(call.fields);
                }
            }
            SessionUpdate::Plan(plan) => {
                if let Some(step) = current_step(&plan) {
                    self.turn.report(Update::Activity(step));
                }
            }
            // Codex flags a failure here, and then gives the cause as if it were its answer.
            SessionUpdate::SessionInfoUpdate(info) => {
                match info.meta.as_ref().and_then(codex_status) {
                    Some("systemError") => {
                        self.failure = self.failure.take().or(Some(String::new()))
                    }
                    Some("active") => self.failure = None,
                    _ => {}
                }
            }
            _ => {}
        }
    }

    pub fn hear_claude(&mut self, message: ClaudeMessage) {
        match message {
            ClaudeMessage::System(event) => self.background.hear(event),
            ClaudeMessage::Result { is_error, result } if self.is_answered => {
                self.failure = is_error.then_some(result)
            }
            ClaudeMessage::Result { .. } => {}
        }
    }

    pub fn decide(&mut self, request: &RequestPermissionRequest) -> RequestPermissionOutcome {
        if self.turn.cancel.is_cancelled() {
            return RequestPermissionOutcome::Cancelled;
        }
        let decision =
            questions::decide(request, self.turn.prompt.permissions == Permissions::Grant);
        self.decided(request, questions::action(request), decision.is_granted);
        decision.outcome
    }

    /// If the chat is to decide, completes `request` with all that is known of its call, and returns the turn.
    pub fn refer_to_chat(&mut self, request: &mut RequestPermissionRequest) -> Option<Turn> {
        if let Some(known) = self.calls.get_mut(&request.tool_call.tool_call_id) {
            known.update(std::mem::take(&mut request.tool_call.fields));
            request.tool_call = ToolCallUpdate::from(known.clone());
        }
        (self.turn.prompt.permissions == Permissions::Ask && !self.turn.cancel.is_cancelled())
            .then(|| self.turn.clone())
    }

    pub fn decided(&mut self, request: &RequestPermissionRequest, action: Text, is_granted: bool) {
        let verdict = if is_granted {
            phrase!("stored-agent-granted", action = &action)
        } else {
            phrase!("stored-agent-denied", action = &action)
        };
        self.turn.report(Update::Activity(verdict.into()));
        if let Some(unasked) = &mut self.unasked {
            unasked
                .begun
                .insert(request.tool_call.tool_call_id.clone(), None);
        }
        if !is_granted {
            self.background
                .call_changed(&request.tool_call.tool_call_id, ToolCallStatus::Completed);
            if !self.refused.contains(&action) {
                self.refused.push(action);
            }
        }
    }

    /// Takes the answer to the prompt. Returns the turn's end, unless all went well so far.
    pub fn answered(&mut self, answer: Result<StopReason, Error>) -> Option<Update> {
        self.is_answered = true;
        self.background.answered();
        let error = match answer {
            Ok(StopReason::EndTurn) => return self.failed(),
            // Codex takes a refusal for an order to stop.
            Ok(StopReason::Cancelled)
                if !self.refused.is_empty() && !self.turn.cancel.is_cancelled() =>
            {
                phrase!("stored-agent-not-permitted", things = listed(&self.refused)).into()
            }
            Ok(StopReason::Cancelled) => return Some(Update::End(Ending::Cancelled, None)),
            Ok(StopReason::Refusal) => phrase!("stored-agent-refused").into(),
            Ok(StopReason::MaxTokens) => phrase!("stored-agent-out-of-tokens").into(),
            Ok(StopReason::MaxTurnRequests) => phrase!("stored-agent-out-of-requests").into(),
            Ok(_) => phrase!("stored-agent-unknown-stop").into(),
            Err(error) if error.code == ErrorCode::AUTH_REQUIRED => {
                Fault::NotSignedIn(cause(&error).map(Text::from)).text()
            }
            Err(error) => return Some(failure(cause(&error))),
        };
        Some(Update::failed(error))
    }

    /// The end of a turn that went well up to its answer, and has left `unfinished` work.
    pub fn conclude(&self, unfinished: &[Text]) -> Update {
        if let Some(failed) = self.failed() {
            return failed;
        }
        let some = |things: &[Text]| (!things.is_empty()).then(|| listed(things));
        let fate = |things: Text| {
            if self.turn.prompt.keeps_agent {
                phrase!("stored-agent-work-running", things = things)
            } else {
                phrase!("stored-agent-work-stopped", things = things)
            }
        };
        let unasked = self.unasked.as_ref().and_then(|it| some(&it.made));
        let caveats = [
            unasked.map(|things| phrase!("stored-agent-unasked", things = things)),
            some(&self.refused).map(|things| phrase!("stored-agent-was-refused", things = things)),
            some(self.background.failed())
                .map(|things| phrase!("stored-agent-work-failed", things = things)),
            some(unfinished).map(fate),
        ];
        let caveats = Text::join(caveats.into_iter().flatten(), "\n");
        if caveats.is_empty() {
            Update::End(Ending::Succeeded, None)
        } else {
            Update::Blocked(caveats)
        }
    }

    fn failed(&self) -> Option<Update> {
        let cause = error_in_words(self.failure.as_ref()?);
        Some(failure(Some(cause).filter(|cause| !cause.is_empty())))
    }
}

fn failure(cause: Option<String>) -> Update {
    match cause {
        Some(cause) => Update::failed(phrase!("stored-agent-error", cause = cause)),
        None => Update::Unexplained(phrase!("stored-agent-error-unexplained").into()),
    }
}

/// The first few `things`, on one line.
pub fn listed(things: &[Text]) -> Text {
    // Half a secret would be missed later. The agent has this process's environment.
    let mut redactor = Redactor::default();
    redactor.add_variables(std::env::vars_os());
    let cut = |thing: &Text| thing.map(|it| redactor.redact(it)).excerpt(ITEM);
    let shown = things.iter().take(LISTED).map(cut);
    let shown = Text::join(shown, "; ");
    match things.len().saturating_sub(LISTED) {
        0 => shown,
        more => phrase!("stored-part-more-things", things = shown, count = more).into(),
    }
}

fn codex_status(meta: &Meta) -> Option<&str> {
    meta.get("codex")?
        .pointer("/threadStatus/type")
        .and_then(Value::as_str)
}

fn current_step(plan: &Plan) -> Option<Text> {
    let is_done = |status: &PlanEntryStatus| *status == PlanEntryStatus::Completed;
    let step = plan.entries.iter().find(|entry| !is_done(&entry.status))?;
    let done = plan
        .entries
        .iter()
        .filter(|entry| is_done(&entry.status))
        .count();
    Some(
        phrase!(
            "stored-plan-step",
            done = done,
            total = plan.entries.len(),
            step = &step.content
        )
        .into(),
    )
}
