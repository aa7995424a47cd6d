//! What a signal does to a task's record. One that changes nothing is not an error.

use std::time::Duration;

use super::cause;
use crate::model::{
    Backing, Ending, Error, Finish, Handle, LateResult, Result, Status, Task, Text, Timestamp,
};
use crate::phrase;

/// How much of a reported log tail is kept.
const LOG_TAIL: usize = 8 * 1024;

/// What a reported ending amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    End,
    /// A success turns out not to be one.
    Correct,
    /// The result of a task that had been given up.
    Late,
    Nothing,
}

pub(crate) fn check_active(task: &Task) -> Result<()> {
    if task.status.is_active() {
        return Ok(());
    }
    Err(Error::Refused(
        phrase!(
            "stored-already-ended",
            id = task.task_id.short(),
            status = task.status.as_str()
        )
        .into(),
    ))
}

/// A clock that steps back, or another machine's, must not make a negative duration.
fn not_before_start(task: &Task, at: Timestamp) -> Timestamp {
    at.max(task.started_at.unwrap_or(task.created_at))
}

pub(crate) fn start(task: &mut Task, now: Timestamp) {
    task.status = Status::Running;
    task.started_at = Some(now.max(task.created_at));
    task.last_event_at = task.started_at;
    renew(task, now);
}

/// Says whether the progress differs from the last.
pub(crate) fn progress(task: &mut Task, summary: Text, now: Timestamp) -> bool {
    task.last_event_at = Some(not_before_start(task, now));
    renew(task, now);
    task.progress_summary.replace(summary) != task.progress_summary
}

/// Gives the task a lease, or one of another length.
pub(crate) fn lease(task: &mut Task, millis: u64, now: Timestamp) {
    let (until, handle) = (now + Duration::from_millis(millis), task.handle().cloned());
    task.backing = Some(Backing::Lease {
        millis,
        until,
        handle,
    });
    task.gone_since = None;
}

pub(crate) fn renew(task: &mut Task, now: Timestamp) {
    task.restored = false;
    if let Some(Backing::Lease { millis, until, .. }) = &mut task.backing {
        *until = now + Duration::from_millis(*millis);
        task.gone_since = None;
    }
}

pub(crate) fn attach(task: &mut Task, handle: Handle) {
    match &mut task.backing {
        Some(Backing::Lease { handle: known, .. }) => *known = Some(handle),
        backing => *backing = Some(Backing::Runtime(handle)),
    }
    task.gone_since = None;
}

fn effect(task: &Task, report: &Finish) -> Effect {
    // It ended before its timeout, while it could not say so.
    let was_in_time = report
        .ended_at
        .zip(task.deadline())
        .is_some_and(|(end, limit)| end < limit);
    match (task.status, Status::from(report.status)) {
        _ if task.late_result.is_some() => Effect::Nothing,
        (Status::Queued | Status::Running, _) => Effect::End,
        (Status::Succeeded, Status::Failed | Status::TimedOut | Status::Cancelled) => {
            Effect::Correct
        }
        (Status::TimedOut, Status::Succeeded | Status::Failed) if was_in_time => Effect::Late,
        (Status::Lost, reported) if reported != Status::Lost => Effect::Late,
        _ => Effect::Nothing,
    }
}

pub(crate) fn end(task: &mut Task, report: Finish, now: Timestamp, retention: Duration) -> Effect {
    let effect = effect(task, &report);
    if effect == Effect::Nothing {
        return effect;
    }
    let status = Status::from(report.status);
    let ended_at = not_before_start(task, report.ended_at.map_or(now, |at| at.min(now)));
    task.last_event_at = Some(ended_at.max(task.last_activity()));
    task.cleanup_after = Some(ended_at + retention).max(task.cleanup_after);
    task.exit_code = report.exit_code;
    task.tail_lines = report.tail_lines.filter(|&lines| lines > 0);
    if let Some(tail) = &report.log_tail {
        task.log_tail = Some(tail.tail(LOG_TAIL));
    }
    if effect == Effect::Late {
        task.late_result = Some(LateResult {
            status,
            ended_at,
            summary: report.summary,
            format: report.format,
            error: report.error,
        });
    } else {
        task.status = status;
        // These two are our guesses, and the others the work's own word.
        task.restored &= matches!(status, Status::Lost | Status::TimedOut);
        task.cause = cause::of(&report, task.runtime);
        task.ended_at = Some(ended_at);
        task.terminal_outcome = report.terminal_outcome;
        task.terminal_summary = report.summary;
        task.format = report.format;
        task.error = report.error;
    }
    effect
}

/// How a task ends because `ancestor` was called off.
pub fn cancelled_with(ancestor: &Task) -> Finish {
    let id = ancestor.task_id.short();
    let why = match ancestor.status {
        Status::TimedOut => phrase!("stored-ancestor-timed-out", id = id),
        _ => phrase!("stored-ancestor-cancelled", id = id),
    };
    Finish::with_error(Ending::Cancelled, why)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{RuntimeKind, TaskId};

    #[test]
    fn a_success_can_be_corrected_once_and_no_end_comes_before_the_start() {
        let start = Timestamp::from_millis(5000);
        let mut task = Task::new(TaskId::random(), RuntimeKind::Cli, "a".into(), start);
        let effects = [
            Ending::Succeeded,
            Ending::Succeeded,
            Ending::Failed,
            Ending::Cancelled,
        ]
        .map(|ending| {
            end(
                &mut task,
                Finish::new(ending),
                Timestamp::default(),
                Duration::ZERO,
            )
        });
        assert_eq!(
            effects,
            [
                Effect::End,
                Effect::Nothing,
                Effect::Correct,
                Effect::Nothing
            ]
        );
        assert_eq!((task.status, task.ended_at), (Status::Failed, Some(start)));
    }
}
