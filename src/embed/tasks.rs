use std::sync::Arc;
use std::time::Duration;

use taskbell_commands::chat::Launch;
use taskbell_core::base::Json;
use taskbell_core::route::Origin;
use taskbell_core::{NewTask, NotifyPolicy, Registry, Result, RuntimeKind, TaskId, UserId, Via};
use tokio_util::sync::CancellationToken;

use super::futures::Futures;
use super::{BoxError, Progress, QueuedTask, TaskHandle, watcher};

/// Records the host's work. It is cheap to clone, and does not keep its [`Taskbell`](super::Taskbell) running.
#[derive(Clone)]
pub struct Tasks {
    pub(super) registry: Registry,
    pub(super) futures: Arc<Futures>,
}

impl Tasks {
    /// Begins to describe a task. Chats see `title`.
    pub fn create(&self, title: impl Into<String>) -> TaskBuilder {
        TaskBuilder {
            tasks: self.clone(),
            new: NewTask::new(RuntimeKind::Cli, title),
        }
    }

    /// The ledger itself, to look tasks up, cancel them, or record work that is not a future.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }
}

/// Describes a task that runs in this process.
#[must_use = "nothing is recorded before `spawn`, `start` or `queue`"]
pub struct TaskBuilder {
    tasks: Tasks,
    new: NewTask,
}

impl TaskBuilder {
    /// The conversation whose session owns the task, and which is told how it ends. An adapter's `origin_of` gives it.
    pub fn asked_in(self, origin: Origin) -> Self {
        // With no session named, the ledger takes it that no agent asked, and would pass the inbox handler by.
        let settings = self.tasks.registry.settings();
        let session = origin
            .target()
            .map(|target| settings.session_of(origin.account_id.clone(), &target));
        self.with(|new| (new.requester_origin, new.requester_session_key) = (Some(origin), session))
    }

    /// Makes it what a [`Launcher`](crate::Launcher) must start: a task with a live card, which reports straight to
    /// the conversation that asked.
    pub fn launched_by(self, launch: &Launch) -> Self {
        let mut origin = Origin::new(&launch.conversation, Some(launch.account.id.clone()));
        origin.reply_to_id.clone_from(&launch.message_id);
        self.asked_in(origin)
            .requested_by(launch.user.clone())
            .with(|new| {
                new.requester_session_key = Some(launch.session.clone());
                new.notify_policy = Some(NotifyPolicy::StateChanges);
                new.via = Some(Via::Direct);
            })
    }

    /// The person who asked. They may cancel it wherever they may look, and are the one whom its notice can ping.
    pub fn requested_by(self, user: UserId) -> Self {
        self.with(|new| new.requester_user_id = Some(user))
    }

    /// Keeps the host's own JSON with the task, 16 KiB at most. No chat is shown it.
    pub fn metadata(self, metadata: serde_json::Value) -> Self {
        self.with(|new| new.metadata = Some(Json(metadata)))
    }

    /// Stops it as timed out once it has run this long.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|new| {
            new.timeout_ms = Some(
                timeout
                    .as_nanos()
                    .div_ceil(1_000_000)
                    .try_into()
                    .unwrap_or(u64::MAX),
            )
        })
    }

    /// Sets any other field, such as the notify policy, the runtime (`cli` unless set) or a parent. The task is
    /// backed by this process, and `queue` says whether it waits, so `status`, `lease_ms` and `handle` have no effect.
    pub fn with(mut self, change: impl FnOnce(&mut NewTask)) -> Self {
        change(&mut self.new);
        self
    }

    /// Records the task as running, for work that the host drives itself.
    ///
    /// # Errors
    ///
    /// Any of [`TaskService::create`](crate::service::TaskService::create)'s, and
    /// [`Error::Refused`](crate::Error::Refused) after a shutdown or if its run id has a task already.
    pub async fn start(self) -> Result<TaskHandle> {
        watcher::start(self.tasks.registry, self.tasks.futures, self.new, None).await
    }

    /// Records the task as queued, for work that waits for its turn. It shows on the board and can be cancelled.
    ///
    /// # Errors
    ///
    /// As for [`TaskBuilder::start`].
    pub async fn queue(self) -> Result<QueuedTask> {
        let begun = CancellationToken::new();
        let handle = watcher::start(
            self.tasks.registry,
            self.tasks.futures,
            self.new,
            Some(begun.clone()),
        )
        .await?;
        Ok(QueuedTask::new(handle, begun))
    }

    /// Records the task as running, and runs `work` in the background.
    ///
    /// `Ok` holds the summary of a success; an error or a panic is a failure. When the task is cancelled or times
    /// out, or taskbell shuts down, the future is dropped.
    ///
    /// # Errors
    ///
    /// As for [`TaskBuilder::start`]; `work` is then never called.
    pub async fn spawn<F>(self, work: impl FnOnce(Progress) -> F + Send + 'static) -> Result<TaskId>
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        Ok(self.start().await?.spawn(work))
    }
}
