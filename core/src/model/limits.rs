//! The most that the ledger takes. Input past a limit is refused whole.

use super::parse::BadInput;

/// Bytes in a label, and in any other name: a run id, a job, a host, a session key.
pub const NAME: usize = 1024;
/// Bytes in a task, summary, error or reply, and in a flow's state.
pub const TEXT: usize = 256 * 1024;
/// Bytes in a task's metadata, as JSON.
pub const METADATA: usize = 16 * 1024;
/// Levels in a tree of tasks.
pub const DEPTH: usize = 32;

pub(crate) fn check(what: &str, text: &str, limit: usize) -> Result<(), BadInput> {
    if text.len() <= limit {
        return Ok(());
    }
    Err(BadInput::TooLarge(format!(
        "the {what} is over the limit of {} KiB; shorten it",
        limit / 1024
    )))
}
