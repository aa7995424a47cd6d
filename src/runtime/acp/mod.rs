//! Prompts on agents that speak the Agent Client Protocol.
//!
//! A [`task`]'s wrapper hands a [`Turn`] to whatever holds the [`connection`] to the agent: itself for a one-shot
//! session, and for a [`persistent`] one a process that outlives it. [`Update`]s come back.

mod background;
mod connection;
mod course;
mod form;
pub mod persistent;
mod questions;
mod session;
mod task;
mod transcript;

pub use self::connection::probe;
pub use self::session::Modes;
pub use self::task::{Ask, Earlier, run};

use std::ffi::OsString;
use std::pin::pin;
use std::time::Duration;

use agent_client_protocol::{Error, ErrorCode, is_incoming_transport_closed};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskbell_commands::agents::error_in_words;
use taskbell_core::text::{self, with_phrases};
use taskbell_core::{Ending, TaskId, Text, phrase};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use crate::config::Permissions;

/// What an agent is asked.
#[derive(Clone, Serialize, Deserialize)]
struct Prompt {
    text: String,
    /// The task that the agent's questions belong to.
    task: TaskId,
    /// How long each of them stays open.
    answer_wait: Duration,
    permissions: Permissions,
    /// Whether it makes sense only in the session of an earlier prompt.
    continues: bool,
    mode: Option<String>,
    auth_method: Option<String>,
    /// How long the turn's end waits for work that outlives it.
    background_wait: Duration,
    /// Whether the agent, and so that work, goes on afterwards.
    keeps_agent: bool,
}

/// What comes back. The last three each end the turn.
#[derive(Serialize, Deserialize)]
enum Update {
    /// The variables of a persistent agent, which may have been started with other secrets than its asker has.
    Environment(Vec<(OsString, OsString)>),
    /// The next piece of a message, and the message's id if it has one.
    Text(String, Option<String>),
    /// Something that the agent is doing, in a line.
    Activity(#[serde(serialize_with = "with_phrases")] Text),
    /// What it wrote on stderr.
    Diagnostics(String),
    /// How the turn ended, and why if not well.
    End(
        Ending,
        #[serde(serialize_with = "with_phrases")] Option<Text>,
    ),
    /// It has answered, but the work is not all done, for these reasons.
    Blocked(#[serde(serialize_with = "with_phrases")] Text),
    /// It has failed, and only its stderr may say why.
    Unexplained(#[serde(serialize_with = "with_phrases")] Text),
}

impl Update {
    fn is_last(&self) -> bool {
        matches!(
            self,
            Self::End(..) | Self::Blocked(_) | Self::Unexplained(_)
        )
    }

    fn failed(error: impl Into<Text>) -> Self {
        Self::End(Ending::Failed, Some(error.into()))
    }
}

/// One prompt, and the way back to whoever asked.
#[derive(Clone)]
struct Turn {
    prompt: Prompt,
    updates: UnboundedSender<Update>,
    cancel: CancellationToken,
}

impl Turn {
    /// An asker that has gone has also cancelled, so it does not matter that nobody hears.
    fn report(&self, update: Update) {
        let _ = self.updates.send(update);
    }

    fn fail(&self, error: impl Into<Text>) {
        self.report(Update::failed(error));
    }
}

/// Runs `main` to its end, and `side` meanwhile.
async fn alongside<T>(main: impl Future<Output = T>, side: impl Future<Output = ()>) -> T {
    let mut main = pin!(main);
    tokio::select! {
        done = &mut main => return done,
        () = side => {}
    }
    main.await
}

/// Why an agent can take no more turns, in words that are fit for a chat.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.text())]
pub enum Fault {
    Closed,
    IgnoredCancel,
    NoSession(Text),
    NotSignedIn(Option<Text>),
    CannotLoad,
    NoModes,
    /// It has these modes, and none is known to ask.
    NeverAsks(String),
    UnknownMode {
        wanted: String,
        offered: Text,
    },
    ModeRefused {
        mode: String,
        why: Text,
    },
}

impl Fault {
    fn text(&self) -> Text {
        Text::from(match self {
            Self::Closed => phrase!("stored-agent-closed"),
            Self::IgnoredCancel => phrase!("stored-agent-ignored-cancel"),
            Self::NoSession(why) => phrase!("stored-agent-no-session", why = why),
            Self::NotSignedIn(None) => phrase!("stored-agent-signed-out"),
            Self::NotSignedIn(Some(why)) => phrase!(
                "stored-agent-signed-out-because",
                why = why.map(|why| why.trim_end_matches('.').into())
            ),
            Self::NoModes => phrase!("stored-agent-modeless"),
            Self::NeverAsks(modes) => phrase!("stored-agent-mode-needed", modes = modes),
            Self::CannotLoad => phrase!("stored-cannot-load"),
            Self::UnknownMode { wanted, offered } => phrase!(
                "stored-agent-unknown-mode",
                mode = text::quoted(wanted),
                remedy = offered
            ),
            Self::ModeRefused { mode, why } => phrase!(
                "stored-agent-mode-refused",
                mode = text::quoted(mode),
                why = why
            ),
        })
    }

    fn silent_for(patience: Duration) -> Self {
        Self::NoSession(phrase!("stored-part-silent", patience = patience).into())
    }

    /// The fault behind a request's `error`. If the agent itself refused, `refusal` makes one of its words.
    fn of(error: &Error, refusal: impl FnOnce(Text) -> Self) -> Self {
        if is_incoming_transport_closed(error) {
            Self::Closed
        } else if error.code == ErrorCode::AUTH_REQUIRED {
            Self::NotSignedIn(cause(error).map(Text::from))
        } else {
            refusal(
                cause(error)
                    .unwrap_or_else(|| error.code.to_string())
                    .into(),
            )
        }
    }
}

/// What `error` says beyond the name of its code. Agents put that in the message, in the data, or in both.
fn cause(error: &Error) -> Option<String> {
    let message = (error.message.strip_prefix(&error.code.to_string()))
        .filter(|rest| rest.is_empty() || rest.starts_with(':'))
        .map_or(error.message.as_str(), |rest| rest.trim_start_matches(':'));
    let message = error_in_words(message);
    let details = match &error.data {
        Some(Value::String(text)) => error_in_words(text),
        Some(data @ Value::Object(_)) => error_in_words(&data.to_string()),
        _ => String::new(),
    };
    let cause = if message.contains(&details) {
        message
    } else if details.contains(&message) {
        details
    } else {
        format!("{message}: {details}")
    };
    Some(cause).filter(|cause| !cause.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_cause_is_found_wherever_the_agent_put_it() {
        for (message, data, expected) in [
            (
                "Internal error: API Error: 500",
                json!({ "errorKind": "server_error" }),
                Some("API Error: 500"),
            ),
            (
                "Internal error",
                json!({ "details": "no credit" }),
                Some("no credit"),
            ),
            ("Internal error", json!("no credit"), Some("no credit")),
            (
                "Quota",
                json!({ "error": { "message": "try at 9" } }),
                Some("Quota: try at 9"),
            ),
            ("Internal error", json!({ "code": 7 }), None),
        ] {
            let error = Error::new(-32603, message).data(data);
            assert_eq!(cause(&error).as_deref(), expected);
        }
    }
}
