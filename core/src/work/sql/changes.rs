//! The stream of changes.

use crate::base::{Result, TaskId};
use crate::db::{Db, stored_as_name};
use crate::work::ChangeKind;

stored_as_name!(ChangeKind);

/// A change, and the place of its task.
pub(crate) type Row = (i64, ChangeKind, i64);

/// The number of the latest change that has been pruned.
pub(crate) fn last_pruned(db: &Db<'_>) -> Result<i64> {
    Ok(db
        .value("SELECT seq FROM changes WHERE task = 0", [])?
        .unwrap_or(0))
}

/// The first `limit` changes after `seq`, to any task or to one.
pub(crate) fn changes_after(
    db: &Db<'_>,
    seq: i64,
    task: Option<&TaskId>,
    limit: u16,
) -> Result<Vec<Row>> {
    let which = match task {
        Some(_) => "task = (SELECT seq FROM task_runs WHERE task_id = ?3)",
        None => "+task <> 0 AND ?3 IS NULL",
    };
    let sql = format!(
        "SELECT seq, kind, task FROM changes WHERE seq > ?1 AND {which} ORDER BY seq LIMIT ?2"
    );
    db.map(&sql, (seq, limit, task), |row| row.try_into())
}

/// The tasks that have changed after `seq`.
pub(crate) fn tasks_after(db: &Db<'_>, seq: i64) -> Result<Vec<TaskId>> {
    db.values("SELECT task_id FROM changes CROSS JOIN task_runs ON task_runs.seq = changes.task WHERE changes.seq > ?1", [seq])
}

/// The places of the last `limit` tasks to end.
pub(crate) fn endings(db: &Db<'_>, limit: u16) -> Result<Vec<i64>> {
    db.values(
        "SELECT task FROM changes WHERE kind = 'ended' ORDER BY seq DESC LIMIT ?1",
        [limit],
    )
}
