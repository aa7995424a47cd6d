use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::macros::named_enum;
use crate::outbox::Delivery;
use crate::render::{self, Style};
use crate::route::SessionKey;
use crate::store::{Db, record};
use crate::{EventId, Result, Task, TaskId, Timestamp};

named_enum! {
    /// What an agent is being told.
    pub enum EventKind as "kind of event" {
        /// How a task ended. A reply is posted in its chat.
        Result = "result",
        /// The chat could not be told. Acknowledging this does not clear the failure.
        Undelivered = "undelivered",
        /// A running task has gone quiet.
        Stall = "stall",
    }
}

/// News for an agent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// What to acknowledge. It is the same each time the event is offered.
    pub id: EventId,
    /// What it is about.
    pub kind: EventKind,
    /// The session that is told.
    pub session_key: SessionKey,
    /// The news in words, cut to the size of a chat message.
    pub text: String,
    /// The task as it now stands, uncut.
    pub task: Task,
}

/// An event as the ledger keeps it.
pub(super) struct Stored {
    pub event_id: EventId,
    pub task_id: TaskId,
    pub delivery_id: i64,
    pub kind: EventKind,
    pub agent_id: crate::AgentId,
    pub session_key: SessionKey,
    pub hidden_until: Timestamp,
    pub wake_at: Timestamp,
    pub acknowledged_at: Option<Timestamp>,
    pub text: String,
}

record! { Stored in "inbox_events":
    event_id, task_id, delivery_id, kind, agent_id, session_key, hidden_until, wake_at, acknowledged_at, text,
}

impl Stored {
    pub fn into_event(self, db: &Db<'_>) -> Result<Option<Event>> {
        let Self {
            event_id: id,
            kind,
            session_key,
            text,
            ..
        } = self;
        Ok(Task::load(db, &self.task_id)?.map(|task| Event {
            id,
            kind,
            session_key,
            text,
            task,
        }))
    }
}

/// Tells the task's owner, if it has one, about `delivery`.
pub(crate) fn queue(db: &Db<'_>, task: &Task, delivery: &Delivery, kind: EventKind) -> Result<()> {
    let Some(owner) = &task.owner_key else {
        return Ok(());
    };
    let notice = render::notice(task, delivery.kind, &Style::unrestricted(db.now));
    let text = match (kind, &delivery.last_error) {
        (EventKind::Undelivered, Some(reason)) => {
            format!("This could not be sent to its chat ({reason}):\n{notice}")
        }
        _ => notice.to_string(),
    };
    db.wakes.work.set(true);
    db.insert(&Stored {
        event_id: EventId::random(),
        task_id: task.task_id.clone(),
        delivery_id: delivery.id,
        kind,
        agent_id: owner.agent(),
        session_key: owner.clone(),
        hidden_until: Timestamp::default(),
        wake_at: Timestamp::default(),
        acknowledged_at: None,
        text,
    })
}

/// Tells the owner once for each task: an agent that answers this news in the same dead chat must not start a loop.
pub(crate) fn report_failure(db: &Db<'_>, task: &Task, delivery: &Delivery) -> Result<()> {
    if db.exists(
        "SELECT 1 FROM inbox_events WHERE task_id = ?1 AND kind = 'undelivered'",
        [&task.task_id],
    )? {
        return Ok(());
    }
    queue(db, task, delivery, EventKind::Undelivered)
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
