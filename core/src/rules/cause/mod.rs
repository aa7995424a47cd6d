//! Why a task failed, in one line.

mod finders;
mod output;

use crate::model::{Ending, Finish, Phrase, RuntimeKind, Text};
use crate::phrase;

/// The cause of the ending in `report`. Work that was stopped has none: its last error is not why it ended.
pub(crate) fn of(report: &Finish, runtime: RuntimeKind) -> Option<Text> {
    if report.status != Ending::Failed {
        return None;
    }
    let given = report
        .cause
        .as_ref()
        .map(|cause| cause.excerpt(output::LENGTH));
    // An agent's transcript quotes the errors of whatever it worked on.
    let tail = report
        .log_tail
        .as_deref()
        .filter(|_| runtime != RuntimeKind::Acp);
    given
        .or_else(|| sudden_death(report.exit_code?).map(Into::into))
        .or_else(|| output::explain(tail?).map(Into::into))
        .or_else(|| other_signal(report.exit_code?).map(Into::into))
}

/// A shell reports a signal as 128 plus its number. These strike unannounced, so the output does not explain them.
fn sudden_death(code: i32) -> Option<Phrase> {
    Some(match code {
        130 => phrase!("stored-code-interrupt"),
        132 => phrase!("stored-code-illegal"),
        136 => phrase!("stored-code-arithmetic"),
        137 => phrase!("stored-code-kill"),
        139 => phrase!("stored-code-segfault"),
        143 => phrase!("stored-code-terminate"),
        _ => return None,
    })
}

/// With these the output may know better: a failed assertion aborts, and git exits 129 on bad usage.
fn other_signal(code: i32) -> Option<Phrase> {
    Some(match code {
        129 => phrase!("stored-code-hangup"),
        134 => phrase!("stored-code-abort"),
        141 => phrase!("stored-code-pipe"),
        _ => return None,
    })
}
