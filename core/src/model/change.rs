//! The stream of changes to tasks.

use serde::{Deserialize, Serialize};

use super::macros::named_enum;
use super::task::Task;

named_enum! {
    /// What happened to a task.
    pub enum ChangeKind as "kind of change" {
        /// It was recorded.
        Created = "created",
        /// It left the queue.
        Started = "started",
        /// It reported progress.
        Progress = "progress",
        /// It began or stopped waiting for an answer.
        Question = "question",
        /// It ended, or turned out to have ended otherwise.
        Ended = "ended",
        /// Its delivery status changed.
        Delivery = "delivery",
        /// Its policy, route or files changed, or it was dismissed.
        Updated = "updated",
        /// Some changes can no longer be had, so read afresh whatever you keep. It has no task.
        Gap = "gap",
    }
}

/// One change. Of several of one kind to one task, a reader who is behind gets only the last.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Change {
    /// Its place in the stream, to resume after. The numbers rise, and skip.
    pub seq: u64,
    /// What happened.
    pub kind: ChangeKind,
    /// The task as it stood when this was read, which may be after later changes.
    pub task: Option<Task>,
}

/// Which changes to follow. By default, every task's from now on.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Watch {
    /// Start after the change with this `seq`; with 0, at the oldest that is kept.
    pub after: Option<u64>,
    /// Only the task that this lookup names.
    pub task: Option<String>,
}
