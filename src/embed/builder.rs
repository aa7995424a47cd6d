use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use taskbell_adapters::Adapter;
use taskbell_commands::chat::{Access, AllowList, ChatCommands, Launcher};
use taskbell_core::channel::Channel;
use taskbell_core::inbox::InboxHandler;
use taskbell_core::message::Words;
use taskbell_core::registry::Runtime;
use taskbell_core::{AgentId, Error, Registry, Result, Settings};

use super::futures::Futures;
use super::host::Host;
use super::{Taskbell, Tasks};
use crate::runtime::process::ProcessRuntime;
use crate::runtime::resident::DEFAULT_HEARTBEAT;

/// A part of the host's that may create tasks, and so cannot be made before there is a ledger.
type Deferred<T> = Box<dyn FnOnce(Tasks) -> Arc<T> + Send>;

impl Taskbell {
    /// Starts on a taskbell that keeps its ledger in `state_dir`.
    pub fn builder(state_dir: impl Into<PathBuf>) -> Builder {
        Builder::new(state_dir.into())
    }
}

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
    pub(super) fn new(state_dir: PathBuf) -> Self {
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
