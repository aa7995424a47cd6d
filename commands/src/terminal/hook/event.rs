//! What a hook's input means.

use std::hash::{DefaultHasher, Hash, Hasher};

use taskbell_core::message::as_markdown;
use taskbell_core::{Text, phrase};

use super::input::Fields;
use super::transcript::failed_last_turn;
use crate::terminal::error_in_words;

const MESSAGE: &str = "last_assistant_message";
const TASK_NAME: usize = 200;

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
