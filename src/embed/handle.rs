//! What the host's work holds while it waits and while it runs.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use taskbell_commands::{Ledger, asking};
use taskbell_core::question::{NewQuestion, Question};
use taskbell_core::{Ending, Error, Finish, Registry, Result, TaskId, phrase};
use tokio::io::AsyncRead;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::futures::Presence;

/// Any error of the host's own.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// How the work says that it ended.
pub(super) struct Report {
    pub finish: Finish,
    /// Told once the end is recorded.
    pub waiter: oneshot::Sender<()>,
}

fn panicked() -> Finish {
    Finish::with_error(Ending::Failed, phrase!("stored-host-panicked"))
}

/// Stands for running work. If it is dropped without [`TaskHandle::finish`], by a panic or otherwise, the task fails.
#[must_use = "dropping it fails the task"]
pub struct TaskHandle {
    pub(super) progress: Progress,
    pub(super) presence: Arc<Presence>,
    pub(super) report: Option<oneshot::Sender<Report>>,
}

impl TaskHandle {
    /// The task's id.
    pub fn id(&self) -> &TaskId {
        self.progress.id()
    }

    /// Where the work says how far it has got.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Completes when the task has ended without its work: it was cancelled or timed out, or taskbell is shutting
    /// down. Stop the work then, and drop the handle; a cancel says that the work stopped only once that is done.
    pub async fn stopped(&self) {
        self.presence.stop.cancelled().await;
    }

    /// Records how the work ended, unless the task has ended already, and waits until that is on disk.
    ///
    /// Text past the ledger's limit is cut. While the ledger cannot be written, this keeps trying until shutdown,
    /// even if the caller stops waiting.
    pub async fn finish(mut self, finish: Finish) {
        let _ = self.report(finish).await;
    }

    /// Runs `work` in the background, as [`TaskBuilder::spawn`](super::TaskBuilder::spawn) does.
    pub fn spawn<F>(self, work: impl FnOnce(Progress) -> F + Send + 'static) -> TaskId
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        self.spawn_then(Finish::succeeded, work)
    }

    /// As [`TaskHandle::spawn`], for work whose summary is Markdown.
    pub fn spawn_markdown<F>(self, work: impl FnOnce(Progress) -> F + Send + 'static) -> TaskId
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        self.spawn_then(|summary| Finish::succeeded(summary).in_markdown(), work)
    }

    fn spawn_then<F>(
        self,
        success: fn(String) -> Finish,
        work: impl FnOnce(Progress) -> F + Send + 'static,
    ) -> TaskId
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        let (id, progress) = (self.id().clone(), self.progress().clone());
        tokio::spawn(async move {
            let ended = tokio::select! {
                biased;
                () = self.stopped() => return,
                ended = AssertUnwindSafe(async move { work(progress).await }).catch_unwind() => ended,
            };
            let report = match ended {
                Ok(Ok(summary)) => success(summary),
                Ok(Err(error)) => Finish::with_error(Ending::Failed, error.to_string()),
                // A panic's message is for the host's log: it may hold anything.
                Err(_) => panicked(),
            };
            self.finish(report).await;
        });
        id
    }

    fn report(&mut self, finish: Finish) -> oneshot::Receiver<()> {
        let (waiter, recorded) = oneshot::channel();
        if let Some(report) = self.report.take() {
            let _ = report.send(Report { finish, waiter });
        }
        recorded
    }
}

impl Drop for TaskHandle {
    fn drop(&mut self) {
        if std::thread::panicking() {
            drop(self.report(panicked()));
        }
    }
}

/// Reports a task's progress, and asks its questions. Its clones may go to other futures and threads.
#[derive(Clone)]
pub struct Progress {
    pub(super) registry: Registry,
    pub(super) id: TaskId,
}

impl Progress {
    /// The task's id.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// Shows `text` on the board and on the task's live card, where `3/10` or `30%` draws a bar. Once the task has
    /// ended, this does nothing.
    pub async fn report(&self, text: impl Into<String>) -> Result<()> {
        self.registry
            .tasks()
            .progress(&self.id, text.into())
            .await
            .map(drop)
    }

    /// Keeps a copy of `bytes`, to go with the task's notice as the file `name`. A picture shows as one. Pass a
    /// `tokio::fs::File`, or a slice.
    ///
    /// # Errors
    ///
    /// If it is empty, over 10 MiB or the eleventh, or `name` holds a path. The notice then says that it was left out.
    pub async fn attach(&self, name: &str, bytes: impl AsyncRead + Unpin) -> Result<()> {
        self.registry
            .attachments()
            .add(&self.id, name, bytes)
            .await
            .map(drop)
    }

    /// Puts a question to the task's chat, and returns it once it has closed. Dropping the future withdraws it.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`](crate::Error::Refused) if the task has ended or no chat could answer.
    pub async fn ask(&self, question: NewQuestion) -> Result<Question> {
        asking::ask(
            &Ledger::Local(self.registry.clone()),
            self.id.as_str(),
            question,
            std::future::pending(),
        )
        .await
    }

    /// Asks for a yes or a no, and waits up to an hour. Only a yes is `true`: silence is not.
    ///
    /// # Errors
    ///
    /// As for [`Progress::ask`].
    pub async fn confirm(&self, text: impl Into<String>) -> Result<bool> {
        let question = self.ask(NewQuestion::confirm(text.into())).await?;
        Ok(question.answer.as_deref() == Some(NewQuestion::YES))
    }
}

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
