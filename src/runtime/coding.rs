//! The Claude Code or Codex that has started this process. What looks at processes and files here blocks, but briefly.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use taskbell_commands::coding::CodingAgent;
use taskbell_core::task::Liveness;

use super::os::{self, Process};
use crate::config::variable;

/// The process of a coding agent.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Agent {
    pub kind: CodingAgent,
    pub process: Process,
}

impl Agent {
    /// The nearest one above this process, since one agent may run the other.
    pub fn above() -> Option<Self> {
        let claude = variable("CLAUDE_PID").parse().ok();
        Process::current()?.ancestors().find_map(|process| {
            let kind = match Some(process.pid) == claude {
                true => CodingAgent::Claude,
                false => codex_arguments(process).map(|_| CodingAgent::Codex)?,
            };
            Some(Self { kind, process })
        })
    }

    /// The same, if this process is one of its commands, with its id for the conversation.
    pub fn of_this_shell() -> Option<(Self, String)> {
        (CodingAgent::Claude.conversation()).or_else(|| CodingAgent::Codex.conversation())?;
        let agent = Self::above()?;
        Some((agent, agent.kind.conversation()?))
    }

    /// What shows from now on that it has this `conversation` open.
    pub fn presence(self, conversation: Option<&str>) -> Presence {
        let lock = || {
            let name = format!("thread-writer-locks/{}.lock", conversation?);
            Some(codex_home(self.process)?.join(name)).filter(|lock| is_locked(lock))
        };
        match (self.kind == CodingAgent::Codex).then(lock).flatten() {
            Some(lock) => Presence::Lock(lock),
            None => Presence::Process(self.process),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Presence {
    Process(Process),
    /// Codex's daemon outlives its conversations, and holds a lock for each that is open.
    Lock(PathBuf),
}

impl Presence {
    pub fn is_gone(&self) -> bool {
        match self {
            Self::Process(process) => process.liveness() == Liveness::Gone,
            Self::Lock(path) => !is_locked(path),
        }
    }
}

fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The command line of a process that is Codex.
pub fn codex_arguments(process: Process) -> Option<Vec<std::ffi::OsString>> {
    let words = os::command_line(process.pid);
    Path::new(words.first()?)
        .ends_with("codex")
        .then_some(words)
}

/// Where that Codex keeps its settings and conversations.
pub fn codex_home(codex: Process) -> Option<PathBuf> {
    let folder = |name| {
        codex
            .variable(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    folder("CODEX_HOME").or_else(|| Some(folder("HOME")?.join(".codex")))
}

/// Whether this process is in Codex's sandbox. The variable that says that the network is shut is no sign of that, since
/// a command that was let out has it too.
pub fn is_in_codex_sandbox() -> bool {
    let is_sandbox = |init: &std::ffi::OsString| {
        (["codex-linux-sandbox", "bwrap"].iter()).any(|name| Path::new(init).ends_with(name))
    };
    CodingAgent::Codex.conversation().is_some()
        && (!variable("CODEX_SANDBOX").is_empty()
            || os::command_line(1).first().is_some_and(is_sandbox))
}
