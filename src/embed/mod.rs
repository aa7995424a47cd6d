//! taskbell inside a bot that has its own client and event loop: starting it, and stopping it.

mod futures;
mod handle;
mod tasks;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
pub use handle::{BoxError, Progress, QueuedTask, TaskHandle};
use taskbell_adapters::Adapter;
use taskbell_commands::chat::{Access, AllowList, ChatCommands, Launcher};
use taskbell_core::channel::{Channel, CommandHandler, Inbound, Reply};
use taskbell_core::inbox::{InboxHandler, Waker};
use taskbell_core::message::Words;
use taskbell_core::outbox::Sender;
use taskbell_core::registry::Runtime;
use taskbell_core::route::Account;
use taskbell_core::work::{Changes, Watch};
use taskbell_core::{AgentId, Error, Registry, Result, Settings};
pub use tasks::{TaskBuilder, Tasks};
use tokio_util::sync::DropGuard;

use self::futures::Futures;
use crate::runtime::SENDING_TIME;
use crate::runtime::process::ProcessRuntime;
use crate::runtime::resident::{DEFAULT_HEARTBEAT, Resident};

/// A running taskbell: it sends notices, wakes agents and sweeps, and is the handler that the adapters' `answer_*`
/// methods take.
///
/// It is cheap to clone. Dropping the last clone begins [`Taskbell::shutdown`], but cannot wait for it.
#[derive(Clone)]
#[must_use = "it stops when it is dropped"]
pub struct Taskbell {
    tasks: Tasks,
    commands: Arc<ChatCommands>,
    served: Shared<BoxFuture<'static, Result<()>>>,
    _stop_on_drop: Arc<DropGuard>,
}

impl Taskbell {
    /// Starts on a taskbell that keeps its ledger in `state_dir`.
    pub fn builder(state_dir: impl Into<PathBuf>) -> Builder {
        Builder::new(state_dir.into())
    }

    /// Where the host records its work.
    pub fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    /// Follows the changes that the host, or any other process, makes to tasks.
    pub async fn watch(&self, watch: Watch) -> Result<Changes> {
        self.tasks.registry.tasks().watch(watch).await
    }

    /// Stops the host's tasks and records them as failed, spends a few seconds on the notices that are due, and frees
    /// the state dir. What could not be sent goes after the next start.
    pub async fn shutdown(&self) -> Result<()> {
        self.tasks.futures.shutdown.cancel();
        self.served.clone().await
    }
}

#[async_trait]
impl CommandHandler for Taskbell {
    async fn handle(&self, inbound: Inbound) -> Reply {
        self.commands.handle(inbound).await
    }

    async fn owns_button(&self, press: &Inbound) -> bool {
        self.commands.owns_button(press).await
    }

    fn words(&self, account: &Account) -> Words {
        self.commands.words(account)
    }

    async fn welcomes(&self, invitation: &Inbound) -> bool {
        self.commands.welcomes(invitation).await
    }

    async fn position(&self, account: &Account) -> Result<Option<String>> {
        self.commands.position(account).await
    }

    async fn keep_position(&self, account: &Account, position: String) -> Result<()> {
        self.commands.keep_position(account, position).await
    }
}

/// A part of the host's that may create tasks, and so cannot be made before there is a ledger.
type Deferred<T> = Box<dyn FnOnce(Tasks) -> Arc<T> + Send>;

/// Assembles a [`Taskbell`].
#[must_use]
pub struct Builder {
    state_dir: PathBuf,
    settings: Settings,
    words: Words,
    accounts: Vec<(Arc<dyn Adapter>, Option<String>)>,
    access: Arc<dyn Access>,
    launcher: Option<Deferred<dyn Launcher>>,
    runtimes: Vec<Arc<dyn Runtime>>,
    agents: BTreeMap<AgentId, Deferred<dyn InboxHandler>>,
    heartbeat: Duration,
}

impl Builder {
    fn new(state_dir: PathBuf) -> Self {
        Self {
            state_dir,
            settings: Settings::default(),
            words: Words::default(),
            accounts: Vec::new(),
            access: Arc::new(AllowList::default()),
            launcher: None,
            runtimes: Vec::new(),
            agents: BTreeMap::new(),
            heartbeat: DEFAULT_HEARTBEAT,
        }
    }

    /// Replaces the default settings. An entry in [`Settings::accounts`] gives that account its agent, detail, words and operators.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Sends as this bot, whose host passes on `command`, like `/tasks`, and presses of buttons. Messages name that
    /// command in their hints; registering it with the platform is the host's business.
    pub fn account(mut self, adapter: Arc<dyn Adapter>, command: &str) -> Self {
        let command = command.trim().trim_start_matches('/');
        let sign = if command.starts_with('!') { "" } else { "/" };
        self.accounts
            .push((adapter, Some(format!("{sign}{command}"))));
        self
    }

    /// Sends as this bot, whose host passes nothing on. Its messages have no buttons.
    pub fn send_only_account(mut self, adapter: Arc<dyn Adapter>) -> Self {
        self.accounts.push((adapter, None));
        self
    }

    /// The language, and any words of your own, of each account that has no entry in [`Settings::accounts`].
    pub fn words(self, words: Words) -> Self {
        Self { words, ..self }
    }

    /// Decides who may look and act. Without it, nobody may.
    pub fn access(self, access: impl Access + 'static) -> Self {
        Self {
            access: Arc::new(access),
            ..self
        }
    }

    /// Starts the work of `/tasks run` and `/tasks ask`. Without it, they are refused.
    pub fn launcher<L: Launcher + 'static>(
        self,
        make: impl FnOnce(Tasks) -> L + Send + 'static,
    ) -> Self {
        Self {
            launcher: Some(Box::new(|tasks| Arc::new(make(tasks)))),
            ..self
        }
    }

    /// Observes and stops work that is neither one of the host's futures nor a `taskbell run`.
    pub fn runtime(mut self, runtime: impl Runtime + 'static) -> Self {
        self.runtimes.push(Arc::new(runtime));
        self
    }

    /// Wakes `agent` with the results that are its to word, such as those for a group.
    pub fn inbox_handler<H: InboxHandler + 'static>(
        mut self,
        agent: AgentId,
        make: impl FnOnce(Tasks) -> H + Send + 'static,
    ) -> Self {
        self.agents
            .insert(agent, Box::new(|tasks| Arc::new(make(tasks))));
        self
    }

    /// How soon an agent is woken again with an event that it has not acknowledged: 30 minutes unless set.
    pub fn heartbeat(self, heartbeat: Duration) -> Self {
        Self { heartbeat, ..self }
    }

    /// Opens the ledger, and starts sending on the current tokio runtime.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if a daemon or another host is running on the state dir, [`Error::Unavailable`] if the
    /// ledger cannot be used, and [`Error::Invalid`] if two accounts or two runtimes have one name.
    pub async fn start(self) -> Result<Taskbell> {
        let futures = Arc::new(Futures::new());
        let registry = self.registry(&futures)?;
        let tasks = Tasks {
            registry: registry.clone(),
            futures,
        };

        let mut commands = ChatCommands::new(registry.clone(), self.access);
        if let Some(make) = self.launcher {
            commands = commands.with_launcher(make(tasks.clone()));
        }
        let agents = self
            .agents
            .into_iter()
            .map(|(agent, make)| (agent, make(tasks.clone())))
            .collect();
        let channels: Vec<_> = self
            .accounts
            .into_iter()
            .map(|(adapter, _)| adapter as Arc<dyn Channel>)
            .collect();

        let stop_on_drop = Arc::new(tasks.futures.shutdown.clone().drop_guard());
        let host = Host {
            tasks: tasks.clone(),
            channels,
            agents,
            heartbeat: self.heartbeat,
        };
        let resident = host.claim().await?;
        let served = tokio::spawn(host.serve(resident)).map(|served| {
            served
                .map_err(|error| Error::Unavailable(format!("taskbell stopped early: {error}")))?
        });
        Ok(Taskbell {
            tasks,
            commands: Arc::new(commands),
            served: served.boxed().shared(),
            _stop_on_drop: stop_on_drop,
        })
    }

    fn registry(&self, futures: &Arc<Futures>) -> Result<Registry> {
        let mut settings = self.settings.clone();
        settings.set_site(crate::runtime::os::host_name(), []);
        for (adapter, command) in &self.accounts {
            adapter.hide_tokens(&mut settings.redactor);
            let mut account = settings.account(adapter.account());
            if settings
                .accounts
                .iter()
                .all(|own| own.account != account.account)
            {
                account.words = self.words.clone();
            }
            account.command.clone_from(command);
            account.capabilities = adapter.capabilities();
            settings.platforms.extend(adapter.syntax());
            settings
                .accounts
                .retain(|other| other.account != account.account);
            settings.accounts.push(account);
        }
        let mut runtimes = self.runtimes.clone();
        runtimes.push(futures.clone());
        runtimes.push(Arc::new(
            ProcessRuntime::new(&self.state_dir).redacting(&settings.redactor),
        ));
        distinct(
            "account",
            self.accounts
                .iter()
                .map(|(adapter, _)| adapter.account().to_string()),
        )?;
        distinct(
            "runtime",
            runtimes.iter().map(|runtime| runtime.name().to_owned()),
        )?;
        let builder = Registry::builder(&self.state_dir).settings(settings);
        Ok(runtimes
            .into_iter()
            .fold(builder, |builder, runtime| builder.runtime(runtime))
            .build())
    }
}

/// With two of one name, one would send or judge in the other's place.
fn distinct(what: &str, mut names: impl Iterator<Item = String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match names.find(|name| !seen.insert(name.clone())) {
        Some(name) => Err(Error::invalid(format!(
            "the {what} name {name} is taken; give each its own"
        ))),
        None => Ok(()),
    }
}

/// Gives whoever is replacing the ledger time to finish.
const REOPEN_DELAY: Duration = Duration::from_secs(1);

/// The bot in the daemon's place.
struct Host {
    tasks: Tasks,
    channels: Vec<Arc<dyn Channel>>,
    agents: Vec<(AgentId, Arc<dyn InboxHandler>)>,
    heartbeat: Duration,
}

impl Host {
    async fn claim(&self) -> Result<Resident> {
        let registry = &self.tasks.registry;
        let waker = |(agent, handler)| Waker::new(registry, agent, handler, self.heartbeat);
        Resident::claim(
            registry,
            self.channels.clone(),
            self.agents.iter().cloned().map(waker).collect(),
        )
        .await
    }

    async fn serve(self, resident: Resident) -> Result<()> {
        let Tasks { registry, futures } = &self.tasks;
        let mut served = resident.run(futures.shutdown.clone()).await;
        // Nothing would start taskbell again inside a running bot, so it takes up whatever ledger is there now.
        while let Err(error) = &served
            && !futures.shutdown.is_cancelled()
        {
            tracing::error!("{error}; opening the ledger again");
            tokio::time::sleep(REOPEN_DELAY).await;
            served = async {
                registry.close().await?;
                self.claim().await?.run(futures.shutdown.clone()).await
            }
            .await;
        }
        futures.all_recorded().await;
        // The shutdown has itself ended tasks, and there may be no next start to tell of them.
        let flush = async {
            match registry.residency().try_become_sender().await? {
                Some(lock) => {
                    Sender::passing(registry, lock, self.channels.clone(), None)
                        .flush(SENDING_TIME)
                        .await
                }
                None => Ok(()),
            }
        };
        served.and(flush.await).and(registry.close().await)
    }
}
