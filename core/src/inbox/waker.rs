//! An agent that is called when it has an event.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Answer, Event, HIDDEN_FOR, InboxHandler, InboxService, MAX_EVENTS, siblings, sql, wakes,
};
use crate::base::{AgentId, Result, Timestamp};
use crate::db::{Db, Listening};
use crate::registry::Registry;
use crate::route::SessionKey;

const MAX_CONCURRENT_WAKES: usize = 8;
/// A process that is not the resident hears nothing of what others write.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// Wakes one agent: for each event as soon as its session has no other wake under way, and again every heartbeat until
/// it is acknowledged.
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
            listening: registry.presence().attach(agent),
            handler,
            heartbeat,
        }
    }

    /// Runs until it is dropped, which also stops the wakes under way. Only the resident process may run it.
    pub async fn run(self) {
        let (registry, agent) = (&self.registry, &self.listening.agent);
        let (mut work, mut wakes) = (registry.store().signals().inbox.subscribe(), JoinSet::new());
        let (mut sessions, at_once) = (HashMap::new(), self.at_once());
        loop {
            work.mark_unchanged();
            let (agent, busy) = (agent.clone(), sessions.values().cloned().collect());
            let claimed = registry
                .store()
                .write(move |db| claim(db, &agent, busy, at_once));
            let (turns, next) = claimed.await.unwrap_or_else(|error| {
                tracing::error!("cannot read the inbox: {error}");
                (Vec::new(), None)
            });
            for (session, events) in turns {
                sessions.insert(wakes.spawn(self.wake(events)).id(), session);
            }
            tokio::select! {
                _ = work.changed() => {}
                Some(ended) = wakes.join_next_with_id() => {
                    sessions.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
                }
                () = sleep(next.map_or(HIDDEN_FOR, |at| at.since(registry.now()).min(HIDDEN_FOR))) => {}
            }
        }
    }

    /// Makes the wakes that are due, and goes on for `patience` while any event is open. Any process may do this,
    /// since an event is hidden from the others while it is tried.
    pub async fn flush(self, patience: Duration) -> Result<()> {
        let (started, at_once) = (Instant::now(), self.at_once());
        loop {
            let (agent, store) = (self.listening.agent.clone(), self.registry.store());
            let claimed = store.write(move |db| claim(db, &agent, Vec::new(), at_once));
            let (turns, next) = claimed.await?;
            if !turns.is_empty() {
                let wakes = turns.into_iter().map(|(_, events)| self.wake(events));
                JoinSet::from_iter(wakes).join_all().await;
            } else if next.is_some() && started.elapsed() < patience {
                sleep(LOOK_AGAIN).await;
            } else {
                return Ok(());
            }
        }
    }

    fn at_once(&self) -> u32 {
        self.handler.batches().map_or(1, |_| MAX_EVENTS)
    }

    fn wake(&self, events: Vec<Event>) -> impl Future<Output = ()> + use<> {
        let (registry, handler) = (self.registry.clone(), Arc::clone(&self.handler));
        wake(registry, handler, events, self.heartbeat)
    }
}

/// A session, and the events that it is woken with.
type Turn = (SessionKey, Vec<Event>);

/// Hides the events of the wakes that can begin for as long as those may last, and says when another can.
fn claim(
    db: &Db<'_>,
    agent: &AgentId,
    mut busy: Vec<SessionKey>,
    at_once: u32,
) -> Result<(Vec<Turn>, Option<Timestamp>)> {
    let hidden_until = db.now + db.settings.handoff_deadline + Duration::from_secs(1);
    let mut turns = Vec::new();
    while busy.len() < MAX_CONCURRENT_WAKES {
        let Some(events) = sql::next_wake(db, agent, &busy, at_once, hidden_until)? else {
            return Ok((turns, sql::next_wake_due(db, agent, &busy)?));
        };
        let events = siblings::give(db, events)?;
        if let Some(session) = events.first().map(|event| event.session_key.clone()) {
            busy.push(session.clone());
            turns.push((session, events));
        }
    }
    Ok((turns, None))
}

async fn wake(
    registry: Registry,
    handler: Arc<dyn InboxHandler>,
    events: Vec<Event>,
    heartbeat: Duration,
) {
    let Some(last) = events.last() else {
        return;
    };
    let turn = match handler.batches() {
        Some(handler) => handler.wake_for_all(&events),
        None => handler.wake(last),
    };
    let answer = match timeout(registry.settings().handoff_deadline, turn).await {
        Ok(answer) => {
            answer.map_err(|error| registry.settings().redactor.redact(&error.to_string()))
        }
        Err(_) => Err("it was stopped at the hand-off deadline".into()),
    };
    let ids: Vec<_> = events.iter().map(|event| event.id.clone()).collect();
    let acknowledge = async |format, reply| {
        let done = InboxService(&registry)
            .acknowledge_all(format, ids.clone(), reply)
            .await;
        done.map(|()| true).map_err(|error| error.to_string())
    };
    let is_gone = matches!(answer, Ok(Answer::Gone(_)));
    let acknowledged = match answer {
        Ok(Answer::Reply(reply)) => acknowledge(None, Some(reply)).await,
        Ok(Answer::ReplyIn(format, reply)) => acknowledge(Some(format), Some(reply)).await,
        Ok(Answer::Silence) => acknowledge(None, None).await,
        Ok(Answer::Later) => Ok(false),
        Ok(Answer::Gone(reason)) => Err(registry.settings().redactor.redact(&reason)),
        Err(reason) => Err(reason),
    };
    match &acknowledged {
        Ok(true) => return,
        Ok(false) => {}
        Err(reason) => tracing::warn!("waking agent {} failed: {reason}", last.session_key.agent()),
    }
    let until_heartbeat = registry.store().write(move |db| {
        for id in &ids {
            sql::wake_again(db, id, db.now + heartbeat)?;
            if let Err(reason) = &acknowledged {
                wakes::fail(db, id, reason, is_gone)?;
            }
        }
        Ok(())
    });
    if let Err(error) = until_heartbeat.await {
        tracing::error!("cannot record a wake: {error}");
    }
}
