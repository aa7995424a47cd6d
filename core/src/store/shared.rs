//! What the writer's thread and the readers have in common.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::file::Open;
use super::identity::{FileId, Held};
use super::signals::Signals;
use super::threads::locked;
use crate::model::{Clock, Error, Result, Settings};

pub(super) struct Shared {
    pub path: PathBuf,
    pub settings: Settings,
    pub clock: Arc<dyn Clock>,
    pub signals: Signals,
    /// Whether the file that was open has been found replaced. No connection is used until all are closed.
    pub replaced: watch::Sender<bool>,
    /// The file that a resident process serves. Any other process follows the path to a new one.
    pinned: Mutex<Option<Arc<Held>>>,
}

impl Shared {
    pub fn new(path: PathBuf, settings: Settings, clock: Arc<dyn Clock>) -> Self {
        let (signals, replaced, pinned) = Default::default();
        Self {
            path,
            settings,
            clock,
            signals,
            replaced,
            pinned,
        }
    }

    pub fn pin(&self) {
        *locked(&self.pinned) = Held::at(&self.path);
    }

    pub fn pinned(&self) -> Option<FileId> {
        locked(&self.pinned).as_ref().map(|held| held.id)
    }

    /// Once every connection is closed.
    pub fn let_go(&self) {
        *locked(&self.pinned) = None;
        self.replaced.send_replace(false);
    }

    /// Fails unless `open`, or with none whatever would be opened, is the ledger.
    pub fn check(&self, open: Option<&Open>) -> Result<()> {
        let is_current = match open {
            Some(open) => open.is_current(),
            None => self
                .pinned()
                .is_none_or(|pinned| FileId::at(&self.path) == Some(pinned)),
        };
        if !is_current {
            self.replaced.send_replace(true);
        }
        if *self.replaced.borrow() {
            Err(self.replacement())
        } else {
            Ok(())
        }
    }

    pub fn replacement(&self) -> Error {
        Error::Unavailable(format!(
            "the ledger {} was deleted or replaced while it was in use",
            self.path.display()
        ))
    }
}
