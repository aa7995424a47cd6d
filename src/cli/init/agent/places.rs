//! Where an agent keeps its settings, and where ours go among them.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Map, Value};

use super::invocation;

/// The name of our entry among an agent's MCP servers.
const SERVER: &str = "taskbell";

/// The name under which `servers` has `taskbell mcp`, or should get it.
pub fn server_name(servers: &Map<String, Value>) -> String {
    let is_ours = |server: &Value| {
        server["command"]
            .as_str()
            .is_some_and(invocation::is_taskbell)
            && server["args"]
                .as_array()
                .is_some_and(|args| args.contains(&"mcp".into()))
    };
    let ours = servers.iter().find(|(_, server)| is_ours(server));
    ours.map_or(SERVER, |(name, _)| name).to_owned()
}

pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
}

pub fn home() -> anyhow::Result<PathBuf> {
    std::env::home_dir()
        .filter(|home| home != Path::new(""))
        .context("cannot find your home folder")
}
