//! One thing found in OpenClaw's files.

use crate::model::{Flow, Origin, Part, SessionKey, Skipped, Task, text};

pub(crate) enum Item {
    Task(Box<Task>),
    Flow(Box<Flow>),
    Route(SessionKey, Origin),
    Skipped(Skipped),
}

impl Item {
    pub(super) fn skipped(kind: Part, id: impl ToString, reason: impl ToString) -> Self {
        Self::Skipped(Skipped {
            kind,
            id: id.to_string(),
            reason: text::one_line(&reason.to_string()),
        })
    }
}
