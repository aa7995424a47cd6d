//! Whether a notice goes to the chat or to the agent.

use crate::model::{
    Delivery, Hold, Kind, MessageId, RuntimeKind, State, Task, Timestamp, UserId, Via,
};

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
pub(crate) fn address(notice: &mut Delivery, task: &Task, now: Timestamp) {
    notice.target.clone_from(&task.conversation);
    notice.account_id = task.account_id().cloned();
    match notice.target {
        Some(_) => notice.enter(State::Pending, Some(now)),
        None => notice.park(Hold::NoRoute, "there is no chat to send it to".into()),
    }
}

/// Queues it for the route as that now stands, on an operator's word.
pub(crate) fn readdress(notice: &mut Delivery, task: &Task, now: Timestamp) {
    let was = (
        notice.state,
        notice.target.clone(),
        notice.account_id.clone(),
    );
    address(notice, task, now);
    // A message that is still being tried in the same place keeps its words and nonce. Any other may have been a
    // digest, which names tasks that are no business of another chat.
    if was
        != (
            notice.state,
            notice.target.clone(),
            notice.account_id.clone(),
        )
    {
        notice.nonce = None;
        notice.message = notice.message.take().filter(|_| notice.kind == Kind::Reply);
        notice.brief |= is_brief(task);
        (notice.escalated, notice.failing_since, notice.crashes) = (false, None, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TaskId;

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
