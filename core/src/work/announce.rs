//! Which changes owe a notice, and gathering the results of a task's descendants into its one.
//!
//! These set the task's delivery status, and leave the saving of the task to the caller.

use crate::base::Result;
use crate::db::Db;
use crate::inbox::{self, EventKind};
use crate::notice::{self, Kind, Notice, Says, Stands, State};
use crate::task::{self, DeliveryStatus, Status, Task};
use crate::text::Text;
use crate::{job, limits, view};

/// `called_off` is an ancestor that has just ended, and has taken this task with it.
pub(super) fn result(db: &Db<'_>, task: &mut Task, called_off: Option<&Task>) -> Result<()> {
    notice::close_card(db, task)?;
    if called_off.is_none() {
        notice::refresh_card_above(db, task)?;
    }
    withdraw_stall(db, task)?;
    task.delivery_status = DeliveryStatus::NotApplicable;
    if !task::rules::is_announced(task) {
        return disown(db, task);
    }
    if leave_to_ancestor(db, task, called_off)? {
        return Ok(());
    }
    if let Some(ancestor) = called_off.filter(|ancestor| task::rules::cancels_aloud(ancestor, task))
    {
        return cancel_with(db, task, ancestor);
    }
    if must_wait(db, task)? {
        let mut notice = notice::sql::add(db, task, Says::result(Kind::Result))?;
        notice.stands = Stands::Draining(db.now + db.settings.drain_deadline);
        task.delivery_status = DeliveryStatus::Pending;
        return notice::sql::save(db, &mut notice);
    }
    conclude(db, task)
}

/// The notice for a task that has nothing more to wait for, if its policy wants one.
fn conclude(db: &Db<'_>, task: &mut Task) -> Result<()> {
    let descendants = task::sql::spoken_for(db, task)?;
    let speaks_for_others = adopt_output(db, task, &descendants)?;
    let owed = job::runs::notice_for(db, task, descendants)?;
    task.delivery_status = DeliveryStatus::NotApplicable;
    if let Some((kind, failures)) = owed.or(speaks_for_others.then_some((Kind::Result, None))) {
        notice::sql::add(
            db,
            task,
            Says::Result {
                kind,
                failures,
                caption_of: None,
            },
        )?;
        task.delivery_status = DeliveryStatus::Pending;
    }
    Ok(())
}

/// Stops `notice` waiting, for descendants or for an ancestor, decides afresh what is owed, and saves the task.
pub(crate) fn release(db: &Db<'_>, mut task: Task, notice: &Notice) -> Result<()> {
    notice::sql::delete(db, notice.id)?;
    if notice.state() == State::Draining {
        task::rules::demote_summary(&mut task);
        task::sql::save_activity(db, &task)?;
    }
    conclude(db, &mut task)?;
    task::sql::save_state(db, &task)
}

/// Releases the notice of a task that gathers, if it has nothing more to wait for. Says whether it did.
pub(super) fn release_if_drained(db: &Db<'_>, task: &Task) -> Result<bool> {
    match notice::sql::of_task_in(db, &task.task_id, State::Draining)? {
        Some(notice) if !must_wait(db, task)? => release(db, task.clone(), &notice).map(|()| true),
        _ => Ok(false),
    }
}

pub(super) fn correction(db: &Db<'_>, task: &mut Task) -> Result<()> {
    notice::close_card(db, task)?;
    let is_own = |notice: &Notice| {
        notice.kind().tells_the_result()
            && !matches!(notice.state(), State::Covered | State::Dropped)
    };
    match notice::sql::of_task(db, &task.task_id)?
        .into_iter()
        .rfind(is_own)
    {
        // Nobody was told of the success, so the failure is plain news.
        None if task::rules::is_announced(task) && !leave_to_ancestor(db, task, None)? => {
            return conclude(db, task);
        }
        None => return Ok(()),
        Some(waiting) if waiting.state() == State::Draining => {}
        Some(unsent) if unsent.kind() == Kind::Result && unsent.is_unwritten() => {
            // The correction has replaced its summary, and with that the descendants' output.
            notice::sql::cover_again(db, &task.task_id)?;
            adopt_output(db, task, &task::sql::spoken_for(db, task)?)?;
        }
        Some(_) => drop(notice::sql::add(db, task, Says::result(Kind::Correction))?),
    }
    task.delivery_status = notice::sql::status_of(db, &task.task_id)?;
    Ok(())
}

pub(super) fn late_result(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if task
        .late_result()
        .is_some_and(|late| late.status == Status::Succeeded)
    {
        job::runs::succeeded_after_all(db, task)?;
    }
    if task::rules::is_announced(task) {
        notice::sql::add(db, task, Says::result(Kind::LateResult))?;
        task.delivery_status = notice::sql::status_of(db, &task.task_id)?;
    }
    Ok(())
}

/// Warns that a running task has gone quiet: in its chat, or failing that its session.
pub(crate) fn stall(db: &Db<'_>, task: &mut Task) -> Result<()> {
    task.stall_warned = true;
    let mut warning = notice::sql::add(db, task, Says::Stall)?;
    warning.brief = notice::rules::is_brief(task);
    if notice::rules::may_post_unasked(task) {
        notice::rules::address(&mut warning, task, db.now);
    } else {
        warning.stands = Stands::Session(None);
        inbox::add_event(db, task, &warning, EventKind::Stall)?;
    }
    notice::sql::save(db, &mut warning)
}

/// Takes back a warning that nobody has seen yet, since the task has moved on. It may then be warned of again.
pub(crate) fn withdraw_stall(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if !task.stall_warned {
        return Ok(());
    }
    for mut warning in notice::sql::of_task(db, &task.task_id)? {
        if warning.kind() == Kind::Stall
            && matches!(warning.state(), State::Pending | State::Session)
        {
            task.stall_warned = false;
            inbox::sql::withdraw(db, &warning, EventKind::Stall)?;
            warning.stands = Stands::Dropped;
            notice::sql::save(db, &mut warning)?;
        }
    }
    Ok(())
}

/// Whether an ancestor has a notice to come that will include this task's result.
fn is_covered(db: &Db<'_>, task: &Task) -> Result<bool> {
    for ancestor in task::sql::ancestors(db, task)? {
        if task::rules::speaks_for(&ancestor, task)
            && task::rules::is_announced(&ancestor)
            && (ancestor.is_active()
                || notice::sql::of_task_in(db, &ancestor.task_id, State::Draining)?.is_some())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Leaves the task's result to an ancestor, but not past the deadline. Says whether there is one to take it.
fn leave_to_ancestor(db: &Db<'_>, task: &Task, called_off: Option<&Task>) -> Result<bool> {
    if !is_covered(db, task)? {
        return Ok(false);
    }
    if task::rules::wants_its_end_told(task)
        && notice::sql::of_task_in(db, &task.task_id, State::Covered)?.is_none()
    {
        // At once, since a whole tree's would be too many for the commit that releases the ancestor's notice.
        if let Some(ancestor) = called_off
            .filter(|it| task::rules::speaks_for(it, task) && task::rules::cancels_aloud(it, task))
        {
            return cancel_with(db, task, ancestor).map(|()| true);
        }
        let mut notice = notice::sql::add(db, task, Says::result(Kind::Result))?;
        notice.stands = Stands::Covered(db.now + db.settings.drain_deadline);
        notice::sql::save(db, &mut notice)?;
    }
    Ok(true)
}

/// A task that has been made silent gives back the results that it was to speak for.
fn disown(db: &Db<'_>, task: &Task) -> Result<()> {
    for descendant in task::sql::spoken_for(db, task)? {
        if let Some(mut notice) = notice::sql::of_task_in(db, &descendant.task_id, State::Covered)?
            && !is_covered(db, &descendant)?
        {
            notice.stands = Stands::New(None);
            notice::sql::save(db, &mut notice)?;
            notice::sql::refresh_status(db, &descendant.task_id)?;
            db.wakes.work();
        }
    }
    Ok(())
}

fn must_wait(db: &Db<'_>, task: &Task) -> Result<bool> {
    Ok(task.gathers()
        && task::sql::has_active_descendant(db, &task.task_id, |descendant| {
            task::rules::speaks_for(task, descendant)
        })?)
}

/// Takes the descendants' output into the task's summary. Says whether any of their results is owed to someone.
fn adopt_output(db: &Db<'_>, task: &mut Task, descendants: &[Task]) -> Result<bool> {
    let (mut adopted, mut is_owed) = (Vec::new(), false);
    if task::rules::share_trouble(task, descendants) {
        job::runs::ended(db, task)?;
    }
    for other in descendants {
        match notice::sql::of_task(db, &other.task_id)?
            .into_iter()
            .rfind(|notice| notice.kind().tells_the_result())
        {
            Some(mut notice)
                if notice.state() == State::Covered
                    || notice.told_by.as_ref() == Some(&task.task_id) =>
            {
                // Under one policy, it is for the task's job to say whether this trouble is told again.
                is_owed |= other.notify_policy != task.notify_policy || !task.needs_attention();
                hand_to(db, &mut notice, task)?;
                adopted.push(other);
            }
            None if other.needs_attention() || task::rules::was_waited_for(task, other) => {
                adopted.push(other)
            }
            _ => {}
        }
    }
    take_in(task, adopted);
    Ok(is_owed)
}

/// Records that the ancestor's notice names the task. One that it only counts gets no row: ids are random, so in a
/// large tree each row would change an index page of its own.
fn cancel_with(db: &Db<'_>, task: &Task, ancestor: &Task) -> Result<()> {
    if notice::sql::names_no_more(db, &ancestor.task_id)? {
        return Ok(());
    }
    let mut notice = notice::sql::add(db, task, Says::result(Kind::Result))?;
    hand_to(db, &mut notice, ancestor)
}

/// Drops `notice`, since the ancestor's says the same.
fn hand_to(db: &Db<'_>, notice: &mut Notice, ancestor: &Task) -> Result<()> {
    notice.leave_to(&ancestor.task_id, Stands::Dropped);
    notice::sql::save(db, notice)
}

/// Puts the descendants' output into the task's own summary, so that the notice and `show` agree.
fn take_in(ancestor: &mut Task, mut descendants: Vec<&Task>) {
    let Some(end) = ancestor.end_mut().filter(|_| !descendants.is_empty()) else {
        return;
    };
    descendants.sort_by_key(|other| (!other.needs_attention(), other.ended_at()));
    let mut lines: Vec<Text> = descendants.into_iter().map(view::outcome_line).collect();
    lines.extend(end.take_plain_summary());
    end.summary = Some(Text::join(lines, "\n").part(0..limits::TEXT));
}
