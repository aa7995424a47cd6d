//! What can go wrong with an agent, in words that are fit for a chat.

use std::time::Duration;

use agent_client_protocol::{Error, ErrorCode, is_incoming_transport_closed};
use serde_json::Value;
use taskbell_commands::agents::error_in_words;
use taskbell_core::{Text, phrase, text};

/// Why an agent can take no more turns.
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
    pub(super) fn text(&self) -> Text {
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

    pub(super) fn silent_for(patience: Duration) -> Self {
        Self::NoSession(phrase!("stored-part-silent", patience = patience).into())
    }

    /// The fault behind a request's `error`. If the agent itself refused, `refusal` makes one of its words.
    pub(super) fn of(error: &Error, refusal: impl FnOnce(Text) -> Self) -> Self {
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
pub(super) fn cause(error: &Error) -> Option<String> {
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
