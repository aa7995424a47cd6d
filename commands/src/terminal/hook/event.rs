//! What an agent gives its hook on stdin.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskbell_core::route::SessionKey;
use taskbell_core::{Error, Result, Text, json, phrase, text};

use super::permission::PermissionRequest;
use super::transcript::{self, failed_last_turn};
use crate::agents::error_in_words;
use crate::coding::CodingAgent;
use crate::terminal::send::unreadable;

const MESSAGE: &str = "last_assistant_message";
const MAX_BYTES: usize = 64 << 20;
const TITLE: usize = 200;
const WORK_NAME: usize = 200;
/// How much of a conversation's id is in a title. It is the end, since Codex's ids begin with the time.
const TAG: usize = 4;

/// The turn that an event is about.
#[derive(Clone, Serialize, Deserialize)]
pub struct Turn {
    pub agent: CodingAgent,
    /// The agent's id for the conversation.
    pub conversation: Option<String>,
    /// The agent's id for the turn.
    pub id: Option<String>,
    /// The name of the folder that the agent works in.
    folder: Option<String>,
    pub transcript: Option<PathBuf>,
}

impl Turn {
    pub fn of(input: &Fields) -> Self {
        let name = |field| input.text(field).map(|name| text::head(&name, TITLE));
        let (agent, id) = match name("prompt_id") {
            Some(id) => (CodingAgent::Claude, Some(id)),
            None => (CodingAgent::Codex, name("turn_id")),
        };
        let folder =
            |cwd: String| Some(text::excerpt(Path::new(&cwd).file_name()?.to_str()?, TITLE));
        Self {
            agent,
            conversation: name("session_id"),
            id,
            folder: input.text("cwd").and_then(folder),
            transcript: input.text("transcript_path").map(PathBuf::from),
        }
    }

    pub fn session(&self) -> Option<SessionKey> {
        self.agent.session(self.conversation.as_ref()?)
    }

    /// The folder, and what tells the conversation from another there.
    pub fn title(&self) -> Option<String> {
        let tag = (self.conversation.as_deref())
            .map(|id| &id[id.ceil_char_boundary(id.len().saturating_sub(TAG))..]);
        let parts = Vec::from_iter(self.folder.as_deref().into_iter().chain(tag));
        (!parts.is_empty()).then(|| parts.join(" · "))
    }
}

pub enum Event {
    Prompt(Prompt),
    End(End),
    /// The conversation is closed, and its last turn did not fail.
    Quit,
    /// Nobody has touched the keyboard since the turn ended.
    Idle,
    /// The agent waits for its user. The `mark` tells this wait from the turn's others.
    Waits {
        text: Text,
        mark: u64,
    },
    Permission(PermissionRequest),
}

pub struct Prompt {
    pub text: Option<String>,
    /// A program runs the agent, so nobody sees its answer.
    pub is_unattended: bool,
}

#[derive(Hash)]
pub enum End {
    Stopped {
        message: Option<String>,
        /// What still runs in the background.
        work: Vec<Work>,
        /// Another hook had made the agent go on, so the turn has ended before.
        is_again: bool,
    },
    Failed(Text),
}

#[derive(Hash)]
pub struct Work {
    pub name: Text,
    /// The MCP tool that it is a call of.
    pub tool: Option<String>,
}

impl Event {
    /// `None` for an event that is no news. This may read a file, which may name another `turn`.
    pub fn of(input: &Fields, turn: &mut Turn) -> Option<Self> {
        Some(match input.text("hook_event_name").as_deref() {
            Some("UserPromptSubmit") if input.text("agent_id").is_none() => Self::Prompt(Prompt {
                text: input.text("prompt"),
                is_unattended: is_unattended(turn),
            }),
            Some("PermissionRequest") => Self::Permission(PermissionRequest::of(input)?),
            Some("StopFailure") => Self::End(failure(input)),
            None if input.text("error").is_some() => Self::End(failure(input)),
            Some("Stop") | None => Self::End(stop(input)),
            Some("SessionEnd") => match turn.transcript.as_deref().and_then(failed_last_turn) {
                Some(last) => {
                    turn.id = last.id.or(turn.id.take());
                    Self::End(End::failed([last.cause]))
                }
                None => Self::Quit,
            },
            Some("Notification") => match input.text("notification_type").as_deref() {
                Some("idle_prompt") => Self::Idle,
                Some("permission_prompt" | "elicitation_dialog") | None => Self::Waits {
                    text: input.text("message")?.into(),
                    mark: turn.transcript.as_deref().map_or(0, transcript::length),
                },
                Some(_) => return None,
            },
            Some(_) => input.text(MESSAGE).map(|_| Self::End(stop(input)))?,
        })
    }
}

fn is_unattended(turn: &Turn) -> bool {
    match turn.agent {
        CodingAgent::Claude => {
            std::env::var("CLAUDE_CODE_SESSION_ATTENDED").is_ok_and(|it| it == "0")
        }
        CodingAgent::Codex => (turn.transcript.as_deref()).is_some_and(transcript::is_of_exec),
    }
}

fn stop(input: &Fields) -> End {
    let has_ended = |task: &Fields| {
        matches!(
            task.text("status").as_deref(),
            Some("completed" | "failed" | "killed" | "stopped")
        )
    };
    let work = |task: &Fields| {
        let name = task.text("description").or_else(|| task.text("type"));
        let name = name.map_or_else(|| phrase!("stored-part-unnamed-task").into(), Text::from);
        Work {
            name: name.excerpt(WORK_NAME),
            tool: task.text("tool"),
        }
    };
    let tasks = input.list("background_tasks");
    End::Stopped {
        message: input.text(MESSAGE),
        work: Vec::from_iter(tasks.iter().filter(|task| !has_ended(task)).map(work)),
        is_again: input.is_set("stop_hook_active"),
    }
}

fn failure(input: &Fields) -> End {
    let kind = input.text("error").map(|kind| kind.replace('_', " "));
    End::failed([input.text(MESSAGE), input.text("error_details"), kind])
}

impl End {
    /// A failure, with the first of `causes` that has words in it.
    pub fn failed(causes: impl IntoIterator<Item = Option<String>>) -> Self {
        let mut causes = causes
            .into_iter()
            .flatten()
            .map(|cause| error_in_words(&cause));
        Self::Failed(match causes.find(|cause| !cause.is_empty()) {
            Some(cause) => phrase!("stored-agent-error", cause = cause).into(),
            None => phrase!("stored-agent-error-unexplained").into(),
        })
    }
}

/// An object whose values are not decoded yet.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Fields(HashMap<String, Box<RawValue>>);

impl Fields {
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
