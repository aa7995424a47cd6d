//! What a runtime or an operator tells the ledger about a task. A signal that changes nothing is not an error.

use super::handle::TaskService;
use super::{announce, ending, live_card, siblings};
use crate::model::{
    Error, Finish, Handle, Lookup, NotifyPolicy, Result, Status, Task, Text, limits,
};
use crate::rules::{owing, transition};
use crate::store::{Db, task_search, tasks};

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
                transition::lease(task, millis, db.now);
                tasks::save_activity(db, task)?;
            }
            if task.status != Status::Queued {
                return Ok(());
            }
            transition::start(task, db.now);
            tasks::save_state(db, task)?;
            live_card::refresh(db, task)
        })
        .await
    }

    /// Records progress, which is activity and renews a lease.
    pub async fn progress(self, task: impl Into<Lookup>, summary: impl Into<Text>) -> Result<Task> {
        let summary =
            self.0
                .settings()
                .redactor
                .admit("progress", Some(summary.into()), limits::TEXT)?;
        let summary = summary.ok_or_else(|| {
            Error::Invalid("the progress is empty; send a heartbeat instead".into())
        })?;
        self.while_active(task.into(), move |db, task| {
            let is_news = transition::progress(task, summary, db.now);
            announce::withdraw_stall(db, task)?;
            tasks::save_activity(db, task)?;
            if is_news {
                live_card::refresh(db, task)
            } else {
                Ok(())
            }
        })
        .await
    }

    /// Renews a lease. The answer tells a worker if its task was cancelled.
    pub async fn heartbeat(self, task: impl Into<Lookup>) -> Result<Task> {
        self.while_active(task.into(), |db, task| {
            transition::renew(task, db.now);
            tasks::save_activity(db, task)
        })
        .await
    }

    /// Replaces what the task's runtime knows it by, such as once its process has started.
    pub async fn attach(self, task: impl Into<Lookup>, handle: Handle) -> Result<Task> {
        self.while_active(task.into(), |db, task| {
            transition::attach(task, handle);
            tasks::save_activity(db, task)
        })
        .await
    }

    /// Records how a task ended, and in the same commit the notice that it is owed. A task that was cancelled or
    /// timed out takes its active descendants with it.
    pub async fn finish(self, task: impl Into<Lookup>, report: Finish) -> Result<Task> {
        let (task, report) = (task.into(), report.admitted(&self.0.settings().redactor)?);
        let store = self.0.store();
        let ended =
            store.write(move |db| ending::finish(db, task_search::find(db, &task)?, report));
        self.concluded(ended.await?).await
    }

    /// Changes what is announced about a task that has not ended.
    pub async fn set_policy(self, task: impl Into<Lookup>, policy: NotifyPolicy) -> Result<Task> {
        let task = task.into();
        self.0
            .store()
            .write(move |db| {
                let mut task = task_search::find(db, &task)?;
                transition::check_active(&task)?;
                task.notify_policy = policy;
                task.delivery_status = owing::status_while_active(&task);
                tasks::save_state(db, &task)?;
                live_card::refresh(db, &task)?;
                siblings::review(db, &task)?;
                Ok(task)
            })
            .await
    }

    async fn while_active(
        self,
        task: Lookup,
        change: impl FnOnce(&Db<'_>, &mut Task) -> Result<()> + Send + 'static,
    ) -> Result<Task> {
        self.0
            .store()
            .write(move |db| {
                let mut task = task_search::find(db, &task)?;
                if task.status.is_active() {
                    change(db, &mut task)?;
                }
                Ok(task)
            })
            .await
    }
}
