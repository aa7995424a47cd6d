//! The way in: a pool of readers, and a queue for the writer. Nothing is opened until it is needed.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rusqlite::Connection;
use tokio::sync::{Semaphore, watch};

use super::Db;
use super::file::{Open, Reader, connect_writer};
use super::identity::{FileId, Held};
use super::signals::{Leases, Signals, Wakes};
use super::writer::{Commit, Writer};
use crate::base::{Clock, Error, Result};
use crate::reach::Token;
use crate::settings::Settings;

const MAX_READERS: usize = 4;

/// Its clones share their connections.
#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) shared: Arc<Shared>,
    writer: Arc<OnceLock<Writer>>,
    reader_slots: Arc<Semaphore>,
    pub leases: Arc<Leases>,
    /// See [`Db::token`].
    pub token: Option<Arc<Token>>,
    /// Those of the config, or with the hosted accounts too as of some moment.
    pub settings: Arc<Settings>,
}

impl Store {
    pub fn new(state_dir: &Path, settings: Settings, clock: Arc<dyn Clock>) -> Self {
        let shared = Shared::new(state_dir.join("tasks/runs.sqlite"), settings, clock);
        Self {
            settings: Arc::clone(&shared.configured),
            shared: Arc::new(shared),
            writer: Arc::default(),
            reader_slots: Arc::new(Semaphore::new(MAX_READERS)),
            leases: Arc::default(),
            token: None,
        }
    }

    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.shared.clock
    }

    pub fn signals(&self) -> &Signals {
        &self.shared.signals
    }

    /// Runs `operation` all or nothing, and returns once it is durable.
    pub fn write<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        self.write_in(Commit::Shared, operation)
    }

    pub fn write_in<T: Send + 'static>(
        &self,
        commit: Commit,
        operation: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        typed(self.write_any(commit, untyped(operation)))
    }

    fn write_any(&self, commit: Commit, operation: Operation) -> Answering<'_> {
        Box::pin(async move {
            self.follow_path().await?;
            let token = self.token.clone();
            let as_caller = move |db: &Db<'_>| {
                let token = token.as_deref();
                operation(&Db { token, ..*db })
            };
            self.writer().write(commit, as_caller).await
        })
    }

    /// Runs `query` on one snapshot of the ledger.
    pub fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        typed(self.read_any(untyped(query)))
    }

    fn read_any(&self, query: Operation) -> Answering<'_> {
        let (shared, token) = (Arc::clone(&self.shared), self.token.clone());
        let read = move || {
            shared.with_connection_to_read(|connection| {
                let snapshot = connection.unchecked_transaction()?;
                let (settings, now) = (shared.settings(&snapshot)?, shared.clock.now());
                let result = query(&Db {
                    connection: &snapshot,
                    settings: &settings,
                    now,
                    wakes: &Wakes::default(),
                    token: token.as_deref(),
                });
                Ok(snapshot.finish().map(|()| result)?)
            })?
        };
        Box::pin(async move {
            self.follow_path().await?;
            let _slot = self.reader_slots.acquire().await;
            blocking_any(Box::new(read)).await
        })
    }

    /// Has the writer compile `sql` in the background, if it has the ledger open.
    pub fn compile_ahead(&self, sql: &'static str) {
        if let Some(writer) = self.writer.get() {
            writer.compile(sql);
        }
    }

    /// Waits for queued writes, and closes every connection.
    pub async fn close(&self) -> Result<()> {
        let readers = self.take_readers();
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

    /// The idle ones, which close when they are dropped.
    pub fn take_readers(&self) -> Vec<Reader> {
        std::mem::take(&mut *locked(&self.shared.readers))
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

pub(crate) struct Shared {
    pub path: PathBuf,
    configured: Arc<Settings>,
    /// The hosted accounts as they were last read, and the settings with them.
    with_hosted: Mutex<(String, Arc<Settings>)>,
    pub clock: Arc<dyn Clock>,
    pub signals: Signals,
    /// Whether the file that was open has been found replaced. No connection is used until all are closed.
    pub replaced: watch::Sender<bool>,
    /// The file that a resident process serves. Any other process follows the path to a new one.
    pinned: Mutex<Option<Arc<Held>>>,
    /// The readers' connections that are idle, and the writer's if it is.
    readers: Mutex<Vec<Reader>>,
    pub(super) writers: Mutex<Option<Open>>,
}

impl Shared {
    pub fn new(path: PathBuf, settings: Settings, clock: Arc<dyn Clock>) -> Self {
        let (signals, replaced, pinned, readers, writers) = Default::default();
        let configured = Arc::new(settings);
        Self {
            path,
            with_hosted: Mutex::new((String::new(), Arc::clone(&configured))),
            configured,
            clock,
            signals,
            replaced,
            pinned,
            readers,
            writers,
        }
    }

    /// Each new connection reads the whole schema, which is much of a command's time. So a command reads with the
    /// writer's if that is idle. A resident process does not, since its writes would wait.
    fn with_connection_to_read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = locked(&self.readers).pop();
        if idle.is_none()
            && self.pinned().is_none()
            && let Ok(writers) = self.writers.try_lock()
            && let Some(open) = &*writers
        {
            self.check(Some(open))?;
            return read(&open.connection);
        }
        self.check(idle.as_ref().and_then(Reader::file))?;
        let reader = idle
            .filter(Reader::is_fresh)
            .map_or_else(|| Reader::connect(&self.path), Ok)?;
        let result = read(reader.connection())?;
        locked(&self.readers).push(reader);
        Ok(result)
    }

    pub(super) fn take_connection_to_write(&self) -> Result<Open> {
        let kept = locked(&self.writers).take();
        self.check(kept.as_ref())?;
        let connect = || {
            let spare = locked(&self.readers).pop();
            connect_writer(&self.path, spare)
        };
        kept.map_or_else(connect, Ok)
    }

    /// The settings of a transaction: the config's, with the accounts that hosts have declared by then.
    pub fn settings(&self, transaction: &Connection) -> Result<Arc<Settings>> {
        let sql = "SELECT ifnull(group_concat(json, char(10)), '') FROM hosted_accounts";
        let stored: String = transaction
            .prepare_cached(sql)?
            .query_row([], |row| row.get(0))?;
        let mut known = locked(&self.with_hosted);
        if known.0 != stored {
            let settings = self
                .configured
                .with_hosted(stored.lines().flat_map(crate::json::read));
            *known = (stored, Arc::new(settings));
        }
        Ok(Arc::clone(&known.1))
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

/// No holder of these locks leaves its data half changed, so a poisoned one is still good.
pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    typed(blocking_any(Box::new(|| Ok(Box::new(work()?)))))
}

fn blocking_any(work: Box<dyn FnOnce() -> Result<Answer> + Send>) -> Answering<'static> {
    let failed = |error| Error::Unavailable(format!("the ledger failed: {error}"));
    Box::pin(async move { tokio::task::spawn_blocking(work).await.map_err(failed)? })
}

/// An answer crosses between threads without its type. Otherwise all that carries it would be compiled anew for each
/// of some hundred callers.
type Answer = Box<dyn Any + Send>;
type Answering<'a> = Pin<Box<dyn Future<Output = Result<Answer>> + Send + 'a>>;
type Operation = Box<dyn FnOnce(&Db<'_>) -> Result<Answer> + Send>;

fn untyped<T: Send + 'static>(
    operation: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
) -> Operation {
    Box::new(|db| Ok(Box::new(operation(db)?)))
}

async fn typed<T: 'static>(answering: Answering<'_>) -> Result<T> {
    let mixed_up = |_| Error::Unavailable("the ledger answered another request".into());
    Ok(*answering.await?.downcast().map_err(mixed_up)?)
}

impl Store {
    /// An empty ledger with these `settings`, which only its writer can see.
    pub async fn stand_in(&self, settings: Settings) -> Result<Self> {
        let store = Self::new(Path::new("/dev/null"), settings, Arc::clone(self.clock()));
        store
            .writer()
            .chore(|slot| Open::in_memory().map(|open| *slot = Some(open)))
            .await?;
        Ok(store)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::SystemClock;

    const COUNT: &str = "SELECT count(*) FROM chat_events";

    fn add(db: &Db<'_>, event: &str) -> Result<usize> {
        db.execute("INSERT INTO chat_events VALUES (?1, 0)", [event])
    }

    #[tokio::test]
    async fn a_command_needs_one_connection_and_its_reads_change_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path(), Settings::default(), Arc::new(SystemClock));
        store.write(|db| add(db, "first")).await.unwrap();
        store.close().await.unwrap();

        assert_eq!(store.read(|db| db.count(COUNT, [])).await.unwrap(), 1);
        store.write(|db| add(db, "second")).await.unwrap();
        let _ = store.read(|db| add(db, "stray")).await;

        assert_eq!(store.read(|db| db.count(COUNT, [])).await.unwrap(), 2);
        assert!(locked(&store.shared.readers).is_empty());
    }

    #[tokio::test]
    async fn a_long_read_has_a_small_cache_and_leaves_the_usual_one_even_if_it_fails() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path(), Settings::default(), Arc::new(SystemClock));
        let caches = store.write(|db| {
            let cache = || db.value::<i64>("SELECT * FROM pragma_cache_size", []);
            let (before, during) = (cache()?, db.in_one_pass(cache)?);
            assert!(db.in_one_pass(|| db.execute("nonsense", [])).is_err());
            Ok([before, during, cache()?].map(Option::unwrap))
        });
        assert_eq!(caches.await.unwrap(), [-2000, -100, -2000]);
    }

    #[tokio::test]
    async fn a_write_that_fails_is_undone_alone_in_either_kind_of_commit() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::new(dir.path(), Settings::default(), Arc::new(SystemClock));
        let twice = |db: &Db<'_>| add(db, "twice").and_then(|_| add(db, "twice"));
        let (first, own, shared, last) = tokio::join!(
            store.write(|db| add(db, "first")),
            store.write_in(Commit::Own, twice),
            store.write(twice),
            store.write_in(Commit::Own, |db| add(db, "last")),
        );

        assert!(first.is_ok() && own.is_err() && shared.is_err() && last.is_ok());
        assert_eq!(store.read(|db| db.count(COUNT, [])).await.unwrap(), 2);
    }
}
