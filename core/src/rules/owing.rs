//! Which tasks owe a notice, and how far the news of one has got.

use crate::model::{Delivery, DeliveryStatus, NotifyPolicy, Redirect, Status, Task};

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

/// The status that follows from a task's notices: the one most in need of attention, else the latest.
pub(crate) fn status_of(notices: &[Delivery]) -> DeliveryStatus {
    let worst = notices
        .iter()
        .filter_map(Delivery::status)
        .max_by_key(|(rank, _)| *rank);
    worst.map_or(DeliveryStatus::NotApplicable, |(_, status)| status)
}

/// Whether the task's policy wants this ending told, whatever its job did before.
pub(crate) fn wants_its_end_told(task: &Task) -> bool {
    task.notify_policy != NotifyPolicy::FailuresOnly || task.needs_attention()
}

/// What an ending does to its job's streak of failures.
pub(crate) enum Fortune {
    Fails,
    /// A success that is announced under any policy ends the run of failures.
    Succeeds,
    Unchanged,
}

pub(crate) fn fortune(task: &Task) -> Fortune {
    match (task.needs_attention(), task.notify_policy, task.status) {
        (true, NotifyPolicy::FailuresOnly, _) => Fortune::Fails,
        (false, _, Status::Succeeded) => Fortune::Succeeds,
        _ => Fortune::Unchanged,
    }
}

pub(crate) fn can_be_dismissed(task: &Task) -> bool {
    let is_flagged = task.status == Status::Lost && !task.dismissed
        || task.delivery_status == DeliveryStatus::Failed;
    task.is_undelivered() || is_flagged
}

/// Whether `dismiss --all` takes the task. It leaves alone what is still on its way to a chat.
pub(crate) fn is_stuck(task: &Task) -> bool {
    // A hand-off that has a route ends in the chat, whatever the agent does.
    let is_on_its_way = task.delivery_status == DeliveryStatus::Pending
        || task.delivery_status == DeliveryStatus::SessionQueued && task.conversation.is_some();
    can_be_dismissed(task) && !(task.is_undelivered() && is_on_its_way)
}

/// Whether `retry --all` takes the task.
pub(crate) fn needs_retry(task: &Task, redirect: &Redirect) -> bool {
    let is_stranded = redirect.to.is_some() && task.conversation.is_none();
    task.is_undelivered() && (task.delivery_status == DeliveryStatus::Failed || is_stranded)
}
