//! An agent's `acp` table.

use std::path::PathBuf;

use serde::Deserialize;

use super::values::CommandLine;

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
    /// Whether prompts from one chat share a session.
    #[serde(default)]
    pub persistent: bool,
}
