//! What a task of taskbell's own has to say. [`crate::alert`] raises one.

use serde::{Deserialize, Serialize};

use super::Status;
use crate::base::{TaskId, Timestamp};
use crate::route::Target;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub(crate) enum Alert {
    /// A chat's notices have begun to fail.
    Unreachable {
        chat: Target,
        reason: String,
        waiting: u64,
    },
    /// A message has reached it again.
    Reachable {
        chat: Target,
        since: Timestamp,
        held: u64,
    },
    /// A job has not run. Its times are on its own zone's clock.
    Late {
        job: String,
        due: String,
        expect: String,
        period_ms: Option<u64>,
        zone: String,
        last_run: Option<(String, Status)>,
        /// How much later than their times its runs keep starting.
        minutes_off: Option<i64>,
        is_reminder: bool,
    },
    /// A late job has run.
    Resumed { job: String, late_ms: u64 },
    /// A reminder.
    Failing { job: String, failures: u32 },
    /// Runs keep replacing one another's schedule. `flags` would cover them all.
    Flipping { job: String, flags: String },
    /// A run is taking far longer than usual.
    Slow {
        job: String,
        task: TaskId,
        elapsed_ms: u64,
        typical_ms: u64,
    },
}

impl Alert {
    /// The `taskKind` of its task.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unreachable { .. } => "taskbell:unreachable",
            Self::Reachable { .. } => "taskbell:reachable",
            Self::Late { .. } => "taskbell:late",
            Self::Resumed { .. } => "taskbell:resumed",
            Self::Failing { .. } => "taskbell:failing",
            Self::Flipping { .. } => "taskbell:flipping",
            Self::Slow { .. } => "taskbell:slow",
        }
    }

    pub fn is_trouble(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Late { .. }
                | Self::Failing { .. }
                | Self::Flipping { .. }
        )
    }

    pub fn job(&self) -> Option<&str> {
        match self {
            Self::Unreachable { .. } | Self::Reachable { .. } => None,
            Self::Late { job, .. }
            | Self::Resumed { job, .. }
            | Self::Failing { job, .. }
            | Self::Flipping { job, .. }
            | Self::Slow { job, .. } => Some(job),
        }
    }

    pub fn is_about_an_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Reachable { .. })
    }
}
