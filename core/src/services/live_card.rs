//! Keeping a task's one card up to date.

use crate::model::{Kind, Result, Task};
use crate::rules::{card, plan};
use crate::store::{Db, deliveries};

/// Makes the task's card due, if it should have one.
pub(super) fn refresh(db: &Db<'_>, task: &Task) -> Result<()> {
    if !card::is_live(task) || task.conversation.is_none() || outdate(db, task)? {
        return Ok(());
    }
    let mut card = deliveries::add(db, task, Kind::Card)?;
    card.brief = plan::is_brief(task);
    plan::address(&mut card, task, db.now);
    deliveries::save(db, &mut card)
}

/// Makes an ended task's card due for its last edit.
pub(super) fn close(db: &Db<'_>, task: &Task) -> Result<()> {
    outdate(db, task).map(drop)
}

/// Says whether the task has a card.
fn outdate(db: &Db<'_>, task: &Task) -> Result<bool> {
    let notices = deliveries::of_task(db, &task.task_id)?;
    let Some(mut notice) = notices.into_iter().find(|notice| notice.kind == Kind::Card) else {
        return Ok(false);
    };
    if card::outdate(&mut notice, task, db.now) {
        db.wakes.work();
        deliveries::save(db, &mut notice)?;
    }
    Ok(true)
}
