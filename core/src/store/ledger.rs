//! The way in: a pool of readers, and a queue for the writer. Nothing is opened until it is needed.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Semaphore;

use super::db::Db;
use super::file::Reader;
use super::leases::Leases;
use super::shared::Shared;
use super::signals::{Signals, Wakes};
use super::threads::{blocking, locked};
use super::writer::Writer;
use crate::model::{Clock, Error, Result, Settings, Token};

const MAX_READERS: usize = 4;

/// Its clones share their connections.
#[derive(Clone)]
pub(crate) struct Store {
    pub(super) shared: Arc<Shared>,
    writer: Arc<OnceLock<Writer>>,
    idle_readers: Arc<Mutex<Vec<Reader>>>,
    reader_slots: Arc<Semaphore>,
    pub leases: Arc<Leases>,
    /// See [`Db::token`].
    pub token: Option<Arc<Token>>,
}

impl Store {
    pub fn new(state_dir: &Path, settings: Settings, clock: Arc<dyn Clock>) -> Self {
        Self {
            shared: Arc::new(Shared::new(
                state_dir.join("tasks/runs.sqlite"),
                settings,
                clock,
            )),
            writer: Arc::default(),
            idle_readers: Arc::default(),
            reader_slots: Arc::new(Semaphore::new(MAX_READERS)),
            leases: Arc::default(),
            token: None,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.shared.clock
    }

    pub fn signals(&self) -> &Signals {
        &self.shared.signals
    }

    /// Runs `operation` all or nothing, and returns once it is durable.
    pub async fn write<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.follow_path().await?;
        let token = self.token.clone();
        self.writer()
            .write(move |db| {
                operation(&Db {
                    token: token.as_deref(),
                    ..*db
                })
            })
            .await
    }

    /// Runs `query` on one snapshot of the ledger.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.follow_path().await?;
        let _slot = self.reader_slots.acquire().await;
        let (shared, pool) = (Arc::clone(&self.shared), Arc::clone(&self.idle_readers));
        let token = self.token.clone();
        blocking(move || {
            let idle = locked(&pool).pop();
            shared.check(idle.as_ref().and_then(Reader::file))?;
            let reader = idle
                .filter(Reader::is_fresh)
                .map_or_else(|| Reader::connect(&shared.path), Ok)?;
            let snapshot = reader.connection().unchecked_transaction()?;
            let (settings, now) = (&shared.settings, shared.clock.now());
            let result = query(&Db {
                connection: &snapshot,
                settings,
                now,
                wakes: &Wakes::default(),
                token: token.as_deref(),
            });
            snapshot.finish()?;
            locked(&pool).push(reader);
            result
        })
        .await
    }

    /// Waits for queued writes, and closes every connection.
    pub async fn close(&self) -> Result<()> {
        let readers = std::mem::take(&mut *locked(&self.idle_readers));
        if !readers.is_empty() {
            blocking(|| {
                drop(readers);
                Ok(())
            })
            .await?;
        }
        if let Some(writer) = self.writer.get() {
            writer
                .chore(|open| {
                    *open = None;
                    Ok(())
                })
                .await?;
        }
        self.shared.let_go();
        Ok(())
    }

    /// A number that changes when another process commits, if that can be told. Fails if the file was replaced.
    pub async fn version(&self) -> Result<Option<i64>> {
        let shared = Arc::clone(&self.shared);
        let look = self.writer().chore(move |open| {
            shared.check(open.as_ref())?;
            open.as_ref().map(|open| open.version()).transpose()
        });
        look.await
    }

    pub async fn until_replaced(&self) -> Error {
        let _ = self
            .shared
            .replaced
            .subscribe()
            .wait_for(|replaced| *replaced)
            .await;
        self.shared.replacement()
    }

    pub(super) fn writer(&self) -> &Writer {
        self.writer
            .get_or_init(|| Writer::start(Arc::clone(&self.shared)))
    }

    async fn follow_path(&self) -> Result<()> {
        let is_left_behind = *self.shared.replaced.borrow() && self.shared.pinned().is_none();
        if is_left_behind {
            self.close().await
        } else {
            Ok(())
        }
    }
}
