//! The live card: one row for each task, which is due whenever the posted message is out of date.

use std::time::Duration;

use super::{Delivery, Kind, State, plan};
use crate::store::Db;
use crate::{NotifyPolicy, Result, Task};

/// Progress that comes faster than this is coalesced.
const MIN_EDIT_INTERVAL: Duration = Duration::from_secs(3);
/// A quiet task's elapsed time is refreshed this often at first, and more rarely as it grows.
const MIN_TICK: Duration = Duration::from_secs(30);

pub(super) fn is_live(task: &Task) -> bool {
    task.status.is_active() && task.notify_policy == NotifyPolicy::StateChanges && !task.imported
}

/// Makes the task's card due, if it should have one.
pub(crate) fn refresh(db: &Db<'_>, task: &Task) -> Result<()> {
    if !is_live(task) || !plan::may_post_unasked(task) {
        return Ok(());
    }
    if let Some(card) = Delivery::of_task(db, &task.task_id)?
        .into_iter()
        .find(|row| row.kind == Kind::Card)
    {
        return outdate(db, card, task);
    }
    let mut card = Delivery::add(db, task, Kind::Card)?;
    card.brief = plan::is_brief(task);
    card.address(db, task);
    card.save(db)
}

pub(super) fn outdate(db: &Db<'_>, mut card: Delivery, task: &Task) -> Result<()> {
    let soonest = if task.status.is_active() {
        card.updated_at + MIN_EDIT_INTERVAL
    } else {
        db.now
    };
    match card.state {
        State::Sending => card.outdated = true,
        State::Pending if card.failing_since.is_some() || card.due(db.now) <= soonest => {
            return Ok(());
        }
        State::Pending | State::Sent => card.enter(State::Pending, Some(soonest)),
        _ => return Ok(()),
    }
    db.wakes.work.set(true);
    card.save(db)
}

/// After a card was posted or edited: when it is due again, if ever.
pub(super) fn schedule_next(db: &Db<'_>, card: &mut Delivery, task: &Task) {
    let delay = match (std::mem::take(&mut card.outdated), is_live(task)) {
        (true, true) => MIN_EDIT_INTERVAL,
        (true, false) => Duration::ZERO,
        (false, true) => MIN_TICK.max(task.elapsed(db.now) / 10),
        (false, false) => return card.enter(State::Sent, None),
    };
    card.enter(State::Pending, Some(db.now + delay));
}
