//! Care of the ledger's file as a whole.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::faults;
use super::file::Reader;
use super::ledger::Store;
use super::threads::blocking;
use crate::model::{Error, Result, text};

impl Store {
    /// Copies what it can of the WAL into the ledger, waiting for nobody.
    pub async fn checkpoint(&self) -> Result<()> {
        self.between_writes("PRAGMA wal_checkpoint(PASSIVE)").await
    }

    /// Copies the whole WAL into the ledger and empties it.
    pub async fn truncate_wal(&self) -> Result<()> {
        self.between_writes("PRAGMA wal_checkpoint(TRUNCATE)").await
    }

    async fn between_writes(&self, sql: &'static str) -> Result<()> {
        let checkpoint = self.writer().chore(|open| {
            let mut current = open.iter().filter(|open| open.is_current());
            Ok(current.try_for_each(|open| open.connection.execute_batch(sql))?)
        });
        checkpoint.await
    }

    /// Reads every page, and fails if any is damaged.
    pub async fn verify(&self) -> Result<()> {
        match self
            .read(|db| db.value::<String>("PRAGMA integrity_check(1)", []))
            .await?
        {
            Some(fault) if fault != "ok" => Err(faults::damaged(&text::one_line(&fault))),
            _ => Ok(()),
        }
    }

    /// Writes a consistent copy of the ledger to the new file `to`, while others go on writing.
    pub async fn backup(&self, to: &Path) -> Result<()> {
        let (from, to) = (self.shared.path.clone(), to.to_owned());
        blocking(move || {
            let reader = Reader::connect(&from)?;
            let missing = || {
                Error::not_found(format!(
                    "there is no ledger at {}; check the state dir",
                    from.display()
                ))
            };
            let ledger = reader
                .file()
                .map(|file| &file.connection)
                .ok_or_else(missing)?;
            let name = to
                .to_str()
                .ok_or_else(|| Error::Invalid("give the backup a UTF-8 file name".into()))?;

            let cannot_write =
                |error| Error::refused(format!("cannot write {name}: {error}; name a new file"));
            let copy = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&to)
                .map_err(cannot_write)?;
            let fill = || {
                ledger.execute_batch("PRAGMA query_only = OFF")?;
                ledger.execute("VACUUM INTO ?1", [name])?;
                copy.sync_all().map_err(cannot_write)
            };
            // Half a copy must not pass for a backup.
            fill().inspect_err(|_| drop(std::fs::remove_file(&to)))
        })
        .await
    }
}
