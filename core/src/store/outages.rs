//! `outages`: the chats that `fallback_to` has been told cannot be reached.

use super::db::Db;
use crate::model::{AccountId, Result, Target, Timestamp};

/// Says whether that is news.
pub(crate) fn begin(
    db: &Db<'_>,
    target: &Target,
    account: &AccountId,
    since: Timestamp,
) -> Result<bool> {
    let sql = "INSERT OR IGNORE INTO outages VALUES (?1, ?2, ?3, ?4)";
    Ok(db.execute(sql, (target.chat(), account, target, since))? > 0)
}

/// The conversation that failed first, and when.
pub(crate) fn of(
    db: &Db<'_>,
    chat: &Target,
    account: &AccountId,
) -> Result<Option<(Target, Timestamp)>> {
    let sql = "SELECT target, since FROM outages WHERE chat = ?1 AND account_id = ?2";
    let rows = db.map(sql, (chat, account), |row| Ok(row.try_into().ok()))?;
    Ok(rows.into_iter().flatten().next())
}

pub(crate) fn end(db: &Db<'_>, chat: &Target, account: &AccountId) -> Result<()> {
    let sql = "DELETE FROM outages WHERE chat = ?1 AND account_id = ?2";
    db.execute(sql, (chat, account)).map(drop)
}

pub(crate) fn rename_chat(db: &Db<'_>, old: &Target, new: &Target) -> Result<()> {
    let sql = "UPDATE OR REPLACE outages SET chat = ?2, target = ?2 || substr(target, length(?1) + 1) WHERE chat = ?1";
    db.execute(sql, [old, new]).map(drop)
}
