//! What a signal does to a task, which tasks are announced, and which speak for others. A signal that changes nothing is not an error.

use std::time::Duration;

use super::phase::{End, Phase};
use super::{
    Backing, DeliveryStatus, Ending, Finish, Handle, LateResult, NotifyPolicy, Outcome, Progress,
    RuntimeKind, Status, Task,
};
use crate::base::{Error, Result, Timestamp};
use crate::phrase;
use crate::text::cause::{self, Usual, evidence::GAP};
use crate::text::{self, Phrase, Text};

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
    if task.is_active() {
        return Ok(());
    }
    Err(Error::Refused(
        phrase!(
            "stored-already-ended",
            id = task.task_id.short(),
            status = task.status().as_str()
        )
        .into(),
    ))
}

/// A clock that steps back, or another machine's, must not make a negative duration.
fn not_before_start(task: &Task, at: Timestamp) -> Timestamp {
    at.max(task.started_at.unwrap_or(task.created_at))
}

pub(crate) fn start(task: &mut Task, now: Timestamp) {
    task.phase = Phase::Running(task.active().cloned().unwrap_or_default());
    if task.attempt.is_some() {
        // That was why the last attempt failed.
        task.progress_summary = None;
    }
    task.attempt = Some(task.attempt.unwrap_or(0).saturating_add(1));
    task.started_at = Some(now.max(task.created_at));
    task.last_event_at = task.started_at;
    renew(task, now);
}

/// Has the task wait for another attempt. Its timeout, its lease and its progress begin again with that.
pub(crate) fn requeue(task: &mut Task, reason: Option<Text>, now: Timestamp) {
    if task.status() == Status::Running {
        task.attempt.get_or_insert(1);
    }
    task.phase = Phase::Queued(task.active().cloned().unwrap_or_default());
    (task.started_at, task.last_event_at) = (None, Some(now.max(task.created_at)));
    (task.progress_summary, task.progress) = (reason, None);
    (task.gone_since, task.restored) = (None, false);
    // What ran it has let go of it, and is no evidence of anything now.
    task.backing.take_if(|it| matches!(it, Backing::Runtime(_)));
    if let Some(Backing::Lease { handle, .. }) = &mut task.backing {
        *handle = None;
    }
}

/// Says whether the progress differs from the last. Numbers stand until there are new ones, and are the words too if it
/// has none.
pub(crate) fn progress(task: &mut Task, report: Progress, now: Timestamp) -> bool {
    task.last_event_at = Some(not_before_start(task, now));
    renew(task, now);
    let figures = report.figures();
    let summary = report
        .summary
        .or_else(|| Some(figures.as_ref()?.to_string().into()));
    let figures = figures.or_else(|| task.progress.clone());
    let is_new = (&summary, &figures) != (&task.progress_summary, &task.progress);
    (task.progress_summary, task.progress) = (summary, figures);
    is_new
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
    match (task.status(), Status::from(report.status)) {
        _ if task.late_result().is_some() => Effect::Nothing,
        (Status::Queued | Status::Running, _) => Effect::End,
        (Status::Succeeded, Status::Failed | Status::TimedOut | Status::Cancelled) => {
            Effect::Correct
        }
        (Status::TimedOut, Status::Succeeded | Status::Failed) if was_in_time => Effect::Late,
        (Status::Lost, reported) if reported != Status::Lost => Effect::Late,
        _ => Effect::Nothing,
    }
}

/// `usual` is what its job printed when it last succeeded.
pub(crate) fn end(
    task: &mut Task,
    report: Finish,
    usual: &Usual,
    now: Timestamp,
    retention: Duration,
) -> Effect {
    let effect = effect(task, &report);
    if effect == Effect::Nothing {
        return effect;
    }
    let status = Status::from(report.status);
    let ended_at = not_before_start(task, report.ended_at.map_or(now, |at| at.min(now)));
    task.last_event_at = Some(ended_at.max(task.last_activity()));
    let mut found = None;
    if let Some(output) = &report.log_tail {
        task.log_tail = Some(output.tail(LOG_TAIL));
        (found, task.evidence) = match report.status {
            Ending::Failed => explained(output, usual),
            _ => (None, None),
        };
    }
    let earlier_cleanup = task.end().and_then(|end| end.cleanup_after);
    let mut end = End {
        status,
        at: ended_at,
        cleanup_after: Some(ended_at + retention).max(earlier_cleanup),
        cause: cause_of(&report, found, task.runtime),
        summary: report.summary,
        format: report.format,
        outcome: report.terminal_outcome,
        error: report.error,
        exit_code: report.exit_code,
        cancelled_by: report.cancelled_by,
        tail_lines: report.tail_lines.filter(|&lines| lines > 0),
        late_result: None,
        buttons: report.buttons,
        dismissed: false,
    };
    match task.end().filter(|_| effect == Effect::Late) {
        Some(guessed) => {
            let (summary, format, error) = (end.summary, end.format, end.error);
            end = End {
                late_result: Some(LateResult {
                    status,
                    ended_at,
                    summary,
                    format,
                    error,
                }),
                cleanup_after: end.cleanup_after,
                exit_code: end.exit_code,
                tail_lines: end.tail_lines,
                buttons: end.buttons,
                ..guessed.clone()
            }
        }
        // These two are our guesses, and the others the work's own word.
        None => task.restored &= matches!(status, Status::Lost | Status::TimedOut),
    }
    task.phase = Phase::Ended(end);
    effect
}

/// How a task ends because `ancestor` was called off.
pub fn cancelled_with(ancestor: &Task) -> Finish {
    let id = ancestor.task_id.short();
    let why = match ancestor.status() {
        Status::TimedOut => phrase!("stored-ancestor-timed-out", id = id),
        _ => phrase!("stored-ancestor-cancelled", id = id),
    };
    Finish::with_error(Ending::Cancelled, why)
}

/// The cause that a failure's `output` gives, and the evidence.
fn explained(output: &Text, usual: &Usual) -> (Option<String>, Option<Text>) {
    let output = output.map(text::inert);
    let explanation = cause::explain(&output, usual);
    let groups = (explanation.evidence.into_iter())
        .map(|lines| Text::join(lines.into_iter().map(|at| output.part(at)), "\n"));
    let evidence = Text::join(groups, &format!("\n{GAP}\n"));
    (
        explanation.cause,
        Some(evidence).filter(|it| !it.is_empty()),
    )
}

/// The cause of the ending in `report`, for which one may have been `found` in the output. Work that was stopped has
/// none: its last error is not why it ended.
fn cause_of(report: &Finish, found: Option<String>, runtime: RuntimeKind) -> Option<Text> {
    if report.status != Ending::Failed {
        return None;
    }
    let given = report
        .cause
        .as_ref()
        .map(|cause| cause.excerpt(cause::LENGTH));
    // An agent's transcript quotes the errors of whatever it worked on.
    let found = found.filter(|_| runtime != RuntimeKind::Acp);
    given
        .or_else(|| sudden_death(report.exit_code?).map(Into::into))
        .or(found.map(Into::into))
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

/// A task with no requester, no route and a policy that nobody chose has no one to tell.
pub(crate) fn is_announced(task: &Task) -> bool {
    let has_audience = task.owner_key.is_some() || task.route.is_some();
    let was_chosen = task.notify_policy != task.runtime.default_policy();
    !task.imported && task.notify_policy != NotifyPolicy::Silent && (has_audience || was_chosen)
}

pub(crate) fn status_while_active(task: &Task) -> DeliveryStatus {
    if is_announced(task) {
        DeliveryStatus::Pending
    } else {
        DeliveryStatus::NotApplicable
    }
}

/// Whether the task's policy wants this ending told, whatever its job did before.
pub(crate) fn wants_its_end_told(task: &Task) -> bool {
    task.notify_policy != NotifyPolicy::FailuresOnly || task.needs_attention()
}

/// Whether `ancestor` may speak for `descendant`.
pub(crate) fn speaks_for(ancestor: &Task, descendant: &Task) -> bool {
    ancestor.gathers() && have_one_audience(ancestor, descendant)
}

/// Whoever hears of a task that gathers wants to hear of its descendants, even of those that would be silent by default.
pub(crate) fn follow_gatherer(new: &mut Task, ancestors: &[Task]) {
    if let Some(gatherer) = ancestors.iter().find(|it| speaks_for(it, new)) {
        new.notify_policy = match gatherer.notify_policy {
            NotifyPolicy::StateChanges => NotifyPolicy::DoneOnly,
            policy => policy,
        };
        new.delivery_status = status_while_active(new);
    }
}

/// Whether the notice of an ancestor that was called off also tells of this task, which is cancelled with it. One that
/// gathers has others' results to tell, and so does not leave it at that.
pub(crate) fn cancels_aloud(ancestor: &Task, descendant: &Task) -> bool {
    ancestor.delivery_status == DeliveryStatus::Pending
        && !descendant.gathers()
        && have_one_audience(ancestor, descendant)
}

/// Whether `descendant` was cancelled along with `ancestor`, and is counted in that one's notice.
pub(crate) fn went_with(ancestor: &Task, descendant: &Task) -> bool {
    ancestor.status().is_called_off()
        && descendant.status() == Status::Cancelled
        && was_waited_for(ancestor, descendant)
        && is_announced(descendant)
        && have_one_audience(ancestor, descendant)
}

/// A task that reports to another chat, or through another bot, speaks for itself.
fn have_one_audience(one: &Task, other: &Task) -> bool {
    (&one.conversation, one.account_id()) == (&other.conversation, other.account_id())
        && (one.conversation.is_some() || one.owner_key == other.owner_key)
}

/// Whether a descendant that owes no notice is in its ancestor's all the same, which has waited for it.
pub(crate) fn was_waited_for(ancestor: &Task, descendant: &Task) -> bool {
    descendant
        .ended_at()
        .is_none_or(|end| Some(end) >= ancestor.ended_at())
}

/// No success mark stands over a descendant that needs attention, even one that was silent or has been told of. Says
/// whether that changed the ancestor.
pub(crate) fn share_trouble(ancestor: &mut Task, descendants: &[Task]) -> bool {
    let is_changed = ancestor.went_well() && descendants.iter().any(Task::needs_attention);
    if let Some(end) = ancestor.end_mut().filter(|_| is_changed) {
        end.outcome = Some(Outcome::Blocked);
    }
    is_changed
}

/// What it said while its descendants were at work was not its result.
pub(crate) fn demote_summary(ancestor: &mut Task) {
    let summary = ancestor.end_mut().and_then(End::take_plain_summary);
    ancestor.progress_summary = summary.or(ancestor.progress_summary.take());
}

pub(super) fn bytes_kept(task: &Task) -> u64 {
    let kept = task.attachments().iter().filter(|file| file.kept);
    kept.filter_map(|file| file.size).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::TaskId;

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
                &Usual::default(),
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
        assert_eq!(
            (task.status(), task.ended_at()),
            (Status::Failed, Some(start))
        );
    }
}
