//! An agent that is called when it has an event.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::params;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Event;
use super::events::Stored;
use super::presence::Listening;
use super::read::HIDDEN_FOR;
use crate::store::Db;
use crate::{AgentId, Registry, Result, Timestamp};

const MAX_CONCURRENT_WAKES: usize = 8;

/// Wakes an agent with an event. A wake that fails, or outlasts `handoff_deadline`, comes again at the next heartbeat.
#[async_trait]
pub trait InboxHandler: Send + Sync {
    /// Gives the agent its turn. The future is dropped at the deadline.
    async fn wake(&self, event: &Event)
    -> Result<Answer, Box<dyn std::error::Error + Send + Sync>>;
}

/// What came of a wake.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Handled: post this in the task's chat.
    Reply(String),
    /// Handled: say nothing.
    Silence,
    /// The agent has the event, and will acknowledge it itself.
    Later,
}

/// Wakes one agent: at once for each event, and again every heartbeat until it is acknowledged.
///
/// The agent is attached from when this is made, so make it before the sender starts.
pub struct Waker {
    listening: Listening,
    handler: Arc<dyn InboxHandler>,
    heartbeat: Duration,
}

impl Waker {
    /// A waker for `agent`.
    pub fn new(
        registry: &Registry,
        agent: AgentId,
        handler: Arc<dyn InboxHandler>,
        heartbeat: Duration,
    ) -> Self {
        Self {
            listening: Listening::new(registry, agent),
            handler,
            heartbeat,
        }
    }

    /// Runs until it is dropped, which also stops the wakes under way. Only the resident process may run it.
    pub async fn run(self) {
        let Listening { registry, agent } = &self.listening;
        let (mut work, mut wakes) = (registry.watch_work(), JoinSet::new());
        loop {
            work.mark_unchanged();
            let (agent, room) = (agent.clone(), MAX_CONCURRENT_WAKES - wakes.len());
            let (events, next) = registry
                .write(move |db| claim(db, &agent, room))
                .await
                .unwrap_or_else(|error| {
                    tracing::error!("cannot read the inbox: {error}");
                    (Vec::new(), None)
                });
            for event in events {
                wakes.spawn(wake(
                    registry.clone(),
                    Arc::clone(&self.handler),
                    event,
                    self.heartbeat,
                ));
            }
            let next = next.filter(|_| wakes.len() < MAX_CONCURRENT_WAKES);
            tokio::select! {
                _ = work.changed() => {}
                Some(_) = wakes.join_next() => {}
                () = sleep(next.map_or(HIDDEN_FOR, |at| at.since(registry.now()).min(HIDDEN_FOR))) => {}
            }
        }
    }
}

/// Hides up to `room` due events for as long as their wakes may last, and says when the next is due.
fn claim(db: &Db<'_>, agent: &AgentId, room: usize) -> Result<(Vec<Event>, Option<Timestamp>)> {
    let due = "WHERE agent_id = ?1 AND acknowledged_at IS NULL AND max(hidden_until, wake_at) <= ?2
               ORDER BY wake_at, seq LIMIT ?3";
    let hidden_until = db.now + db.settings.handoff_deadline + Duration::from_secs(1);
    let mut events = Vec::new();
    for stored in db.rows::<Stored>(
        due,
        params![agent, db.now, u32::try_from(room).unwrap_or(0)],
    )? {
        let hide = "UPDATE inbox_events SET hidden_until = ?2, waking = 1 WHERE event_id = ?1";
        db.execute(hide, params![stored.event_id, hidden_until])?;
        events.extend(stored.into_event(db)?);
    }
    let next = "SELECT min(max(hidden_until, wake_at)) FROM inbox_events WHERE agent_id = ?1 AND acknowledged_at IS NULL";
    Ok((events, db.value(next, [agent])?))
}

/// Wakes end with the process that made them, so their events are due again at once.
pub(crate) fn end_wakes(db: &Db<'_>) -> Result<()> {
    let sql = "UPDATE inbox_events SET hidden_until = 0, waking = 0 WHERE acknowledged_at IS NULL AND waking";
    db.execute(sql, []).map(drop)
}

async fn wake(
    registry: Registry,
    handler: Arc<dyn InboxHandler>,
    event: Event,
    heartbeat: Duration,
) {
    let answer = match timeout(registry.settings().handoff_deadline, handler.wake(&event)).await {
        Ok(answer) => {
            answer.map_err(|error| registry.settings().redactor.redact(&error.to_string()))
        }
        Err(_) => Err("it was stopped at the hand-off deadline".into()),
    };
    let acknowledge = async |reply| {
        registry
            .acknowledge(event.id.clone(), reply)
            .await
            .map_err(|error| error.to_string())
    };
    let acknowledged = match answer {
        Ok(Answer::Reply(reply)) => acknowledge(Some(reply)).await.map(|()| true),
        Ok(Answer::Silence) => acknowledge(None).await.map(|()| true),
        Ok(Answer::Later) => Ok(false),
        Err(reason) => Err(reason),
    };
    match acknowledged {
        Ok(true) => return,
        Ok(false) => {}
        Err(reason) => tracing::warn!(
            "waking agent {} failed: {reason}",
            event.session_key.agent()
        ),
    }
    let until_heartbeat = registry.write(move |db| {
        db.wakes.work.set(true);
        let sql = "UPDATE inbox_events SET hidden_until = 0, waking = 0, wake_at = ?2 WHERE event_id = ?1";
        db.execute(sql, params![event.id, db.now + heartbeat])
    });
    if let Err(error) = until_heartbeat.await {
        tracing::error!("cannot record a wake: {error}");
    }
}
