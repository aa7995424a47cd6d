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
    #[serde(default)]
    pub grant_permissions: bool,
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
