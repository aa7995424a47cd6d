//! Codex's settings: hooks in hooks.json, and MCP servers in config.toml.

use anyhow::{Context, anyhow};
use serde_json::Value;
use taskbell_commands::terminal::{ACP_SESSION_VAR, TASK_ID_VAR};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::hooks::Permission;
use super::settings::{self, Edit, JsonFile};
use super::{Invocation, folder_in, home, hooks, server_name};
use crate::config::{Paths, URL_VAR};
use crate::runtime::process::Work;

/// Codex gives a hook little time at the end of a session.
const CODEX_EVENTS: [(&str, u32); 3] = [("Stop", 30), ("SessionEnd", 3), ("UserPromptSubmit", 10)];

/// Codex gives a server only the variables that its entry names. These say where the ledger is, hold the tokens, and
/// lead to the platform.
const VARIABLES: [&str; 24] = [
    "TASKBELL_CONFIG",
    "TASKBELL_STATE_DIR",
    "TASKBELL_SESSION",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    ACP_SESSION_VAR,
    TASK_ID_VAR,
    Work::MARKER_VAR,
    URL_VAR,
    "TASKBELL_API_TOKEN",
    "TELEGRAM_BOT_TOKEN",
    "DISCORD_BOT_TOKEN",
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

pub fn edits(invocation: &Invocation, asks: bool, paths: &Paths) -> anyhow::Result<Vec<Edit>> {
    let folder =
        folder_in("CODEX_HOME").map_or_else(|| home().map(|home| home.join(".codex")), Ok)?;
    let path = folder.join("config.toml");
    let original = settings::read(&path)?;
    // The error's own text would quote the line, which may hold a key.
    let mut document: DocumentMut = original.parse().map_err(|error: toml_edit::TomlError| {
        let before = error
            .span()
            .and_then(|span| original.get(..span.start))
            .unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        anyhow!(
            "{} is not TOML: line {line}: {}",
            path.display(),
            error.message()
        )
    })?;
    let config = plain(&original);

    // Codex also takes hooks from config.toml, and would run both.
    let is_in_config = |event: &str| hooks::has_ours(config["hooks"][event].clone());
    let mut events = CODEX_EVENTS.to_vec();
    events.retain(|(event, _)| !is_in_config(event));
    let permission = match asks {
        _ if is_in_config(hooks::PERMISSION) => Permission::AsItIs,
        true => Permission::Ask,
        false => Permission::Tell,
    };
    let mut file = JsonFile::read(&folder.join("hooks.json"))?;
    file.change("the hooks", "hooks", |hooks| {
        hooks::install(hooks, &events, permission, invocation)
    })?;
    let mut edits = vec![file.edit("the hooks")?];

    if cfg!(feature = "mcp") {
        let name = server_name(
            &config["mcp_servers"]
                .as_object()
                .cloned()
                .unwrap_or_default(),
        );
        let mut variables = VARIABLES.map(String::from).to_vec();
        variables.extend(token_variables(&plain(&settings::read(
            &paths.config_file,
        )?)));
        add_server(&mut document, &name, invocation, variables)
            .with_context(|| format!("cannot add the MCP server to {}", path.display()))?;
        let text = settings::with_line_ends_of(&original, document.to_string());
        edits.push(Edit {
            path,
            what: "the MCP server",
            text: (plain(&text) != config).then_some(text),
        });
    }
    Ok(edits)
}

/// What a TOML text says, without its layout.
fn plain(text: &str) -> Value {
    toml::from_str(text).unwrap_or_default()
}

/// The variables that taskbell's `config` takes tokens from.
fn token_variables(config: &Value) -> Vec<String> {
    let of_entry = |(key, value): (&String, &Value)| match value.as_str() {
        Some(name) if key.ends_with("token_env") => vec![name.to_owned()],
        _ => token_variables(value),
    };
    config
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(of_entry)
        .collect()
}

fn add_server(
    document: &mut DocumentMut,
    name: &str,
    invocation: &Invocation,
    variables: Vec<String>,
) -> anyhow::Result<()> {
    let server = table_in(table_in(document.as_table_mut(), "mcp_servers")?, name)?;
    if invocation.supersedes(server.get("command").and_then(Item::as_str)) {
        server.insert("command", value(&invocation.program));
        server.insert("args", value(Array::from_iter(invocation.args("mcp"))));
    }
    let passed = server.entry("env_vars").or_insert(value(Array::new()));
    let passed = passed.as_array_mut().context("env_vars is not a list")?;
    for variable in variables {
        if !passed.iter().any(|known| known.as_str() == Some(&variable)) {
            passed.push(variable);
        }
    }
    Ok(())
}

fn table_in<'a>(parent: &'a mut dyn TableLike, key: &str) -> anyhow::Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    let table = parent.get_mut(key).and_then(Item::as_table_like_mut);
    table.with_context(|| format!("{key} is not a table"))
}
