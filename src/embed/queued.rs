use std::sync::{Arc, Weak};

use taskbell_core::{Error, Result, TaskId, phrase};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::futures::Presence;
use super::handle::Report;
use super::{Progress, TaskHandle};

/// Stands for work that waits for its turn. If it is dropped without [`QueuedTask::begin`], the task fails.
#[must_use = "dropping it fails the task"]
pub struct QueuedTask {
    progress: Progress,
    /// Weak, since a cancel waits for the work to let go, and there is no work yet.
    presence: Weak<Presence>,
    stop: CancellationToken,
    report: Option<oneshot::Sender<Report>>,
    /// Starts the timeout.
    begun: CancellationToken,
}

impl QueuedTask {
    pub(super) fn new(mut handle: TaskHandle, begun: CancellationToken) -> Self {
        Self {
            progress: handle.progress.clone(),
            presence: Arc::downgrade(&handle.presence),
            stop: handle.presence.stop.clone(),
            report: handle.report.take(),
            begun,
        }
    }

    /// The task's id.
    pub fn id(&self) -> &TaskId {
        self.progress.id()
    }

    /// Where the host says what it waits for, such as its place in the queue.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Completes when the task has ended while it waited: it was cancelled, or taskbell is shutting down.
    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// Records the task as running. Its timeout counts from now.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if it ended while it waited, so that the work should not be done, and
    /// [`Error::Unavailable`] if the ledger cannot be written.
    pub async fn begin(self) -> Result<TaskHandle> {
        let ended = || Error::refused(phrase!("stored-host-never-began", id = self.id().short()));
        let presence = self
            .presence
            .upgrade()
            .filter(|_| !self.stop.is_cancelled());
        let presence = presence.ok_or_else(ended)?;
        let task = self.progress.registry.tasks().start(self.id()).await?;
        if !task.is_active() {
            return Err(ended());
        }
        self.begun.cancel();
        Ok(TaskHandle {
            progress: self.progress,
            presence,
            report: self.report,
        })
    }
}
