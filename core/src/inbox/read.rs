//! An agent that fetches its own events, and any agent's acknowledgement.

use std::time::Duration;

use rusqlite::params;
use tokio::time::{Instant, timeout};

use super::events::Stored;
use super::presence::Listening;
use super::{Event, EventKind};
use crate::message::Message;
use crate::outbox::{Delivery, Kind, State, announce, refresh_status};
use crate::route::audience;
use crate::store::Db;
use crate::{AgentId, Error, EventId, Registry, Result, Task, limits, text};

/// How long an event that was handed out is hidden from other readers.
pub(super) const HIDDEN_FOR: Duration = Duration::from_secs(30);
const MAX_EVENTS: u32 = 20;

impl Registry {
    /// The agent's unacknowledged events, oldest first, waiting up to `patience` for one. Reading attaches the agent.
    pub async fn read_inbox(&self, agent: AgentId, patience: Duration) -> Result<Vec<Event>> {
        let _attached = Listening::new(self, agent.clone());
        let (started, mut work) = (Instant::now(), self.watch_work());
        loop {
            let agent = agent.clone();
            let (events, until_unhidden) = self.write(move |db| hand_out(db, &agent)).await?;
            match patience.checked_sub(started.elapsed()) {
                Some(left) if events.is_empty() => {
                    drop(timeout(left.min(until_unhidden), work.changed()).await)
                }
                _ => return Ok(events),
            }
        }
    }

    /// Marks an event handled. A `reply` is posted to the task's route; none means that nothing need be said.
    /// Only the first acknowledgement counts.
    pub async fn acknowledge(&self, event: EventId, reply: Option<String>) -> Result<()> {
        let reply = self
            .settings()
            .redactor
            .admit("reply", reply, limits::TEXT)?;
        let budget = Message::CONTENT_BUDGET - Message::MARKUP_PER_BLOCK;
        let reply = text::inert(&reply.unwrap_or_default());
        let parts = text::pieces(&reply, budget)
            .into_iter()
            .map(Message::plain)
            .filter(|part| !part.blocks().is_empty());
        let parts: Vec<Message> = parts.collect();
        self.write(move |db| acknowledge(db, &event, parts)).await
    }
}

/// Also says how long it is until a hidden event shows again.
fn hand_out(db: &Db<'_>, agent: &AgentId) -> Result<(Vec<Event>, Duration)> {
    let visible = "WHERE agent_id = ?1 AND acknowledged_at IS NULL AND hidden_until <= ?2
                   ORDER BY hidden_until, seq LIMIT ?3";
    let mut events = Vec::new();
    for stored in db.rows::<Stored>(visible, params![agent, db.now, MAX_EVENTS])? {
        let hide = "UPDATE inbox_events SET hidden_until = ?2 WHERE event_id = ?1";
        db.execute(hide, params![stored.event_id, db.now + HIDDEN_FOR])?;
        events.extend(stored.into_event(db)?);
    }
    let next = "SELECT min(hidden_until) FROM inbox_events WHERE agent_id = ?1 AND acknowledged_at IS NULL";
    Ok((
        events,
        db.value::<crate::Timestamp>(next, [agent])?
            .map_or(HIDDEN_FOR, |at| at.since(db.now)),
    ))
}

fn acknowledge(db: &Db<'_>, id: &EventId, reply: Vec<Message>) -> Result<()> {
    let missing = || {
        Error::NotFound(format!(
            "there is no event {id}; it may have been pruned with its task"
        ))
    };
    let event: Stored = db.row("WHERE event_id = ?1", [id])?.ok_or_else(missing)?;
    if event.acknowledged_at.is_some() {
        return Ok(());
    }
    let mut task = Task::load(db, &event.task_id)?.ok_or_else(missing)?;
    db.execute(
        "UPDATE inbox_events SET acknowledged_at = ?2 WHERE event_id = ?1",
        params![id, db.now],
    )?;
    // A fallback that is queued but was never tried can still be called off.
    if let Some(mut handed_off) = Delivery::load(db, event.delivery_id)?
        && event.kind != EventKind::Undelivered
        && (handed_off.state == State::Session || handed_off.is_unwritten())
    {
        handed_off.enter(State::Sent, None);
        handed_off.save(db)?;
        announce::confirmed(db, &task, handed_off.kind)?;
    }
    audience::refill(db, &mut task)?;
    for part in reply {
        let mut delivery = Delivery::add(db, &task, Kind::Reply)?;
        delivery.message = Some(part);
        delivery.address(db, &task);
        // The agent has the result, and no chat was ever owed one.
        if task.conversation.is_none() {
            delivery.enter(State::Dropped, None);
        }
        delivery.save(db)?;
    }
    refresh_status(db, &task.task_id)
}
