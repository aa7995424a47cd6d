use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use crate::clock::{Clock, SystemClock};
use crate::inbox::Presence;
use crate::runtime::Runtime;
use crate::store::{Db, Reader, Shared, Wakes, Writer};
use crate::{Error, Result, Settings, Timestamp};

const MAX_READERS: usize = 4;
/// How soon another process's write is noticed when its nudge is missed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The ledger in a state dir. Cheap to clone, and any number of processes may use one state dir at once.
///
/// Nothing is opened until it is needed, and nothing is created until the first write. Each module of this crate
/// adds the methods for its own subject.
#[derive(Clone)]
pub struct Registry(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    state_dir: PathBuf,
    runtimes: Vec<Arc<dyn Runtime>>,
    presence: Presence,
    is_polled: AtomicBool,
    writer: OnceLock<Writer>,
    idle_readers: Mutex<Vec<Reader>>,
    reader_slots: Semaphore,
}

/// Assembles a [`Registry`].
#[must_use]
pub struct RegistryBuilder {
    state_dir: PathBuf,
    settings: Settings,
    clock: Arc<dyn Clock>,
    runtimes: Vec<Arc<dyn Runtime>>,
}

impl RegistryBuilder {
    /// Replaces the default settings.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Replaces the system clock.
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Lets this process observe and stop the work of one more runtime.
    pub fn runtime(mut self, runtime: Arc<dyn Runtime>) -> Self {
        self.runtimes.push(runtime);
        self
    }

    /// The registry. This touches no file.
    pub fn build(self) -> Registry {
        let Self {
            state_dir,
            settings,
            clock,
            runtimes,
        } = self;
        let path = state_dir.join("tasks/runs.sqlite");
        let shared = Shared::new(path, settings, clock);
        Registry(Arc::new(Inner {
            shared: Arc::new(shared),
            state_dir,
            runtimes,
            presence: Presence::default(),
            is_polled: AtomicBool::new(false),
            writer: OnceLock::new(),
            idle_readers: Mutex::default(),
            reader_slots: Semaphore::new(MAX_READERS),
        }))
    }
}

impl Registry {
    /// Starts on a registry for `state_dir`, with the default settings and the system clock.
    pub fn builder(state_dir: impl Into<PathBuf>) -> RegistryBuilder {
        let (settings, clock) = (Settings::default(), Arc::new(SystemClock));
        RegistryBuilder {
            state_dir: state_dir.into(),
            settings,
            clock,
            runtimes: Vec::new(),
        }
    }

    /// The folder that holds the ledger.
    pub fn state_dir(&self) -> &Path {
        &self.0.state_dir
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.0.shared.settings
    }

    /// The time on this registry's clock.
    pub fn now(&self) -> Timestamp {
        self.0.shared.clock.now()
    }

    /// Creates or migrates the ledger now, so that a fault shows at start-up.
    pub async fn prepare(&self) -> Result<()> {
        self.write(|_| Ok(())).await
    }

    /// Waits for queued writes and closes the file. The last process to close it folds the WAL in, so call this
    /// before exiting.
    pub async fn close(&self) -> Result<()> {
        let readers = std::mem::take(&mut *locked(&self.0.idle_readers));
        if !readers.is_empty() {
            blocking(|| {
                drop(readers);
                Ok(())
            })
            .await?;
        }
        if let Some(writer) = self.0.writer.get() {
            writer
                .chore(|open| {
                    *open = None;
                    Ok(())
                })
                .await?;
        }
        self.0.shared.let_go();
        Ok(())
    }

    /// Completes when the file turns out to have been deleted or replaced, which [`Self::poll_for_changes`] looks
    /// for. A resident process can then do nothing until it has closed the registry, and become resident again.
    pub async fn until_replaced(&self) -> Error {
        let _ = self
            .0
            .shared
            .replaced
            .subscribe()
            .wait_for(|replaced| *replaced)
            .await;
        self.0.shared.replacement()
    }

    async fn follow_path(&self) -> Result<()> {
        let is_left_behind = *self.0.shared.replaced.borrow() && self.0.shared.pinned().is_none();
        if is_left_behind {
            self.close().await
        } else {
            Ok(())
        }
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.shared
    }

    /// Says that another process has written, so that whatever waits here looks again.
    pub fn nudge(&self) {
        self.0.shared.wake(&Wakes {
            work: true.into(),
            endings: true.into(),
        });
    }

    /// Nudges this registry whenever the file has changed, for ever. It covers for nudges that never came.
    pub async fn poll_for_changes(&self) {
        self.0.is_polled.store(true, Ordering::Relaxed);
        let mut seen = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let shared = Arc::clone(&self.0.shared);
            let poll = self.writer().chore(move |open| {
                shared.check(open.as_ref())?;
                open.as_ref().map(|open| open.version()).transpose()
            });
            // Whoever uses the ledger reports its faults; this only tries again.
            let Ok(version) = poll.await else { continue };
            if std::mem::replace(&mut seen, version) != version || version.is_none() {
                self.nudge();
            }
        }
    }

    pub(crate) async fn write<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.follow_path().await?;
        self.writer().write(operation).await
    }

    /// Runs `query` on one snapshot of the ledger.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.follow_path().await?;
        let _slot = self.0.reader_slots.acquire().await;
        let inner = Arc::clone(&self.0);
        blocking(move || {
            let Shared {
                path,
                settings,
                clock,
                ..
            } = &*inner.shared;
            let idle = locked(&inner.idle_readers).pop();
            inner.shared.check(idle.as_ref().and_then(Reader::file))?;
            let reader = idle
                .filter(Reader::is_fresh)
                .map_or_else(|| Reader::connect(path), Ok)?;
            let snapshot = reader.connection().unchecked_transaction()?;
            let result = query(&Db {
                connection: &snapshot,
                settings,
                now: clock.now(),
                wakes: &Wakes::default(),
            });
            snapshot.finish()?;
            locked(&inner.idle_readers).push(reader);
            result
        })
        .await
    }

    pub(crate) fn writer(&self) -> &Writer {
        self.0
            .writer
            .get_or_init(|| Writer::start(Arc::clone(&self.0.shared)))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.shared.path
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.0.shared.clock
    }

    pub(crate) fn runtimes(&self) -> &[Arc<dyn Runtime>] {
        &self.0.runtimes
    }

    pub(crate) fn presence(&self) -> &Presence {
        &self.0.presence
    }

    /// How long a waiter may go without looking for itself. Once the file is polled for all of them, that is long.
    pub(crate) fn recheck_interval(&self) -> Duration {
        if self.0.is_polled.load(Ordering::Relaxed) {
            POLL_INTERVAL * 30
        } else {
            POLL_INTERVAL / 4
        }
    }

    pub(crate) fn watch_work(&self) -> watch::Receiver<()> {
        self.0.shared.work.subscribe()
    }

    pub(crate) fn watch_endings(&self) -> watch::Receiver<()> {
        self.0.shared.endings.subscribe()
    }
}

/// No holder of these locks leaves its data half changed, so a poisoned one is still good.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::Unavailable(format!("the ledger failed: {error}")))?
}
