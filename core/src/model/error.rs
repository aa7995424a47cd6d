//! Why an operation changed nothing.

use super::flow::Flow;
use super::ids::TaskId;
use super::parse::BadInput;
use crate::phrase;

/// The result of a ledger operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation changed nothing. Each message is one line that says what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// The input is past a stated limit.
    #[error("{0}")]
    TooLarge(String),
    /// Nothing matches the lookup.
    #[error("{0}")]
    NotFound(String),
    /// Several tasks match the lookup.
    #[error("{}", several(.0))]
    Ambiguous(Vec<TaskId>),
    /// The input is sound, but the present state does not allow it.
    #[error("{0}")]
    Refused(String),
    /// The flow has moved on since the revision the caller saw. Holds the flow as it now stands.
    #[error("flow {} is now at revision {}; read it again and retry", .0.flow_id, .0.revision)]
    Conflict(Box<Flow>),
    /// The ledger cannot be reached, read or written. The same call may work later.
    #[error("{0}")]
    Unavailable(String),
}

impl From<BadInput> for Error {
    fn from(input: BadInput) -> Self {
        match input {
            BadInput::Invalid(why) => Self::Invalid(why),
            BadInput::TooLarge(why) => Self::TooLarge(why),
        }
    }
}

fn several(tasks: &[TaskId]) -> String {
    let ids: Vec<_> = tasks.iter().map(TaskId::as_str).collect();
    phrase!("stored-several-tasks", ids = ids.join(", ")).into()
}
