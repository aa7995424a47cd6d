//! What a runtime or an operator tells the ledger about a task. A signal that changes nothing is not an error.

use std::time::Duration;

use super::states::Effect;
use super::{
    Backing, Ending, Finish, LateResult, Lookup, NotifyPolicy, RuntimeKind, Status, lookup,
};
use crate::route::sessions;
use crate::runtime::Handle;
use crate::store::Db;
use crate::{Error, Registry, Result, Task, flow, limits, outbox};

impl Registry {
    /// Moves a queued task to running.
    pub async fn start(&self, task: impl Into<Lookup>) -> Result<Task> {
        self.while_active(task.into(), |db, task| {
            if task.status != Status::Queued {
                return Ok(());
            }
            task.status = Status::Running;
            task.started_at = Some(db.now.max(task.created_at));
            task.last_event_at = task.started_at;
            renew(db, task);
            task.save_state(db)?;
            outbox::card::refresh(db, task)
        })
        .await
    }

    /// Records progress, which is activity and renews a lease.
    pub async fn progress(
        &self,
        task: impl Into<Lookup>,
        summary: impl Into<String>,
    ) -> Result<Task> {
        let summary =
            self.settings()
                .redactor
                .admit("progress", Some(summary.into()), limits::TEXT)?;
        let summary = summary.ok_or_else(|| {
            Error::Invalid("the progress is empty; send a heartbeat instead".into())
        })?;
        self.while_active(task.into(), move |db, task| {
            let is_news = task.progress_summary.as_ref() != Some(&summary);
            task.progress_summary = Some(summary);
            task.last_event_at = Some(db.now.max(task.started_at.unwrap_or(task.created_at)));
            renew(db, task);
            outbox::announce::withdraw_stall(db, task)?;
            task.save_activity(db)?;
            if is_news {
                outbox::card::refresh(db, task)
            } else {
                Ok(())
            }
        })
        .await
    }

    /// Renews a lease. The answer tells a worker if its task was cancelled.
    pub async fn heartbeat(&self, task: impl Into<Lookup>) -> Result<Task> {
        self.while_active(task.into(), |db, task| {
            renew(db, task);
            task.save_activity(db)
        })
        .await
    }

    /// Replaces what the task's runtime knows it by, such as once its process has started.
    pub async fn attach(&self, task: impl Into<Lookup>, handle: Handle) -> Result<Task> {
        self.while_active(task.into(), |db, task| {
            match &mut task.backing {
                Some(Backing::Lease { handle: known, .. }) => *known = Some(handle),
                backing => *backing = Some(Backing::Runtime(handle)),
            }
            task.gone_since = None;
            task.save_activity(db)
        })
        .await
    }

    /// Records how a task ended, and in the same commit the notice that it is owed. A task that was cancelled or
    /// timed out takes its active descendants with it.
    pub async fn finish(&self, task: impl Into<Lookup>, report: Finish) -> Result<Task> {
        let (task, report) = (task.into(), report.admitted(&self.settings().redactor)?);
        self.write(move |db| finish(db, lookup::find(db, &task)?, report))
            .await
    }

    /// Changes what is announced about a task that has not ended.
    pub async fn set_policy(&self, task: impl Into<Lookup>, policy: NotifyPolicy) -> Result<Task> {
        let task = task.into();
        self.write(move |db| {
            let mut task = lookup::find(db, &task)?;
            if !task.status.is_active() {
                return Err(already_ended(&task));
            }
            task.notify_policy = policy;
            task.delivery_status = outbox::status_while_active(&task);
            task.save_state(db)?;
            outbox::card::refresh(db, &task)?;
            Ok(task)
        })
        .await
    }

    async fn while_active(
        &self,
        task: Lookup,
        change: impl FnOnce(&Db<'_>, &mut Task) -> Result<()> + Send + 'static,
    ) -> Result<Task> {
        self.write(move |db| {
            let mut task = lookup::find(db, &task)?;
            if task.status.is_active() {
                change(db, &mut task)?;
            }
            Ok(task)
        })
        .await
    }
}

pub(super) fn already_ended(task: &Task) -> Error {
    Error::Refused(format!(
        "task {} has already ended ({}); nothing was changed",
        task.task_id.short(),
        task.status
    ))
}

fn renew(db: &Db<'_>, task: &mut Task) {
    if let Some(Backing::Lease { millis, until, .. }) = &mut task.backing {
        *until = db.now + Duration::from_millis(*millis);
        task.gone_since = None;
    }
}

pub(crate) fn finish(db: &Db<'_>, task: Task, report: Finish) -> Result<Task> {
    Ok(finish_tree(db, task, report)?.0)
}

/// Ends the task. Also returns the descendants that this has cancelled.
pub(crate) fn finish_tree(db: &Db<'_>, task: Task, report: Finish) -> Result<(Task, Vec<Task>)> {
    let was = task.status;
    let task = finish_one(db, task, report)?;
    if task.status == was || !task.status.is_called_off() {
        return Ok((task, Vec::new()));
    }
    let cancelled = task.cancel_descendants(db)?;
    // The last of them may have released its notice.
    Ok((Task::load(db, &task.task_id)?.unwrap_or(task), cancelled))
}

/// Every ending goes through here.
pub(super) fn finish_one(db: &Db<'_>, mut task: Task, report: Finish) -> Result<Task> {
    let status = Status::from(report.status);
    let effect = if was_in_time(&task, &report) {
        Effect::Late
    } else {
        task.status.on_ending(status)
    };
    if effect == Effect::Nothing || task.late_result.is_some() {
        return Ok(task);
    }
    // A clock that steps back, or another machine's, must not make a negative duration.
    let ended_at = report
        .ended_at
        .map_or(db.now, |at| at.min(db.now))
        .max(task.started_at.unwrap_or(task.created_at));
    task.last_event_at = Some(ended_at.max(task.last_activity()));
    task.cleanup_after = Some(ended_at + db.settings.retention).max(task.cleanup_after);
    task.exit_code = report.exit_code;
    task.log_tail = report.log_tail.or(task.log_tail);
    if effect == Effect::Late {
        task.late_result = Some(LateResult {
            status,
            ended_at,
            summary: report.summary,
            error: report.error,
        });
    } else {
        task.status = status;
        task.ended_at = Some(ended_at);
        task.terminal_outcome = report.terminal_outcome;
        task.terminal_summary = report.summary;
        task.error = report.error;
    }
    match effect {
        Effect::Late => outbox::announce::late_result(db, &mut task)?,
        Effect::Correct => outbox::announce::correction(db, &mut task)?,
        _ => outbox::announce::result(db, &mut task)?,
    }
    task.save_state(db)?;
    if effect == Effect::End {
        after_end(db, &task)?;
    }
    db.wakes.endings.set(true);
    Ok(task)
}

/// Whether a task that was timed out turns out to have ended before its timeout, while it could not say so.
fn was_in_time(task: &Task, report: &Finish) -> bool {
    let has_result = matches!(report.status, Ending::Succeeded | Ending::Failed);
    has_result
        && task.status == Status::TimedOut
        && report
            .ended_at
            .zip(task.deadline())
            .is_some_and(|(end, limit)| end < limit)
}

fn after_end(db: &Db<'_>, task: &Task) -> Result<()> {
    outbox::drain::descendant_ended(db, task)?;
    task.parent_flow_id
        .iter()
        .try_for_each(|id| flow::conclude_cancel(db, id))?;
    let Some(child) = task
        .child_session_key
        .as_ref()
        .filter(|_| task.runtime != RuntimeKind::Cli)
    else {
        return Ok(());
    };
    if sessions::is_in_use(db, child)? {
        Ok(())
    } else {
        sessions::release_resources(db, child)
    }
}
