//! `taskbell init claude` and `init codex`: taskbell's hooks and MCP server, added to a coding agent's own settings.

mod codex;
mod hooks;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde_json::{Map, Value, json};
use taskbell_commands::coding::CodingAgent;
use taskbell_core::route::Target;

use self::hooks::Permission;
use self::settings::{Edit, JsonFile};
use super::say;
use crate::config::Paths;
use crate::runtime::app::load_config;

/// The events that tell how a turn goes, each with the seconds that its hook may take.
const CLAUDE_EVENTS: [(&str, u32); 5] = [
    ("Stop", 30),
    ("StopFailure", 30),
    ("SessionEnd", 10),
    ("UserPromptSubmit", 10),
    ("Notification", 30),
];
const NAME: &str = "taskbell";
/// The name of our entry among an agent's MCP servers.
const SERVER: &str = "taskbell";
/// The tools that only read or wait. Claude Code would ask about each call of them.
const HARMLESS_TOOLS: [&str; 5] = [
    "session_status",
    "list_tasks",
    "show_task",
    "wait_for_task",
    "wait_for_answer",
];

/// Blocks. With `to`, the hooks and the server report there, and not to `default_to`. With `asks`, or if
/// the user says so now, the agent's prompts go to the chat too.
pub fn connect(
    agent: CodingAgent,
    paths: &Paths,
    to: Option<&Target>,
    asks: bool,
) -> anyhow::Result<()> {
    let config = load_config(paths)?;
    let invocation = Invocation::new(paths, to)?;
    let asks = asks || super::ask::agrees(offer(agent))?;
    // Every file is read and understood before any is written.
    let edits = match agent {
        CodingAgent::Claude => claude(&invocation, asks),
        CodingAgent::Codex => codex::edits(&invocation, asks, paths),
    };
    for edit in edits.context("nothing was changed")? {
        let (path, what) = (edit.path.display(), edit.what);
        if edit.save()? {
            say(format_args!("Added {what} to {path}."));
        } else {
            say(format_args!("Found {what} in {path} already."));
        }
    }
    say(match agent {
        CodingAgent::Claude => "Start Claude Code again.",
        CodingAgent::Codex => {
            "Start Codex again, and trust the new hooks when it asks. It runs none before that."
        }
    });
    say(
        "Your chat hears of a turn that fails, waits for you, takes a minute, or ends while you are away.",
    );
    say(match asks {
        true => {
            "Its requests for permission reach the chat only while `taskbell serve` is running."
        }
        false => "To answer its requests for permission from the chat, repeat this with --ask.",
    });
    if to.is_none() && config.settings.default_to.is_none() {
        say(
            "The config has no default_to. Run `taskbell init` to set up a bot, or repeat this with --to.",
        );
    }
    Ok(())
}

fn offer(agent: CodingAgent) -> &'static str {
    match agent {
        CodingAgent::Claude => {
            "Also ask in the chat when Claude Code needs permission or has a question? [y/N] "
        }
        CodingAgent::Codex => {
            "Ask in the chat when Codex needs permission? Its own prompt then waits for the chat. [y/N] "
        }
    }
}

fn claude(invocation: &Invocation, asks: bool) -> anyhow::Result<Vec<Edit>> {
    let (folder, beside) = match folder_in("CLAUDE_CONFIG_DIR") {
        Some(folder) => (folder.clone(), folder),
        None => (home()?.join(".claude"), home()?),
    };
    let mut settings = JsonFile::read(&folder.join("settings.json"))?;
    let permission = if asks {
        Permission::Ask
    } else {
        Permission::AsItIs
    };
    settings.change("the hooks", "hooks", |hooks| {
        hooks::install(hooks, &CLAUDE_EVENTS, permission, invocation)
    })?;
    if !cfg!(feature = "mcp") {
        return Ok(vec![settings.edit("the hooks")?]);
    }
    let (mut servers, mut name) = (JsonFile::read(&beside.join(".claude.json"))?, String::new());
    servers.change("the MCP server", "mcpServers", |servers| {
        name = server_name(servers);
        add_server(servers, &name, invocation)
    })?;
    settings.change("the tools that only read or wait", "permissions", |it| {
        allow_tools(it, &name)
    })?;
    Ok(vec![
        settings.edit("the hooks and the allowed tools")?,
        servers.edit("the MCP server")?,
    ])
}

/// A rule of the user's that denies one of them, or asks about it, still goes first.
fn allow_tools(permissions: &mut Map<String, Value>, server: &str) -> anyhow::Result<()> {
    let allowed = permissions.entry("allow").or_insert_with(|| json!([]));
    let allowed = allowed.as_array_mut().context("its allow is not a list")?;
    for tool in HARMLESS_TOOLS {
        let rule = Value::from(format!("mcp__{server}__{tool}"));
        if !allowed.contains(&rule) {
            allowed.push(rule);
        }
    }
    Ok(())
}

/// Claude Code gives a server its whole environment.
fn add_server(
    servers: &mut Map<String, Value>,
    name: &str,
    invocation: &Invocation,
) -> anyhow::Result<()> {
    let server = servers
        .entry(name)
        .or_insert_with(|| json!({ "type": "stdio" }));
    let Some(server) = server.as_object_mut() else {
        bail!("its server {name} is not an object");
    };
    if invocation.supersedes(server.get("command").and_then(Value::as_str)) {
        server.insert("command".into(), invocation.program.as_str().into());
        server.insert("args".into(), invocation.args("mcp").into());
    }
    Ok(())
}

struct Invocation {
    /// A full path, since an agent that an editor starts may have another `PATH`.
    program: String,
    options: Vec<String>,
    names_a_chat: bool,
}

impl Invocation {
    fn new(paths: &Paths, to: Option<&Target>) -> anyhow::Result<Self> {
        let mut options = Vec::new();
        if let Some(to) = to {
            options.extend(["--to".into(), to.to_string()]);
        }
        if paths.config_is_named {
            options.extend(["--config".into(), text_of(&paths.config_file)?]);
        }
        if !Paths::resolve(None, None).is_ok_and(|usual| usual.state_dir == paths.state_dir) {
            options.extend(["--state-dir".into(), text_of(&paths.state_dir)?]);
        }
        Ok(Self {
            program: text_of(&own_program()?)?,
            options,
            names_a_chat: to.is_some(),
        })
    }

    fn args(&self, command: &str) -> Vec<String> {
        [&[command.to_owned()], &self.options[..]].concat()
    }

    /// `command` as a line for a shell.
    fn line(&self, command: &str) -> String {
        let words = [vec![self.program.clone()], self.args(command)].concat();
        // Only a NUL cannot be quoted, and no path or argument holds one.
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// Whether to write over an entry that runs `program`. The user may have tuned it, so it stays unless they name a
    /// chat now, or the program has gone.
    fn supersedes(&self, program: Option<&str>) -> bool {
        let has_gone = |program: &Path| program.is_absolute() && !program.exists();
        self.names_a_chat || program.map(Path::new).is_none_or(has_gone)
    }
}

fn is_taskbell(program: &str) -> bool {
    let program = Path::new(program);
    program.ends_with(NAME) || std::env::current_exe().is_ok_and(|ours| ours == program)
}

/// A link on the `PATH` is preferred, since it outlasts an upgrade.
fn own_program() -> anyhow::Result<PathBuf> {
    let ours = std::env::current_exe().context("cannot tell where taskbell is installed")?;
    let link = which::which(NAME)
        .ok()
        .filter(|link| link.canonicalize().is_ok_and(|real| real == ours));
    Ok(link.unwrap_or(ours))
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    let text = path.to_str().with_context(|| {
        format!(
            "an agent's settings cannot name {}, which is not UTF-8",
            path.display()
        )
    });
    Ok(text?.to_owned())
}

/// The name under which `servers` has `taskbell mcp`, or should get it.
fn server_name(servers: &Map<String, Value>) -> String {
    let is_ours = |server: &Value| {
        server["command"].as_str().is_some_and(is_taskbell)
            && server["args"]
                .as_array()
                .is_some_and(|args| args.contains(&"mcp".into()))
    };
    let ours = servers.iter().find(|(_, server)| is_ours(server));
    ours.map_or(SERVER, |(name, _)| name).to_owned()
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
}

fn home() -> anyhow::Result<PathBuf> {
    std::env::home_dir()
        .filter(|home| home != Path::new(""))
        .context("cannot find your home folder")
}
