//! The pace of sending, whom a message pings, what a platform's answer means, and what an operator may retry or dismiss.

use std::time::Duration;

use super::Redirect;
use crate::base::{self, MessageId, TaskId, Timestamp, UserId};
use crate::channel::{AccountState, Capabilities, Health, Pace, SendError, Sent};
use crate::message::{Image, Mention, Message};
use crate::notice::{Hold, Kind, Notice, Says, Stands, State, Track};
use crate::route::{Account, Target};
use crate::settings::{AccountSettings, Settings};
use crate::task::{DeliveryStatus, Task, audience};
use crate::text;

/// How much of its [`Pace`] one chat, or a whole account, has used. It is stored, because senders take turns.
#[derive(Default)]
pub(crate) struct Bucket {
    pub account: String,
    /// Empty for the whole account.
    pub chat: String,
    pub drained_at: Timestamp,
    /// The platform's retry-after.
    pub paused_until: Timestamp,
    /// A pause after a refused token, which the next sender lifts since its token may differ.
    pub refused_until: Timestamp,
    pub updated_at: Timestamp,
}

/// When a message may pass `bucket`. A file leaves the last of a burst to the notices, and a card all of it.
pub(super) fn opens_at(bucket: &Bucket, pace: Pace, track: Track) -> Timestamp {
    let burst = match track {
        Track::Notices => pace.burst.saturating_sub(1),
        Track::Files => pace.burst.saturating_sub(2),
        _ => 0,
    };
    (bucket.drained_at - pace.interval.saturating_mul(burst))
        .max(bucket.paused_until)
        .max(bucket.refused_until)
}

pub(super) fn pass(bucket: &mut Bucket, pace: Pace, now: Timestamp) {
    bucket.drained_at = bucket.drained_at.max(now) + pace.interval;
}

pub(super) fn of_chat(chat: &Target, can: &Capabilities) -> Pace {
    if chat.is_direct() {
        can.direct_pace
    } else {
        can.group_pace
    }
}

/// The one user whom a notice of this `kind` pings in `target`.
pub(super) fn pinged<'a>(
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
    let is_same_platform =
        audience::asked_in(task).is_none_or(|asked| asked.platform() == target.platform());
    (task.requester_user_id.as_ref()).filter(|user| {
        is_wanted
            && !target.platform().is_nobody(user)
            && (kind.tells_the_result() || kind == Kind::Question)
            && !target.is_direct()
            && is_same_platform
    })
}

/// The message that a notice in `target` answers. `asked_now` is today's name for [`asked_in`].
///
/// A message's id holds only in its own chat and for its own bot. A DM's two names are one chat, while a group that
/// moved has left its messages behind.
pub(super) fn answered<'a>(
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

const MIN_BACKOFF: Duration = Duration::from_secs(1);

const MAX_BACKOFF: Duration = Duration::from_secs(60);

const MAX_REASON: usize = 500;

/// Once may have been chance.
const MAX_CRASHES: u32 = 2;

/// One call to a platform.
pub(crate) struct Attempt {
    /// The row of the notice, or of the first that the message stands for.
    pub notice: i64,
    pub account: Account,
    pub target: Target,
    pub message: Message,
    pub nonce: String,
    /// The message to edit, in place of posting a new one.
    pub edits: Option<MessageId>,
    /// The file to send, which `message` is the caption of.
    pub file: Option<Enclosure>,
    /// Whether a wait that the platform asks for holds back this message alone.
    pub waits_alone: bool,
}

/// Names the copy of one of a task's files, or of its log.
pub(crate) struct Enclosure {
    pub task: TaskId,
    pub name: String,
    pub image: Option<Image>,
    pub is_log: bool,
}

/// What to try, in turn, when `message` is refused. The message that asked may be gone, the bot may lack the right to
/// answer one, or the platform may not like a host's link.
pub(super) fn plainer_forms(message: &Message, budget: usize) -> Vec<Message> {
    let unattached = |message: &Message| {
        let mut addressee = message.addressee().clone();
        addressee.reply_to.take()?;
        Some(message.clone().addressed(addressee))
    };
    let bare = (message.has_host_buttons()).then(|| message.clone().without_host_buttons(budget));
    let forms = [
        unattached(message),
        bare.clone(),
        bare.as_ref().and_then(unattached),
    ];
    forms.into_iter().flatten().collect()
}

/// Whether the platform may show the notice twice if it is sent again now.
pub(super) fn may_repeat(notice: &Notice, nonce_window: Duration, now: Timestamp) -> bool {
    let is_deduplicated = |since| notice.nonce.is_some() && now.since(since) < nonce_window;
    notice.message_id.is_none()
        && notice
            .uncertain_since
            .is_some_and(|since| !is_deduplicated(since))
}

/// The attempt that was under way may have been posted.
pub(super) fn doubt(notice: &mut Notice) {
    if let Stands::Sending(since) = notice.stands {
        notice.uncertain_since.get_or_insert(since);
    }
}

/// A notice has one try as the caption of its file. After that the text goes alone, and the file follows it. Says
/// whether it had one.
pub(super) fn part_from_file(notice: &mut Notice) -> bool {
    match &mut notice.says {
        Says::Result { caption_of, .. } => caption_of.take().is_some(),
        _ => false,
    }
}

/// A sender died while it worked on the notice.
pub(super) fn crashed_on(notice: &mut Notice, now: Timestamp) {
    notice.crashes += 1;
    if notice.crashes >= MAX_CRASHES {
        let reason = "taskbell crashed twice while it worked on this notice; please report that";
        notice.park(Hold::Refused, reason.into());
    } else if notice.state() == State::Pending {
        // By itself, so that a second crash is blamed on no other notice.
        notice.stands = Stands::Pending(now + base::back_off(MIN_BACKOFF, MAX_BACKOFF, 2));
    }
}

pub(super) fn confirm(notice: &mut Notice, sent: &Sent) {
    notice.stands = Stands::Sent;
    (notice.message_id, notice.message, notice.failing_since) =
        (Some(sent.message_id.clone()), None, None);
    if notice.kind() == Kind::Card {
        // An edit that keeps working must not start its next back-off from the top.
        notice.attempts = 1;
    }
}

/// A failed attempt. The notices of one digest share it, so that they are tried again together.
pub(crate) struct Setback<'a> {
    attempt: &'a Attempt,
    error: &'a SendError,
    pub reason: String,
    failing_since: Timestamp,
    retry_at: Timestamp,
    now: Timestamp,
}

/// Notices that now count as failed, though they go on being tried.
pub(crate) struct Escalation<'a> {
    /// `None` is every conversation of the account.
    pub only_in: Option<&'a Target>,
    pub made_by: Timestamp,
}

impl<'a> Setback<'a> {
    pub fn new(
        attempt: &'a Attempt,
        error: &'a SendError,
        first: Option<&Notice>,
        settings: &Settings,
        now: Timestamp,
    ) -> Self {
        Self {
            attempt,
            error,
            reason: text::head(
                &text::one_line(&settings.redactor.redact(&error.to_string())),
                MAX_REASON,
            ),
            failing_since: first.and_then(|notice| notice.failing_since).unwrap_or(now),
            retry_at: now
                + base::back_off(
                    MIN_BACKOFF,
                    MAX_BACKOFF,
                    first.map_or(0, |notice| notice.attempts),
                ),
            now,
        }
    }

    /// `current` is the attempt's target under the name that the ledger now has for its chat.
    pub fn apply(&self, notice: &mut Notice, current: &Target) {
        notice.note_failure(self.now, self.reason.clone());
        let had_a_file = part_from_file(notice);
        let due = match self.error {
            SendError::Permanent(_) if had_a_file => self.now,
            SendError::Permanent(_) => return notice.park(Hold::Refused, self.reason.clone()),
            SendError::Moved(_) => {
                (notice.target, notice.message_id) = (Some(current.clone()), None);
                let due = if *current == self.attempt.target {
                    self.retry_at
                } else {
                    self.now
                };
                notice.stands = Stands::Pending(due);
                return;
            }
            SendError::Wait(wait) | SendError::WaitEverywhere(wait) => {
                notice.attempts = notice.attempts.saturating_sub(1);
                if self.attempt.waits_alone {
                    self.now + *wait
                } else {
                    self.now
                }
            }
            SendError::Uncertain(_) => {
                doubt(notice);
                self.retry_at
            }
            _ => self.retry_at,
        };
        (notice.failing_since, notice.last_error) =
            (Some(self.failing_since), Some(self.reason.clone()));
        notice.stands = Stands::Pending(due);
    }

    /// Closes the bucket of the chat or of the account, if the answer calls for that. Says whether it did.
    pub fn pause(&self, chat: &mut Bucket, account: &mut Bucket) -> bool {
        match self.error {
            SendError::Wait(wait) if !self.attempt.waits_alone => {
                chat.paused_until = self.now + *wait
            }
            SendError::WaitEverywhere(wait) => account.paused_until = self.now + *wait,
            SendError::BadCredentials(_) => account.refused_until = self.now + MAX_BACKOFF,
            _ => return false,
        }
        true
    }

    pub fn has_lasted(&self, time: Duration) -> bool {
        self.now.since(self.failing_since) >= time
    }

    /// After a refused token, all of the account's notices. After `escalate_after` of any other trouble, those that
    /// have waited that long in the conversation. One file's trouble says nothing of the rest.
    pub fn escalation(&self, escalate_after: Duration) -> Option<Escalation<'a>> {
        match self.error {
            SendError::BadCredentials(_) => Some(Escalation {
                only_in: None,
                made_by: self.now,
            }),
            _ if !self.has_lasted(escalate_after) || self.attempt.file.is_some() => None,
            _ => Some(Escalation {
                only_in: Some(&self.attempt.target),
                made_by: self.now - escalate_after,
            }),
        }
    }

    /// What it says about the account, if anything.
    pub fn health(&self) -> Option<Health> {
        let state = match self.error {
            SendError::BadCredentials(_) => AccountState::BadCredentials,
            SendError::Transient(_) | SendError::Uncertain(_) => AccountState::Degraded,
            _ => return None,
        };
        Some(Health::because(state, &self.reason))
    }
}

/// Whether the notice's session should hear that its chat could not be told.
pub(super) fn has_failed(notice: &Notice) -> bool {
    notice.is_outstanding() && (notice.escalated || notice.state() == State::Held)
}

pub(super) fn can_be_dismissed(task: &Task) -> bool {
    let is_flagged = task.is_flagged_lost() || task.delivery_status == DeliveryStatus::Failed;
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
pub(super) fn needs_retry(task: &Task, redirect: &Redirect) -> bool {
    let is_stranded = redirect.to.is_some() && task.conversation.is_none();
    task.is_undelivered() && (task.delivery_status == DeliveryStatus::Failed || is_stranded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_one_by_one() {
        let (mut bucket, pace) = (Bucket::default(), Pace::new(3, Duration::from_secs(2)));
        let sent_at = [(); 5].map(|()| {
            let now = opens_at(&bucket, pace, Track::Notices);
            pass(&mut bucket, pace, now);
            now.as_millis()
        });
        assert_eq!(sent_at, [0, 0, 0, 2000, 4000]);
    }
}
