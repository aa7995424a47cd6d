//! Whose turn it is. These are OS file locks, so they end with their process, however it ends.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::file::lock_file;
use super::identity::FileId;
use super::store::{Store, blocking};
use crate::base::{Error, QuestionId, Result};

const RESIDENT_LOCK: &str = "daemon.lock";
const SENDER_LOCK: &str = "sender.lock";

/// Held by the one process that stays up to serve a state dir: the daemon, or an embedding host.
#[derive(Debug)]
pub struct ResidentLock {
    _file: File,
}

/// Held by the one process that is sending. Its file names the notices that our code is working on at this instant,
/// since a crash takes back whatever the ledger was told.
#[derive(Debug)]
pub struct SenderLock {
    file: Option<File>,
}

/// How many notices the sender's file can name at once.
const MARKS: usize = 32;
const MARK: usize = size_of::<i64>();

impl SenderLock {
    /// For a ledger that no other process can reach.
    pub(crate) const UNSHARED: Self = Self { file: None };

    /// Does `work`, which never waits, with the notice named in the file. The marks are not synced, so they cost no
    /// more than a copy in memory, and still outlive the process.
    pub(crate) fn working_on<T>(&self, notice: i64, work: impl FnOnce() -> T) -> T {
        let place = notice.unsigned_abs() % MARKS as u64 * MARK as u64;
        self.write(&notice.to_le_bytes(), place);
        let done = work();
        self.write(&[0; MARK], place);
        done
    }

    /// The notices whose work never returned. They are named only once.
    pub(crate) fn take_unfinished(&self) -> Vec<i64> {
        let mut marks = [[0; MARK]; MARKS];
        if let Some(file) = &self.file {
            let _ = file.read_at(marks.as_flattened_mut(), 0);
        }
        self.write(&[0; MARK * MARKS], 0);
        let notices = marks.into_iter().map(i64::from_le_bytes);
        notices.filter(|&notice| notice != 0).collect()
    }

    /// A mark that cannot be written must not stop a notice.
    fn write(&self, bytes: &[u8], place: u64) {
        if let Some(file) = &self.file {
            let _ = file.write_all_at(bytes, place);
        }
    }
}

/// What the resident lock's file holds.
#[derive(serde::Serialize, serde::Deserialize)]
struct Pulse {
    ledger: Option<FileId>,
    awake: Duration,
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
            .map(|file| SenderLock { file: Some(file) }))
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

pub(crate) struct AskerLock {
    path: PathBuf,
    _file: File,
}

impl Drop for AskerLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Store {
    pub async fn lock_as_asker(&self, question: &QuestionId) -> Result<AskerLock> {
        let (path, question) = (self.asker_lock(question), question.clone());
        blocking(move || {
            let file = lock_file(&path)?;
            if taken(file.try_lock())? {
                return Ok(AskerLock { path, _file: file });
            }
            Err(Error::refused(format!(
                "question {question} is being asked already; wait for it instead"
            )))
        })
        .await
    }

    /// Whether the asker has let go of its lock. The file of one that died is removed.
    pub async fn has_asker_left(&self, question: &QuestionId) -> Result<bool> {
        let path = self.asker_lock(question);
        blocking(move || match File::open(&path) {
            Ok(file) if taken(file.try_lock_shared())? => {
                let _ = fs::remove_file(&path);
                Ok(true)
            }
            Ok(_) => Ok(false),
            Err(error) => Ok(error.kind() == ErrorKind::NotFound),
        })
        .await
    }

    fn asker_lock(&self, question: &QuestionId) -> PathBuf {
        let askers = self.shared.path.with_file_name("askers");
        askers.join(question.as_str())
    }
}
/// How often a resident sender that is well says so.
pub(crate) const BEAT_INTERVAL: Duration = Duration::from_secs(3);
