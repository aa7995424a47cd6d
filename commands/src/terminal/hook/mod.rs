//! `hook`: the one command that Claude Code and Codex run for every event.

mod permission;
mod transcript;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use taskbell_core::message::as_markdown;
use taskbell_core::question::Withdrawal;
use taskbell_core::{Ending, Error, Outcome, Redactor, Result, Text, json, limits, phrase, text};

use self::permission::PermissionRequest;
use self::transcript::failed_last_turn;
use super::send::{Note, unreadable};
use super::{TaskFlags, Terminal};
use crate::agents::error_in_words;

/// Holds the child session of the ACP task that a process works for. That task reports the agent's end itself.
pub const ACP_SESSION_VAR: &str = "TASKBELL_ACP_SESSION";
/// An agent reads its hook's stdout as JSON, in which an empty object asks for nothing.
const NO_DECISION: &str = "{}";
const MESSAGE: &str = "last_assistant_message";
const TASK_NAME: usize = 200;
const MAX_BYTES: usize = 64 << 20;
const TITLE: usize = 200;

impl Terminal<'_> {
    /// Reads a coding agent's event from `stdin`. It is announced if it tells how a turn ended, and a request for
    /// permission is put to the chat for as long as `wait`. See [`asking::ask`](crate::asking::ask) for `give_up`.
    pub async fn hook(
        &mut self,
        mut flags: TaskFlags,
        stdin: impl Read + Send + 'static,
        wait: Duration,
        give_up: impl Future<Output = Withdrawal>,
    ) -> Result<ExitCode> {
        let (request, note) = read(stdin).await?;
        let Some(request) = request else {
            if let Some(note) = note {
                self.announce(note, flags).await?;
            }
            self.out.line(NO_DECISION)?;
            return Ok(ExitCode::SUCCESS);
        };
        if flags.job.is_none() {
            flags.label = flags.label.or_else(|| request.folder.clone());
        }
        // The policy is for the turn's end. A question's own message says how it went.
        flags.notify = None;
        let decided = self.decide(&request, flags, wait, give_up).await;
        match &decided {
            Ok(Some(decision)) => self.out.line(decision)?,
            _ => self.out.line(NO_DECISION)?,
        }
        decided.map(|_| ExitCode::SUCCESS)
    }
}

/// What the event asks, or what it tells. Under ACP it does neither, since that task does both itself.
async fn read(
    stdin: impl Read + Send + 'static,
) -> Result<(Option<PermissionRequest>, Option<Note>)> {
    let reading = tokio::task::spawn_blocking(move || {
        let input = Fields::read(stdin)?;
        Ok(match std::env::var_os(ACP_SESSION_VAR) {
            Some(_) => (None, None),
            None => (PermissionRequest::of(&input), note_of(&input)),
        })
    });
    reading.await.map_err(unreadable)?
}

fn note_of(input: &Fields) -> Option<Note> {
    let event = Event::of(input)?;
    let run_id = event.run_id();
    let is_markdown = !matches!(event.said, Said::Failed(_));
    let (text, status, outcome) = match event.said {
        Said::Failed(text) => (text, Ending::Failed, None),
        Said::Unfinished(text) => (text, Ending::Succeeded, Some(Outcome::Blocked)),
        Said::Finished(text) => (text, Ending::Succeeded, None),
    };
    Some(Note {
        files: Default::default(),
        title: input.folder(),
        text: Redactor::default().fit(text, limits::TEXT),
        is_markdown,
        status,
        outcome,
        run_id,
    })
}

/// How things stand with an agent, and the words that say so.
#[derive(Hash)]
pub enum Said {
    Finished(Text),
    Failed(Text),
    /// It has stopped talking, but its work is not done.
    Unfinished(Text),
}

pub struct Event {
    pub said: Said,
    /// The agent's id for the turn.
    turn: Option<String>,
}

impl Event {
    /// `None` for an event that tells of no ending. This may read a file.
    pub fn of(input: &Fields) -> Option<Self> {
        let said = match input.text("hook_event_name").as_deref() {
            Some("StopFailure") => failure(input),
            None if input.text("error").is_some() => failure(input),
            Some("Stop") | None => stop(input),
            Some("SessionEnd") => {
                let last = failed_last_turn(&input.text("transcript_path")?)?;
                return Some(Self {
                    said: failed([last.cause]),
                    turn: last.id.or_else(|| input.text("prompt_id")),
                });
            }
            Some("Notification") => Said::Unfinished(input.text("message")?.into()),
            Some(_) => input.text(MESSAGE).map(|_| stop(input))?,
        };
        let turn = input.text("turn_id").or_else(|| input.text("prompt_id"));
        Some(Self { said, turn })
    }

    /// The same for each hook that hears of this event, as when both a user's and a project's settings have one,
    /// or when a failure is found again at the session's end.
    pub fn run_id(&self) -> Option<String> {
        let mut hasher = DefaultHasher::new();
        (self.turn.as_ref()?, &self.said).hash(&mut hasher);
        Some(format!("hook-{:016x}", hasher.finish()))
    }
}

fn stop(input: &Fields) -> Said {
    let message = input
        .text(MESSAGE)
        .map_or_else(|| phrase!("stored-agent-no-message").into(), Text::from);
    let has_ended = |task: &Fields| {
        matches!(
            task.text("status").as_deref(),
            Some("completed" | "failed" | "killed" | "stopped")
        )
    };
    let name = |task: &Fields| {
        let name = task.text("description").or_else(|| task.text("type"));
        name.map_or_else(|| phrase!("stored-part-unnamed-task").into(), Text::from)
            .excerpt(TASK_NAME)
    };
    let tasks = input.list("background_tasks");
    let running: Vec<_> = tasks
        .iter()
        .filter(|task| !has_ended(task))
        .map(name)
        .collect();
    if running.is_empty() {
        Said::Finished(message)
    } else {
        let caveat = phrase!(
            "stored-agent-work-running",
            things = Text::join(running, "; ")
        );
        Said::Unfinished(Text::join([as_markdown(&caveat.into()), message], "\n\n"))
    }
}

fn failure(input: &Fields) -> Said {
    let kind = input.text("error").map(|kind| kind.replace('_', " "));
    failed([input.text(MESSAGE), input.text("error_details"), kind])
}

/// A failure, with the first of `causes` that has words in it.
fn failed(causes: impl IntoIterator<Item = Option<String>>) -> Said {
    let mut causes = causes
        .into_iter()
        .flatten()
        .map(|cause| error_in_words(&cause));
    Said::Failed(match causes.find(|cause| !cause.is_empty()) {
        Some(cause) => phrase!("stored-agent-error", cause = cause).into(),
        None => phrase!("stored-agent-error-unexplained").into(),
    })
}

/// An object whose values are not decoded yet.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Fields(HashMap<String, Box<RawValue>>);

impl Fields {
    /// The name of the folder that the agent works in, as a title.
    pub fn folder(&self) -> Option<String> {
        let cwd = self.text("cwd")?;
        Some(text::excerpt(Path::new(&cwd).file_name()?.to_str()?, TITLE))
    }

    pub fn read(stdin: impl Read) -> Result<Self> {
        let json = text::read(stdin, MAX_BYTES).map_err(unreadable)?;
        Self::parse(&json).map_err(|error| {
            Error::invalid(format!("a hook needs its agent's JSON on stdin: {error}"))
        })
    }

    pub fn parse(text: &str) -> serde_json::Result<Self> {
        json::read(text)
    }

    pub fn get<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    /// The field, if it is a string that says something.
    pub fn text(&self, name: &str) -> Option<String> {
        let text: String = self.get(name)?;
        Some(text::inert(&text).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.get(name) == Some(true)
    }

    pub fn object(&self, name: &str) -> Option<Self> {
        self.get(name)
    }

    /// The items of a list. One that is no object counts as an empty one.
    pub fn list(&self, name: &str) -> Vec<Self> {
        let items: Vec<&RawValue> = self.get(name).unwrap_or_default();
        let fields =
            |item: &RawValue| serde_json::from_str(item.get()).unwrap_or(Self(HashMap::new()));
        items.into_iter().map(fields).collect()
    }
}
