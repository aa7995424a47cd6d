//! Cancelling: first in the ledger, and then in the world.

use super::ending;
use super::handle::{Registry, TaskService};
use crate::model::{Backing, Cancellation, Lookup, Result, Stop, StoppedTask, Task, text};
use crate::phrase;
use crate::rules::transition;
use crate::store::task_search;

const WHO: usize = 80;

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
            let mut task = task_search::find_active(db, &lookup)?;
            transition::check_active(&task)?;
            task.cancelled_by = who.filter(|who| !who.is_empty());
            let id = Lookup::from(&task.task_id);
            let cancelled = ending::cancel_tree(db, task)?;
            Ok((task_search::find(db, &id)?, cancelled))
        });
        let (task, cancelled) = commit.await?;
        Ok(Cancellation {
            task,
            stops: stop_all(self.0, &cancelled).await,
        })
    }
}

/// Stops the work of these ended tasks, all at once. It carries on even if the caller goes away.
pub(super) async fn stop_all(registry: &Registry, tasks: &[Task]) -> Vec<StoppedTask> {
    let stopping: Vec<_> = tasks
        .iter()
        .map(|task| tokio::spawn(stop(registry.clone(), task.clone())))
        .collect();
    let mut stops = Vec::new();
    for (task, stop) in tasks.iter().zip(stopping) {
        let stop = stop.await.unwrap_or_else(|error| {
            Stop::not_done(phrase!("stored-stop-failed", error = error.to_string()))
        });
        stops.push(StoppedTask {
            task_id: task.task_id.clone(),
            stop,
        });
    }
    stops
}

async fn stop(registry: Registry, task: Task) -> Stop {
    Stop::not_done(match (task.handle(), &task.backing) {
        (Some(handle), _) => match registry.runtime_of(handle) {
            Some(runtime) => return runtime.stop(&handle.work).await,
            None => {
                phrase!("stored-stop-elsewhere")
            }
        },
        (_, Some(Backing::Lease { .. })) => {
            phrase!("stored-stop-at-heartbeat")
        }
        (_, Some(Backing::ChildSession)) => {
            phrase!("stored-stop-session")
        }
        _ => phrase!("stored-stop-nothing"),
    })
}
