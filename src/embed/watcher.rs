//! One tokio task for each of the host's tasks makes both of its writes, the first and the last. The host's future
//! can be dropped at any await, so it is trusted with neither.

use std::sync::Arc;
use std::time::Duration;

use taskbell_core::{
    Ending, Error, Finish, NewTask, Registry, Result, Status, Task, TaskId, limits, phrase,
};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::futures::{Futures, Presence};
use super::handle::{Progress, Report, TaskHandle};

const LEDGER_RETRY: Duration = Duration::from_secs(1);

/// With `begun`, the task is queued, and its timeout counts from when that token is cancelled.
pub(super) async fn start(
    registry: Registry,
    futures: Arc<Futures>,
    mut new: NewTask,
    begun: Option<CancellationToken>,
) -> Result<TaskHandle> {
    let shut_down = || Error::refused(phrase!("stored-host-starts-nothing"));
    let owed = futures.owe_a_record();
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
        drop(owed);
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
        let texts = [
            &mut finish.summary,
            &mut finish.error,
            &mut finish.cause,
            &mut finish.log_tail,
        ];
        for text in texts.into_iter().flatten() {
            *text = text.map(|it| redactor.redact(it)).part(0..limits::TEXT);
        }
        finish.terminal_outcome = finish
            .terminal_outcome
            .filter(|_| finish.status == Ending::Succeeded);
        finish
    }
}
