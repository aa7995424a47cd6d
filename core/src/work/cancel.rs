//! Cancelling: first in the ledger, and then in the world.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::ending::{self, Cancelled};
use super::{Cancellation, StoppedTask, TaskService, sql};
use crate::base::{Error, Result, TaskId};
use crate::db::{Cache, Commit};
use crate::flow::{self, FlowDetail, FlowService};
use crate::registry::Registry;
use crate::task::{self, Backing, Lookup, Stop, Task};
use crate::{phrase, text};

const WHO: usize = 80;

/// A long cancel works for this long at a time, and then rests for as long as a command may take to ask for the write
/// lock again.
const STRETCH: Duration = Duration::from_millis(250);
const REST: Duration = Duration::from_millis(110);
/// A cancel that has got no further for this long has lost its process.
const ABANDONED_AFTER: Duration = Duration::from_secs(30);

impl TaskService<'_> {
    /// Commits `cancelled` for the task and its active descendants, and then stops their work.
    pub async fn cancel(self, task: impl Into<Lookup>) -> Result<Cancellation> {
        self.cancel_by(task, None).await
    }

    /// As [`Self::cancel`], with the name of who asked for it, which the notice gives.
    pub async fn cancel_by(
        self,
        task: impl Into<Lookup>,
        who: Option<&str>,
    ) -> Result<Cancellation> {
        let lookup = task.into();
        let who = who.map(|who| text::excerpt(&self.0.settings().redactor.redact(who), WHO));
        let commit = self.0.store().write(move |db| {
            let task = task::sql::find_active(db, &lookup)?;
            task::rules::check_active(&task)?;
            let id = Lookup::from(&task.task_id);
            let cancelled = ending::cancel_tree(db, task, who.filter(|who| !who.is_empty()))?;
            Ok((task::sql::find(db, &id)?, cancelled))
        });
        let (task, cancelled) = commit.await?;
        let goes_on = cancelled.rest.is_some();
        let stops = stop_all(self.0, cancelled).await?;
        let task = self.as_it_stands_if(goes_on, task).await?;
        Ok(Cancellation { task, stops })
    }

    /// Whether cancelling the task would stop another too.
    pub async fn has_work_below(self, task: &TaskId) -> Result<bool> {
        let id = task.clone();
        let read =
            (self.0.store()).read(move |db| task::sql::has_active_descendant(db, &id, |_| true));
        read.await
    }

    /// The task that a report has ended, once any descendants that it takes along have ended too. Whatever runs those
    /// learns of that by itself.
    pub(super) async fn concluded(self, (task, cancelled): (Task, Cancelled)) -> Result<Task> {
        let goes_on = cancelled.rest.is_some();
        see_through(self.0, cancelled, drop).await?;
        self.as_it_stands_if(goes_on, task).await
    }

    async fn as_it_stands_if(self, has_changed: bool, task: Task) -> Result<Task> {
        if !has_changed {
            return Ok(task);
        }
        let id = Lookup::from(&task.task_id);
        self.0
            .store()
            .read(move |db| task::sql::find(db, &id))
            .await
    }
}

/// Commits the rest of a cancel, and gives `take` each task that it ends.
async fn see_through(
    registry: &Registry,
    mut cancelled: Cancelled,
    mut take: impl FnMut(Task),
) -> Result<()> {
    let mut rested_at = Instant::now();
    loop {
        cancelled.tasks.into_iter().for_each(&mut take);
        let Some(run) = cancelled.rest else {
            return Ok(());
        };
        if rested_at.elapsed() >= STRETCH {
            sleep(REST).await;
            rested_at = Instant::now();
        }
        let commit = registry.store().write_in(Commit::Own, move |db| {
            let cancelled = ending::cancel_some(db, run)?;
            db.set_cache(match cancelled.rest {
                Some(_) => Cache::Large,
                None => Cache::Usual,
            })?;
            Ok(cancelled)
        });
        cancelled = commit.await?;
    }
}

/// Sees a cancel through, and stops each task's work as soon as it has ended. It begins at once, and carries on
/// even if the caller goes away.
pub(crate) fn stop_all(
    registry: &Registry,
    cancelled: Cancelled,
) -> impl Future<Output = Result<Vec<StoppedTask>>> + use<> {
    let registry = registry.clone();
    let all = tokio::spawn(async move {
        let (mut stops, mut stopping) = (Vec::new(), Vec::new());
        let begin = |task: Task| {
            if let Some(handle) = task.handle().cloned()
                && let Some(runtime) = registry.runtime_of(&handle)
            {
                let stop = tokio::spawn(async move { runtime.stop(&handle.work).await });
                stopping.push((stops.len(), stop));
            }
            let (stop, task_id) = (left_running(&task), task.task_id);
            stops.push(StoppedTask { task_id, stop });
        };
        let committed = see_through(&registry, cancelled, begin).await;
        for (place, stop) in stopping {
            stops[place].stop = stop.await.unwrap_or_else(|error| {
                Stop::not_done(phrase!("stored-stop-failed", error = error.to_string()))
            });
        }
        committed.map(|()| stops)
    });
    let cut_short = |error| Error::Unavailable(format!("the cancel was cut short: {error}"));
    async move { all.await.map_err(cut_short)? }
}

/// Takes up the cancels whose process died before it had reached every task.
pub(crate) async fn resume_abandoned(registry: &Registry) -> Result<()> {
    let store = registry.store();
    while let rest @ Some(_) =
        (store.read(|db| sql::cancel::cancel_waiting_since(db, db.now - ABANDONED_AFTER))).await?
    {
        let tasks = Vec::new();
        stop_all(registry, Cancelled { tasks, rest }).await?;
    }
    Ok(())
}

/// What becomes of a task's work if no runtime here can stop it.
fn left_running(task: &Task) -> Stop {
    Stop::not_done(match &task.backing {
        _ if task.handle().is_some() => phrase!("stored-stop-elsewhere"),
        Some(Backing::Lease { .. }) => phrase!("stored-stop-at-heartbeat"),
        Some(Backing::ChildSession) => phrase!("stored-stop-session"),
        _ => phrase!("stored-stop-nothing"),
    })
}

/// A cancelled flow, and what really stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FlowCancellation {
    /// The flow as it now stands.
    #[serde(flatten)]
    pub flow: FlowDetail,
    /// One entry for each task that was active.
    pub stops: Vec<StoppedTask>,
}

impl FlowService<'_> {
    /// Cancels the flow's active tasks and refuses it new ones, for good.
    pub async fn cancel(self, lookup: &str) -> Result<FlowCancellation> {
        let lookup = lookup.to_owned();
        let commit = self.0.store().write(move |db| {
            let flow = flow::rules::ask_to_cancel(flow::sql::find(db, &lookup)?, db.now)?;
            flow::sql::save(db, &flow)?;
            let cancelled = ending::cancel_flow(db, &flow.flow_id)?;
            ending::conclude_cancels(db, Some(&flow.flow_id))?;
            Ok((flow.flow_id, cancelled))
        });
        let (id, cancelled) = commit.await?;
        let stops = stop_all(self.0, cancelled).await?;
        let flow = self.get(id.as_str()).await?;
        Ok(FlowCancellation { flow, stops })
    }
}
