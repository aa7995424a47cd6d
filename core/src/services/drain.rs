//! Gathering the results of a task's descendants into its one notice.

use crate::model::{Delivery, Kind, Result, State, Task};
use crate::rules::{cover, owing};
use crate::store::{Db, deliveries, tasks};

pub(super) fn spoken_for(db: &Db<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut descendants = if task.gathers() {
        tasks::descendants(db, task)?
    } else {
        Vec::new()
    };
    descendants.retain(|descendant| cover::speaks_for(task, descendant));
    Ok(descendants)
}

/// Whether an ancestor has a notice to come that will include this task's result.
fn is_covered(db: &Db<'_>, task: &Task) -> Result<bool> {
    for ancestor in tasks::ancestors(db, task)? {
        if cover::speaks_for(&ancestor, task)
            && owing::is_announced(&ancestor)
            && (ancestor.status.is_active()
                || deliveries::of_task_in(db, &ancestor.task_id, State::Draining)?.is_some())
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Leaves the task's result to an ancestor, but not past the deadline. Says whether there is one to take it.
pub(super) fn leave_to_ancestor(
    db: &Db<'_>,
    task: &Task,
    called_off: Option<&Task>,
) -> Result<bool> {
    if !is_covered(db, task)? {
        return Ok(false);
    }
    if owing::wants_its_end_told(task)
        && deliveries::of_task_in(db, &task.task_id, State::Covered)?.is_none()
    {
        let mut notice = deliveries::add(db, task, Kind::Result)?;
        match called_off.filter(|it| cover::speaks_for(it, task) && cover::cancels_aloud(it, task))
        {
            // At once, since a whole tree's would be too many for the commit that releases the ancestor's notice.
            Some(ancestor) => notice.leave_to(&ancestor.task_id, State::Dropped),
            None => notice.enter(State::Covered, Some(db.now + db.settings.drain_deadline)),
        }
        deliveries::save(db, &mut notice)?;
    }
    Ok(true)
}

/// A task that has been made silent gives back the results that it was to speak for.
pub(super) fn disown(db: &Db<'_>, task: &Task) -> Result<()> {
    for descendant in spoken_for(db, task)? {
        if let Some(mut notice) = deliveries::of_task_in(db, &descendant.task_id, State::Covered)?
            && !is_covered(db, &descendant)?
        {
            notice.enter(State::New, None);
            deliveries::save(db, &mut notice)?;
            deliveries::refresh_status(db, &descendant.task_id)?;
            db.wakes.work();
        }
    }
    Ok(())
}

pub(super) fn must_wait(db: &Db<'_>, task: &Task) -> Result<bool> {
    Ok(task.gathers()
        && tasks::has_active_descendant(db, &task.task_id, |descendant| {
            cover::speaks_for(task, descendant)
        })?)
}

/// Takes the descendants' output into the task's summary. Says whether any of their results is owed to someone.
pub(super) fn adopt_output(db: &Db<'_>, task: &mut Task) -> Result<bool> {
    let (mut adopted, mut is_owed) = (Vec::new(), false);
    for other in spoken_for(db, task)? {
        match deliveries::of_task(db, &other.task_id)?
            .into_iter()
            .rfind(|notice| notice.kind.tells_the_result())
        {
            Some(mut notice)
                if notice.state == State::Covered
                    || notice.told_by.as_ref() == Some(&task.task_id) =>
            {
                is_owed = true;
                hand_to(db, &mut notice, task)?;
                adopted.push(other);
            }
            None if cover::was_waited_for(task, &other) => adopted.push(other),
            _ => {}
        }
    }
    cover::take_in(task, adopted);
    Ok(is_owed)
}

/// Drops `notice`, since the ancestor's says the same.
pub(super) fn hand_to(db: &Db<'_>, notice: &mut Delivery, ancestor: &Task) -> Result<()> {
    notice.leave_to(&ancestor.task_id, State::Dropped);
    deliveries::save(db, notice)
}
