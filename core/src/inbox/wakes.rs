//! The wake that a task owes the session that it runs in. It is a notice beside the chat's, so neither waits for the other.

use super::{EventKind, StoredEvent, sql};
use crate::base::{EventId, Result};
use crate::db::Db;
use crate::notice::{self, Hold, Kind, Notice, Says, Stands, State};
use crate::task::Task;

/// A wake that has failed this often is held.
const ATTEMPTS: u32 = 10;

/// Adds the wake of a task that has ended, if it is to make one, and leaves the saving of the task to the caller.
pub(crate) fn owe(db: &Db<'_>, task: &mut Task) -> Result<()> {
    if task.wake.is_some() && task.child_session_key.is_some() {
        offer(db, task, notice::sql::add(db, task, Says::Wake)?)?;
        task.delivery_status = notice::sql::status_of(db, &task.task_id)?;
    }
    Ok(())
}

/// Puts the wake in its session's inbox, in place of any earlier event for it.
pub(crate) fn offer(db: &Db<'_>, task: &Task, mut wake: Notice) -> Result<()> {
    let Some(session) = &task.child_session_key else {
        return Ok(());
    };
    sql::withdraw(db, &wake, EventKind::Result)?;
    (wake.stands, wake.attempts) = (Stands::Session(None), 0);
    notice::sql::save(db, &mut wake)?;
    let text = format!("Task {} has ended.", task.task_id.short());
    let mut event = StoredEvent::new(&wake, EventKind::Result, session, text);
    // The task's siblings are its requester's business.
    event.remaining = Some(0);
    sql::insert(db, &event)
}

pub(super) fn confirm(db: &Db<'_>, mut wake: Notice) -> Result<()> {
    wake.stands = Stands::Sent;
    wake.attempts += 1;
    notice::sql::save(db, &mut wake)
}

/// Records why `event` was not taken, if it is a task's own wake, and holds that if there is no hope for it.
pub(super) fn fail(db: &Db<'_>, event: &EventId, reason: &str, is_gone: bool) -> Result<()> {
    let Some(event) = sql::get(db, event)? else {
        return Ok(());
    };
    let is_waiting = |it: &Notice| it.kind() == Kind::Wake && it.state() == State::Session;
    let Some(mut wake) = notice::sql::get(db, event.delivery_id)?.filter(is_waiting) else {
        return Ok(());
    };
    wake.attempts += 1;
    wake.note_failure(db.now, reason.into());
    wake.last_error = Some(reason.into());
    if is_gone || wake.attempts >= ATTEMPTS {
        wake.park(Hold::Refused, reason.into());
        sql::withdraw(db, &wake, EventKind::Result)?;
    }
    notice::sql::save(db, &mut wake)?;
    notice::sql::refresh_status(db, &wake.task_id)
}
