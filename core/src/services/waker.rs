//! An agent that is called when it has an event.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::handle::{InboxService, Registry};
use super::inbox::HIDDEN_FOR;
use super::presence::Listening;
use crate::model::{AgentId, Answer, Event, InboxHandler, Result, Timestamp};
use crate::store::events::Delivered;
use crate::store::{Db, events};

const MAX_CONCURRENT_WAKES: usize = 8;

/// Wakes one agent: at once for each event, and again every heartbeat until it is acknowledged.
///
/// The agent is attached from when this is made, so make it before the sender starts.
pub struct Waker {
    registry: Registry,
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
            registry: registry.clone(),
            listening: registry
                .presence()
                .attach(agent, Arc::clone(registry.store().clock())),
            handler,
            heartbeat,
        }
    }

    /// Runs until it is dropped, which also stops the wakes under way. Only the resident process may run it.
    pub async fn run(self) {
        let (registry, agent) = (&self.registry, &self.listening.agent);
        let (mut work, mut wakes) = (registry.store().signals().inbox.subscribe(), JoinSet::new());
        loop {
            work.mark_unchanged();
            let (agent, room) = (agent.clone(), MAX_CONCURRENT_WAKES - wakes.len());
            let (events, next) = registry
                .store()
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
    let hidden_until = db.now + db.settings.handoff_deadline + Duration::from_secs(1);
    let due = events::hand_out(db, agent, Delivered::ByWaking, room, hidden_until)?;
    Ok((due, events::next_due(db, agent, Delivered::ByWaking)?))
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
    let acknowledge = async |format, reply| {
        InboxService(&registry)
            .acknowledge_in(format, event.id.clone(), reply)
            .await
            .map_err(|error| error.to_string())
    };
    let acknowledged = match answer {
        Ok(Answer::Reply(reply)) => acknowledge(None, Some(reply)).await.map(|()| true),
        Ok(Answer::ReplyIn(format, reply)) => {
            acknowledge(Some(format), Some(reply)).await.map(|()| true)
        }
        Ok(Answer::Silence) => acknowledge(None, None).await.map(|()| true),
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
    let until_heartbeat = registry
        .store()
        .write(move |db| events::wake_again(db, &event.id, db.now + heartbeat));
    if let Err(error) = until_heartbeat.await {
        tracing::error!("cannot record a wake: {error}");
    }
}
