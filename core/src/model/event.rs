//! News for an agent, and the way to wake one.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::clock::Timestamp;
use super::error::Result;
use super::ids::{AgentId, EventId, TaskId};
use super::macros::named_enum;
use super::session_key::SessionKey;
use super::task::Task;
use super::text_format::TextFormat;

named_enum! {
    /// What an agent is being told.
    pub enum EventKind as "kind of event" {
        /// How a task ended. A reply is posted in its chat.
        Result = "result",
        /// The chat could not be told. Acknowledging this does not clear the failure.
        Undelivered = "undelivered",
        /// A running task has gone quiet.
        Stall = "stall",
    }
}

/// News for an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// What to acknowledge. It is the same each time the event is offered.
    pub id: EventId,
    /// What it is about.
    pub kind: EventKind,
    /// The session that is told.
    pub session_key: SessionKey,
    /// The news in words, cut to the size of a chat message.
    pub text: String,
    /// The task as it now stands, uncut.
    pub task: Task,
    /// How many of the task's siblings the agent has yet to be given. They are its parent's other children, or else
    /// the tasks that answer the same message. Only the last says 0, and it is the same each time the event is offered.
    #[serde(default)]
    pub remaining: u64,
    /// The other tasks that an answer to this event stands for: the descendants that it gathers and, if it is the last
    /// of its siblings, those that have had no reply. There are 200 at most, and any that did not succeed come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<Task>,
}

/// An event as the ledger keeps it.
pub(crate) struct StoredEvent {
    pub event_id: EventId,
    pub task_id: TaskId,
    pub delivery_id: i64,
    pub kind: EventKind,
    pub agent_id: AgentId,
    pub session_key: SessionKey,
    pub hidden_until: Timestamp,
    pub wake_at: Timestamp,
    pub acknowledged_at: Option<Timestamp>,
    pub text: String,
    /// Only a result has its task's.
    pub sibling_key: Option<String>,
    /// Fixed when the event is first given out.
    pub remaining: Option<i64>,
    /// The reply, or nothing but an empty text for silence.
    pub answer: Option<String>,
}

/// Wakes an agent with an event. A session has one wake at a time. A wake that fails, or outlasts `handoff_deadline`, comes again at the next heartbeat.
#[async_trait]
pub trait InboxHandler: Send + Sync {
    /// Gives the agent its turn. The future is dropped at the deadline.
    async fn wake(&self, event: &Event)
    -> Result<Answer, Box<dyn std::error::Error + Send + Sync>>;

    /// The handler to wake instead, if the agent takes all that waits in one turn.
    fn batches(&self) -> Option<&dyn BatchHandler> {
        None
    }
}

/// Wakes an agent with the events that wait for one session and that one reply can answer, 20 at most.
#[async_trait]
pub trait BatchHandler: Send + Sync {
    /// Gives the agent one turn for these events, oldest first. Its answer stands for them all.
    async fn wake_for_all(
        &self,
        events: &[Event],
    ) -> Result<Answer, Box<dyn std::error::Error + Send + Sync>>;
}

/// What came of a wake.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Handled: post this in the task's chat.
    Reply(String),
    /// The same, written in this format whatever the agent's usual one.
    ReplyIn(TextFormat, String),
    /// Handled: say nothing.
    Silence,
    /// The agent has the event, and will acknowledge it itself.
    Later,
}
