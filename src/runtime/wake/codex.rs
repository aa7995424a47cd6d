//! Waking the Codex whose shell started a task, by `codex queue`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use taskbell_commands::coding::{CodingAgent, wake_message};
use taskbell_core::base::Json;
use taskbell_core::inbox::{Answer, Event, InboxHandler, Waker};
use taskbell_core::{Redactor, Registry};

use super::{Call, Command, Failure};
use crate::config::{CommandLine, Paths};
use crate::runtime::app::App;
use crate::runtime::coding::{Agent, Presence, codex_arguments, codex_home};
use crate::runtime::os::{self, Process};
use crate::runtime::process::unblock;

const PROGRAM: &str = "codex";
const RETRY: Duration = Duration::from_secs(10);
/// Codex's daemon keeps a conversation open for a minute after its terminal has quit, and would run a turn in it.
const LINGER: Duration = Duration::from_secs(65);

/// How to reach a conversation, as its task keeps it.
#[derive(Serialize, Deserialize)]
pub struct Thread {
    id: String,
    /// A command's `PATH` need not have it.
    program: Option<PathBuf>,
    home: Option<PathBuf>,
    presence: Presence,
    /// If Codex's daemon runs the conversation, the terminals that were open then. One of them shows it.
    terminals: Vec<Process>,
}

impl Thread {
    /// The conversation `id` of this `codex`, for a task's `wake`.
    pub fn describe(codex: Agent, id: String) -> serde_json::Result<Json> {
        let (words, home) = (
            os::command_line(codex.process.pid),
            codex_home(codex.process),
        );
        let is_daemon = words.iter().any(|word| word == "--managed-daemon");
        let program = words
            .first()
            .map(PathBuf::from)
            .filter(|it| it.is_absolute());
        let thread = Self {
            program: program.or_else(|| which::which(PROGRAM).ok()),
            presence: codex.presence(Some(&id)),
            terminals: if is_daemon {
                terminals(home.as_deref())
            } else {
                Vec::new()
            },
            home,
            id,
        };
        serde_json::to_value(thread).map(Json)
    }

    fn attendance(&self) -> Attendance {
        if self.presence.is_gone() {
            Attendance::Closed
        } else if self.terminals.iter().all(|terminal| terminal.is_alive()) {
            Attendance::Open
        } else if terminals(self.home.as_deref()).is_empty() {
            Attendance::Closed
        } else {
            Attendance::InDoubt
        }
    }
}

enum Attendance {
    Open,
    /// One terminal has quit, and there is no telling whose.
    InDoubt,
    Closed,
}

/// The processes at which a person may sit, of the Codex in `home`.
fn terminals(home: Option<&Path>) -> Vec<Process> {
    let is_terminal = |process: &Process| {
        let is_errand =
            |word: &std::ffi::OsString| ["app-server", "exec", "queue"].iter().any(|it| word == it);
        codex_arguments(*process).is_some_and(|words| !words.get(1).is_some_and(is_errand))
            && codex_home(*process).as_deref() == home
    };
    let all = os::all_processes().into_iter().map(|entry| entry.process);
    all.filter(is_terminal).collect()
}

struct Codex {
    registry: Registry,
    paths: Paths,
    redactor: Redactor,
}

pub fn waker(app: &App) -> Waker {
    let handler = Codex {
        registry: app.registry.clone(),
        paths: app.paths.clone(),
        redactor: app.config.settings.redactor.clone(),
    };
    Waker::new(
        &app.registry,
        CodingAgent::Codex.id(),
        Arc::new(handler),
        RETRY,
    )
}

#[async_trait]
impl InboxHandler for Codex {
    async fn wake(&self, Event { task, id, .. }: &Event) -> Result<Answer, Failure> {
        if os::owner::is_root_for_another() {
            return Err("root does not start a program that another user's ledger names".into());
        }
        let Json(thread) = task.wake.as_ref().ok_or("the task names no conversation")?;
        let thread = Thread::deserialize(thread)?;
        let (attendance, thread) = unblock(move || (thread.attendance(), thread)).await;
        let waited = self
            .registry
            .now()
            .since(task.ended_at().unwrap_or(task.created_at));
        match attendance {
            Attendance::Closed => {
                return Ok(Answer::Gone(format!(
                    "its Codex session is closed; after `codex resume {}`, `taskbell tasks retry {}` wakes it",
                    thread.id,
                    task.task_id.short()
                )));
            }
            Attendance::InDoubt if waited < LINGER => {
                return Err(
                    "a Codex has quit, and it is not known yet whether that was this session"
                        .into(),
                );
            }
            Attendance::InDoubt | Attendance::Open => {}
        }
        // An upgrade may have removed it.
        let program = unblock(move || thread.program.filter(|it| it.exists())).await;
        let queue = Command {
            line: CommandLine {
                program: program.map_or(PROGRAM.into(), |it| it.to_string_lossy().into()),
                args: vec![
                    "queue".into(),
                    format!("--thread={}", thread.id),
                    format!("--message={}", wake_message(task)),
                ],
            },
            variables: Vec::from_iter(thread.home.map(|home| ("CODEX_HOME", home))),
            paths: self.paths.clone(),
            redactor: self.redactor.clone(),
        };
        // What it prints is no reply.
        queue.call(id.as_str(), String::new()).await?;
        Ok(Answer::Silence)
    }
}
