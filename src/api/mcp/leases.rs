//! Keeping alive the tasks that this server answers for, so that they become `lost` when its agent is gone.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};

use taskbell_commands::Ledger;
use taskbell_commands::ops::Heartbeat;
use taskbell_core::{Error, NewTask, Task, TaskId};

use crate::runtime::lease::Lease;

/// The kind of a task whose lease is a server's to renew. By it a restarted server knows its predecessor's.
const KIND: &str = "mcp";

pub struct Leases {
    lease: Lease,
    held: Mutex<HashSet<TaskId>>,
}

impl Leases {
    pub fn new(lease: Lease) -> Self {
        Self {
            lease,
            held: Mutex::default(),
        }
    }

    fn held(&self) -> MutexGuard<'_, HashSet<TaskId>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `new` a lease of the server's, unless it has its own.
    pub fn grant(&self, new: &mut NewTask) {
        if new.lease_ms.is_none() {
            new.lease_ms = Some(self.lease.millis());
            new.task_kind = Some(KIND.into());
        }
    }

    /// From now on renews the lease of `task`, if a server granted it.
    pub fn hold(&self, task: &Task) {
        if task.task_kind.as_deref() == Some(KIND) {
            self.held().insert(task.task_id.clone());
        }
    }

    pub async fn renew(&self, ledger: &Ledger) -> Infallible {
        loop {
            tokio::time::sleep(self.lease.renewal_interval()).await;
            let held = self.held().clone();
            for id in held {
                let is_over = match ledger.call::<Heartbeat>(id.as_str(), ()).await {
                    Ok(task) => !task.is_active(),
                    Err(error) => matches!(error, Error::NotFound(_)),
                };
                if is_over {
                    self.held().remove(&id);
                }
            }
        }
    }
}
