//! What is done to the ledger as a whole.

use std::path::{Path, PathBuf};

use tokio::sync::mpsc;

use crate::base::{Error, Result};
use crate::db::blocking;
use crate::files::Copies;
use crate::import::{self, Import, source};
use crate::registry::service;

service! {
    /// The ledger's file as a whole.
    file -> FileService
}

impl FileService<'_> {
    /// Creates or migrates the ledger now, so that a fault shows at start-up.
    pub async fn prepare(self) -> Result<()> {
        self.0.store().write(|_| Ok(())).await
    }

    /// Copies the whole WAL into the ledger and empties it.
    pub async fn truncate_wal(self) -> Result<()> {
        self.0.store().truncate_wal().await
    }

    /// Reads every page, and fails if any is damaged.
    pub async fn verify(self) -> Result<()> {
        self.0.store().verify().await
    }

    /// Writes a consistent copy of the ledger to the new file `to`, while others go on writing. If tasks have files,
    /// those are copied to the new folder [`Self::files_beside`] it.
    pub async fn backup(self, to: &Path) -> Result<()> {
        let folder = Self::files_beside(to);
        let cannot_write = |why: &dyn std::fmt::Display| {
            Error::refused(format!(
                "cannot write {}: {why}; name a new file",
                folder.display()
            ))
        };
        if tokio::fs::symlink_metadata(&folder).await.is_ok() {
            return Err(cannot_write(&"it exists"));
        }
        // The ledger goes first: a file is on disk before any record of it.
        self.0.store().backup(to).await?;
        let copies = Copies::in_state_dir(self.0.state_dir());
        if let Err(error) = copies.copy_to(folder.clone()).await {
            let _ = tokio::fs::remove_dir_all(&folder).await;
            let _ = tokio::fs::remove_file(to).await;
            return Err(cannot_write(&error));
        }
        Ok(())
    }

    /// Where a backup to `ledger` keeps the tasks' files.
    pub fn files_beside(ledger: &Path) -> PathBuf {
        ledger.with_added_extension("files")
    }

    /// Imports the OpenClaw state dir `dir`, without changing anything in it. Doing so again brings in what is new,
    /// and undoes nothing that was done here.
    pub async fn import_openclaw(self, dir: impl Into<PathBuf>) -> Result<Import> {
        let (dir, settings) = (dir.into(), self.0.settings().clone());
        let (sender, mut batches) = mpsc::channel(1);
        let read = blocking(move || source::read(&dir, &settings, sender));
        let write = async move {
            let mut import = Import::default();
            while let Some(batch) = batches.recv().await {
                import = self
                    .0
                    .store()
                    .write(move |db| import::batch(db, batch, import))
                    .await?;
            }
            Ok(import)
        };
        let (read, written): (_, Result<_>) = tokio::join!(read, write);
        let import = written?;
        read.map(|()| import)
    }
}
