//! `agents.<id>.wake`: how the daemon calls an agent that has an event.

use std::path::{Path, PathBuf};

use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use super::api::http_url;
use super::secret::{Secret, Sources};
use super::values::CommandLine;

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, like { command = [\"my-agent\"] }"
)]
pub(super) struct WakeTable {
    command: Option<CommandLine>,
    url: Option<String>,
    secret: Option<SecretString>,
    secret_env: Option<String>,
    secret_file: Option<PathBuf>,
    #[serde(default)]
    pub batch: bool,
}

#[cfg_attr(
    not(feature = "http"),
    allow(dead_code, reason = "every build reads the same config")
)]
pub enum WakeConfig {
    Command(CommandLine),
    Webhook { url: Url, secret: Secret },
}

impl WakeTable {
    pub fn resolve(self, folder: &Path) -> Result<WakeConfig, String> {
        let is_signed =
            self.secret.is_some() || self.secret_env.is_some() || self.secret_file.is_some();
        let secret = Sources {
            key: "secret",
            value: self.secret,
            env: self.secret_env,
            file: self.secret_file,
        };
        match (self.command, self.url) {
            (Some(command), None) if !is_signed => Ok(WakeConfig::Command(command)),
            (None, Some(url)) if is_signed => Ok(WakeConfig::Webhook {
                url: http_url("url", &url)?,
                secret: secret.resolve("", folder)?,
            }),
            _ => Err(
                "wake takes either command, or url with one of secret, secret_env and secret_file"
                    .into(),
            ),
        }
    }
}
