//! Keeping alive the tasks that this server answers for, so that they become `lost` when its agent is gone.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use taskbell_commands::Ledger;
use taskbell_core::{Error, NewTask, Settings, Task, TaskId};

/// The kind of a task whose lease is a server's to renew. By it a restarted server knows its predecessor's.
const KIND: &str = "mcp";
const SHORTEST: Duration = Duration::from_secs(3);
const LONGEST: Duration = Duration::from_secs(60);
const RENEWALS_PER_TERM: u32 = 3;

pub struct Leases {
    term: Duration,
    held: Mutex<HashSet<TaskId>>,
}

impl Leases {
    /// The grace only starts when a lease has run out, so a short grace gets a short lease.
    pub fn new(settings: &Settings) -> Self {
        Self {
            term: settings.lost_grace.clamp(SHORTEST, LONGEST),
            held: Mutex::default(),
        }
    }

    fn held(&self) -> MutexGuard<'_, HashSet<TaskId>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `new` a lease of the server's, unless it has its own.
    pub fn grant(&self, new: &mut NewTask) {
        if new.lease_ms.is_none() {
            new.lease_ms = self.term.as_millis().try_into().ok();
            new.task_kind = Some(KIND.into());
        }
    }

    /// From now on renews the lease of `task`, if a server granted it.
    pub fn hold(&self, task: &Task) {
        if task.task_kind.as_deref() == Some(KIND) {
            self.held().insert(task.task_id.clone());
        }
    }

    pub async fn renew(&self, ledger: &dyn Ledger) -> Infallible {
        loop {
            tokio::time::sleep(self.term / RENEWALS_PER_TERM).await;
            let held = self.held().clone();
            for id in held {
                let is_over = match ledger.heartbeat(id.as_str()).await {
                    Ok(task) => !task.status.is_active(),
                    Err(error) => matches!(error, Error::NotFound(_)),
                };
                if is_over {
                    self.held().remove(&id);
                }
            }
        }
    }
}
