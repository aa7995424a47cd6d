//! What should become of an active task, given the evidence.

use std::time::Duration;

use crate::base::{Moment, Timestamp};
use crate::settings::Settings;
use crate::task::{Backing, Ending, Finish, Liveness, NotifyPolicy, Status, Task};
use crate::{job, phrase};

/// A runtime enforces its own timeout, and has more to report than we do, so it gets time to go first.
const RUNTIME_HEAD_START: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Keep,
    StartGrace,
    EndGrace,
    WarnOfStall,
    TimeOut,
    Lose,
}

pub(super) fn judge(task: &Task, liveness: Liveness, now: Moment, settings: &Settings) -> Verdict {
    let gone_for = task.gone_since.and_then(|mark| now.steadily_since(mark));
    match liveness {
        Liveness::Gone if gone_for.is_some_and(|gone_for| gone_for >= settings.lost_grace) => {
            Verdict::Lose
        }
        _ if is_overdue(task, now.wall) => Verdict::TimeOut,
        Liveness::Gone if gone_for.is_none() => Verdict::StartGrace,
        Liveness::Alive if task.gone_since.is_some() => Verdict::EndGrace,
        Liveness::Alive | Liveness::Unknown if has_stalled(task, now.wall, settings) => {
            Verdict::WarnOfStall
        }
        _ => Verdict::Keep,
    }
}

fn is_overdue(task: &Task, now: Timestamp) -> bool {
    let head_start = if task.handle().is_some() {
        RUNTIME_HEAD_START
    } else {
        Duration::ZERO
    };
    task.deadline()
        .is_some_and(|deadline| now >= deadline + head_start)
}

fn has_stalled(task: &Task, now: Timestamp, settings: &Settings) -> bool {
    let is_watched =
        task.notify_policy != NotifyPolicy::Silent && task.owner_key.is_some() && !task.imported;
    is_watched
        && task.status() == Status::Running
        && task.progress_summary.is_some()
        && !task.stall_warned
        && task.idle_for(now) >= settings.stale_running
}

/// The evidence that the ledger itself holds. Only its runtime can speak for any other backing.
pub(super) fn on_record(task: &Task, is_session_closed: bool, now: Timestamp) -> Liveness {
    let is_gone = match task.backing {
        Some(Backing::Lease { until, .. }) if task.status() == Status::Running => until <= now,
        Some(Backing::ChildSession) => is_session_closed,
        _ => return Liveness::Unknown,
    };
    if is_gone {
        Liveness::Gone
    } else {
        Liveness::Alive
    }
}

pub(super) fn lost(task: &Task) -> Finish {
    let error = match task.backing {
        _ if task.task_kind.as_deref() == Some(job::PING) => phrase!("stored-lost-ping"),
        Some(Backing::Lease { handle: None, .. }) => {
            phrase!("stored-lost-lease")
        }
        Some(Backing::ChildSession) => phrase!("stored-lost-session"),
        _ => phrase!("stored-lost"),
    };
    Finish::with_error(Ending::Lost, error)
}
