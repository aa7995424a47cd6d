//! What is done to the ledger as a whole.

use std::path::{Path, PathBuf};

use tokio::sync::mpsc;

use super::handle::FileService;
use crate::model::{Import, Result};
use crate::openclaw::{merge, source};
use crate::store::threads::blocking;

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

    /// Writes a consistent copy of the ledger to the new file `to`, while others go on writing.
    pub async fn backup(self, to: &Path) -> Result<()> {
        self.0.store().backup(to).await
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
                    .write(move |db| merge::batch(db, batch, import))
                    .await?;
            }
            Ok(import)
        };
        let (read, written): (_, Result<_>) = tokio::join!(read, write);
        let import = written?;
        read.map(|()| import)
    }
}
