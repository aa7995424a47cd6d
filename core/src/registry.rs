//! The handle on a ledger. Each subject above adds the accessor for its own service.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use macro_rules_attribute::apply;
use serde_json::Value;

use crate::base::{Clock, Result, SystemClock, TaskId, Timestamp, named};
use crate::db::{Presence, Store};
use crate::host::Hosts;
use crate::reach::Token;
use crate::route::Origin;
use crate::settings::Settings;
use crate::task::{Handle, Liveness, Stop, Task};

/// The ledger in a state dir. Cheap to clone, and any number of processes may use one state dir at once.
///
/// Nothing is opened until it is needed, and nothing is created until the first write.
#[derive(Clone)]
pub struct Registry(Arc<Inner>, Arc<Store>);

struct Inner {
    state_dir: PathBuf,
    runtimes: Vec<Arc<dyn Runtime>>,
    presence: Presence,
    hosts: Hosts,
    is_polled: AtomicBool,
}

impl Registry {
    pub(crate) fn new(state_dir: PathBuf, store: Store, runtimes: Vec<Arc<dyn Runtime>>) -> Self {
        let (presence, hosts, is_polled) = Default::default();
        Self(
            Arc::new(Inner {
                state_dir,
                runtimes,
                presence,
                hosts,
                is_polled,
            }),
            Arc::new(store),
        )
    }

    /// The ledger as the holder of `token` finds it. Which calls they may make at all is for the caller to check.
    #[must_use]
    pub fn held_to(&self, token: &Token) -> Self {
        let mut store = self.store().clone();
        store.token = token.is_confined().then(|| Arc::new(token.clone()));
        Self(Arc::clone(&self.0), Arc::new(store))
    }

    /// The folder that holds the ledger.
    pub fn state_dir(&self) -> &Path {
        &self.0.state_dir
    }

    /// The settings that it was built with.
    pub fn settings(&self) -> &Settings {
        &self.store().settings
    }

    /// The same ledger, whose [`settings`](Self::settings) also have the accounts that hosts have declared so far.
    pub async fn with_hosted_accounts(&self) -> Result<Self> {
        let mut store = self.store().clone();
        store.settings = store.read(|db| Ok(Arc::clone(db.settings))).await?;
        Ok(Self(Arc::clone(&self.0), Arc::new(store)))
    }

    /// Refuses a route that is on no platform of ours or of a host's, or that its platform could not have.
    pub(crate) async fn check_route(&self, route: &Origin) -> Result<()> {
        match self.settings().check(route) {
            Ok(()) => Ok(()),
            Err(_) => self.with_hosted_accounts().await?.settings().check(route),
        }
    }

    /// `origin` tidied, unless it makes no sense or is on a platform that nothing sends to.
    pub async fn admit_origin(&self, origin: Origin) -> Result<Origin> {
        let origin = origin.validated()?;
        self.check_route(&origin).await.map(|()| origin)
    }

    /// The time on this registry's clock.
    pub fn now(&self) -> Timestamp {
        self.store().clock().now()
    }

    /// Says that another process has written, so that whatever waits here looks again.
    pub fn nudge(&self) {
        self.store().signals().nudge();
    }

    /// Waits for queued writes and closes the file. The last process to close it folds the WAL in, so call this
    /// before exiting.
    pub async fn close(&self) -> Result<()> {
        self.store().close().await
    }

    /// Closes the idle connections that it has read with. This blocks, so call it outside the runtime.
    pub fn close_readers(&self) {
        drop(self.store().take_readers());
    }

    pub(crate) fn store(&self) -> &Store {
        &self.1
    }

    pub(crate) fn runtimes(&self) -> &[Arc<dyn Runtime>] {
        &self.0.runtimes
    }

    pub(crate) fn runtime_of(&self, handle: &Handle) -> Option<Arc<dyn Runtime>> {
        self.runtimes()
            .iter()
            .find(|runtime| runtime.name() == handle.runtime)
            .cloned()
    }

    pub(crate) fn presence(&self) -> &Presence {
        &self.0.presence
    }

    pub(crate) fn hosts(&self) -> &Hosts {
        &self.0.hosts
    }

    /// Whether one poller looks for other processes' writes on behalf of all who wait.
    pub(crate) fn is_polled(&self) -> &AtomicBool {
        &self.0.is_polled
    }
}

/// Observes and stops one kind of work: local processes, or the futures of an embedding host.
///
/// A process that lacks the runtime named in a task's [`Handle`] never calls that task lost.
#[async_trait]
pub trait Runtime: Send + Sync {
    /// The name that handles use for this runtime.
    fn name(&self) -> &str;

    /// Whether the work is still there.
    async fn probe(&self, work: &Value) -> Liveness;

    /// Stops the work, and says what really happened.
    async fn stop(&self, work: &Value) -> Stop;

    /// Records outcomes that never reached the ledger, and returns the tasks that they end. It runs before anything
    /// is called lost. Under [`Mode::Preview`] it changes nothing.
    async fn recover(&self, _registry: &Registry, _mode: Mode) -> Result<Vec<TaskId>> {
        Ok(Vec::new())
    }

    /// The runtime's own part of a sweep. Returns how many finished or orphaned sessions it closed.
    async fn tidy(&self, _registry: &Registry, _mode: Mode) -> Result<u64> {
        Ok(0)
    }

    /// Removes what it keeps for tasks that have been pruned.
    async fn forget(&self, _tasks: &[TaskId]) {}

    /// The last few KiB of the task's output, if this runtime keeps it.
    async fn log_tail(&self, _task: &Task) -> Option<String> {
        None
    }

    /// All of the task's output that this runtime keeps, redacted. A chat gets it as a file, just as it is.
    async fn whole_log(&self, _task: &Task) -> Option<String> {
        None
    }
}

/// Declares a subject's service, and the accessor by which a registry hands it out.
macro_rules! service {
    ($(#[$doc:meta])* $accessor:ident -> $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a>(pub(crate) &'a $crate::Registry);

        impl $crate::Registry {
            $(#[$doc])*
            pub fn $accessor(&self) -> $name<'_> {
                $name(self)
            }
        }
    };
}
pub(crate) use service;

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
        let store = Store::new(&self.state_dir, self.settings, self.clock);
        Registry::new(self.state_dir, store, self.runtimes)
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
}

/// Whether a sweep changes anything.
#[apply(named)]
pub enum Mode {
    /// It only counts what it would do.
    Preview,
    /// It does it.
    Apply,
}
