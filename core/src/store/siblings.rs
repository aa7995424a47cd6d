//! Where the tasks that share a `sibling_key` stand, across their records, notices and events.

use super::db::Db;
use super::tasks;
use crate::model::{Delivery, Result, State, Task, TaskId};

const AT_WORK: &str = "task_runs INDEXED BY siblings_at_work WHERE sibling_key = ?1 AND active AND delivery_status = 'pending'";
const NOT_TAKEN_UP: &str = "deliveries INDEXED BY siblings_by_state WHERE sibling_key = ?1 AND state IN ('new', 'draining')";
const NOT_GIVEN: &str = "inbox_events INDEXED BY siblings_unheard WHERE sibling_key = ?1 AND remaining IS NULL AND acknowledged_at IS NULL";
const UNANSWERED: &str =
    "INDEXED BY siblings_by_state WHERE sibling_key = ?1 AND state IN ('session', 'passed_over')";

/// How many of their results the agent has yet to be given.
pub(crate) fn unheard(db: &Db<'_>, key: &str) -> Result<u64> {
    count(db, key, &[AT_WORK, NOT_TAKEN_UP, NOT_GIVEN])
}

pub(crate) fn any_unheard(db: &Db<'_>, key: &str) -> Result<bool> {
    any(db, key, &[AT_WORK, NOT_TAKEN_UP, NOT_GIVEN])
}

/// How many have yet to end, and will be announced.
pub(crate) fn at_work(db: &Db<'_>, key: &str) -> Result<u64> {
    count(db, key, &[AT_WORK])
}

/// Whether a result is still to come, or has gone to the agent after `notice` and has no answer yet.
pub(crate) fn any_after(db: &Db<'_>, key: &str, notice: &Delivery) -> Result<bool> {
    let newest = newest_in(db, key, State::Session)?;
    Ok(newest.is_some_and(|it| it.id > notice.id) || any(db, key, &[AT_WORK, NOT_TAKEN_UP])?)
}

pub(crate) fn newest_in(db: &Db<'_>, key: &str, state: State) -> Result<Option<Delivery>> {
    let clause = "INDEXED BY siblings_by_state WHERE sibling_key = ?1 AND state = ?2 ORDER BY id DESC LIMIT 1";
    Ok(db.rows(clause, (key, state))?.pop())
}

/// The notices that are with the agent, or that it has passed over.
pub(crate) fn unanswered(db: &Db<'_>, key: &str) -> Result<Vec<Delivery>> {
    db.rows(UNANSWERED, [key])
}

pub(crate) fn any_unanswered(db: &Db<'_>, key: &str) -> Result<bool> {
    db.exists(&format!("SELECT 1 FROM deliveries {UNANSWERED}"), [key])
}

/// The notices in `state` that the message about `teller` stands for.
pub(crate) fn left_to(db: &Db<'_>, teller: &TaskId, state: State) -> Result<Vec<Delivery>> {
    db.rows("WHERE told_by = ?1 AND state = ?2", (teller, state))
}

/// The other tasks of the notices in `states` that the message about `teller` stands for, oldest first.
pub(crate) fn told_with(db: &Db<'_>, teller: &TaskId, states: &[State]) -> Result<Vec<Task>> {
    let sql = "SELECT task_id FROM deliveries WHERE told_by = ?1 AND task_id <> ?1
               AND state IN (SELECT value FROM json_each(?2)) GROUP BY task_id ORDER BY min(id)";
    let ids = db.values::<TaskId>(sql, (teller, serde_json::json!(states)))?;
    let found = ids.iter().map(|id| tasks::get(db, id).transpose());
    found.flatten().collect()
}

fn count(db: &Db<'_>, key: &str, sets: &[&str]) -> Result<u64> {
    let each = |rows| db.count(&format!("SELECT count(*) FROM {rows}"), [key]);
    sets.iter().map(each).sum()
}

fn any(db: &Db<'_>, key: &str, sets: &[&str]) -> Result<bool> {
    for rows in sets {
        if db.exists(&format!("SELECT 1 FROM {rows}"), [key])? {
            return Ok(true);
        }
    }
    Ok(false)
}
