//! What is known of chats and accounts: sessions, a chat's other names, and each account's health and place.

use rusqlite::params;

use super::Session;
use crate::base::{Result, Timestamp};
use crate::channel::{AccountStatus, Health};
use crate::db::{Db, record, stored_as_json};
use crate::route::{Account, Origin, SessionKey, Target};
use crate::task::{Handle, audience};

stored_as_json!(Handle);

record!(Session in "sessions": session_key, route, closed, updated_at);

pub(super) fn get(db: &Db<'_>, key: &SessionKey) -> Result<Option<Session>> {
    Ok(db.rows("WHERE session_key = ?1", [key])?.pop())
}

pub(super) fn stored_route(db: &Db<'_>, key: &SessionKey) -> Result<Origin> {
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
    release_resources(db, key)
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

/// `target`, under the name that the ledger keeps for its chat.
pub(crate) fn current_name(db: &Db<'_>, target: &Target) -> Result<Target> {
    let chat: Option<String> = db.value(
        "SELECT CAST(chat AS TEXT) FROM chat_aliases WHERE alias = ?1",
        [target.chat()],
    )?;
    Ok(chat
        .and_then(|chat| chat.parse().ok())
        .map_or_else(|| target.clone(), |chat| audience::renamed(target, &chat)))
}

/// The same for a route.
pub(crate) fn canonical(db: &Db<'_>, route: Origin) -> Result<Origin> {
    let Some(target) = route.target() else {
        return Ok(route);
    };
    let current = current_name(db, &target)?;
    Ok(if current == target {
        route
    } else {
        Origin::new(&current, route.account_id)
    })
}

/// Says whether the alias is new.
pub(crate) fn add_alias(db: &Db<'_>, alias: &Target, chat: &Target) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO chat_aliases VALUES (?1, ?2)",
        [alias, chat],
    )? > 0)
}

pub(super) fn track(db: &Db<'_>, key: &SessionKey, resource: &Handle) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO session_resources (session_key, handle) VALUES (?1, ?2)";
    db.execute(sql, (key, resource)).map(drop)
}

/// Hands what is tracked for the session to the cleanup, which runs outside this transaction.
pub(crate) fn release_resources(db: &Db<'_>, key: &SessionKey) -> Result<()> {
    if db.execute(
        "UPDATE session_resources SET released = 1 WHERE session_key = ?1",
        [key],
    )? > 0
    {
        db.wakes.work();
    }
    Ok(())
}

pub(crate) fn released_resources(db: &Db<'_>) -> Result<Vec<(i64, Handle)>> {
    db.map(
        "SELECT id, handle FROM session_resources WHERE released",
        [],
        |row| row.try_into(),
    )
}

pub(crate) fn delete_resource(db: &Db<'_>, id: i64) -> Result<()> {
    db.execute("DELETE FROM session_resources WHERE id = ?1", [id])
        .map(drop)
}

/// Notes the event, and says whether it is new.
pub(crate) fn is_new_event(db: &Db<'_>, event: &str) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO chat_events VALUES (?1, ?2)",
        (event, db.now),
    )? > 0)
}

pub(crate) fn forget_events_before(db: &Db<'_>, cutoff: Timestamp) -> Result<()> {
    db.execute("DELETE FROM chat_events WHERE seen_at < ?1", [cutoff])
        .map(drop)
}

pub(crate) fn position(db: &Db<'_>, account: &Account) -> Result<Option<String>> {
    let sql = "SELECT position FROM account_positions WHERE account = ?1";
    db.value(sql, [account.to_string()])
}

pub(crate) fn set_position(db: &Db<'_>, account: &Account, position: &str) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO account_positions VALUES (?1, ?2)";
    db.execute(sql, (account.to_string(), position)).map(drop)
}

pub(crate) fn set_health(db: &Db<'_>, account: &Account, health: &Health) -> Result<()> {
    let sql = "INSERT INTO account_health VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET since = iif(state = ?3, since, ?5), state = ?3, reason = ?4
               WHERE state <> ?3 OR reason IS NOT ?4";
    let reason = health
        .reason
        .as_ref()
        .map(|reason| db.settings.redactor.redact(reason));
    db.execute(
        sql,
        params![account.platform, account.id, health.state, reason, db.now],
    )
    .map(drop)
}

pub(crate) fn health_of_accounts(db: &Db<'_>) -> Result<Vec<AccountStatus>> {
    db.map(
        "SELECT platform, account_id, state, reason, since FROM account_health",
        [],
        |row| {
            let (platform, id, state, reason, since) = row.try_into()?;
            Ok(AccountStatus {
                account: Account::new(platform, id),
                health: Health { state, reason },
                since,
            })
        },
    )
}

pub(crate) fn set_certificate(db: &Db<'_>, expires_at: Option<Timestamp>) -> Result<()> {
    db.execute("DELETE FROM certificate", [])?;
    db.execute(
        "INSERT INTO certificate SELECT ?1 WHERE ?1 NOT NULL",
        [expires_at],
    )
    .map(drop)
}

/// When it expires.
pub(crate) fn certificate(db: &Db<'_>) -> Result<Option<Timestamp>> {
    db.value("SELECT expires_at FROM certificate", [])
}

pub(crate) fn forget_health(db: &Db<'_>) -> Result<()> {
    db.execute("DELETE FROM account_health", []).map(drop)
}
