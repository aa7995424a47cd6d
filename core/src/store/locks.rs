//! Whose turn it is. These are OS file locks, so they end with their process, however it ends.

use std::fs::File;
use std::fs::TryLockError;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use super::file::lock_file;
use super::identity::FileId;
use super::ledger::Store;
use super::threads::blocking;
use crate::model::{Error, Result};

const RESIDENT_LOCK: &str = "daemon.lock";
const SENDER_LOCK: &str = "sender.lock";

/// Held by the one process that stays up to serve a state dir: the daemon, or an embedding host.
#[derive(Debug)]
pub struct ResidentLock {
    _file: File,
}

/// Held by the one process that is sending.
#[derive(Debug)]
pub struct SenderLock {
    _file: Option<File>,
}

impl SenderLock {
    /// For a ledger that no other process can reach.
    pub(crate) const UNSHARED: Self = Self { _file: None };
}

/// What the resident lock's file holds.
#[derive(serde::Serialize, serde::Deserialize)]
struct Pulse {
    ledger: Option<FileId>,
    awake: Duration,
}

pub(super) fn taken(attempt: Result<(), TryLockError>) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(Error::Unavailable(format!(
            "cannot lock the state dir: {error}"
        ))),
    }
}

/// What the resident process last said of itself.
pub(crate) struct LastBeat {
    pub ago: Duration,
    pub is_on_this_ledger: bool,
}

impl Store {
    /// Whoever gets it serves the file that is there now, and no other until it has closed the store.
    pub async fn try_lock_resident(&self) -> Result<Option<ResidentLock>> {
        let Some(file) = self.try_lock(RESIDENT_LOCK).await? else {
            return Ok(None);
        };
        let shared = Arc::clone(&self.shared);
        blocking(move || {
            shared.pin();
            Ok(())
        })
        .await?;
        self.beat().await;
        Ok(Some(ResidentLock { _file: file }))
    }

    pub async fn try_lock_sender(&self) -> Result<Option<SenderLock>> {
        Ok(self
            .try_lock(SENDER_LOCK)
            .await?
            .map(|file| SenderLock { _file: Some(file) }))
    }

    /// It takes the lock for an instant to find out.
    pub async fn has_resident(&self) -> Result<bool> {
        let path = self.shared.path.with_file_name(RESIDENT_LOCK);
        blocking(|| File::open(path).map_or(Ok(false), |file| Ok(!taken(file.try_lock_shared())?)))
            .await
    }

    /// Shows other processes that the resident one is at work, and on which file. A failure shows as a stall.
    pub async fn beat(&self) {
        let pulse = Pulse {
            ledger: self.shared.pinned(),
            awake: self.clock().awake(),
        };
        let path = self.shared.path.with_file_name(RESIDENT_LOCK);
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

    pub async fn last_beat(&self) -> Result<Option<LastBeat>> {
        let (path, awake) = (self.shared.path.clone(), self.clock().awake());
        blocking(move || {
            let line = std::fs::read(path.with_file_name(RESIDENT_LOCK)).unwrap_or_default();
            Ok(serde_json::from_slice::<Pulse>(&line)
                .ok()
                .map(|pulse| LastBeat {
                    ago: awake.saturating_sub(pulse.awake),
                    is_on_this_ledger: pulse.ledger.is_none() || pulse.ledger == FileId::at(&path),
                }))
        })
        .await
    }

    async fn try_lock(&self, name: &str) -> Result<Option<File>> {
        let path = self.shared.path.with_file_name(name);
        blocking(move || {
            let file = lock_file(&path)?;
            Ok(taken(file.try_lock())?.then_some(file))
        })
        .await
    }
}
