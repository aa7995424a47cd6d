//! Looking tasks up, and waiting for one.

use std::time::Duration;

use tokio::time::Instant;

use super::follow::Alarm;
use super::handle::TaskService;
use crate::model::{Filter, Lookup, Page, Result, Task, TaskDetail};
use crate::store::{deliveries, task_search};

impl TaskService<'_> {
    /// The task that a cancel with this lookup would reach. Unlike for [`Self::get`], a session key names its active task.
    pub async fn get_active(self, task: impl Into<Lookup>) -> Result<Task> {
        let task = task.into();
        self.0
            .store()
            .read(move |db| task_search::find_active(db, &task))
            .await
    }

    /// The task that a lookup names.
    pub async fn get(self, task: impl Into<Lookup>) -> Result<TaskDetail> {
        let task = task.into();
        self.0
            .store()
            .read(move |db| {
                let task = task_search::find(db, &task)?;
                Ok(TaskDetail {
                    deliveries: deliveries::of_task(db, &task.task_id)?,
                    task,
                })
            })
            .await
    }

    /// The task once it has ended, or as it stands after `patience`.
    pub async fn wait(self, task: impl Into<Lookup>, patience: Duration) -> Result<TaskDetail> {
        let (started, mut detail) = (Instant::now(), self.get(task).await?);
        if !detail.task.status.is_active() || patience.is_zero() {
            return Ok(detail);
        }
        loop {
            let mut alarm = Alarm::set(self.0, Some(&detail.task.task_id));
            detail = self.get(&detail.task.task_id).await?;
            let Some(left) = patience
                .checked_sub(started.elapsed())
                .filter(|_| detail.task.status.is_active())
            else {
                return Ok(detail);
            };
            alarm.wait(left).await;
        }
    }

    /// One page of tasks. A row that cannot be read is left out; the audit names it.
    pub async fn list(self, filter: Filter) -> Result<Page> {
        self.0
            .store()
            .read(move |db| task_search::page(db, &filter))
            .await
    }

    /// As [`Self::log_tail`], but all that is kept.
    pub async fn whole_log(self, task: &Task) -> Option<String> {
        for runtime in self.0.runtimes() {
            if let Some(log) = runtime.whole_log(task).await {
                return Some(log);
            }
        }
        task.log_tail.clone().map(String::from)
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
