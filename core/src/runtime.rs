//! The contract between the ledger and whatever runs the work.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::macros::stored_as_json;
use crate::sweep::Mode;
use crate::{Registry, Result, Task, TaskId};

/// Observes and stops one kind of work: local processes, or the futures of an embedding host.
///
/// A process that lacks the runtime named in a task's [`Handle`] never calls that task lost.
#[async_trait]
pub trait Runtime: Send + Sync {
    /// The name that handles use for this runtime.
    fn name(&self) -> &str;

    /// Whether the work is still there.
    async fn probe(&self, work: &Value) -> Liveness;

    /// Stops the work, and says what really happened.
    async fn stop(&self, work: &Value) -> Stop;

    /// Records outcomes that never reached the ledger, and returns the tasks that they end. It runs before anything
    /// is called lost. Under [`Mode::Preview`] it changes nothing.
    async fn recover(&self, _registry: &Registry, _mode: Mode) -> Result<Vec<TaskId>> {
        Ok(Vec::new())
    }

    /// The runtime's own part of a sweep. Returns how many finished or orphaned sessions it closed.
    async fn tidy(&self, _registry: &Registry, _mode: Mode) -> Result<u64> {
        Ok(0)
    }

    /// Removes what it keeps for tasks that have been pruned.
    async fn forget(&self, _tasks: &[TaskId]) {}

    /// The last few KiB of the task's output, if this runtime keeps it.
    async fn log_tail(&self, _task: &Task) -> Option<String> {
        None
    }
}

/// Names a piece of work in terms that its [`Runtime`] understands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Handle {
    /// The runtime's [`Runtime::name`].
    pub runtime: String,
    /// What is passed back to it.
    pub work: Value,
}

stored_as_json!(Handle);

impl Handle {
    /// A handle on `work`, for the runtime of this name.
    pub fn new(runtime: impl Into<String>, work: Value) -> Self {
        Self {
            runtime: runtime.into(),
            work,
        }
    }
}

/// Evidence of life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Liveness {
    /// The work is there.
    Alive,
    /// The work is known to be gone.
    Gone,
    /// This process cannot tell.
    Unknown,
}

/// What an attempt to stop work achieved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Stop {
    /// Whether work was running and is now known to have stopped.
    pub stopped: bool,
    /// A phrase for the person who asked, like `stopped 3 processes`.
    pub detail: String,
}

impl Stop {
    /// The work has stopped.
    pub fn done(detail: impl Into<String>) -> Self {
        Self {
            stopped: true,
            detail: detail.into(),
        }
    }

    /// Nothing is known to have stopped.
    pub fn not_done(detail: impl Into<String>) -> Self {
        Self {
            stopped: false,
            detail: detail.into(),
        }
    }
}

impl Registry {
    pub(crate) fn runtime_of(&self, handle: &Handle) -> Option<Arc<dyn Runtime>> {
        self.runtimes()
            .iter()
            .find(|runtime| runtime.name() == handle.runtime)
            .cloned()
    }

    /// The last of a task's output, redacted: from its runtime's log, else as it was reported.
    pub async fn log_tail(&self, task: &Task) -> Option<String> {
        for runtime in self.runtimes() {
            if let Some(tail) = runtime.log_tail(task).await {
                return Some(self.settings().redactor.redact(&tail));
            }
        }
        task.log_tail.clone()
    }
}
