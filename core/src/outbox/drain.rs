//! A cron task speaks for its descendants: one notice, after they have ended.

use super::delivery::is_announced;
use super::{Delivery, Kind, State, announce, refresh_status};
use crate::store::Db;
use crate::task::tree;
use crate::{NotifyPolicy, Outcome, Result, RuntimeKind, Status, Task, limits, render};

/// The descendants that a cron task may speak for.
fn audience_mates(db: &Db<'_>, task: &Task) -> Result<Vec<Task>> {
    if task.runtime != RuntimeKind::Cron {
        return Ok(Vec::new());
    }
    let mut descendants = tree::descendants(db, task)?;
    descendants.retain(|descendant| same_audience(task, descendant));
    Ok(descendants)
}

fn notice_in(db: &Db<'_>, task: &Task, state: State) -> Result<Option<Delivery>> {
    Ok(Delivery::of_task(db, &task.task_id)?
        .into_iter()
        .find(|delivery| delivery.state == state))
}

/// A descendant that reports to another chat, or through another bot, speaks for itself.
fn same_audience(cron: &Task, descendant: &Task) -> bool {
    let place = |task: &Task| {
        (
            task.conversation.clone(),
            task.route
                .as_ref()
                .and_then(|route| route.account_id.clone()),
        )
    };
    place(cron) == place(descendant)
        && (cron.conversation.is_some() || cron.owner_key == descendant.owner_key)
}

/// Whether a cron ancestor has a notice to come that will include this task's result.
fn is_covered(db: &Db<'_>, task: &Task) -> Result<bool> {
    for ancestor in tree::ancestors(db, task)? {
        if ancestor.runtime == RuntimeKind::Cron
            && is_announced(&ancestor)
            && same_audience(&ancestor, task)
            && (ancestor.status.is_active() || notice_in(db, &ancestor, State::Draining)?.is_some())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Leaves the task's result to a cron ancestor, if there is one to take it, but not past the deadline.
pub(super) fn cover(db: &Db<'_>, task: &Task) -> Result<bool> {
    if !is_covered(db, task)? {
        return Ok(false);
    }
    let is_owed = task.notify_policy != NotifyPolicy::FailuresOnly || task.needs_attention();
    if is_owed && notice_in(db, task, State::Covered)?.is_none() {
        let mut notice = Delivery::add(db, task, Kind::Result)?;
        notice.enter(State::Covered, Some(db.now + db.settings.drain_deadline));
        notice.save(db)?;
    }
    Ok(true)
}

/// A cron task that has been made silent gives back the results that it was to speak for.
pub(super) fn disown(db: &Db<'_>, task: &Task) -> Result<()> {
    for descendant in audience_mates(db, task)? {
        if let Some(mut notice) = notice_in(db, &descendant, State::Covered)?
            && !is_covered(db, &descendant)?
        {
            notice.enter(State::New, None);
            notice.save(db)?;
            refresh_status(db, &descendant.task_id)?;
            db.wakes.work.set(true);
        }
    }
    Ok(())
}

pub(super) fn must_wait(db: &Db<'_>, task: &Task) -> Result<bool> {
    Ok(audience_mates(db, task)?
        .iter()
        .any(|descendant| descendant.status.is_active()))
}

/// Releases each ancestor's notice that was waiting for this task alone.
pub(crate) fn descendant_ended(db: &Db<'_>, task: &Task) -> Result<()> {
    for ancestor in tree::ancestors(db, task)? {
        if let Some(notice) = notice_in(db, &ancestor, State::Draining)?
            && !must_wait(db, &ancestor)?
        {
            release(db, ancestor, &notice)?;
        }
    }
    Ok(())
}

/// Stops waiting, for descendants or for an ancestor, and decides afresh what is owed.
pub(super) fn release(db: &Db<'_>, mut task: Task, notice: &Delivery) -> Result<()> {
    db.execute("DELETE FROM deliveries WHERE id = ?1", [notice.id])?;
    if notice.state == State::Draining {
        // What it said while its descendants were at work was not its result.
        task.progress_summary = task.terminal_summary.take().or(task.progress_summary);
        task.save_activity(db)?;
    }
    announce::conclusion(db, &mut task)?;
    task.save_state(db)
}

/// A correction has replaced the summary of a notice that is still to go, and with it the descendants' output.
pub(super) fn adopt_again(db: &Db<'_>, task: &mut Task, unsent: &Delivery) -> Result<()> {
    if unsent.state == State::Draining {
        return Ok(());
    }
    let sql = "UPDATE deliveries SET state = 'covered', due_at = ?2 WHERE told_by = ?1";
    db.execute(sql, (&task.task_id, db.now))?;
    adopt_output(db, task).map(drop)
}

/// Puts the output of the descendants that the task speaks for into its own summary, so that the notice and `show`
/// agree. If one needs attention, so does the task, even in a notice with no details. Says whether any of their
/// results is owed to someone.
pub(super) fn adopt_output(db: &Db<'_>, task: &mut Task) -> Result<bool> {
    let (mut spoken_for, mut is_owed) = (Vec::new(), false);
    for other in audience_mates(db, task)? {
        let notices = Delivery::of_task(db, &other.task_id)?;
        let outlasted = other.ended_at.is_none_or(|end| Some(end) >= task.ended_at);
        match notices.into_iter().rfind(|notice| notice.kind.is_owed()) {
            Some(mut notice) if notice.state == State::Covered => {
                is_owed = true;
                notice.enter(State::Dropped, None);
                notice.last_error = Some(format!(
                    "it is part of the notice for task {}",
                    task.task_id.short()
                ));
                notice.told_by = Some(task.task_id.clone());
                notice.save(db)?;
                spoken_for.push(other);
            }
            None if outlasted => spoken_for.push(other),
            _ => {}
        }
    }
    if spoken_for.is_empty() {
        return Ok(false);
    }
    if task.status == Status::Succeeded && spoken_for.iter().any(Task::needs_attention) {
        task.terminal_outcome = Some(Outcome::Blocked);
    }
    spoken_for.sort_by_key(|other| (!other.needs_attention(), other.ended_at));
    let mut lines: Vec<String> = spoken_for.iter().map(render::outcome_line).collect();
    lines.extend(task.terminal_summary.take());
    let mut summary = lines.join("\n");
    summary.truncate(summary.floor_char_boundary(limits::TEXT));
    task.terminal_summary = Some(summary);
    Ok(is_owed)
}
