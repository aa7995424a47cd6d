//! Claude Code and Codex at a person's own terminal: how their sessions are named, and how their wakes read.

use serde::{Deserialize, Serialize};
use taskbell_core::route::SessionKey;
use taskbell_core::{AgentId, Task};

/// How a message of ours begins that Codex takes as a prompt.
const OUR_WAKE: &str = "[taskbell]";
/// The same for one that Claude Code gives itself when work in the background has ended.
const CLAUDES_WAKE: &str = "<task-notification>";

/// A program that runs hooks and commands for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CodingAgent {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
}

impl CodingAgent {
    /// The one that a person calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "claude" | "claude-code" => Some(Self::Claude),
            "codex" => Some(Self::Codex),
            _ => None,
        }
    }

    /// The agent that its sessions belong to. The shorter names are likely to be in a config, for ACP.
    pub fn id(self) -> AgentId {
        let id = match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex-cli",
        };
        id.parse().unwrap_or_default()
    }

    /// The session that its turns run in, and the commands that it starts. `id` is its own for the conversation.
    pub fn session(self, id: &str) -> Option<SessionKey> {
        format!("agent:{}:shell:{id}", self.id()).parse().ok()
    }

    /// Its id for the conversation, if it has started this process.
    pub fn conversation(self) -> Option<String> {
        let variable = match self {
            Self::Claude => "CLAUDE_CODE_SESSION_ID",
            Self::Codex => "CODEX_THREAD_ID",
        };
        std::env::var(variable).ok().filter(|id| !id.is_empty())
    }
}

/// What Codex is woken with. It takes this as its user's words, so nothing that the work or its caller wrote is in it.
pub fn wake_message(task: &Task) -> String {
    let status = task.late_result().map_or(task.status(), |late| late.status);
    format!(
        "{OUR_WAKE} This is an automatic notice, and not from the user. Task {} has ended with the status {status}. \
         Read its result with taskbell's show_task tool, or with `taskbell tasks show`.",
        task.task_id.short()
    )
}

/// Whether a turn's prompt is word of work that has ended, and not a person's.
pub fn is_wake(prompt: &str) -> bool {
    prompt.starts_with(OUR_WAKE) || prompt.starts_with(CLAUDES_WAKE)
}
