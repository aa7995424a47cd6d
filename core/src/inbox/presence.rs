use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use crate::registry::locked;
use crate::{AgentId, Registry, Timestamp};

/// An agent that has read its inbox is expected back for this long.
const LINGER: Duration = Duration::from_mins(2);

/// Which agents this process can expect to answer. It is not stored: a passing command has none.
#[derive(Default)]
pub(crate) struct Presence(Mutex<HashMap<AgentId, Seen>>);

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
}

/// Keeps an agent attached until it is dropped.
pub(super) struct Listening {
    pub registry: Registry,
    pub agent: AgentId,
}

impl Listening {
    pub fn new(registry: &Registry, agent: AgentId) -> Self {
        locked(&registry.presence().0)
            .entry(agent.clone())
            .or_default()
            .listeners += 1;
        Self {
            registry: registry.clone(),
            agent,
        }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        if let Some(seen) = locked(&self.registry.presence().0).get_mut(&self.agent) {
            seen.listeners -= 1;
            seen.left_at = self.registry.now();
        }
    }
}
