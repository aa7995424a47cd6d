//! `inbox_events`: news that stays until its agent acknowledges it.

use rusqlite::params;

use super::{EventKind, StoredEvent};
use crate::base::{AccountId, AgentId, EventId, Result, TaskId, Timestamp, TokenName};
use crate::db::{Db, Unreadable, record, stored_as_name, update};
use crate::notice::Notice;
use crate::reach::TokenScope;
use crate::route::{Platform, SessionKey};

stored_as_name!(EventKind);

record! {
    StoredEvent in "inbox_events": event_id, task_id, delivery_id, kind, agent_id, session_key, hidden_until, wake_at,
    acknowledged_at, text, sibling_key, remaining, answer,
}

pub(super) fn insert(db: &Db<'_>, event: &StoredEvent) -> Result<()> {
    db.wakes.inbox();
    db.insert(event)
}

pub(super) fn get(db: &Db<'_>, id: &EventId) -> Result<Option<StoredEvent>> {
    db.row("WHERE event_id = ?1", [id])
}

pub(super) fn has_reported_failure(db: &Db<'_>, task: &TaskId) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM inbox_events WHERE task_id = ?1 AND kind = 'undelivered'",
        [task],
    )
}

const OPEN: &str = "agent_id = ?1 AND acknowledged_at IS NULL";
/// A wake that has failed is not repeated before the next heartbeat.
const WAKE_DUE: &str = "max(hidden_until, wake_at)";
const NOT_BUSY: &str = "session_key NOT IN (SELECT value FROM json_each(?2))";

/// Several accounts can share an agent. A bot reads only the events of the tasks that its token reaches.
const OF_THE_BOT: &str = "(?2 IS NULL OR EXISTS (SELECT 1 FROM task_runs WHERE task_id = inbox_events.task_id AND (made_by = ?4
    OR route ->> 'channel' = ?2 AND ifnull(?3 = ifnull(route ->> 'accountId', 'default'), 1))))";

/// The values that [`OF_THE_BOT`] takes.
fn bot<'a>(db: &Db<'a>) -> (Option<Platform>, Option<&'a AccountId>, Option<TokenName>) {
    match db.token.map(|token| &token.scope) {
        Some(TokenScope::Bot(platform, id)) => (Some(*platform), id.as_ref(), db.maker()),
        _ => (None, None, None),
    }
}

/// Up to `limit` of the agent's events that are due, for a reader. They are then hidden until `until`.
pub(super) fn hand_out(
    db: &Db<'_>,
    agent: &AgentId,
    limit: u32,
    until: Timestamp,
) -> Result<Vec<StoredEvent>> {
    let clause = format!(
        "WHERE {OPEN} AND {OF_THE_BOT} AND hidden_until <= ?5 ORDER BY hidden_until, seq LIMIT ?6"
    );
    let (platform, account, name) = bot(db);
    hide(
        db,
        db.rows_or_faults(&clause, (agent, platform, account, name, db.now, limit))?,
        until,
        false,
    )
}

/// The events for one wake of a session that is not `busy`: the first that is due, and up to `limit` in all that one
/// reply can answer, since one person asked for them together, in one chat. `None` if nothing is due.
pub(super) fn next_wake(
    db: &Db<'_>,
    agent: &AgentId,
    busy: &[SessionKey],
    limit: u32,
    until: Timestamp,
) -> Result<Option<Vec<StoredEvent>>> {
    let due = format!("{OPEN} AND {NOT_BUSY} AND {WAKE_DUE} <= ?3");
    let route = "(SELECT json_array(conversation, route ->> 'accountId', sibling_key, requester_user_id) FROM task_runs WHERE task_id = inbox_events.task_id)";
    let clause = format!(
        "WHERE {due} AND (session_key, {route}) IS
         (SELECT session_key, {route} FROM inbox_events WHERE {due} ORDER BY wake_at, seq LIMIT 1)
         ORDER BY wake_at, seq LIMIT ?4"
    );
    let rows = db.rows_or_faults(&clause, (agent, serde_json::json!(busy), db.now, limit))?;
    (!rows.is_empty())
        .then(|| hide(db, rows, until, true))
        .transpose()
}

fn hide(
    db: &Db<'_>,
    rows: Vec<Result<StoredEvent, Unreadable<String>>>,
    until: Timestamp,
    is_wake: bool,
) -> Result<Vec<StoredEvent>> {
    for row in &rows {
        // One that cannot be read is hidden like the rest, so that it keeps none of them out.
        let id = row
            .as_ref()
            .map_or_else(|(id, _)| id.as_str(), |event| event.event_id.as_str());
        let hide =
            "UPDATE inbox_events SET hidden_until = ?2, waking = waking OR ?3 WHERE event_id = ?1";
        db.execute(hide, (id, until, is_wake))?;
    }
    Ok(rows.into_iter().flatten().collect())
}

pub(super) fn save_remaining(db: &Db<'_>, event: &StoredEvent) -> Result<()> {
    update!(event in "inbox_events" by event_id: remaining).run(db)
}

/// Notes that the agent looks into its inbox. A second's precision spares most looks a commit.
pub(super) fn note_reader(db: &Db<'_>, agent: &AgentId) -> Result<()> {
    let sql = "INSERT INTO inbox_readers VALUES (?1, ?2)
               ON CONFLICT DO UPDATE SET read_at = ?2 WHERE abs(read_at - ?2) >= 1000";
    db.execute(sql, (agent, db.now)).map(drop)
}

pub(crate) fn has_read_after(db: &Db<'_>, agent: &AgentId, time: Timestamp) -> Result<bool> {
    let sql = "SELECT 1 FROM inbox_readers WHERE agent_id = ?1 AND read_at > ?2";
    db.exists(sql, (agent, time))
}

/// When the agent last answered an event that is older than `notice`, if that was after `since`.
pub(super) fn last_answer_before(
    db: &Db<'_>,
    agent: &AgentId,
    notice: &Notice,
    since: Timestamp,
) -> Result<Option<Timestamp>> {
    let sql = "SELECT acknowledged_at FROM inbox_events INDEXED BY inbox_answers
               WHERE agent_id = ?1 AND answer NOT NULL AND acknowledged_at > ?2 AND delivery_id < ?3
               ORDER BY acknowledged_at DESC LIMIT 1";
    db.value(sql, (agent, since, notice.id))
}

/// When [`hand_out`] next has something.
pub(super) fn next_due(db: &Db<'_>, agent: &AgentId) -> Result<Option<Timestamp>> {
    let (platform, account, name) = bot(db);
    let sql = format!("SELECT min(hidden_until) FROM inbox_events WHERE {OPEN} AND {OF_THE_BOT}");
    db.value(&sql, (agent, platform, account, name))
}

/// When [`next_wake`] next has something.
pub(super) fn next_wake_due(
    db: &Db<'_>,
    agent: &AgentId,
    busy: &[SessionKey],
) -> Result<Option<Timestamp>> {
    let sql = format!("SELECT min({WAKE_DUE}) FROM inbox_events WHERE {OPEN} AND {NOT_BUSY}");
    db.value(&sql, (agent, serde_json::json!(busy)))
}

pub(super) fn wake_again(db: &Db<'_>, id: &EventId, at: Timestamp) -> Result<()> {
    db.wakes.inbox();
    let sql =
        "UPDATE inbox_events SET hidden_until = 0, waking = 0, wake_at = ?2 WHERE event_id = ?1";
    db.execute(sql, (id, at)).map(drop)
}

/// Wakes end with the process that made them, so their events are due again at once.
pub(crate) fn end_wakes(db: &Db<'_>) -> Result<()> {
    let sql = "UPDATE inbox_events SET hidden_until = 0, waking = 0 WHERE acknowledged_at IS NULL AND waking";
    db.execute(sql, []).map(drop)
}

pub(super) fn acknowledge(db: &Db<'_>, id: &EventId, reply: Option<&str>) -> Result<()> {
    let sql = "UPDATE inbox_events SET acknowledged_at = ?2, answer = ?3 WHERE event_id = ?1";
    db.execute(sql, (id, db.now, reply.unwrap_or_default()))
        .map(drop)
}

/// Takes back the news about `delivery`, which is no longer true.
pub(crate) fn withdraw(db: &Db<'_>, delivery: &Notice, kind: EventKind) -> Result<()> {
    let sql = "UPDATE inbox_events SET acknowledged_at = ?4
               WHERE task_id = ?1 AND delivery_id = ?2 AND kind = ?3 AND acknowledged_at IS NULL";
    db.execute(sql, params![delivery.task_id, delivery.id, kind, db.now])
        .map(drop)
}

pub(crate) fn withdraw_all(db: &Db<'_>, task: &TaskId) -> Result<()> {
    let sql = "UPDATE inbox_events SET acknowledged_at = ?2 WHERE task_id = ?1 AND acknowledged_at IS NULL";
    db.execute(sql, params![task, db.now]).map(drop)
}

pub(crate) fn change_session(db: &Db<'_>, old: &SessionKey, new: &SessionKey) -> Result<()> {
    let sql = "UPDATE inbox_events SET session_key = ?2 WHERE session_key = ?1 AND acknowledged_at IS NULL";
    db.execute(sql, [old, new]).map(drop)
}
