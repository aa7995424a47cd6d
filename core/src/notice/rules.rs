//! Who is told first, how far the news of a task has got, and when its live card is due.

use std::time::Duration;

use super::{Hold, Kind, Notice, Stands, State, Track};
use crate::base::{MessageId, Timestamp, UserId};
use crate::channel::Capabilities;
use crate::task::{DeliveryStatus, NotifyPolicy, RuntimeKind, Task, Via};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Plan {
    Direct,
    /// To the agent, and after the deadline to the chat.
    HandOff,
    SessionOnly,
    Nobody,
}

/// The delivery table.
pub(crate) fn first_step(task: &Task, attached: bool, session_open: bool) -> Plan {
    let Some(target) = &task.conversation else {
        return if session_open {
            Plan::SessionOnly
        } else {
            Plan::Nobody
        };
    };
    let has_origin = task
        .requester_origin
        .as_ref()
        .is_some_and(|origin| origin.channel.is_some());
    let asked_in_dm = target.is_direct() && (has_origin || task.runtime == RuntimeKind::Subagent);
    match task.via {
        _ if !session_open => Plan::Direct,
        Some(Via::Direct) => Plan::Direct,
        Some(Via::Session) => Plan::HandOff,
        None if attached && !asked_in_dm => Plan::HandOff,
        None => Plan::Direct,
    }
}

/// What a new task shares with its siblings: one person asked for them together, and one reply can reach them all.
/// A task that no agent would be given has none.
pub(crate) fn sibling_key(task: &Task, parent: Option<&Task>) -> Option<String> {
    let message = task.asked_by_message();
    let own = message.filter(|_| message != parent.and_then(Task::asked_by_message));
    if parent.is_none() && own.is_none() || first_step(task, true, true) == Plan::Direct {
        return None;
    }
    let user = task.requester_user_id.as_ref().map(UserId::as_str);
    let parts = [
        parent.map(|parent| parent.task_id.to_string()),
        own.map(MessageId::as_str).or(user).map(String::from),
        Some(task.owner_key.as_ref()?.to_string()),
        task.conversation.as_ref().map(ToString::to_string),
        task.account_id().map(ToString::to_string),
    ];
    Some(parts.map(Option::unwrap_or_default).join(" "))
}

pub(crate) fn is_for_a_group(task: &Task) -> bool {
    task.conversation
        .as_ref()
        .is_some_and(|target| !target.is_direct())
}

/// An agent's output is for its parent to word, so a group gets title and status only.
pub(crate) fn is_brief(task: &Task) -> bool {
    is_for_a_group(task) && task.runtime.is_agent() && task.via != Some(Via::Direct)
}

/// Whether a warning, which is not worth an agent's turn, may go straight to the chat.
pub(crate) fn may_post_unasked(task: &Task) -> bool {
    task.conversation.is_some() && task.via != Some(Via::Session)
}

/// Queues the notice for its task's route, or holds it if there is none.
pub(crate) fn address(notice: &mut Notice, task: &Task, now: Timestamp) {
    notice.target.clone_from(&task.conversation);
    notice.account_id = task.account_id().cloned();
    match notice.target {
        Some(_) => notice.stands = Stands::Pending(now),
        None => notice.park(Hold::NoRoute, "there is no chat to send it to".into()),
    }
}

/// Queues it for the route as that now stands, on an operator's word.
pub(crate) fn readdress(notice: &mut Notice, task: &Task, now: Timestamp) {
    let was = (
        notice.state(),
        notice.target.clone(),
        notice.account_id.clone(),
    );
    address(notice, task, now);
    // A message that is still being tried in the same place keeps its words and nonce. Any other may have been a
    // digest, which names tasks that are no business of another chat.
    if was
        != (
            notice.state(),
            notice.target.clone(),
            notice.account_id.clone(),
        )
    {
        notice.nonce = None;
        notice.message = notice
            .message
            .take()
            .filter(|_| notice.kind() == Kind::Reply);
        notice.brief |= is_brief(task);
        (notice.escalated, notice.failing_since, notice.crashes) = (false, None, 0);
    }
}

/// The status that follows from a task's notices: the one most in need of attention, else the latest.
pub(super) fn status_of(notices: &[Notice]) -> DeliveryStatus {
    let worst = notices
        .iter()
        .filter_map(Notice::status)
        .max_by_key(|(rank, _)| *rank);
    worst.map_or(DeliveryStatus::NotApplicable, |(_, status)| status)
}

/// Progress that comes faster than this is coalesced.
const MIN_EDIT_INTERVAL: Duration = Duration::from_secs(3);

/// A quiet task's elapsed time is refreshed this often at first, and more rarely as it grows.
const MIN_TICK: Duration = Duration::from_secs(30);

pub(super) fn has_live_card(task: &Task) -> bool {
    task.is_active() && task.notify_policy == NotifyPolicy::StateChanges && !task.imported
}

/// Makes the card due, since its task has changed. Says whether that changed the card.
pub(super) fn outdate_card(card: &mut Notice, task: &Task, now: Timestamp) -> bool {
    let soonest = if task.is_active() {
        card.updated_at + MIN_EDIT_INTERVAL
    } else {
        now
    };
    let was_on = std::mem::replace(&mut card.track, track_of(card.message_id.is_some(), task));
    match card.state() {
        State::Sending => (card.outdated, card.track) = (true, was_on),
        State::Pending if card.failing_since.is_some() || card.due(now) <= soonest => {
            return card.track != was_on;
        }
        State::Pending | State::Sent => card.stands = Stands::Pending(soonest),
        _ => return false,
    }
    true
}

fn track_of(is_posted: bool, task: &Task) -> Track {
    match (is_posted, task.is_active()) {
        (false, _) => Track::FirstCards,
        (true, true) => Track::Edits,
        (true, false) => Track::LastEdits,
    }
}

/// After a card was posted or edited: when it is due again, if ever.
pub(crate) fn schedule_card(card: &mut Notice, task: &Task, now: Timestamp) {
    let delay = match (std::mem::take(&mut card.outdated), has_live_card(task)) {
        (true, true) => MIN_EDIT_INTERVAL,
        (true, false) => Duration::ZERO,
        (false, true) => MIN_TICK.max(task.elapsed(now) / 10),
        (false, false) => {
            card.stands = Stands::Sent;
            return;
        }
    };
    card.track = track_of(true, task);
    card.stands = Stands::Pending(now + delay);
}

/// Whether a card or a warning has nothing true left to say. A posted card is closed when its task ends, whatever the
/// policy has become.
pub(crate) fn is_overtaken(notice: &Notice, task: &Task, can: &Capabilities) -> bool {
    match notice.kind() {
        Kind::Card => {
            !can.edits || !has_live_card(task) && (notice.message_id.is_none() || task.is_active())
        }
        Kind::Stall => !task.is_active(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::TaskId;

    #[test]
    fn the_delivery_table() {
        for (chat, via, attached, session_open, expected) in [
            (Some("telegram:7"), None, true, true, Plan::Direct),
            (Some("telegram:-7"), None, true, true, Plan::HandOff),
            (Some("telegram:-7"), None, false, true, Plan::Direct),
            (
                Some("telegram:-7"),
                Some(Via::Direct),
                true,
                true,
                Plan::Direct,
            ),
            (
                Some("telegram:7"),
                Some(Via::Session),
                false,
                true,
                Plan::HandOff,
            ),
            (
                Some("telegram:7"),
                Some(Via::Session),
                true,
                false,
                Plan::Direct,
            ),
            (None, None, false, true, Plan::SessionOnly),
            (None, None, true, false, Plan::Nobody),
        ] {
            let mut task = Task::new(
                TaskId::random(),
                RuntimeKind::Subagent,
                "a".into(),
                Timestamp::default(),
            );
            (task.conversation, task.via) = (chat.map(|chat| chat.parse().unwrap()), via);
            assert_eq!(
                first_step(&task, attached, session_open),
                expected,
                "{chat:?} via {via:?}"
            );
        }
    }
}
