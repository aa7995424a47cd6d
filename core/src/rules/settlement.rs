//! What a platform's answer means for the notices that were sent, and for their account.

use std::time::Duration;

use super::backoff;
use crate::model::{
    Account, AccountState, Bucket, Delivery, Health, Hold, Image, Kind, Message, MessageId,
    SendError, Sent, Settings, State, Target, TaskId, Timestamp, text,
};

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

/// Whether the platform may show the notice twice if it is sent again now.
pub(crate) fn may_repeat(notice: &Delivery, nonce_window: Duration, now: Timestamp) -> bool {
    let is_deduplicated = |since| notice.nonce.is_some() && now.since(since) < nonce_window;
    notice.message_id.is_none()
        && notice
            .uncertain_since
            .is_some_and(|since| !is_deduplicated(since))
}

/// The attempt that was under way may have been posted. A notice's `due_at` is then when it began.
pub(crate) fn doubt(notice: &mut Delivery) {
    notice.uncertain_since = notice.uncertain_since.or(notice.due_at);
}

/// A notice has one try as the caption of its file. After that the text goes alone, and the file follows it. Says
/// whether it had one.
pub(crate) fn part_from_file(notice: &mut Delivery) -> bool {
    notice.kind.tells_the_result() && notice.file.take().is_some()
}

/// A sender died while it worked on the notice.
pub(crate) fn crashed_on(notice: &mut Delivery, now: Timestamp) {
    notice.crashes += 1;
    if notice.crashes >= MAX_CRASHES {
        let reason = "taskbell crashed twice while it worked on this notice; please report that";
        notice.park(Hold::Refused, reason.into());
    } else if notice.state == State::Pending {
        // By itself, so that a second crash is blamed on no other notice.
        notice.due_at = Some(now + backoff::back_off(MIN_BACKOFF, MAX_BACKOFF, 2));
    }
}

pub(crate) fn confirm(notice: &mut Delivery, sent: &Sent) {
    notice.enter(State::Sent, None);
    (notice.message_id, notice.message, notice.failing_since) =
        (Some(sent.message_id.clone()), None, None);
    if notice.kind == Kind::Card {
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
        first: Option<&Delivery>,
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
                + backoff::back_off(
                    MIN_BACKOFF,
                    MAX_BACKOFF,
                    first.map_or(0, |notice| notice.attempts),
                ),
            now,
        }
    }

    /// `current` is the attempt's target under the name that the ledger now has for its chat.
    pub fn apply(&self, notice: &mut Delivery, current: &Target) {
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
                return notice.enter(State::Pending, Some(due));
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
        notice.enter(State::Pending, Some(due));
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
pub(crate) fn has_failed(notice: &Delivery) -> bool {
    notice.is_outstanding() && (notice.escalated || notice.state == State::Held)
}
