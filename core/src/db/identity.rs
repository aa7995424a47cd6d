//! Noticing that the file at the ledger's path is no longer the one that is open. SQLite does not: it goes on
//! committing to a deleted file, and applies the old file's WAL to a backup that was put in its place.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::store::locked;

/// "TBEL", which tells our file from another program's at the same path.
pub(super) const APPLICATION_ID: i32 = 0x5442_454c;
/// Where SQLite's header has the application id, and the byte that is 2 in WAL mode.
const APPLICATION_ID_AT: usize = 68;
const JOURNAL_MODE_AT: usize = 18;

/// Closing any descriptor of a file drops all of this process's locks on it, SQLite's among them. So one that we
/// have opened stays open until the file is deleted.
static KEPT_OPEN: Mutex<Vec<Arc<Held>>> = Mutex::new(Vec::new());

/// Tells one file from any other, for as long as someone has it open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileId(u64, u64);

impl FileId {
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata()
            .ok()
            .map(|file| Self(file.dev(), file.ino()))
    }
}

/// A ledger's file, whose id cannot pass to another while this is kept.
pub(crate) struct Held {
    pub id: FileId,
    file: File,
}

impl Held {
    pub fn at(path: &Path) -> Option<Arc<Self>> {
        let (id, mut kept) = (FileId::at(path)?, locked(&KEPT_OPEN));
        if let Some(held) = kept.iter().find(|held| held.id == id) {
            return Some(Arc::clone(held));
        }
        kept.retain(|held| held.file.metadata().is_ok_and(|file| file.nlink() > 0));
        kept.push(Arc::new(Self {
            id,
            file: File::open(path).ok()?,
        }));
        kept.last().cloned()
    }

    /// Whether it is empty, or a backup of ours: neither has ever had a WAL.
    fn has_no_wal(&self) -> bool {
        let mut header = [0; APPLICATION_ID_AT + 4];
        match self.file.read_at(&mut header, 0) {
            Ok(0) => true,
            Ok(_) => {
                header.ends_with(&APPLICATION_ID.to_be_bytes()) && header[JOURNAL_MODE_AT] != 2
            }
            Err(_) => false,
        }
    }
}

/// The files that a connection has open.
pub(crate) struct Identity {
    path: PathBuf,
    ledger: Option<Arc<Held>>,
    wal: Option<FileId>,
}

impl Identity {
    pub fn of(path: &Path) -> Self {
        Self {
            path: path.into(),
            ledger: Held::at(path),
            wal: FileId::at(&beside(path, "-wal")),
        }
    }

    /// Whether they are still the ledger. A backup that is copied over it keeps the id, and shows in the header.
    pub fn is_current(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| {
            FileId::at(&self.path) == Some(ledger.id)
                && (self.wal.is_none() || self.has_its_wal() && !ledger.has_no_wal())
        })
    }

    /// Takes a replaced ledger's WAL out of its successor's way.
    pub fn make_way(&self) {
        if self.wal.is_some() && self.has_its_wal() {
            set_wal_aside(&self.path);
        }
    }

    fn has_its_wal(&self) -> bool {
        FileId::at(&beside(&self.path, "-wal")) == self.wal
    }
}

/// Whether the WAL beside `path` is that of a ledger which has been replaced. The header is read last, since a new
/// ledger gets its header before its WAL.
pub(super) fn has_foreign_wal(path: &Path) -> bool {
    beside(path, "-wal").exists()
        && (!path.exists() || Held::at(path).is_some_and(|ledger| ledger.has_no_wal()))
}

/// It is kept, because the old file is not whole without it.
pub(super) fn set_wal_aside(path: &Path) {
    let _ = std::fs::remove_file(beside(path, "-shm"));
    let _ = std::fs::rename(
        beside(path, "-wal"),
        path.with_file_name("replaced.sqlite-wal"),
    );
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
