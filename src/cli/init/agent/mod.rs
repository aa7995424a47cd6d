//! `taskbell init claude` and `init codex`: taskbell's hooks and MCP server, added to a coding agent's own settings.

mod codex;
mod hooks;
mod invocation;
mod places;
mod settings;

use anyhow::{Context, bail};
use serde_json::{Map, Value, json};
use taskbell_core::route::Target;

use self::invocation::Invocation;
use self::places::{folder_in, home, server_name};
use self::settings::{Edit, JsonFile};
use super::say;
use crate::config::Paths;
use crate::runtime::app::load_config;

/// The events that tell how a turn ended, each with the seconds that its hook may take.
const CLAUDE_EVENTS: [(&str, u32); 3] = [("Stop", 30), ("StopFailure", 30), ("SessionEnd", 10)];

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
