//! Why a task failed, in one line.

mod finders;
mod output;

use crate::model::{Ending, Finish, RuntimeKind};

/// The cause of the ending in `report`. Work that was stopped has none: its last error is not why it ended.
pub(crate) fn of(report: &Finish, runtime: RuntimeKind) -> Option<String> {
    if report.status != Ending::Failed {
        return None;
    }
    // An agent's transcript quotes the errors of whatever it worked on.
    let tail = report
        .log_tail
        .as_deref()
        .filter(|_| runtime != RuntimeKind::Acp);
    output::explain(tail?)
}
