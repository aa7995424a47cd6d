//! `sessions`: where each was last heard from, and whether it is closed.

use rusqlite::params;

use super::db::{Db, record};
use super::resources;
use crate::model::{Origin, Result, Session, SessionKey};

record!(Session in "sessions": session_key, route, closed, updated_at);

pub(crate) fn get(db: &Db<'_>, key: &SessionKey) -> Result<Option<Session>> {
    Ok(db.rows("WHERE session_key = ?1", [key])?.pop())
}

pub(crate) fn stored_route(db: &Db<'_>, key: &SessionKey) -> Result<Origin> {
    Ok(get(db, key)?
        .and_then(|session| session.route)
        .unwrap_or_default())
}

pub(crate) fn is_closed(db: &Db<'_>, key: &SessionKey) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM sessions WHERE session_key = ?1 AND closed",
        [key],
    )
}

/// A new route replaces the old one whole, so that two are never mixed.
pub(crate) fn open(db: &Db<'_>, key: &SessionKey, route: Option<&Origin>) -> Result<()> {
    let sql = "INSERT INTO sessions (session_key, route, updated_at) VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET route = ifnull(?2, route), closed = 0, updated_at = ?3";
    db.execute(sql, params![key, route, db.now]).map(drop)
}

pub(crate) fn close(db: &Db<'_>, key: &SessionKey) -> Result<()> {
    let sql = "INSERT INTO sessions (session_key, closed, updated_at) VALUES (?1, 1, ?2)
               ON CONFLICT DO UPDATE SET closed = 1, updated_at = ?2";
    db.execute(sql, params![key, db.now])?;
    resources::release(db, key)
}

/// The open sessions that have a route.
pub(crate) fn routed(db: &Db<'_>) -> Result<Vec<Session>> {
    db.rows("WHERE route IS NOT NULL AND NOT closed", [])
}

/// Gives the session a route, unless it has one. Says whether it did.
pub(crate) fn fill(db: &Db<'_>, key: &SessionKey, route: &Origin) -> Result<bool> {
    let sql = "INSERT INTO sessions (session_key, route, updated_at) VALUES (?1, ?2, ?3)
               ON CONFLICT DO UPDATE SET route = ?2 WHERE route IS NULL";
    Ok(db.execute(sql, params![key, route, db.now])? > 0)
}

pub(crate) fn copy(db: &Db<'_>, from: &SessionKey, to: &SessionKey) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO sessions SELECT ?2, route, closed, updated_at FROM sessions WHERE session_key = ?1";
    db.execute(sql, [from, to]).map(drop)
}
