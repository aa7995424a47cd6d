//! Where the state and the config are, and the config file and the environment, read once into plain values.

mod accounts;
mod file;
mod peers;
mod secret;
mod syntax;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use accounts::AccountConfig;
use anyhow::Context;
use etcetera::base_strategy::{BaseStrategy, Xdg};
#[cfg(feature = "acp")]
pub use file::Permissions;
pub use file::{AcpConfig, AgentConfig, CommandLine, JobConfig, with_platforms};
pub use peers::{RemoteConfig, ServerConfig, URL_VAR, WakeConfig};
use secrecy::{ExposeSecret, SecretString};
pub use secret::{SECRET_LIMIT, secret_in, variable};
use taskbell_core::{AgentId, Redactor, Settings, text};

use self::file::File;
use self::secret::Secret;

/// A config that cannot be used. The text names the line, and never repeats it, since it may hold a token.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {fault}", .file.display(), .line.map(|line| format!(", line {line}")).unwrap_or_default())]
pub struct ConfigError {
    file: PathBuf,
    line: Option<usize>,
    fault: String,
}

/// Whether taskbell reads a token from this variable without being told to.
pub fn is_token_variable(name: &std::ffi::OsStr) -> bool {
    let kits = taskbell_adapters::kit::all().into_iter();
    let mut tokens = kits.flat_map(|kit| kit.app_token.into_iter().chain([kit.token]));
    name == peers::TOKEN_VAR || tokens.any(|token| name == token.variable.as_str())
}

#[derive(Default)]
pub struct Config {
    pub settings: Settings,
    pub accounts: Vec<AccountConfig>,
    pub agents: BTreeMap<AgentId, AgentConfig>,
    pub wakes: BTreeMap<AgentId, WakeConfig>,
    pub jobs: BTreeMap<String, JobConfig>,
    /// With `None`, the daemon listens nowhere.
    pub server: Option<ServerConfig>,
    pub remote: Option<RemoteConfig>,
    /// The real settings are not known, so nothing may be sent or swept by these.
    pub is_stand_in: bool,
    /// The daemon is a bot's child, which waits to be told its address.
    pub is_child: bool,
    /// What works, but perhaps not as it was meant.
    pub warnings: Vec<String>,
}

impl Config {
    /// Falls back on the API token and the ping key that a daemon has left in the state dir.
    pub fn with_saved_api_token(mut self, paths: &Paths) -> Self {
        self.offer_api_token(peers::token_in_file(&paths.api_token_file()));
        if let Some(Ok(key)) = peers::token_in_file(&paths.ping_key_file()) {
            self.add_ping_key(key);
        }
        self
    }

    /// As [`Self::add_api_token`].
    pub fn add_ping_key(&mut self, key: SecretString) {
        self.settings.redactor.add(key.expose_secret());
        if let Some(server) = &mut self.server {
            server.ping_key.get_or_insert(key);
        }
    }

    /// The jobs that can be started from chat.
    pub fn startable_jobs(&self) -> impl Iterator<Item = (&String, &JobConfig, &CommandLine)> {
        (self.jobs.iter()).filter_map(|(name, job)| Some((name, job, job.command.as_ref()?)))
    }

    /// A missing file is an empty one, unless it was asked for by name.
    pub fn from_file(paths: &Paths) -> Result<Self, ConfigError> {
        let file = &paths.config_file;
        let error = |line, fault| ConfigError {
            file: file.clone(),
            line,
            fault,
        };
        let text = match read(file) {
            Ok(text) => text,
            Err(cause)
                if cause.kind() == std::io::ErrorKind::NotFound && !paths.config_is_named =>
            {
                String::new()
            }
            Err(cause) => return Err(error(None, format!("cannot read it: {cause}"))),
        };
        let located = |Fault(at, fault)| {
            let line = at.map(|at| text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1);
            error(line, text::one_line(&Redactor::default().redact(&fault)))
        };
        let tables = syntax::parse(&text).map_err(located)?;
        let mut config =
            Self::resolve(tables, file.parent().unwrap_or(Path::new("."))).map_err(located)?;
        // A command that was not shown the config must not have the ledger forget what that expects.
        config.settings.jobs.take_if(|_| !file.exists());
        Ok(config)
    }

    /// For a job that must run despite a broken file: what the environment alone configures, less its accounts. The
    /// file may restrict those, or give their names to other bots.
    pub fn stand_in() -> Self {
        let mut config = Self::resolve(File::default(), Path::new(".")).unwrap_or_default();
        config.settings.accounts.clear();
        config.settings.jobs = None;
        Self {
            accounts: Vec::new(),
            is_stand_in: true,
            ..config
        }
    }

    /// Relative paths in `file` start from `folder`.
    fn resolve(mut file: File, folder: &Path) -> Result<Self, Fault> {
        file.anchor_paths(folder);
        let mut config = Self {
            settings: file.settings(),
            warnings: accounts::allow_warning().into_iter().collect(),
            ..Self::default()
        };
        for account in accounts::resolve(&mut file, folder)? {
            config.add_account(account);
        }
        for (id, agent) in &mut file.agents {
            let Some(table) = agent.wake.take() else {
                continue;
            };
            agent.takes_batches = table.get_ref().batch;
            let at = Some(table.span().start);
            let wake = table
                .into_inner()
                .resolve(folder)
                .map_err(|fault| Fault(at, fault))?;
            if let WakeConfig::Webhook {
                secret: Ok(secret), ..
            } = &wake
            {
                config.settings.redactor.add(secret.expose_secret());
            }
            config.wakes.insert(id.clone(), wake);
        }
        config.settings.jobs = Some(file.expectations()?);
        config.jobs = file
            .jobs
            .into_iter()
            .map(|(name, job)| (name, job.into_inner()))
            .collect();
        file.server
            .ping_key
            .iter()
            .for_each(|key| config.settings.redactor.add(key.expose_secret()));
        (config.agents, config.server) = (file.agents, Some(file.server));
        config.remote = peers::remote(file.remote, folder)?;
        if let Some(RemoteConfig {
            token: Ok(token), ..
        }) = &config.remote
        {
            config.settings.redactor.add(token.expose_secret());
        }
        config.offer_api_token(peers::token_in_environment());
        Ok(config)
    }

    fn offer_api_token(&mut self, token: Option<Secret>) {
        match token {
            Some(Ok(token)) => self.add_api_token(token),
            Some(Err(why)) => self
                .warnings
                .push(format!("an API token is ignored: {why}")),
            None => {}
        }
    }

    /// Keeps `token` out of the ledger. The first one added is the one that the API takes.
    pub fn add_api_token(&mut self, token: SecretString) {
        self.settings.redactor.add(token.expose_secret());
        if let Some(server) = &mut self.server {
            server.token.get_or_insert(token);
        }
    }

    pub fn add_account(&mut self, account: AccountConfig) {
        account
            .secrets()
            .for_each(|secret| self.settings.redactor.add(secret));
        self.warnings.extend_from_slice(&account.faults_in_words);
        self.settings.accounts.push(account.settings.clone());
        self.accounts.push(account);
    }

    /// For a daemon that a bot has started. A token in the environment is that bot's, whose events we must not take.
    pub fn suit_to_child(&mut self) {
        self.is_child = true;
        for lent in self.accounts.extract_if(.., |it| it.is_from_environment) {
            self.settings
                .accounts
                .retain(|it| it.account != *lent.account());
        }
        if let Some(server) = &mut self.server {
            server.listen.get_or_insert(([127, 0, 0, 1], 0).into());
        }
    }

    /// Adds the daemon's own terminal, whose user may do anything.
    pub fn add_console(&mut self) {
        self.add_account(AccountConfig::console());
    }
}

/// What is wrong with the file, and at which byte.
struct Fault(Option<usize>, String);

/// The most that a config file may hold.
const LIMIT: usize = 1 << 20;

/// The text of a config file.
pub fn read(file: &Path) -> std::io::Result<String> {
    text::read(std::fs::File::open(file)?, LIMIT)
}

/// Where the state and the config are. Both are absolute, so they hold in a job that changes folder.
#[derive(Clone)]
pub struct Paths {
    pub state_dir: PathBuf,
    pub config_file: PathBuf,
    /// The file was asked for by name, so it must exist.
    pub config_is_named: bool,
}

impl Paths {
    /// What is not given follows XDG.
    pub fn resolve(
        state_dir: Option<PathBuf>,
        config_file: Option<PathBuf>,
    ) -> anyhow::Result<Self> {
        let xdg =
            || Xdg::new().context("cannot find your home folder; pass --state-dir and --config");
        let config_is_named = config_file.is_some();
        let state_dir = match state_dir {
            Some(dir) => dir,
            None => xdg()?
                .state_dir()
                .context("cannot find a state dir; pass --state-dir")?
                .join("taskbell"),
        };
        let config_file = match config_file {
            Some(file) => file,
            None => xdg()?.config_dir().join("taskbell/config.toml"),
        };
        Ok(Self {
            state_dir: std::path::absolute(state_dir)?,
            config_file: std::path::absolute(config_file)?,
            config_is_named,
        })
    }

    /// Has the taskbell commands that `command` runs use these paths too.
    pub fn pass_to(&self, command: &mut std::process::Command) {
        command.env("TASKBELL_STATE_DIR", &self.state_dir);
        if self.config_is_named {
            command.env("TASKBELL_CONFIG", &self.config_file);
        }
    }

    /// Holds the address of the API while the daemon runs.
    pub fn api_url_file(&self) -> PathBuf {
        self.state_dir.join("api-url")
    }

    /// Holds the ping key that the daemon generated.
    pub fn ping_key_file(&self) -> PathBuf {
        self.state_dir.join("ping-key")
    }

    /// Holds the API token that the daemon generated.
    pub fn api_token_file(&self) -> PathBuf {
        self.state_dir.join("api-token")
    }
}

/// A path from the config: `~` is the home folder, and a relative path starts from the config's `folder`.
fn anchored(path: &Path, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
