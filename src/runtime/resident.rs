//! What the one process that stays up does for a state dir, be it the daemon or an embedding host.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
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
                take_nudges(&registry),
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

/// A datagram socket, by which a command tells the resident process to look at the ledger. A missed nudge only costs
/// time, since the resident also polls.
fn socket_path(state_dir: &Path) -> PathBuf {
    state_dir.join("tasks/nudge.sock")
}

/// Never waits: with no listener, or one that has nudges queued already, there is nothing to add.
pub fn nudge(state_dir: &Path) {
    let _ = std::os::unix::net::UnixDatagram::unbound().and_then(|socket| {
        socket.set_nonblocking(true)?;
        socket.send_to(b"!", socket_path(state_dir))
    });
}

/// Passes nudges on to the registry, for ever. Only the holder of the resident lock may call it.
async fn take_nudges(registry: &Registry) {
    let path = socket_path(registry.state_dir());
    let _ = tokio::fs::remove_file(&path).await;
    let listening = async {
        let socket = tokio::net::UnixDatagram::bind(&path)?;
        loop {
            socket.recv(&mut [0]).await?;
            registry.nudge();
        }
    };
    let Err::<std::convert::Infallible, std::io::Error>(error) = listening.await;
    tracing::warn!(
        "cannot listen on {}: {error}; notices may take a second longer",
        path.display()
    );
}
