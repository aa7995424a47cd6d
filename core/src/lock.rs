//! Who may send. These are OS file locks, so they end with their process, however it ends.

mod unshared;

use std::fs::{File, TryLockError};
use std::io::Write;
use std::time::Duration;

use crate::registry::blocking;
use crate::status::DaemonFault;
use crate::store::{FileId, lock_file};
use crate::{Error, Registry, Result};

const RETRY_INTERVAL: Duration = Duration::from_millis(25);
/// [`Registry::has_resident`] holds the lock for an instant, which must not pass for a second daemon.
const RESIDENT_TRIES: u32 = 20;
const RESIDENT_LOCK: &str = "daemon.lock";

/// How often a resident sender that is well says so.
pub(crate) const BEAT_INTERVAL: Duration = Duration::from_secs(3);
const STALLED_AFTER: Duration = Duration::from_secs(10);

/// What the resident lock's file holds.
#[derive(serde::Serialize, serde::Deserialize)]
struct Pulse {
    ledger: Option<FileId>,
    awake: Duration,
}

/// Held by the one process that stays up to serve a state dir: the daemon, or an embedding host.
#[derive(Debug)]
pub struct ResidentLock {
    _file: File,
}

/// Held by the one process that is sending.
#[derive(Debug)]
pub struct SenderLock {
    _file: File,
}

fn taken(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(Error::Unavailable(format!(
            "cannot lock the state dir: {error}"
        ))),
    }
}

impl Registry {
    /// Becomes the resident process and then its sender, waiting for a command that is sending to finish.
    pub async fn become_resident(&self) -> Result<(ResidentLock, SenderLock)> {
        for _ in 0..RESIDENT_TRIES {
            if let Some(file) = self.try_lock(RESIDENT_LOCK).await? {
                let registry = self.clone();
                blocking(move || {
                    registry.shared().pin();
                    Ok(())
                })
                .await?;
                self.beat().await;
                loop {
                    if let Some(sender) = self.try_become_sender().await? {
                        return Ok((ResidentLock { _file: file }, sender));
                    }
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
        let dir = self.state_dir().display();
        Err(Error::Refused(format!(
            "another taskbell daemon is already running on {dir}; stop it, or use another state dir"
        )))
    }

    /// Takes the sender lock, unless another process has it.
    pub async fn try_become_sender(&self) -> Result<Option<SenderLock>> {
        Ok(self
            .try_lock("sender.lock")
            .await?
            .map(|file| SenderLock { _file: file }))
    }

    /// Whether a daemon or an embedding host is up.
    pub async fn has_resident(&self) -> Result<bool> {
        let path = self.path().with_file_name(RESIDENT_LOCK);
        blocking(|| File::open(path).map_or(Ok(false), |file| Ok(!taken(file.try_lock_shared())?)))
            .await
    }

    /// Shows other processes that the resident one is at work, and on which file. A failure shows as a stall.
    pub(crate) async fn beat(&self) {
        let pulse = Pulse {
            ledger: self.shared().pinned(),
            awake: self.clock().awake(),
        };
        let path = self.path().with_file_name(RESIDENT_LOCK);
        // A fixed width needs no truncation, so a reader never sees it empty, and a full disk does not matter.
        let line = format!("{:160}", serde_json::json!(pulse).to_string());
        let _ = blocking(move || {
            Ok(File::options()
                .write(true)
                .open(path)
                .and_then(|mut file| file.write_all(line.as_bytes())))
        })
        .await;
    }

    /// What is wrong with the resident process, given that there is one.
    pub(crate) async fn resident_fault(&self) -> Result<Option<DaemonFault>> {
        let (path, awake) = (self.path().to_owned(), self.clock().awake());
        blocking(move || {
            let line = std::fs::read(path.with_file_name(RESIDENT_LOCK)).unwrap_or_default();
            Ok(serde_json::from_slice::<Pulse>(&line)
                .ok()
                .and_then(|pulse| {
                    if pulse.ledger.is_some() && pulse.ledger != FileId::at(&path) {
                        return Some(DaemonFault::OtherLedger);
                    }
                    (awake.saturating_sub(pulse.awake) > STALLED_AFTER)
                        .then_some(DaemonFault::Stalled)
                }))
        })
        .await
    }

    async fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let path = self.path().with_file_name(name);
        blocking(move || {
            let file = lock_file(&path)?;
            Ok(taken(file.try_lock())?.then_some(file))
        })
        .await
    }
}
