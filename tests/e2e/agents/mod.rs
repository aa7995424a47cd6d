//! Agents: being told of a result, answering it, and using the ledger over MCP.

mod counterparts;
mod formats;
mod group;
mod hook;
mod inbox;
mod init;
mod mcp;
mod real;
mod wake_codex;
mod wake_command;
mod wake_webhook;

use taskbell_loopback::{Chat, Platform, Server};

use crate::support::Home;

const SESSION: &str = "agent:main:slack:channel:team";

/// A Slack thread, and a machine whose bot can post in it.
struct Team {
    server: Server,
    home: Home,
    thread: Chat,
}

impl Team {
    fn new(config: &str) -> Self {
        let server = Server::start(Platform::Slack);
        Self {
            home: Home::on(&server, config),
            thread: server.thread(&server.group(0), 0),
            server,
        }
    }

    /// Ends a subagent task that the thread's agent started, and returns its id.
    fn finish_subagent(&self, label: &str, summary: &str) -> String {
        let flags = [
            "--runtime",
            "subagent",
            "--session",
            SESSION,
            "--to",
            &self.thread.target(),
            "--label",
            label,
        ];
        let id = self.home.create("look into it", &flags);
        self.home.succeed(&id, summary);
        id
    }

    fn texts(&self) -> Vec<String> {
        self.server
            .messages(&self.thread)
            .into_iter()
            .map(|seen| seen.text)
            .collect()
    }
}
