//! `chat_events`: the commands that have acted, so that one which is delivered again does not.

use super::db::Db;
use crate::model::{Result, Timestamp};

/// Notes the event, and says whether it is new.
pub(crate) fn is_new(db: &Db<'_>, event: &str) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO chat_events VALUES (?1, ?2)",
        (event, db.now),
    )? > 0)
}

pub(crate) fn forget_before(db: &Db<'_>, cutoff: Timestamp) -> Result<()> {
    db.execute("DELETE FROM chat_events WHERE seen_at < ?1", [cutoff])
        .map(drop)
}
