use std::sync::Arc;

use taskbell_commands::Ledger;
use taskbell_core::Registry;

use crate::config::{Config, ConfigError, Paths, URL_VAR};
use crate::runtime::os::owner;
use crate::runtime::process::ProcessRuntime;
#[cfg(feature = "http")]
use crate::runtime::remote::Client;

/// Reads the config with the rights of whoever wrote it, since it can name other files to read.
pub fn load_config(paths: &Paths) -> Result<Config, ConfigError> {
    let config = owner::trusting(&paths.config_file, || Config::from_file(paths))?;
    Ok(config.with_saved_api_token(paths))
}

/// What every command starts from. Making one touches no file.
pub struct App {
    pub paths: Paths,
    pub config: Config,
    /// The ledger in this machine's state dir.
    pub registry: Registry,
}

impl App {
    pub fn new(paths: Paths, mut config: Config) -> Self {
        let startable: Vec<_> = config
            .startable_jobs()
            .map(|(name, ..)| name.clone())
            .collect();
        config.settings.set_site(super::os::host_name(), startable);
        config.settings.redactor.add_variables(std::env::vars_os());
        let processes =
            Arc::new(ProcessRuntime::new(&paths.state_dir).redacting(&config.settings.redactor));
        let registry = Registry::builder(&paths.state_dir)
            .settings(config.settings.clone())
            .runtime(processes)
            .build();
        Self {
            paths,
            config,
            registry,
        }
    }

    /// Whether task commands talk to another machine's daemon, and not to [`App::registry`].
    pub fn is_remote(&self) -> bool {
        self.config.remote.is_some()
    }

    /// What receipts call the remote ledger: its address, without any password. Empty if that is malformed.
    pub fn remote_name(&self) -> Option<String> {
        let name =
            |url: &url::Url| url.origin().ascii_serialization() + url.path().trim_end_matches('/');
        Some(
            self.config
                .remote
                .as_ref()?
                .url
                .as_ref()
                .map(name)
                .unwrap_or_default(),
        )
    }

    /// Where people reach this machine's daemon, if it is listening.
    pub async fn daemon_address(&self) -> Option<String> {
        let bound = tokio::fs::read_to_string(self.paths.api_url_file())
            .await
            .ok()?;
        Some(match &self.config.server.as_ref()?.public_url {
            Some(url) => url.origin().ascii_serialization(),
            None => bound
                .trim()
                .replace("//0.0.0.0:", "//127.0.0.1:")
                .replace("//[::]:", "//[::1]:"),
        })
    }

    /// Refuses `command`, which needs the ledger's own file, if the ledger is remote.
    pub fn require_local(&self, command: &str) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.is_remote(),
            "`{command}` does not work on a remote ledger; run it on the daemon's machine, or with {URL_VAR}= for this one"
        );
        Ok(())
    }

    /// The ledger that task commands work on.
    pub fn ledger(&self) -> anyhow::Result<Ledger> {
        match &self.config.remote {
            None => Ok(Ledger::Local(self.registry.clone())),
            #[cfg(feature = "http")]
            Some(remote) => {
                let paths = self.paths.clone();
                let reread = Arc::new(move || load_config(&paths).ok()?.remote);
                let client = Client::new(remote, reread, self.config.settings.redactor.clone())?;
                Ok(Ledger::Remote(Arc::new(client)))
            }
            #[cfg(not(feature = "http"))]
            Some(_) => anyhow::bail!(
                "this build of taskbell lacks the http feature, which a remote ledger needs"
            ),
        }
    }
}
