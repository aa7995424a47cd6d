//! Ending a task, and all that follows from that: in the same commit, or for a large tree in the next ones.

use std::time::Duration;

use super::sql::cancel::{Root, Run, Visit};
use super::{announce, sql};
use crate::base::{FlowId, Result};
use crate::db::Db;
use crate::inbox::{siblings, wakes};
use crate::task::{self, Active, Backing, Effect, Ending, Finish, RuntimeKind, Task};
use crate::{files, flow, job, notice, session};

/// See [`Finish::file_follows`].
const FILE_WAIT: Duration = Duration::from_secs(3);
/// How many tasks a cancel visits in one commit.
const AT_ONCE: usize = 200;

/// How far a cancel has got in this commit.
#[derive(Default)]
pub(crate) struct Cancelled {
    pub tasks: Vec<Task>,
    /// What to go on with. If nobody does, the sweeper will.
    pub rest: Option<Run>,
}

/// Returns the task, and the descendants that were cancelled with it.
pub(crate) fn finish(db: &Db<'_>, mut task: Task, mut report: Finish) -> Result<(Task, Cancelled)> {
    files::sending::leave_out(db, &mut task, std::mem::take(&mut report.left_out))?;
    let (was, file_follows) = (task.status(), report.file_follows);
    let task = finish_one(db, task, report, None)?;
    release_ancestors(db, &task)?;
    if file_follows {
        notice::sql::put_off_new(db, &task.task_id, Some(db.now + FILE_WAIT))?;
    }
    let run = Run::new();
    if task.status() == was || !task.status().is_called_off() || !take_along(db, run, &task, true)?
    {
        return Ok((task, Cancelled::default()));
    }
    let cancelled = cancel_some(db, run)?;
    // The last of them may have released its notice.
    Ok((
        task::sql::get(db, &task.task_id)?.unwrap_or(task),
        cancelled,
    ))
}

/// Begins to end whichever of the task and its descendants are active.
pub(super) fn cancel_tree(db: &Db<'_>, task: Task, by: Option<String>) -> Result<Cancelled> {
    let run = Run::new();
    let own = cancel_root(db, run, task, by)?;
    let mut cancelled = cancel_some(db, run)?;
    cancelled.tasks.splice(..0, own);
    Ok(cancelled)
}

/// The same for each task of a flow.
pub(super) fn cancel_flow(db: &Db<'_>, flow: &FlowId) -> Result<Cancelled> {
    let run = Run::new();
    sql::cancel::add_flow(db, run, flow)?;
    cancel_some(db, run)
}

pub(super) fn cancel_some(db: &Db<'_>, run: Run) -> Result<Cancelled> {
    let (mut ended, mut last_root) = (Vec::new(), None::<(Root, Task)>);
    for _ in 0..AT_ONCE {
        let Some((place, visit)) = sql::cancel::take_visit(db, run)? else {
            return Ok(Cancelled {
                tasks: ended,
                rest: None,
            });
        };
        let Some(task) = task::sql::at(db, place)? else {
            continue;
        };
        match visit {
            Visit::Own if db.sees(&task) => ended.extend(cancel_root(db, run, task, None)?),
            Visit::Own => {}
            Visit::Descendant { root, depth } => {
                sql::cancel::add_children(db, run, &task, root, depth)?;
                if last_root.as_ref().is_none_or(|(last, _)| *last != root) {
                    last_root = task::sql::at(db, root.place)?.map(|task| (root, task));
                }
                if let Some((_, ancestor)) = last_root.as_ref().filter(|_| task.is_active()) {
                    let (report, teller) = (task::rules::cancelled_with(ancestor), Some(ancestor));
                    ended.push(cancel_one(
                        db,
                        task,
                        report,
                        teller.filter(|_| root.is_told),
                    )?);
                }
            }
            Visit::Return => {
                notice::sql::put_off_new(db, &task.task_id, None)?;
                release(db, &task)?;
                release_ancestors(db, &task)?;
            }
        }
    }
    sql::cancel::note_headway(db, run)?;
    Ok(Cancelled {
        tasks: ended,
        rest: Some(run),
    })
}

/// Returns the task if it was still active.
fn cancel_root(
    db: &Db<'_>,
    run: Run,
    task: Task,
    cancelled_by: Option<String>,
) -> Result<Option<Task>> {
    if !task.is_active() {
        return take_along(db, run, &task, false).map(|_| None);
    }
    let report = Finish {
        cancelled_by,
        ..Finish::new(Ending::Cancelled)
    };
    let task = cancel_one(db, task, report, None)?;
    release_ancestors(db, &task)?;
    take_along(db, run, &task, true).map(|_| Some(task))
}

/// Queues the task's descendants, and says whether it has any. If it `is_told`, its notice waits for them.
fn take_along(db: &Db<'_>, run: Run, task: &Task, is_told: bool) -> Result<bool> {
    let root = sql::cancel::root_of_cancel(db, &task.task_id, is_told)?;
    let has_children = sql::cancel::add_children(db, run, task, root, 0)?;
    if has_children && is_told {
        notice::sql::put_off_new(db, &task.task_id, Some(db.now + db.settings.drain_deadline))?;
    }
    Ok(has_children)
}

/// Cancels a new task if one above it has been called off.
pub(super) fn cancel_if_unwanted(db: &Db<'_>, task: Task) -> Result<Task> {
    match task::sql::ancestors(db, &task)?
        .iter()
        .find(|ancestor| ancestor.status().is_called_off())
    {
        Some(ancestor) => cancel_one(db, task, task::rules::cancelled_with(ancestor), None),
        None => Ok(task),
    }
}

/// Ends the flows that were asked to cancel and have no active task left: all of them, or this one.
pub(crate) fn conclude_cancels(db: &Db<'_>, only: Option<&FlowId>) -> Result<()> {
    let ready = flow::sql::ready_to_cancel(db, only)?;
    ready
        .into_iter()
        .try_for_each(|flow| flow::sql::save(db, &flow::rules::cancelled(flow, db.now)))
}

/// `teller` is an ancestor that has just ended, and whose notice is still to be written.
fn cancel_one(db: &Db<'_>, task: Task, report: Finish, teller: Option<&Task>) -> Result<Task> {
    let task = finish_one(db, task, report, teller)?;
    if let (Some(Backing::ChildSession), Some(key)) = (&task.backing, &task.child_session_key)
        && !task::sql::any_runs_in(db, key)?
    {
        session::sql::close(db, key)?;
    }
    Ok(task)
}

/// Every ending goes through here.
fn finish_one(db: &Db<'_>, mut task: Task, report: Finish, teller: Option<&Task>) -> Result<Task> {
    let was_waiting = task.waiting_on().is_some();
    let is_plain = task.active() == Some(&Active::default());
    let usual = job::runs::usual_output(db, &task, &report)?;
    let output = task.job().and_then(|_| report.log_tail.clone());
    let effect = task::rules::end(&mut task, report, &usual, db.now, db.settings.retention);
    if effect != Effect::Nothing {
        // Before the run is counted, or it would pass for the job's last success.
        if task.job().is_some() && task.went_well() && task::rules::is_announced(&task) {
            let descendants = task::sql::spoken_for(db, &task)?;
            task::rules::share_trouble(&mut task, &descendants);
        }
        job::runs::ended(db, &task)?;
        job::runs::note_output(db, &task, effect, output.as_deref())?;
    }
    match effect {
        Effect::Nothing => return Ok(task),
        Effect::Late => announce::late_result(db, &mut task)?,
        Effect::Correct => announce::correction(db, &mut task)?,
        Effect::End => {
            if was_waiting {
                for question in sql::withdraw_questions(db, &task.task_id)? {
                    notice::close_question(db, &task.task_id, &question)?;
                }
            }
            announce::result(db, &mut task, teller)?;
        }
    }
    wakes::owe(db, &mut task)?;
    match is_plain {
        true => task::sql::save_plain_end(db, &task)?,
        false => task::sql::save_state(db, &task)?,
    }
    if effect == Effect::End {
        after_end(db, &task)?;
    }
    Ok(task)
}

fn after_end(db: &Db<'_>, task: &Task) -> Result<()> {
    siblings::review(db, task)?;
    if let (Some(flow), false) = (&task.parent_flow_id, task.has_own_flow) {
        conclude_cancels(db, Some(flow))?;
    }
    match &task.child_session_key {
        Some(key) if task.runtime != RuntimeKind::Cli && !task::sql::any_runs_in(db, key)? => {
            session::sql::release_resources(db, key)
        }
        _ => Ok(()),
    }
}

/// Releases each ancestor's notice that has been waiting for the last of its descendants.
fn release_ancestors(db: &Db<'_>, task: &Task) -> Result<()> {
    let ancestors = task::sql::ancestors(db, task)?;
    ancestors.iter().try_for_each(|it| release(db, it))
}

fn release(db: &Db<'_>, task: &Task) -> Result<()> {
    match task.gathers() && announce::release_if_drained(db, task)? {
        true => siblings::review(db, task),
        false => Ok(()),
    }
}
