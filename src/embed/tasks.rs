//! Describing the host's tasks, and recording their start and their end.

use std::sync::Arc;
use std::time::Duration;

use taskbell_commands::chat::Launch;
use taskbell_core::base::Json;
use taskbell_core::route::Origin;
use taskbell_core::{
    Ending, Error, Finish, NewTask, NotifyPolicy, Registry, Result, RuntimeKind, Status, Task,
    TaskId, UserId, Via, limits, phrase,
};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::futures::{Futures, Presence};
use super::handle::Report;
use super::{BoxError, Progress, QueuedTask, TaskHandle};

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
    /// Any of [`TaskService::create`](taskbell_core::work::TaskService::create)'s, and
    /// [`Error::Refused`](crate::Error::Refused) after a shutdown or if its run id has a task already.
    pub async fn start(self) -> Result<TaskHandle> {
        start(self.tasks.registry, self.tasks.futures, self.new, None).await
    }

    /// Records the task as queued, for work that waits for its turn. It shows on the board and can be cancelled.
    ///
    /// # Errors
    ///
    /// As for [`TaskBuilder::start`].
    pub async fn queue(self) -> Result<QueuedTask> {
        let begun = CancellationToken::new();
        let handle = start(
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

const LEDGER_RETRY: Duration = Duration::from_secs(1);

/// Starts the tokio task that makes both writes of one of the host's tasks, the first and the last. The host's future
/// can be dropped at any await, so it is trusted with neither.
///
/// With `begun`, the task is queued, and its timeout counts from when that token is cancelled.
async fn start(
    registry: Registry,
    futures: Arc<Futures>,
    mut new: NewTask,
    begun: Option<CancellationToken>,
) -> Result<TaskHandle> {
    let shut_down = || Error::refused(phrase!("stored-host-starts-nothing"));
    let expected = futures.expect_record();
    if futures.shutdown.is_cancelled() {
        return Err(shut_down());
    }
    // The evidence of life comes before the row, or a sweep could find the row without it.
    let presence = Arc::new(futures.enter());
    new.status = begun.as_ref().map(|_| Status::Queued);
    (new.lease_ms, new.handle) = (None, Some(presence.handle()));
    let (answer, answered) = oneshot::channel();
    tokio::spawn(async move {
        let timeout = new.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
        let task = match create(&registry, new).await {
            Ok(task) => task,
            Err(error) => return drop(answer.send(Err(error))),
        };
        if !task.is_active() {
            presence.stop.cancel();
        }
        let id = task.task_id;
        let (report, reported) = oneshot::channel();
        let progress = Progress {
            registry: registry.clone(),
            id: id.clone(),
        };
        drop(answer.send(Ok(TaskHandle {
            progress,
            presence: Arc::clone(&presence),
            report: Some(report),
        })));
        Watcher {
            registry,
            futures,
            id,
            presence,
        }
        .run(reported, begun, timeout)
        .await;
        drop(expected);
    });
    answered.await.map_err(|_| shut_down())?
}

async fn create(registry: &Registry, new: NewTask) -> Result<Task> {
    let created = registry.tasks().create(new).await?;
    if created.is_new {
        return Ok(created.task);
    }
    Err(Error::refused(phrase!(
        "stored-host-run-taken",
        id = created.task.task_id.as_str()
    )))
}

struct Watcher {
    registry: Registry,
    futures: Arc<Futures>,
    id: TaskId,
    presence: Arc<Presence>,
}

impl Watcher {
    async fn run(
        self,
        reported: oneshot::Receiver<Report>,
        begun: Option<CancellationToken>,
        timeout: Duration,
    ) {
        let _stop_at_the_latest = self.presence.stop.drop_guard_ref();
        let failed = |why| Finish::with_error(Ending::Failed, why);
        let overdue = async {
            if let Some(begun) = begun {
                begun.cancelled().await;
            }
            sleep(timeout).await;
        };
        let (finish, waiter) = tokio::select! {
            biased;
            report = reported => match report {
                Ok(Report { finish, waiter }) => (finish, Some(waiter)),
                Err(_) => (failed(phrase!("stored-host-dropped")), None),
            },
            () = self.ended_elsewhere() => return,
            () = self.futures.shutdown.cancelled() => (failed(phrase!("stored-host-shut-down")), None),
            () = overdue => (Finish::timed_out(timeout), None),
        };
        self.presence.stop.cancel();
        self.record(finish).await;
        waiter.map(|waiter| waiter.send(()));
    }

    /// Another process cannot reach the future, so its cancel is seen only in the ledger.
    async fn ended_elsewhere(&self) {
        while let Err(Error::Unavailable(_)) =
            self.registry.tasks().wait(&self.id, Duration::MAX).await
        {
            sleep(LEDGER_RETRY).await;
        }
    }

    async fn record(&self, finish: Finish) {
        let Self {
            registry, futures, ..
        } = self;
        let finish = self.acceptable(finish);
        while let Err(error) = registry.tasks().finish(&self.id, finish.clone()).await {
            tracing::error!("cannot record the end of task {}: {error}", self.id);
            if !matches!(error, Error::Unavailable(_)) || futures.shutdown.is_cancelled() {
                return;
            }
            futures
                .shutdown
                .run_until_cancelled(sleep(LEDGER_RETRY))
                .await;
        }
    }

    /// The work is over and cannot report again, so a report that the ledger would refuse is mended.
    fn acceptable(&self, mut finish: Finish) -> Finish {
        let redactor = &self.registry.settings().redactor;
        let texts = [&mut finish.summary, &mut finish.error, &mut finish.cause];
        for text in texts.into_iter().flatten() {
            *text = text.map(|it| redactor.redact(it)).part(0..limits::TEXT);
        }
        finish.log_tail = (finish.log_tail)
            .map(|tail| tail.map(|it| redactor.redact(it)).last_bytes(limits::TEXT));
        finish.terminal_outcome = finish
            .terminal_outcome
            .filter(|_| finish.status == Ending::Succeeded);
        finish
    }
}
