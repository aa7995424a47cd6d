//! A task's life, from its creation to its end, with all that each step means for its notices, job, flow and agent.

pub(crate) mod announce;
pub(crate) mod cancel;
pub(crate) mod changes;
pub(crate) mod create;
pub(crate) mod ending;
mod list;
mod search;
pub(crate) mod seen;
mod sql;
mod words;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::base::{Error, Result, TaskId};
use crate::db::Db;
use crate::inbox::siblings;
use crate::limits;
use crate::notice::{self, Notice};
use crate::registry::service;
use crate::task::{self, Finish, Handle, Lookup, NotifyPolicy, Progress, Status, Stop, Task};
use crate::text::Text;

pub use self::cancel::FlowCancellation;
pub(crate) use self::changes::Alarm;
pub use self::changes::{Change, ChangeKind, Changes, Watch};
pub(crate) use self::ending::Cancelled;
pub use self::search::{Class, Found, Search};

service! {
    /// Recording, changing and finding tasks.
    tasks -> TaskService
}

/// The answer to a request to create a task.
#[derive(Clone, Debug)]
pub struct Created {
    /// The task as it now stands.
    pub task: Task,
    /// False if it was there already.
    pub is_new: bool,
}

impl Created {
    /// An answer as a remote ledger gave it.
    pub fn new(task: Task, is_new: bool) -> Self {
        Self { task, is_new }
    }
}

/// A task with the story of its notices.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TaskDetail {
    /// The task.
    #[serde(flatten)]
    pub task: Task,
    /// Its notices, oldest first.
    pub deliveries: Vec<Notice>,
}

/// A cancelled task, and what really stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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
pub struct StoppedTask {
    /// The task.
    pub task_id: TaskId,
    /// What stopped.
    #[serde(flatten)]
    pub stop: Stop,
}

impl TaskService<'_> {
    /// The task that a cancel with this lookup would reach. Unlike for [`Self::get`], a session key names its active task.
    pub async fn get_active(self, task: impl Into<Lookup>) -> Result<Task> {
        let task = task.into();
        self.0
            .store()
            .read(move |db| task::sql::find_active(db, &task))
            .await
    }

    /// The task that a lookup names.
    pub async fn get(self, task: impl Into<Lookup>) -> Result<TaskDetail> {
        let task = task.into();
        self.0
            .store()
            .read(move |db| {
                let task = task::sql::find(db, &task)?;
                Ok(TaskDetail {
                    deliveries: notice::sql::of_task(db, &task.task_id)?,
                    task,
                })
            })
            .await
    }

    /// The task once it has ended, or as it stands after `patience`.
    pub async fn wait(self, task: impl Into<Lookup>, patience: Duration) -> Result<TaskDetail> {
        let (started, mut detail) = (Instant::now(), self.get(task).await?);
        if !detail.task.is_active() || patience.is_zero() {
            return Ok(detail);
        }
        loop {
            let mut alarm = Alarm::set(self.0, Some(&detail.task.task_id));
            detail = self.get(&detail.task.task_id).await?;
            let Some(left) = patience
                .checked_sub(started.elapsed())
                .filter(|_| detail.task.is_active())
            else {
                return Ok(detail);
            };
            alarm.wait(left).await;
        }
    }

    /// The last of a task's output, redacted: from its runtime's log, else as it was reported.
    pub async fn log_tail(self, task: &Task) -> Option<String> {
        for runtime in self.0.runtimes() {
            if let Some(tail) = runtime.log_tail(task).await {
                return Some(self.0.settings().redactor.redact(&tail));
            }
        }
        task.log_tail.clone().map(String::from)
    }
}

impl TaskService<'_> {
    /// Moves a queued task to running. Its lease, if it was created with one, begins now.
    pub async fn start(self, task: impl Into<Lookup>) -> Result<Task> {
        self.start_with_lease(task, None).await
    }

    /// As [`Self::start`], with a lease of this many milliseconds in place of any that it had.
    pub async fn start_with_lease(
        self,
        task: impl Into<Lookup>,
        lease_ms: Option<u64>,
    ) -> Result<Task> {
        if lease_ms == Some(0) {
            return Err(Error::invalid("a lease must be longer than zero"));
        }
        self.while_active(task.into(), move |db, task| {
            if let Some(millis) = lease_ms {
                task::rules::lease(task, millis, db.now);
            }
            if task.status() != Status::Queued {
                return task::sql::save_activity(db, task);
            }
            let had_progress = task.progress_summary.is_some();
            task::rules::start(task, db.now);
            task::sql::save_start(db, task)?;
            if had_progress {
                task::sql::save_activity(db, task)?;
            }
            notice::refresh_card_above(db, task)?;
            notice::refresh_card(db, task)
        })
        .await
    }

    /// Puts a running task back in the queue, for another attempt. Only its card shows that, with the `reason`.
    pub async fn requeue(self, task: impl Into<Lookup>, reason: Option<Text>) -> Result<Task> {
        let reason = (self.0.settings().redactor).admit("reason", reason, limits::TEXT)?;
        self.while_active(task.into(), move |db, task| {
            task::rules::requeue(task, reason, db.now);
            announce::withdraw_stall(db, task)?;
            task::sql::save_state(db, task)?;
            task::sql::save_activity(db, task)?;
            notice::refresh_card_above(db, task)?;
            notice::refresh_card(db, task)
        })
        .await
    }

    /// Records progress, which is activity and renews a lease.
    pub async fn progress(
        self,
        task: impl Into<Lookup>,
        report: impl Into<Progress>,
    ) -> Result<Task> {
        let report = report.into().admitted(&self.0.settings().redactor)?;
        self.while_active(task.into(), move |db, task| {
            let is_new = task::rules::progress(task, report, db.now);
            announce::withdraw_stall(db, task)?;
            task::sql::save_activity(db, task)?;
            if is_new {
                notice::refresh_card(db, task)
            } else {
                Ok(())
            }
        })
        .await
    }

    /// Renews a lease. The answer tells a worker if its task was cancelled.
    pub async fn heartbeat(self, task: impl Into<Lookup>) -> Result<Task> {
        self.while_active(task.into(), |db, task| {
            task::rules::renew(task, db.now);
            task::sql::save_activity(db, task)
        })
        .await
    }

    /// Replaces what the task's runtime knows it by, such as once its process has started.
    pub async fn attach(self, task: impl Into<Lookup>, handle: Handle) -> Result<Task> {
        self.while_active(task.into(), |db, task| {
            task::rules::attach(task, handle);
            task::sql::save_activity(db, task)
        })
        .await
    }

    /// Records how a task ended, and in the same commit the notice that it is owed. A task that was cancelled or
    /// timed out takes its active descendants with it.
    pub async fn finish(self, task: impl Into<Lookup>, report: Finish) -> Result<Task> {
        let (task, report) = (task.into(), report.admitted(&self.0.settings().redactor)?);
        let store = self.0.store();
        let ended = store.write(move |db| ending::finish(db, task::sql::find(db, &task)?, report));
        self.concluded(ended.await?).await
    }

    /// Makes this process's first [`Self::finish`] quicker, by compiling its write while the work is still running.
    pub fn prepare_to_finish(self) {
        self.0.store().compile_ahead(task::sql::plain_end_sql());
    }

    /// Changes what is announced about a task that has not ended.
    pub async fn set_policy(self, task: impl Into<Lookup>, policy: NotifyPolicy) -> Result<Task> {
        let task = task.into();
        self.0
            .store()
            .write(move |db| {
                let mut task = task::sql::find(db, &task)?;
                task::rules::check_active(&task)?;
                task.notify_policy = policy;
                task.delivery_status = task::rules::status_while_active(&task);
                task::sql::save_state(db, &task)?;
                notice::refresh_card(db, &task)?;
                siblings::review(db, &task)?;
                Ok(task)
            })
            .await
    }

    /// Announces a task that has ended in silence after all. Any other is left as it is.
    pub async fn announce(self, task: impl Into<Lookup>) -> Result<Task> {
        let task = task.into();
        let write = self.0.store().write(move |db| {
            let mut task = task::sql::find(db, &task)?;
            if !task.is_active() && task.notify_policy == NotifyPolicy::Silent && !task.imported {
                task.notify_policy = NotifyPolicy::DoneOnly;
                announce::result(db, &mut task, None)?;
                task.delivery_status = notice::sql::status_of(db, &task.task_id)?;
                task::sql::save_state(db, &task)?;
            }
            Ok(task)
        });
        write.await
    }

    async fn while_active(
        self,
        task: Lookup,
        change: impl FnOnce(&Db<'_>, &mut Task) -> Result<()> + Send + 'static,
    ) -> Result<Task> {
        self.0
            .store()
            .write(move |db| {
                let mut task = task::sql::find(db, &task)?;
                if task.is_active() {
                    change(db, &mut task)?;
                }
                Ok(task)
            })
            .await
    }
}
