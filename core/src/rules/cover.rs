//! A task that gathers speaks for its descendants: one notice, after they have ended.

use super::{owing, wording};
use crate::model::{DeliveryStatus, NotifyPolicy, Outcome, Status, Task, Text, limits};

/// Whether `ancestor` may speak for `descendant`.
pub(crate) fn speaks_for(ancestor: &Task, descendant: &Task) -> bool {
    ancestor.gathers() && have_one_audience(ancestor, descendant)
}

/// Whoever asks a task to gather wants to hear of its descendants, even of those that would be silent by default.
pub(crate) fn follow_gatherer(new: &mut Task, ancestors: &[Task]) {
    let was_asked_to = |it: &&Task| it.gather == Some(true) && speaks_for(it, new);
    if let Some(gatherer) = ancestors.iter().find(was_asked_to) {
        new.notify_policy = match gatherer.notify_policy {
            NotifyPolicy::StateChanges => NotifyPolicy::DoneOnly,
            policy => policy,
        };
        new.delivery_status = owing::status_while_active(new);
    }
}

/// Whether the notice of an ancestor that was called off also tells of this task, which is cancelled with it. One that
/// gathers has others' results to tell, and so does not leave it at that.
pub(crate) fn cancels_aloud(ancestor: &Task, descendant: &Task) -> bool {
    ancestor.delivery_status == DeliveryStatus::Pending
        && !descendant.gathers()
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
        .ended_at
        .is_none_or(|end| Some(end) >= ancestor.ended_at)
}

/// What it said while its descendants were at work was not its result.
pub(crate) fn demote_summary(ancestor: &mut Task) {
    ancestor.progress_summary = ancestor
        .take_plain_summary()
        .or(ancestor.progress_summary.take());
}

/// Puts the descendants' output into the task's own summary, so that the notice and `show` agree. If one needs
/// attention, so does the task, even in a notice with no details.
pub(crate) fn take_in(ancestor: &mut Task, mut descendants: Vec<Task>) {
    if descendants.is_empty() {
        return;
    }
    if ancestor.status == Status::Succeeded && descendants.iter().any(Task::needs_attention) {
        ancestor.terminal_outcome = Some(Outcome::Blocked);
    }
    descendants.sort_by_key(|other| (!other.needs_attention(), other.ended_at));
    let mut lines: Vec<Text> = descendants.iter().map(wording::outcome_line).collect();
    lines.extend(ancestor.take_plain_summary());
    ancestor.terminal_summary = Some(Text::join(lines, "\n").part(0..limits::TEXT));
}
