//! Which agents this process is listening for. It is not stored: a passing command has none.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use crate::model::AgentId;
use crate::store::threads::locked;

/// How many wakers and waiting readers each agent has.
#[derive(Default)]
pub(super) struct Presence(Arc<Mutex<HashMap<AgentId, usize>>>);

impl Presence {
    pub fn listening(&self) -> HashSet<AgentId> {
        let mut agents = locked(&self.0);
        agents.retain(|_, listeners| *listeners > 0);
        agents.keys().cloned().collect()
    }

    pub fn attach(&self, agent: AgentId) -> Listening {
        *locked(&self.0).entry(agent.clone()).or_default() += 1;
        Listening {
            presence: Self(Arc::clone(&self.0)),
            agent,
        }
    }
}

/// Keeps an agent attached until it is dropped.
pub(super) struct Listening {
    presence: Presence,
    pub agent: AgentId,
}

impl Drop for Listening {
    fn drop(&mut self) {
        if let Some(listeners) = locked(&self.presence.0).get_mut(&self.agent) {
            *listeners -= 1;
        }
    }
}
