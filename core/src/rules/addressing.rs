//! Whom a notice pings, and which message it answers.

use crate::model::{AccountSettings, Kind, Mention, MessageId, Target, Task, UserId};

/// An id that is nobody's makes no requester.
pub(crate) fn drop_nobody(task: &mut Task) {
    let asked = asked_in(task).or_else(|| task.route.as_ref()?.target());
    (task.requester_user_id).take_if(|user| asked.is_some_and(|it| it.platform().is_nobody(user)));
}

/// What a task starts in its own conversation was asked for by the same person.
pub(crate) fn inherit(task: &mut Task, parent: &Task) {
    if task.requester_user_id.is_none() && task.conversation == parent.conversation {
        task.requester_user_id.clone_from(&parent.requester_user_id);
        task.mention = task.mention.or(parent.mention);
    }
}

/// The one user whom a notice of this `kind` pings in `target`.
pub(crate) fn pinged<'a>(
    task: &'a Task,
    kind: Kind,
    target: &Target,
    account: &AccountSettings,
) -> Option<&'a UserId> {
    let is_wanted = match task.mention.unwrap_or(account.mention) {
        Mention::Always => true,
        Mention::Failures => task.needs_attention() || kind == Kind::Question,
        Mention::Never => false,
    };
    // A notice can be redirected, and on another platform the id would be somebody else's.
    let is_same_platform = asked_in(task).is_none_or(|asked| asked.platform() == target.platform());
    (task.requester_user_id.as_ref()).filter(|user| {
        is_wanted
            && !target.platform().is_nobody(user)
            && (kind.tells_the_result() || kind == Kind::Question)
            && !target.is_direct()
            && is_same_platform
    })
}

/// The conversation that the caller named, under the name that it used.
pub(crate) fn asked_in(task: &Task) -> Option<Target> {
    task.requester_origin.as_ref()?.target()
}

/// The message that a notice in `target` answers. `asked_now` is today's name for [`asked_in`].
///
/// A message's id holds only in its own chat and for its own bot. A DM's two names are one chat, while a group that
/// moved has left its messages behind.
pub(crate) fn answered<'a>(
    task: &'a Task,
    asked_now: &Target,
    target: &Target,
    account: &AccountSettings,
) -> Option<&'a MessageId> {
    let origin = task.requester_origin.as_ref()?;
    let is_same_bot = (origin.account_id.as_ref()).is_none_or(|id| *id == account.account.id);
    let is_same_chat =
        asked_now == target && (target.is_direct() || origin.target().as_ref() == Some(target));
    (origin.reply_to_id.as_ref()).filter(|_| is_same_bot && is_same_chat)
}
