//! Ending a task, and all that follows from that in the same commit.

use std::time::Duration;

use super::{announce, close_question, dispatch, job_run, siblings};
use crate::model::{Backing, Ending, Finish, FlowId, Result, RuntimeKind, Task};
use crate::rules::transition::Effect;
use crate::rules::{flow_steps, transition};
use crate::store::{Db, deliveries, flows, resources, sessions, tasks};

/// See [`Finish::file_follows`].
const FILE_WAIT: Duration = Duration::from_secs(3);

pub(super) struct Ended {
    pub task: Task,
    /// The descendants that were cancelled with it.
    pub cancelled: Vec<Task>,
}

pub(super) fn finish(db: &Db<'_>, mut task: Task, mut report: Finish) -> Result<Ended> {
    dispatch::leave_out(db, &mut task, std::mem::take(&mut report.left_out))?;
    let (was, file_follows) = (task.status, report.file_follows);
    let task = finish_one(db, task, report, None)?;
    if file_follows {
        deliveries::put_off_new(db, &task.task_id, Some(db.now + FILE_WAIT))?;
    }
    if task.status == was || !task.status.is_called_off() {
        return Ok(Ended {
            task,
            cancelled: Vec::new(),
        });
    }
    let cancelled = cancel_descendants(db, &task, Some(&task))?;
    // The last of them may have released its notice.
    Ok(Ended {
        task: tasks::get(db, &task.task_id)?.unwrap_or(task),
        cancelled,
    })
}

/// Ends whichever of the task and its descendants are active, and returns those.
pub(super) fn cancel_tree(db: &Db<'_>, task: Task) -> Result<Vec<Task>> {
    let own = task
        .status
        .is_active()
        .then(|| cancel_one(db, task.clone(), Finish::new(Ending::Cancelled), None))
        .transpose()?;
    let descendants = cancel_descendants(db, &task, own.as_ref())?;
    Ok(own.into_iter().chain(descendants).collect())
}

/// Cancels a new task if one above it has been called off.
pub(super) fn cancel_if_unwanted(db: &Db<'_>, task: Task) -> Result<Task> {
    match tasks::ancestors(db, &task)?
        .iter()
        .find(|ancestor| ancestor.status.is_called_off())
    {
        Some(ancestor) => cancel_one(db, task, transition::cancelled_with(ancestor), None),
        None => Ok(task),
    }
}

/// Ends the flows that were asked to cancel and have no active task left: all of them, or this one.
pub(super) fn conclude_cancels(db: &Db<'_>, only: Option<&FlowId>) -> Result<()> {
    let ready = flows::ready_to_cancel(db, only)?;
    ready
        .into_iter()
        .try_for_each(|flow| flows::save(db, &flow_steps::cancelled(flow, db.now)))
}

/// `teller` is the task as it now stands, if it has ended in this commit.
fn cancel_descendants(db: &Db<'_>, task: &Task, teller: Option<&Task>) -> Result<Vec<Task>> {
    let active = tasks::descendants(db, task)?
        .into_iter()
        .filter(|descendant| descendant.status.is_active());
    active
        .map(|descendant| cancel_one(db, descendant, transition::cancelled_with(task), teller))
        .collect()
}

fn cancel_one(db: &Db<'_>, task: Task, report: Finish, teller: Option<&Task>) -> Result<Task> {
    let task = finish_one(db, task, report, teller)?;
    if let (Some(Backing::ChildSession), Some(key)) = (&task.backing, &task.child_session_key)
        && !tasks::any_runs_in(db, key)?
    {
        sessions::close(db, key)?;
    }
    Ok(task)
}

/// Every ending goes through here.
fn finish_one(db: &Db<'_>, mut task: Task, report: Finish, teller: Option<&Task>) -> Result<Task> {
    let effect = transition::end(&mut task, report, db.now, db.settings.retention);
    if effect != Effect::Nothing {
        job_run::ended(db, &task)?;
    }
    match effect {
        Effect::Nothing => return Ok(task),
        Effect::Late => announce::late_result(db, &mut task)?,
        Effect::Correct => announce::correction(db, &mut task)?,
        Effect::End => {
            close_question::all_of(db, &mut task)?;
            announce::result(db, &mut task, teller)?;
        }
    }
    tasks::save_state(db, &task)?;
    if effect == Effect::End {
        after_end(db, &task)?;
    }
    Ok(task)
}

fn after_end(db: &Db<'_>, task: &Task) -> Result<()> {
    release_ancestors(db, task)?;
    siblings::review(db, task)?;
    if let Some(flow) = &task.parent_flow_id {
        conclude_cancels(db, Some(flow))?;
    }
    match &task.child_session_key {
        Some(key) if task.runtime != RuntimeKind::Cli && !tasks::any_runs_in(db, key)? => {
            resources::release(db, key)
        }
        _ => Ok(()),
    }
}

/// Releases each ancestor's notice that has been waiting for the last of its descendants.
fn release_ancestors(db: &Db<'_>, task: &Task) -> Result<()> {
    let ancestors = tasks::ancestors(db, task)?;
    ancestors.iter().try_for_each(|it| release(db, it))
}

fn release(db: &Db<'_>, task: &Task) -> Result<()> {
    match task.gathers() && announce::release_if_drained(db, task)? {
        true => siblings::review(db, task),
        false => Ok(()),
    }
}
