//! What callers get back about tasks.

use serde::{Deserialize, Serialize};

use super::delivery::Delivery;
use super::ids::TaskId;
use super::query::Cursor;
use super::task::Task;
use super::work::Stop;

/// The answer to a request to create a task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Created {
    /// The task as it now stands.
    pub task: Task,
    /// False if it was there already.
    pub is_new: bool,
}

impl Created {
    /// An answer as a remote ledger gave it.
    pub fn new(task: Task, is_new: bool) -> Self {
        Self { task, is_new }
    }
}

/// A task with the story of its notices.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TaskDetail {
    /// The task.
    #[serde(flatten)]
    pub task: Task,
    /// Its notices, oldest first.
    pub deliveries: Vec<Delivery>,
}

/// Some tasks, newest first.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page {
    /// The tasks.
    pub tasks: Vec<Task>,
    /// Present if there are more.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub next_cursor: Option<Cursor>,
}

/// A cancelled task, and what really stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Cancellation {
    /// The task as it now stands.
    #[serde(flatten)]
    pub task: Task,
    /// One entry for the task, then one for each descendant that was active.
    pub stops: Vec<StoppedTask>,
}

/// What became of one task's work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StoppedTask {
    /// The task.
    pub task_id: TaskId,
    /// What stopped.
    #[serde(flatten)]
    pub stop: Stop,
}
