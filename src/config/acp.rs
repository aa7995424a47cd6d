//! An agent's `acp` table.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::values::{CommandLine, duration};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    not(feature = "acp"),
    allow(dead_code, reason = "every build reads the same config")
)]
pub struct AcpConfig {
    pub command: CommandLine,
    pub cwd: Option<PathBuf>,
    permissions: Option<Permissions>,
    #[serde(default)]
    grant_permissions: bool,
    /// How long a question of the agent's stays open.
    #[serde(default, deserialize_with = "duration")]
    pub answer_wait: Option<Duration>,
    /// The agent's id for the mode that it is to work in.
    pub mode: Option<String>,
    /// The agent's id for the way that it is to sign in, if it demands that.
    pub auth_method: Option<String>,
    /// How long a result waits for work that outlives its turn.
    #[serde(default, deserialize_with = "duration")]
    pub background_wait: Option<Duration>,
    /// Whether prompts from one chat share a session.
    #[serde(default)]
    pub persistent: bool,
}

/// What becomes of an agent's requests for permission.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Permissions {
    Ask,
    Deny,
    Grant,
}

#[cfg(feature = "acp")]
impl AcpConfig {
    pub fn permissions(&self) -> Permissions {
        self.permissions.unwrap_or(if self.grant_permissions {
            Permissions::Grant
        } else {
            Permissions::Deny
        })
    }
}
