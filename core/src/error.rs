use rusqlite::ErrorCode;

use crate::TaskId;
use crate::flow::Flow;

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
    #[error("several tasks match; name one of: {}", .0.iter().map(TaskId::as_str).collect::<Vec<_>>().join(", "))]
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

impl Error {
    pub(crate) fn damaged(fault: &dyn std::fmt::Display) -> Self {
        Self::Unavailable(format!(
            "the ledger is damaged ({fault}) and is kept as it is; see \"Recovering a damaged ledger\" in docs/reliability.md"
        ))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::damaged(&error),
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Unavailable(format!(
                "the ledger's disk failed ({error}); free some space and try again"
            )),
            _ => Self::Unavailable(format!("the ledger failed: {error}; run `taskbell doctor`")),
        }
    }
}
