//! `inbox_events`: news that stays until its agent acknowledges it.

use rusqlite::params;

use super::db::{Db, record};
use super::tasks;
use crate::model::{
    AgentId, Delivery, Event, EventId, EventKind, Result, SessionKey, StoredEvent, TaskId,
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

/// How an agent gets its events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Delivered {
    ByReading,
    /// A wake that has failed is not repeated before the next heartbeat.
    ByWaking,
}

impl Delivered {
    fn due(self) -> &'static str {
        if self == Self::ByWaking {
            "max(hidden_until, wake_at)"
        } else {
            "hidden_until"
        }
    }
}

/// Up to `limit` of the agent's events that are due, which are then hidden until `until`.
pub(crate) fn hand_out(
    db: &Db<'_>,
    agent: &AgentId,
    how: Delivered,
    limit: usize,
    until: Timestamp,
) -> Result<Vec<Event>> {
    let (due, is_wake) = (how.due(), how == Delivered::ByWaking);
    let order = if is_wake { "wake_at" } else { "hidden_until" };
    let clause = format!(
        "WHERE agent_id = ?1 AND acknowledged_at IS NULL AND {due} <= ?2 ORDER BY {order}, seq LIMIT ?3"
    );
    let mut events = Vec::new();
    for row in db.rows_or_faults::<StoredEvent, String>(
        &clause,
        (agent, db.now, u32::try_from(limit).unwrap_or(0)),
    )? {
        // One that cannot be read is hidden like the rest, so that it keeps none of them out.
        let id = row
            .as_ref()
            .map_or_else(|(id, _)| id.as_str(), |event| event.event_id.as_str());
        let hide =
            "UPDATE inbox_events SET hidden_until = ?2, waking = waking OR ?3 WHERE event_id = ?1";
        db.execute(hide, (id, until, is_wake))?;
        if let Ok(StoredEvent {
            event_id: id,
            task_id,
            kind,
            session_key,
            text,
            ..
        }) = row
        {
            events.extend(tasks::get(db, &task_id)?.map(|task| Event {
                id,
                kind,
                session_key,
                text,
                task,
            }));
        }
    }
    Ok(events)
}

pub(crate) fn next_due(db: &Db<'_>, agent: &AgentId, how: Delivered) -> Result<Option<Timestamp>> {
    let sql = format!(
        "SELECT min({}) FROM inbox_events WHERE agent_id = ?1 AND acknowledged_at IS NULL",
        how.due()
    );
    db.value(&sql, [agent])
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
