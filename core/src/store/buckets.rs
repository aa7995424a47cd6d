//! `pacing`: a bucket for each chat, and one for each account.

use rusqlite::params;

use super::db::{Db, record};
use crate::model::{Account, Bucket, Result, Target, Timestamp};

record!(Bucket in "pacing": account, chat, drained_at, paused_until, refused_until, updated_at);

/// With no chat, the account's own.
pub(crate) fn get(db: &Db<'_>, account: &Account, chat: Option<&Target>) -> Result<Bucket> {
    let (account, chat) = (
        account.to_string(),
        chat.map(|chat| chat.chat().to_string()).unwrap_or_default(),
    );
    // A bucket from the future means that the clock stepped back, and would hold everything up by as much.
    let mut stored = db.rows(
        "WHERE account = ?1 AND chat = ?2 AND updated_at <= ?3",
        params![account, chat, db.now],
    )?;
    Ok(stored.pop().unwrap_or(Bucket {
        account,
        chat,
        ..Bucket::default()
    }))
}

pub(crate) fn save(db: &Db<'_>, bucket: &Bucket) -> Result<()> {
    let values = params![
        bucket.account,
        bucket.chat,
        bucket.drained_at,
        bucket.paused_until,
        bucket.refused_until,
        db.now
    ];
    db.execute(
        "INSERT OR REPLACE INTO pacing VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        values,
    )
    .map(drop)
}

/// Ends the pauses after refused tokens.
pub(crate) fn forgive(db: &Db<'_>) -> Result<()> {
    db.execute(
        "UPDATE pacing SET refused_until = 0 WHERE refused_until > ?1",
        [db.now],
    )
    .map(drop)
}

pub(crate) fn forget_before(db: &Db<'_>, cutoff: Timestamp) -> Result<()> {
    db.execute(
        "DELETE FROM pacing WHERE max(drained_at, paused_until, refused_until) < ?1",
        [cutoff],
    )
    .map(drop)
}
