//! A notice whose row cannot be read is held in view, and holds up no other.

use rusqlite::Params;

use super::{Delivery, refresh_status};
use crate::store::Db;
use crate::{Result, TaskId};

const OWED: &str = "task_id = ?1 AND kind NOT IN ('card', 'stall') AND state NOT IN ('sent', 'dismissed', 'dropped')";

/// The notices that `clause` selects. Those that cannot be read are held, so that it does not select them again.
pub(super) fn readable(db: &Db<'_>, clause: &str, params: impl Params) -> Result<Vec<Delivery>> {
    let mut notices = Vec::new();
    for row in db.rows_or_faults::<Delivery, i64>(clause, params)? {
        match row {
            Ok(notice) => notices.push(notice),
            Err((id, _)) => {
                let hold = "UPDATE deliveries SET state = iif(kind IN ('card', 'stall'), 'dropped', 'held'),
                            hold = 'unreadable' WHERE id = ?1 RETURNING CAST(task_id AS TEXT)";
                db.values::<TaskId>(hold, [id])?
                    .iter()
                    .try_for_each(|task| refresh_status(db, task))?;
                db.wakes.work.set(true);
            }
        }
    }
    Ok(notices)
}

/// The task's owed notices that cannot be read, each as its id and what is wrong with it.
pub(crate) fn of_task(db: &Db<'_>, task: &TaskId) -> Result<Vec<(i64, String)>> {
    let rows = db.rows_or_faults::<Delivery, i64>(
        &format!("INDEXED BY deliveries_by_task WHERE {OWED}"),
        [task],
    )?;
    Ok(rows.into_iter().filter_map(Result::err).collect())
}

/// Deletes them, and says whether there were any.
pub(super) fn discard(db: &Db<'_>, task: &TaskId) -> Result<bool> {
    let rows = of_task(db, task)?;
    for (id, _) in &rows {
        db.execute("DELETE FROM deliveries WHERE id = ?1", [id])?;
    }
    Ok(!rows.is_empty())
}
