use serde::{Deserialize, Serialize};

use super::{Backing, Ending, Finish, Lookup, lookup, signals, tree};
use crate::route::sessions;
use crate::runtime::Stop;
use crate::store::Db;
use crate::{Registry, Result, Status, Task, TaskId};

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

impl Registry {
    /// Commits `cancelled` for the task and its active descendants, and then stops their work.
    pub async fn cancel(&self, task: impl Into<Lookup>) -> Result<Cancellation> {
        let lookup = task.into();
        let (task, cancelled) = self
            .write(move |db| {
                let task = lookup::find_active(db, &lookup)?;
                if !task.status.is_active() {
                    return Err(signals::already_ended(&task));
                }
                let cancelled = task.cancel_tree(db)?;
                Ok((lookup::find(db, &(&task.task_id).into())?, cancelled))
            })
            .await?;
        Ok(Cancellation {
            task,
            stops: self.stop_all(&cancelled).await,
        })
    }

    /// Stops the work of these ended tasks, all at once. It carries on even if the caller goes away.
    pub(crate) async fn stop_all(&self, tasks: &[Task]) -> Vec<StoppedTask> {
        let stopping: Vec<_> = tasks
            .iter()
            .map(|task| tokio::spawn(self.clone().stop(task.clone())))
            .collect();
        let mut stops = Vec::new();
        for (task, stop) in tasks.iter().zip(stopping) {
            let stop = stop
                .await
                .unwrap_or_else(|error| Stop::not_done(format!("its runtime failed: {error}")));
            stops.push(StoppedTask {
                task_id: task.task_id.clone(),
                stop,
            });
        }
        stops
    }

    async fn stop(self, task: Task) -> Stop {
        Stop::not_done(match (task.handle(), &task.backing) {
            (Some(handle), _) => match self.runtime_of(handle) {
                Some(runtime) => return runtime.stop(&handle.work).await,
                None => {
                    "recorded; it runs inside another program, and stopping it is up to that program"
                }
            },
            (_, Some(Backing::Lease { .. })) => {
                "recorded; its worker learns of it from its next heartbeat"
            }
            (_, Some(Backing::ChildSession)) => {
                "recorded, and its session is closed unless another task uses it; its worker learns of it when it next asks"
            }
            _ => "recorded; nothing was stopped, because nothing is known to run it",
        })
    }
}

impl Task {
    /// Ends whichever of this task and its descendants are active, and returns those.
    pub(crate) fn cancel_tree(&self, db: &Db<'_>) -> Result<Vec<Self>> {
        let own = self
            .status
            .is_active()
            .then(|| self.clone().cancel(db, Finish::new(Ending::Cancelled)));
        let mut cancelled = Vec::from_iter(own.transpose()?);
        cancelled.extend(self.cancel_descendants(db)?);
        Ok(cancelled)
    }

    pub(super) fn cancel_descendants(&self, db: &Db<'_>) -> Result<Vec<Self>> {
        let descendants = tree::descendants(db, self)?.into_iter();
        let active = descendants.filter(|descendant| descendant.status.is_active());
        active
            .map(|descendant| descendant.cancel(db, self.verdict_on_descendants()))
            .collect()
    }

    /// How a task ends because this one, above it, was called off.
    pub(super) fn verdict_on_descendants(&self) -> Finish {
        let fate = if self.status == Status::TimedOut {
            "timed out"
        } else {
            "was cancelled"
        };
        Finish::with_error(
            Ending::Cancelled,
            format!(
                "It was part of task {}, which {fate}.",
                self.task_id.short()
            ),
        )
    }

    pub(super) fn cancel(self, db: &Db<'_>, report: Finish) -> Result<Self> {
        let task = signals::finish_one(db, self, report)?;
        if let (Some(Backing::ChildSession), Some(key)) = (&task.backing, &task.child_session_key)
            && !sessions::is_in_use(db, key)?
        {
            sessions::close(db, key)?;
        }
        Ok(task)
    }
}
