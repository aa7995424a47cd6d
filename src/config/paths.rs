use std::path::{Path, PathBuf};

use anyhow::Context;
use etcetera::base_strategy::{BaseStrategy, Xdg};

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
pub(super) fn anchored(path: &Path, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
