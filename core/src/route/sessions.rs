use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Origin, SessionKey, ThreadId};
use crate::runtime::Handle;
use crate::store::{Db, record};
use crate::{AccountId, Registry, Result, Task, Timestamp};

/// What is known of a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// Its key.
    pub session_key: SessionKey,
    /// Where it was last heard from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Origin>,
    /// Whether it has been closed.
    pub closed: bool,
    /// When it last changed.
    pub updated_at: Timestamp,
}

record!(Session in "sessions": session_key, route, closed, updated_at);

/// A session's route under the names that OpenClaw stores it by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LastRoute {
    /// The platform.
    pub last_channel: Option<String>,
    /// The chat.
    pub last_to: Option<String>,
    /// The bot account.
    pub last_account_id: Option<AccountId>,
    /// The thread or topic.
    pub last_thread_id: Option<ThreadId>,
}

impl From<LastRoute> for Origin {
    fn from(last: LastRoute) -> Self {
        Self {
            channel: last.last_channel,
            to: last.last_to,
            account_id: last.last_account_id,
            thread_id: last.last_thread_id,
        }
    }
}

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

/// Whether an active task runs in the session.
pub(crate) fn is_in_use(db: &Db<'_>, key: &SessionKey) -> Result<bool> {
    // Active tasks rank highest on a board, so its index finds one without reading the session's history.
    let top = "SELECT active FROM task_runs WHERE child_session_key = ?1 ORDER BY board_rank DESC LIMIT 1";
    Ok(db.value(top, [key])? == Some(true))
}

/// The task whose own session this is. Of several that take turns in it, that is the oldest. One that runs in the
/// session that asked for it has none of its own.
pub(crate) fn running_in(db: &Db<'_>, key: &SessionKey) -> Result<Option<Task>> {
    let oldest = "INDEXED BY board_by_child WHERE child_session_key = ?1 AND board_rank = 9000000000000000001
                  AND status = 'running' AND requester_session_key IS NOT ?1 AND NOT imported ORDER BY seq LIMIT 1";
    Ok(db.rows(oldest, [key])?.pop())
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

/// Hands what is tracked for the session to the cleanup, which runs outside this transaction.
pub(crate) fn release_resources(db: &Db<'_>, key: &SessionKey) -> Result<()> {
    if db.execute(
        "UPDATE session_resources SET released = 1 WHERE session_key = ?1",
        [key],
    )? > 0
    {
        db.wakes.work.set(true);
    }
    Ok(())
}

impl Registry {
    /// Registers or reopens a session. A `route` that says anything replaces the stored one.
    pub async fn open_session(&self, key: SessionKey, route: Origin) -> Result<()> {
        let route = route.validated()?.if_any();
        self.write(move |db| open(db, &key, route.as_ref())).await
    }

    /// Closes a session. A task that it backs is lost after the grace, and what is tracked for it is cleaned up.
    pub async fn close_session(&self, key: SessionKey) -> Result<()> {
        self.write(move |db| close(db, &key)).await
    }

    /// The session, if it is registered.
    pub async fn session(&self, key: SessionKey) -> Result<Option<Session>> {
        self.read(move |db| get(db, &key)).await
    }

    /// Has `resource` stopped, best effort, when the task running in this session ends or the session closes.
    pub async fn track(&self, key: SessionKey, resource: Handle) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO session_resources (session_key, handle) VALUES (?1, ?2)";
        self.write(move |db| db.execute(sql, params![key, resource]).map(drop))
            .await
    }
}
