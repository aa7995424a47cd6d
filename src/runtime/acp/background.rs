//! The work that an agent leaves running when it answers.

use std::collections::BTreeMap;
use std::time::Duration;

use agent_client_protocol::v1::schema::{Meta, ToolCall, ToolCallId, ToolCallStatus, ToolKind};
use serde::Deserialize;
use serde_json::json;
use taskbell_core::{Text, phrase};

use crate::runtime::os::Process;
use crate::runtime::process::unblock;

/// The notification that carries a [`ClaudeMessage`].
pub const CLAUDE_MESSAGE: &str = "_claude/sdkMessage";
/// How long a process that was left behind has to end by itself.
const LINGERING: Duration = Duration::from_secs(1);

/// Asks for each [`ClaudeMessage`]. Other agents pass over what is not addressed to them.
pub fn subscription() -> Meta {
    let system = |subtype| json!({ "type": "system", "subtype": subtype });
    let wanted = json!({ "emitRawSDKMessages": [
        system("background_tasks_changed"),
        system("task_notification"),
        system("session_state_changed"),
        { "type": "result" },
    ] });
    Meta::from_iter([("claudeCode".to_owned(), wanted)])
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ClaudeMessage {
    System(ClaudeEvent),
    /// The end of a turn, which may be one that Claude took by itself.
    Result {
        is_error: bool,
        #[serde(default)]
        result: String,
    },
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum ClaudeEvent {
    BackgroundTasksChanged { tasks: Vec<ClaudeTask> },
    TaskNotification { status: String, summary: String },
    SessionStateChanged { state: String },
}

#[derive(Deserialize)]
pub struct ClaudeTask {
    description: String,
    /// Claude's own housekeeping.
    #[serde(default)]
    ambient: bool,
}

/// What the agent has said of work that outlives the turn.
///
/// Codex leaves such a command's tool call in progress. Claude completes the call at once, and tells of the work only
/// in messages of its own, which a session has to ask for.
#[derive(Default)]
pub struct Background {
    /// The commands that have not ended, by tool call, and whether each has begun.
    commands: BTreeMap<String, (String, bool)>,
    tasks: Vec<String>,
    /// Claude takes another turn by itself when one of its tasks ends.
    may_follow_up: bool,
    is_in_a_turn: bool,
    /// What has failed since the agent answered.
    failed: Vec<Text>,
}

impl Background {
    pub(super) fn call_made(&mut self, call: &ToolCall) {
        if call.kind == ToolKind::Execute {
            self.commands
                .insert(call.tool_call_id.to_string(), (call.title.clone(), false));
            self.call_changed(&call.tool_call_id, call.status);
        }
    }

    pub(super) fn call_changed(&mut self, call: &ToolCallId, status: ToolCallStatus) {
        let call = call.to_string();
        match status {
            ToolCallStatus::Pending => {}
            ToolCallStatus::InProgress => {
                self.commands
                    .entry(call)
                    .and_modify(|(_, has_begun)| *has_begun = true);
            }
            ToolCallStatus::Failed => self
                .failed
                .extend(self.commands.remove(&call).map(|(title, _)| title.into())),
            _ => drop(self.commands.remove(&call)),
        }
    }

    pub(super) fn hear(&mut self, event: ClaudeEvent) {
        match event {
            ClaudeEvent::BackgroundTasksChanged { tasks } => {
                let tasks = tasks.into_iter().filter(|task| !task.ambient);
                self.tasks = tasks.map(|task| task.description).collect();
                self.may_follow_up |= !self.tasks.is_empty();
            }
            ClaudeEvent::TaskNotification { status, summary } => {
                self.failed
                    .extend((status == "failed").then(|| summary.into()));
            }
            ClaudeEvent::SessionStateChanged { state } => self.is_in_a_turn = state != "idle",
        }
    }

    /// The agent has seen whatever failed so far, and its answer allows for that.
    pub(super) fn answered(&mut self) {
        self.failed.clear();
    }

    pub fn running(&self) -> Vec<Text> {
        let begun = self.commands.values().filter(|(_, has_begun)| *has_begun);
        begun
            .map(|(title, _)| title)
            .chain(&self.tasks)
            .map(Text::from)
            .collect()
    }

    pub(super) fn failed(&self) -> &[Text] {
        &self.failed
    }

    pub(super) fn may_follow_up(&self) -> bool {
        self.may_follow_up
    }

    pub fn is_busy(&self) -> bool {
        !self.running().is_empty() || self.may_follow_up && self.is_in_a_turn
    }
}

/// Finds the processes that an agent detaches, as with `nohup … &`. This process adopts them.
pub struct Orphans {
    before: Vec<Process>,
}

impl Orphans {
    pub async fn from_now() -> Self {
        Self {
            before: unblock(Process::own_children).await,
        }
    }

    /// Names them for a person, if there are any. They are not waited for, since many are daemons.
    pub async fn lingering(&self) -> Option<Text> {
        let count = async || {
            let children = unblock(Process::own_children).await;
            children
                .iter()
                .filter(|child| !self.before.contains(child))
                .count()
        };
        if count().await == 0 {
            return None;
        }
        tokio::time::sleep(LINGERING).await;
        match count().await {
            0 => None,
            1 => Some(phrase!("stored-part-detached-one").into()),
            many => Some(phrase!("stored-part-detached", count = many).into()),
        }
    }
}
