//! Which changes owe a notice. These set the task's delivery status and leave the saving of the task to the caller.

use rusqlite::params;

use super::delivery::{is_announced, status_of};
use super::{Delivery, Kind, State, card, drain, plan};
use crate::route::{SessionKey, Target};
use crate::store::Db;
use crate::{DeliveryStatus, NotifyPolicy, Result, Status, Task, inbox};

pub(crate) fn result(db: &Db<'_>, task: &mut Task) -> Result<()> {
    for delivery in Delivery::of_task(db, &task.task_id)? {
        if delivery.kind == Kind::Card {
            card::outdate(db, delivery, task)?;
        }
    }
    withdraw_stall(db, task)?;
    task.delivery_status = DeliveryStatus::NotApplicable;
    if !is_announced(task) {
        return drain::disown(db, task);
    }
    if drain::cover(db, task)? {
        return Ok(());
    }
    if drain::must_wait(db, task)? {
        let mut delivery = Delivery::add(db, task, Kind::Result)?;
        delivery.enter(State::Draining, Some(db.now + db.settings.drain_deadline));
        task.delivery_status = DeliveryStatus::Pending;
        return delivery.save(db);
    }
    conclusion(db, task)
}

/// The notice for a task that has nothing more to wait for, if its policy wants one.
pub(super) fn conclusion(db: &Db<'_>, task: &mut Task) -> Result<()> {
    let speaks_for_others = drain::adopt_output(db, task)?;
    let is_wanted = speaks_for_others || task.notify_policy != NotifyPolicy::FailuresOnly;
    let kind = change_of_fortune(db, task)?.or(is_wanted.then_some(Kind::Result));
    task.delivery_status = match kind {
        Some(kind) => Delivery::add(db, task, kind).map(|_| DeliveryStatus::Pending)?,
        None => DeliveryStatus::NotApplicable,
    };
    Ok(())
}

pub(crate) fn correction(db: &Db<'_>, task: &mut Task) -> Result<()> {
    let deliveries = Delivery::of_task(db, &task.task_id)?;
    let (owed, others): (Vec<_>, Vec<_>) = deliveries.into_iter().partition(|row| {
        row.kind.is_owed() && !matches!(row.state, State::Covered | State::Dropped)
    });
    others
        .into_iter()
        .filter(|other| other.kind == Kind::Card)
        .try_for_each(|old| card::outdate(db, old, task))?;
    match owed.last() {
        // Nobody was told of the success, so the failure is plain news.
        None if is_announced(task) && !drain::cover(db, task)? => return conclusion(db, task),
        None => return Ok(()),
        Some(unsent) if unsent.kind == Kind::Result && unsent.is_unwritten() => {
            drain::adopt_again(db, task, unsent)?
        }
        Some(_) => drop(Delivery::add(db, task, Kind::Correction)?),
    }
    task.delivery_status = status_of(db, &task.task_id)?;
    Ok(())
}

pub(crate) fn late_result(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if is_announced(task) {
        Delivery::add(db, task, Kind::LateResult)?;
        task.delivery_status = status_of(db, &task.task_id)?;
    }
    Ok(())
}

/// Warns that a running task has gone quiet: in its chat, or failing that its session.
pub(crate) fn stall(db: &Db<'_>, task: &Task) -> Result<()> {
    let mut delivery = Delivery::add(db, task, Kind::Stall)?;
    delivery.brief = plan::is_brief(task);
    if plan::may_post_unasked(task) {
        delivery.address(db, task);
    } else {
        delivery.enter(State::Session, None);
        inbox::queue(db, task, &delivery, inbox::EventKind::Stall)?;
    }
    delivery.save(db)
}

/// Takes back a warning that nobody has seen yet, since the task has moved on. It may then be warned of again.
pub(crate) fn withdraw_stall(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if !task.stall_warned {
        return Ok(());
    }
    for mut warning in Delivery::of_task(db, &task.task_id)? {
        if warning.kind == Kind::Stall && matches!(warning.state, State::Pending | State::Session) {
            task.stall_warned = false;
            inbox::withdraw(db, &warning, inbox::EventKind::Stall)?;
            warning.enter(State::Dropped, None);
            warning.save(db)?;
        }
    }
    Ok(())
}

/// A job's runs on one host for one audience.
fn job_key(task: &Task) -> Option<(&str, &str, String)> {
    let audience = task
        .conversation
        .as_ref()
        .map(Target::to_string)
        .or(task.owner_key.as_ref().map(SessionKey::to_string));
    Some((
        task.source_id.as_deref()?,
        task.host.as_deref().unwrap_or_default(),
        audience.unwrap_or_default(),
    ))
}

/// The news under `failures_only`: that a job has started failing, or has recovered. A success that is announced
/// under any policy ends the run of failures.
fn change_of_fortune(db: &Db<'_>, task: &Task) -> Result<Option<Kind>> {
    let failed = task.needs_attention();
    let Some((job, host, audience)) = job_key(task) else {
        return Ok(failed.then_some(Kind::Result));
    };
    if failed && task.notify_policy == NotifyPolicy::FailuresOnly {
        let sql = "INSERT INTO failing_jobs (job, host, audience, since) VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET since = since RETURNING reported";
        let reported = db
            .values(sql, params![job, host, audience, task.ended_at])?
            .contains(&true);
        return Ok((!reported).then_some(Kind::Result));
    }
    let sql = "DELETE FROM failing_jobs WHERE job = ?1 AND host = ?2 AND audience = ?3";
    let recovered = task.status == Status::Succeeded
        && !failed
        && db.execute(sql, params![job, host, audience])? > 0;
    Ok(recovered.then_some(Kind::Recovery))
}

/// A job's failure counts as reported only now that someone has it.
pub(crate) fn confirmed(db: &Db<'_>, task: &Task, kind: Kind) -> Result<()> {
    if let (Kind::Result | Kind::Correction, Some((job, host, audience))) = (kind, job_key(task)) {
        let sql = "UPDATE failing_jobs SET reported = 1 WHERE job = ?1 AND host = ?2 AND audience = ?3 AND since <= ?4";
        db.execute(sql, params![job, host, audience, task.ended_at])?;
    }
    Ok(())
}
