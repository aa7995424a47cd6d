//! What the one process that stays up does for a state dir, be it the daemon or an embedding host.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use taskbell_commands::relay;
use taskbell_core::channel::Channel;
use taskbell_core::db::ResidentLock;
use taskbell_core::inbox::Waker;
use taskbell_core::outbox::Sender;
use taskbell_core::{Registry, Result};
use tokio_util::sync::CancellationToken;

pub const DEFAULT_HEARTBEAT: Duration = Duration::from_mins(30);

pub struct Resident {
    registry: Registry,
    sender: Sender,
    wakers: Vec<Waker>,
    lock: ResidentLock,
}

impl Resident {
    /// Takes charge of the state dir, unless another process has.
    pub async fn claim(
        registry: &Registry,
        channels: Vec<Arc<dyn Channel>>,
        wakers: Vec<Waker>,
    ) -> Result<Self> {
        registry.file().prepare().await?;
        let (lock, sender_lock) = registry.residency().become_resident().await?;
        registry.residency().start_afresh().await?;
        Ok(Self {
            registry: registry.clone(),
            sender: Sender::resident(registry, sender_lock, channels),
            wakers,
            lock,
        })
    }

    /// Sends, wakes and sweeps until `shutdown`, then lets the sends under way finish. Fails if the ledger is
    /// deleted or replaced first.
    pub async fn run(self, shutdown: CancellationToken) -> Result<()> {
        let Self {
            registry,
            sender,
            wakers,
            lock,
        } = self;
        let background = async {
            let waking = join_all(wakers.into_iter().map(Waker::run));
            tokio::join!(
                relay::serve(&registry),
                registry.residency().poll_for_changes(),
                registry.sweeper().keep_sweeping(),
                waking
            )
        };
        let until_shutdown = async {
            shutdown.run_until_cancelled(background).await;
            // From here on a command that ends a task waits for the sender lock, and no longer counts on us.
            drop(lock);
        };
        tokio::select! {
            _ = async { tokio::join!(sender.run(shutdown.clone()), until_shutdown) } => registry.file().truncate_wal().await,
            replaced = registry.residency().until_replaced() => Err(replaced),
        }
    }
}
