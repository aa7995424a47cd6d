//! `taskbell init claude` and `init codex`: taskbell's hooks and MCP server, added to a coding agent's own settings.

mod codex;
mod hooks;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde_json::{Map, Value, json};
use taskbell_core::route::Target;

use self::settings::{Edit, JsonFile};
use super::say;
use crate::config::Paths;
use crate::runtime::app::load_config;

/// The events that tell how a turn ended, each with the seconds that its hook may take.
const CLAUDE_EVENTS: [(&str, u32); 3] = [("Stop", 30), ("StopFailure", 30), ("SessionEnd", 10)];
const NAME: &str = "taskbell";
/// The name of our entry among an agent's MCP servers.
const SERVER: &str = "taskbell";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CodingAgent {
    Claude,
    Codex,
}

impl CodingAgent {
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "claude" | "claude-code" => Some(Self::Claude),
            "codex" => Some(Self::Codex),
            _ => None,
        }
    }

    /// Blocks. With `to`, the hooks and the server report there, and not to `default_to`. With `asks`, or if
    /// the user says so now, the agent's prompts go to the chat too.
    pub fn connect(self, paths: &Paths, to: Option<&Target>, asks: bool) -> anyhow::Result<()> {
        let config = load_config(paths)?;
        let invocation = Invocation::new(paths, to)?;
        let asking = (asks || super::ask::agrees(self.offer())?).then_some(hooks::ASKING);
        // Every file is read and understood before any is written.
        let edits = match self {
            Self::Claude => claude(&invocation, asking),
            Self::Codex => codex::edits(&invocation, asking, paths),
        };
        for edit in edits.context("nothing was changed")? {
            let (path, what) = (edit.path.display(), edit.what);
            if edit.save()? {
                say(format_args!("Added {what} to {path}."));
            } else {
                say(format_args!("Found {what} in {path} already."));
            }
        }
        say(match self {
            Self::Claude => "Start Claude Code again, and each turn's end will reach your chat.",
            Self::Codex => {
                "Start Codex again, and trust the new hooks when it asks. It runs none before that."
            }
        });
        say(match asking {
            Some(_) => {
                "Its requests for permission reach the chat only while `taskbell serve` is running."
            }
            None => "To answer its requests for permission from the chat, repeat this with --ask.",
        });
        if to.is_none() && config.settings.default_to.is_none() {
            say(
                "The config has no default_to. Run `taskbell init` to set up a bot, or repeat this with --to.",
            );
        }
        Ok(())
    }

    fn offer(self) -> &'static str {
        match self {
            Self::Claude => {
                "Also ask in the chat when Claude Code needs permission or has a question? [y/N] "
            }
            Self::Codex => {
                "Ask in the chat when Codex needs permission? Its own prompt then waits for the chat. [y/N] "
            }
        }
    }
}

fn claude(invocation: &Invocation, asking: Option<(&str, u32)>) -> anyhow::Result<Vec<Edit>> {
    let (folder, beside) = match folder_in("CLAUDE_CONFIG_DIR") {
        Some(folder) => (folder.clone(), folder),
        None => (home()?.join(".claude"), home()?),
    };
    let events = [&CLAUDE_EVENTS, asking.as_slice()].concat();
    let mut edits = vec![JsonFile::read(&folder.join("settings.json"))?.edit(
        "the hooks",
        "hooks",
        |hooks| hooks::install(hooks, &events, invocation),
    )?];
    if cfg!(feature = "mcp") {
        let file = JsonFile::read(&beside.join(".claude.json"))?;
        edits.push(file.edit("the MCP server", "mcpServers", |servers| {
            add_server(servers, invocation)
        })?);
    }
    Ok(edits)
}

/// Claude Code gives a server its whole environment.
fn add_server(servers: &mut Map<String, Value>, invocation: &Invocation) -> anyhow::Result<()> {
    let name = server_name(servers);
    let server = servers
        .entry(&name)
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
