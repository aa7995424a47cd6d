//! `inbox_events`: news that stays until its agent acknowledges it.

use rusqlite::params;

use super::db::{Db, Unreadable, record};
use super::tasks;
use crate::model::{
    AgentId, Delivery, Event, EventId, EventKind, Result, SessionKey, StoredEvent, Task, TaskId,
    Timestamp,
};

record! {
    StoredEvent in "inbox_events": event_id, task_id, delivery_id, kind, agent_id, session_key, hidden_until, wake_at,
    acknowledged_at, text,
}

pub(crate) fn insert(db: &Db<'_>, event: &StoredEvent) -> Result<()> {
    db.wakes.inbox();
    db.insert(event)
}

pub(crate) fn get(db: &Db<'_>, id: &EventId) -> Result<Option<StoredEvent>> {
    db.row("WHERE event_id = ?1", [id])
}

pub(crate) fn has_reported_failure(db: &Db<'_>, task: &TaskId) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM inbox_events WHERE task_id = ?1 AND kind = 'undelivered'",
        [task],
    )
}

const OPEN: &str = "agent_id = ?1 AND acknowledged_at IS NULL";
/// A wake that has failed is not repeated before the next heartbeat.
const WAKE_DUE: &str = "max(hidden_until, wake_at)";
const NOT_BUSY: &str = "session_key NOT IN (SELECT value FROM json_each(?2))";

/// Up to `limit` of the agent's events that are due, for a reader. They are then hidden until `until`.
pub(crate) fn hand_out(
    db: &Db<'_>,
    agent: &AgentId,
    limit: u32,
    until: Timestamp,
) -> Result<Vec<Event>> {
    let clause = format!("WHERE {OPEN} AND hidden_until <= ?2 ORDER BY hidden_until, seq LIMIT ?3");
    hide(
        db,
        db.rows_or_faults(&clause, (agent, db.now, limit))?,
        until,
        false,
    )
}

/// The events for one wake of a session that is not `busy`: the first that is due, and up to `limit` in all that one
/// reply can answer, since their tasks report to the same chat. `None` if nothing is due.
pub(crate) fn next_wake(
    db: &Db<'_>,
    agent: &AgentId,
    busy: &[SessionKey],
    limit: u32,
    until: Timestamp,
) -> Result<Option<Vec<Event>>> {
    let due = format!("{OPEN} AND {NOT_BUSY} AND {WAKE_DUE} <= ?3");
    let route = "(SELECT json_array(conversation, route ->> 'accountId') FROM task_runs WHERE task_id = inbox_events.task_id)";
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
) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for row in rows {
        // One that cannot be read is hidden like the rest, so that it keeps none of them out.
        let id = row
            .as_ref()
            .map_or_else(|(id, _)| id.as_str(), |event| event.event_id.as_str());
        let hide =
            "UPDATE inbox_events SET hidden_until = ?2, waking = waking OR ?3 WHERE event_id = ?1";
        db.execute(hide, (id, until, is_wake))?;
        if let Ok(event) = row
            && let Some(task) = tasks::get(db, &event.task_id)?
        {
            let remaining = tasks::active_siblings(db, &task)? + results_behind(db, &event, &task)?;
            events.push(Event {
                id: event.event_id,
                kind: event.kind,
                session_key: event.session_key,
                text: event.text,
                remaining,
                task,
            });
        }
    }
    Ok(events)
}

/// How many results of the task's siblings wait in the inbox behind `event`. The limit bounds the cost of a wake.
fn results_behind(db: &Db<'_>, event: &StoredEvent, task: &Task) -> Result<u64> {
    let sql = format!(
        "SELECT count(*) FROM (SELECT 1 FROM inbox_events AS behind INDEXED BY inbox_open
         WHERE {OPEN} AND seq > (SELECT seq FROM inbox_events WHERE event_id = ?2) AND session_key = ?3 AND kind = 'result'
         AND task_id <> ?5 AND (SELECT parent_task_id FROM task_runs WHERE task_id = behind.task_id) IS ?4 LIMIT 1000)"
    );
    let (agent, session) = (&event.agent_id, &event.session_key);
    db.count(
        &sql,
        (
            agent,
            &event.event_id,
            session,
            &task.parent_task_id,
            &task.task_id,
        ),
    )
}

/// When [`hand_out`] next has something.
pub(crate) fn next_due(db: &Db<'_>, agent: &AgentId) -> Result<Option<Timestamp>> {
    db.value(
        &format!("SELECT min(hidden_until) FROM inbox_events WHERE {OPEN}"),
        [agent],
    )
}

/// When [`next_wake`] next has something.
pub(crate) fn next_wake_due(
    db: &Db<'_>,
    agent: &AgentId,
    busy: &[SessionKey],
) -> Result<Option<Timestamp>> {
    let sql = format!("SELECT min({WAKE_DUE}) FROM inbox_events WHERE {OPEN} AND {NOT_BUSY}");
    db.value(&sql, (agent, serde_json::json!(busy)))
}

pub(crate) fn wake_again(db: &Db<'_>, id: &EventId, at: Timestamp) -> Result<()> {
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

pub(crate) fn acknowledge(db: &Db<'_>, id: &EventId) -> Result<()> {
    db.execute(
        "UPDATE inbox_events SET acknowledged_at = ?2 WHERE event_id = ?1",
        (id, db.now),
    )
    .map(drop)
}

/// Takes back the news about `delivery`, which is no longer true.
pub(crate) fn withdraw(db: &Db<'_>, delivery: &Delivery, kind: EventKind) -> Result<()> {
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
