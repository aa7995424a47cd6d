//! Which agents this process can expect to answer. It is not stored: a passing command has none.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::model::{AgentId, Clock, Timestamp};
use crate::store::threads::locked;

/// An agent that has read its inbox is expected back for this long.
const LINGER: Duration = Duration::from_mins(2);

#[derive(Default)]
pub(super) struct Presence(Arc<Mutex<HashMap<AgentId, Seen>>>);

#[derive(Default)]
struct Seen {
    listeners: usize,
    left_at: Timestamp,
}

impl Presence {
    pub fn attached(&self, now: Timestamp) -> HashSet<AgentId> {
        let mut agents = locked(&self.0);
        agents.retain(|_, seen| seen.listeners > 0 || now.since(seen.left_at) < LINGER);
        agents.keys().cloned().collect()
    }

    pub fn attach(&self, agent: AgentId, clock: Arc<dyn Clock>) -> Listening {
        locked(&self.0).entry(agent.clone()).or_default().listeners += 1;
        Listening {
            presence: Self(Arc::clone(&self.0)),
            agent,
            clock,
        }
    }
}

/// Keeps an agent attached until it is dropped.
pub(super) struct Listening {
    presence: Presence,
    pub agent: AgentId,
    clock: Arc<dyn Clock>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        if let Some(seen) = locked(&self.presence.0).get_mut(&self.agent) {
            seen.listeners -= 1;
            seen.left_at = self.clock.now();
        }
    }
}
