//! `session_resources`: what to stop when the work in a session ends.

use super::db::Db;
use crate::model::{Handle, Result, SessionKey};

pub(crate) fn track(db: &Db<'_>, key: &SessionKey, resource: &Handle) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO session_resources (session_key, handle) VALUES (?1, ?2)";
    db.execute(sql, (key, resource)).map(drop)
}

/// Hands what is tracked for the session to the cleanup, which runs outside this transaction.
pub(crate) fn release(db: &Db<'_>, key: &SessionKey) -> Result<()> {
    if db.execute(
        "UPDATE session_resources SET released = 1 WHERE session_key = ?1",
        [key],
    )? > 0
    {
        db.wakes.work();
    }
    Ok(())
}

pub(crate) fn released(db: &Db<'_>) -> Result<Vec<(i64, Handle)>> {
    db.map(
        "SELECT id, handle FROM session_resources WHERE released",
        [],
        |row| row.try_into(),
    )
}

pub(crate) fn delete(db: &Db<'_>, id: i64) -> Result<()> {
    db.execute("DELETE FROM session_resources WHERE id = ?1", [id])
        .map(drop)
}
