//! The options that every command takes.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::config::Paths;
use crate::runtime::app::{App, load_config};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Where the ledger and logs are kept [default: ~/.local/state/taskbell]
    #[arg(long, global = true, env = "TASKBELL_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// The config file [default: ~/.config/taskbell/config.toml]
    #[arg(long, global = true, env = "TASKBELL_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
}

impl Globals {
    pub fn paths(&self) -> anyhow::Result<Paths> {
        Paths::resolve(self.state_dir.clone(), self.config.clone())
    }

    pub fn app(&self) -> anyhow::Result<App> {
        let paths = self.paths()?;
        let config = load_config(&paths)?;
        Ok(App::new(paths, config))
    }

    /// Runs `command` with the config loaded, and closes the ledger after it.
    pub async fn with_app(
        &self,
        command: impl AsyncFnOnce(&App) -> anyhow::Result<ExitCode>,
    ) -> anyhow::Result<ExitCode> {
        let app = self.app()?;
        let result = command(&app).await;
        let closed = app.registry.close().await;
        result.and_then(|code| Ok(closed.map(|()| code)?))
    }
}
