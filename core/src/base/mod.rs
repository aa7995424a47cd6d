//! What every subject speaks in: errors, ids, the names of enums, and time.

mod clock;
mod ids;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::phrase;
use crate::text::Text;

pub use self::clock::{Clock, ManualClock, SystemClock, Timestamp, back_off, parse_duration};
pub(crate) use self::clock::{GoneSince, Moment, millis};
pub use self::ids::{
    AccountId, AgentId, EventId, FlowId, MessageId, QuestionId, TaskId, TokenName, UserId,
};
pub(crate) use self::ids::{check_platform_id, named, string_id, unknown_name};

/// The result of a ledger operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation changed nothing. Each message is one line that says what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input makes no sense.
    #[error("{0}")]
    Invalid(Text),
    /// The input is past a stated limit.
    #[error("{0}")]
    TooLarge(Text),
    /// Nothing matches the lookup.
    #[error("{0}")]
    NotFound(Text),
    /// Several tasks match the lookup.
    #[error("{}", several(.0))]
    Ambiguous(Vec<TaskId>),
    /// The input is sound, but the present state does not allow it.
    #[error("{0}")]
    Refused(Text),
    /// The flow has moved on since the revision the caller saw. Holds the flow as it now stands.
    #[error("flow {} is now at revision {}; read it again and retry", .0.0["flowId"].as_str().unwrap_or_default(), .0.0["revision"])]
    Conflict(Box<Json>),
    /// The ledger cannot be reached, read or written. The same call may work later.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    /// [`Error::Invalid`], from a string or any other text.
    pub fn invalid(why: impl Into<Text>) -> Self {
        Self::Invalid(why.into())
    }

    /// [`Error::TooLarge`], from a string or any other text.
    pub fn too_large(why: impl Into<Text>) -> Self {
        Self::TooLarge(why.into())
    }

    /// [`Error::NotFound`], from a string or any other text.
    pub fn not_found(why: impl Into<Text>) -> Self {
        Self::NotFound(why.into())
    }

    /// [`Error::Refused`], from a string or any other text.
    pub fn refused(why: impl Into<Text>) -> Self {
        Self::Refused(why.into())
    }

    /// Its message, for a chat to get in its own words.
    pub fn text(&self) -> Text {
        match self {
            Self::Invalid(why) | Self::TooLarge(why) | Self::NotFound(why) | Self::Refused(why) => {
                why.clone()
            }
            Self::Ambiguous(tasks) => several(tasks),
            Self::Conflict(_) | Self::Unavailable(_) => self.to_string().into(),
        }
    }
}

fn several(tasks: &[TaskId]) -> Text {
    let ids: Vec<_> = tasks.iter().map(TaskId::as_str).collect();
    phrase!("stored-several-tasks", ids = ids.join(", ")).into()
}

pub(crate) fn check_size(what: &str, text: &str, limit: usize) -> Result<()> {
    if text.len() <= limit {
        return Ok(());
    }
    Err(Error::too_large(format!(
        "the {what} is over the limit of {} KiB; shorten it",
        limit / 1024
    )))
}

/// Any JSON value, which the ledger keeps for a controller and does not interpret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Json(pub Value);
