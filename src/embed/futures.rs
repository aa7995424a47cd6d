//! The runtime of the host's own futures.
//!
//! Only the host registers it, so no other process can call such a task lost. And only one host runs on a state dir,
//! so a future that this one does not know ended with an earlier one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskbell_core::phrase;
use taskbell_core::registry::Runtime;
use taskbell_core::task::{Handle, Liveness, Stop};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

const NAME: &str = "embedded";
/// How long a cancel waits to see the work let go of its handle.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Key {
    /// Tells this start of the host from earlier ones.
    life: u64,
    number: u64,
}

pub(super) struct Futures {
    pub shutdown: CancellationToken,
    life: u64,
    next_number: AtomicU64,
    live: watch::Sender<HashMap<Key, CancellationToken>>,
    /// Has a receiver for each task whose end is still to be recorded.
    unrecorded: watch::Sender<()>,
}

/// Evidence that one piece of work is alive, for as long as this is held.
pub(super) struct Presence {
    /// Cancelled when the work should stop.
    pub stop: CancellationToken,
    key: Key,
    futures: Arc<Futures>,
}

impl Futures {
    pub fn new() -> Self {
        Self {
            shutdown: CancellationToken::new(),
            life: fastrand::u64(..),
            next_number: AtomicU64::new(0),
            live: watch::Sender::default(),
            unrecorded: watch::Sender::default(),
        }
    }

    pub fn enter(self: &Arc<Self>) -> Presence {
        let key = Key {
            life: self.life,
            number: self.next_number.fetch_add(1, Ordering::Relaxed),
        };
        let stop = CancellationToken::new();
        self.live
            .send_modify(|live| drop(live.insert(key, stop.clone())));
        Presence {
            stop,
            key,
            futures: Arc::clone(self),
        }
    }

    /// Holds back [`Futures::all_recorded`] until it is dropped.
    pub fn expect_record(&self) -> watch::Receiver<()> {
        self.unrecorded.subscribe()
    }

    pub async fn all_recorded(&self) {
        self.unrecorded.closed().await;
    }
}

impl Presence {
    pub fn handle(&self) -> Handle {
        Handle::new(NAME, json!(self.key))
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.futures
            .live
            .send_modify(|live| drop(live.remove(&self.key)));
    }
}

#[async_trait]
impl Runtime for Futures {
    fn name(&self) -> &str {
        NAME
    }

    async fn probe(&self, work: &Value) -> Liveness {
        match Key::deserialize(work) {
            Ok(key) if self.live.borrow().contains_key(&key) => Liveness::Alive,
            // After a shutdown the state dir may have a new host.
            Ok(_) if !self.shutdown.is_cancelled() => Liveness::Gone,
            _ => Liveness::Unknown,
        }
    }

    async fn stop(&self, work: &Value) -> Stop {
        let Some(key) = Key::deserialize(work)
            .ok()
            .filter(|key| key.life == self.life)
        else {
            return Stop::not_done(phrase!("stored-stop-bot-restarted"));
        };
        let mut live = self.live.subscribe();
        let stop = live.borrow().get(&key).cloned();
        stop.inspect(CancellationToken::cancel);
        match tokio::time::timeout(
            STOP_PATIENCE,
            live.wait_for(|live| !live.contains_key(&key)),
        )
        .await
        {
            Ok(_) => Stop::done(phrase!("stored-stop-done")),
            Err(_) => Stop::not_done(phrase!("stored-stop-not-yet")),
        }
    }
}
