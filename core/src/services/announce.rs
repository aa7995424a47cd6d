//! Which changes owe a notice. These set the task's delivery status, and leave the saving of the task to the caller.

use super::{drain, job_run, live_card, news};
use crate::model::{
    Delivery, DeliveryStatus, EventKind, JobRecord, Kind, Result, State, Status, Task,
};
use crate::rules::owing::Fortune;
use crate::rules::streak::Streak;
use crate::rules::{cover, flapping, owing, plan, vigil};
use crate::store::{Db, deliveries, events, jobs, streaks, tasks};

/// `called_off` is an ancestor that has just ended, and has taken this task with it.
pub(super) fn result(db: &Db<'_>, task: &mut Task, called_off: Option<&Task>) -> Result<()> {
    live_card::close(db, task)?;
    withdraw_stall(db, task)?;
    task.delivery_status = DeliveryStatus::NotApplicable;
    if !owing::is_announced(task) {
        return drain::disown(db, task);
    }
    if drain::leave_to_ancestor(db, task, called_off)? {
        return Ok(());
    }
    if let Some(ancestor) = called_off.filter(|ancestor| cover::cancels_aloud(ancestor, task)) {
        return drain::hand_to(db, &mut deliveries::add(db, task, Kind::Result)?, ancestor);
    }
    if drain::must_wait(db, task)? {
        let mut notice = deliveries::add(db, task, Kind::Result)?;
        notice.enter(State::Draining, Some(db.now + db.settings.drain_deadline));
        task.delivery_status = DeliveryStatus::Pending;
        return deliveries::save(db, &mut notice);
    }
    conclude(db, task)
}

/// The notice for a task that has nothing more to wait for, if its policy wants one.
fn conclude(db: &Db<'_>, task: &mut Task) -> Result<()> {
    let speaks_for_others = drain::adopt_output(db, task)?;
    let known = job_run::of(db, task)?;
    let mut job = known.clone().unwrap_or_default();
    let (kind, failures) = news_of(db, task, &mut job)?;
    if known.is_some_and(|before| before.flap != job.flap) {
        jobs::save_standing(db, &mut job)?;
    }
    task.delivery_status = DeliveryStatus::NotApplicable;
    if let Some(kind) = kind.or(speaks_for_others.then_some(Kind::Result)) {
        let mut notice = deliveries::add(db, task, kind)?;
        (task.delivery_status, notice.failures) = (DeliveryStatus::Pending, failures);
        if failures.is_some() {
            deliveries::save(db, &mut notice)?;
        }
    }
    Ok(())
}

/// What its policy and its job's past make of this ending, with how many failures in a row that is about.
fn news_of(db: &Db<'_>, task: &Task, job: &mut JobRecord) -> Result<(Option<Kind>, Option<u32>)> {
    if vigil::hushes(job, task) {
        return Ok((None, None));
    }
    let unheard = job.expectation().alert_after.unwrap_or(1).saturating_sub(1);
    let in_a_row = Some(job.failures).filter(|&count| unheard > 0 && count > 1);
    let usual = owing::wants_its_end_told(task).then_some(Kind::Result);
    Ok(match (Streak::of(task, job), owing::fortune(task)) {
        (Some(streak), Fortune::Fails) => {
            let was_told = streaks::extend(db, &streak, task)?;
            (
                flapping::after_failure(job, &streak, usual.filter(|_| !was_told)),
                in_a_row,
            )
        }
        (Some(streak), Fortune::Succeeds) => {
            let ended = streaks::end(db, &streak, task)?;
            match flapping::after_success(job, &streak, ended.is_some()) {
                true => (
                    Some(Kind::Recovery),
                    ended.and_then(|it| Some(it.failures? + unheard)),
                ),
                false => (usual, None),
            }
        }
        _ => (usual, in_a_row.filter(|_| task.status.is_failure())),
    })
}

/// Stops `notice` waiting, for descendants or for an ancestor, decides afresh what is owed, and saves the task.
pub(super) fn release(db: &Db<'_>, mut task: Task, notice: &Delivery) -> Result<()> {
    deliveries::delete(db, notice.id)?;
    if notice.state == State::Draining {
        cover::demote_summary(&mut task);
        tasks::save_activity(db, &task)?;
    }
    conclude(db, &mut task)?;
    tasks::save_state(db, &task)
}

/// Releases the notice of a task that gathers, if it has nothing more to wait for. Says whether it did.
pub(super) fn release_if_drained(db: &Db<'_>, task: &Task) -> Result<bool> {
    match deliveries::of_task_in(db, &task.task_id, State::Draining)? {
        Some(notice) if !drain::must_wait(db, task)? => {
            release(db, task.clone(), &notice).map(|()| true)
        }
        _ => Ok(false),
    }
}

pub(super) fn correction(db: &Db<'_>, task: &mut Task) -> Result<()> {
    live_card::close(db, task)?;
    let is_own = |notice: &Delivery| {
        notice.kind.tells_the_result() && !matches!(notice.state, State::Covered | State::Dropped)
    };
    match deliveries::of_task(db, &task.task_id)?
        .into_iter()
        .rfind(is_own)
    {
        // Nobody was told of the success, so the failure is plain news.
        None if owing::is_announced(task) && !drain::leave_to_ancestor(db, task, None)? => {
            return conclude(db, task);
        }
        None => return Ok(()),
        Some(waiting) if waiting.state == State::Draining => {}
        Some(unsent) if unsent.kind == Kind::Result && unsent.is_unwritten() => {
            // The correction has replaced its summary, and with that the descendants' output.
            deliveries::cover_again(db, &task.task_id)?;
            drain::adopt_output(db, task)?;
        }
        Some(_) => drop(deliveries::add(db, task, Kind::Correction)?),
    }
    task.delivery_status = deliveries::status_of(db, &task.task_id)?;
    Ok(())
}

pub(super) fn late_result(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if task
        .late_result
        .as_ref()
        .is_some_and(|late| late.status == Status::Succeeded)
        && let Some(streak) = streak_of(db, task)?
    {
        streaks::withdraw(db, &streak, task)?;
    }
    if owing::is_announced(task) {
        deliveries::add(db, task, Kind::LateResult)?;
        task.delivery_status = deliveries::status_of(db, &task.task_id)?;
    }
    Ok(())
}

/// Warns that a running task has gone quiet: in its chat, or failing that its session.
pub(super) fn stall(db: &Db<'_>, task: &mut Task) -> Result<()> {
    task.stall_warned = true;
    let mut warning = deliveries::add(db, task, Kind::Stall)?;
    warning.brief = plan::is_brief(task);
    if plan::may_post_unasked(task) {
        plan::address(&mut warning, task, db.now);
    } else {
        warning.enter(State::Session, None);
        news::queue(db, task, &warning, EventKind::Stall)?;
    }
    deliveries::save(db, &mut warning)
}

/// Takes back a warning that nobody has seen yet, since the task has moved on. It may then be warned of again.
pub(super) fn withdraw_stall(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if !task.stall_warned {
        return Ok(());
    }
    for mut warning in deliveries::of_task(db, &task.task_id)? {
        if warning.kind == Kind::Stall && matches!(warning.state, State::Pending | State::Session) {
            task.stall_warned = false;
            events::withdraw(db, &warning, EventKind::Stall)?;
            warning.enter(State::Dropped, None);
            deliveries::save(db, &mut warning)?;
        }
    }
    Ok(())
}

/// A job's failure counts as reported only now that someone has it.
pub(super) fn confirmed(db: &Db<'_>, task: &Task, kind: Kind) -> Result<()> {
    match (kind, streak_of(db, task)?) {
        (Kind::Result | Kind::Correction, Some(streak)) => {
            streaks::mark_reported(db, &streak, task.ended_at)
        }
        _ => Ok(()),
    }
}

fn streak_of<'a>(db: &Db<'_>, task: &'a Task) -> Result<Option<Streak<'a>>> {
    Ok(Streak::of(
        task,
        &job_run::of(db, task)?.unwrap_or_default(),
    ))
}
