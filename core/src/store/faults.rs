//! SQLite's errors, as ours.

use rusqlite::ErrorCode;

use crate::model::Error;

pub(super) fn damaged(fault: &dyn std::fmt::Display) -> Error {
    Error::Unavailable(format!(
        "the ledger is damaged ({fault}) and is kept as it is; see \"Recovering a damaged ledger\" in docs/reliability.md"
    ))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(&error),
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Unavailable(format!(
                "the ledger's disk failed ({error}); free some space and try again"
            )),
            _ => Self::Unavailable(format!("the ledger failed: {error}; run `taskbell doctor`")),
        }
    }
}
