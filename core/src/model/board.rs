//! What a conversation sees of the ledger: the `/tasks` board, and the `/status` snapshot.

use serde::{Deserialize, Serialize};

use super::flow::Flow;
use super::ids::TaskId;
use super::job::Job;
use super::task::Task;

/// Which tasks a board is drawn from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum View {
    #[default]
    Own,
    EveryChat,
    ChildrenOf(TaskId),
}

/// A session's own tasks: active first, then undelivered, then recently ended.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Board {
    /// One page of rows. A cron job has one row, for its latest run, and a tree has one, for its root.
    pub tasks: Vec<Task>,
    /// How many rows come before this page.
    pub offset: usize,
    /// How many rows come after it.
    pub more: usize,
    /// How many of the session's tasks are active.
    pub active: usize,
    /// Whether there were too many tasks to read, so that the counts are lower bounds.
    pub truncated: bool,
    /// Its flows that are waiting or blocked.
    pub flows: Vec<Flow>,
    /// Its jobs that are late.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub late_jobs: Vec<Job>,
    /// How many tasks are shown only in an ancestor's row.
    #[serde(skip)]
    pub(crate) folded: usize,
    #[serde(skip)]
    pub(crate) view: View,
    /// Present only when the session has nothing of its own to show.
    pub agent: Option<AgentCounts>,
}

/// What a chat may know of its agent's other tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AgentCounts {
    /// Queued or running.
    pub active: u64,
    /// All of them.
    pub total: u64,
}

/// The shortest true account of a session's work.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Snapshot {
    /// How many of its tasks are active.
    pub active: usize,
    /// How many failed recently; zero while any is active.
    pub recent_failures: usize,
    /// The newest active task; else the latest recent failure; else the latest to end recently.
    pub focus: Option<Task>,
    /// Present only when there is no focus.
    pub agent: Option<AgentCounts>,
}
