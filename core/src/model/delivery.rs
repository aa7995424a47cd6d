//! A notice: one thing that is to be said about a task.

use serde::{Deserialize, Serialize};

use super::clock::Timestamp;
use super::ids::{AccountId, MessageId, QuestionId, TaskId};
use super::macros::named_enum;
use super::message::Message;

use super::query::Lookup;
use super::states::DeliveryStatus;
use super::target::Target;

named_enum! {
    /// What a notice is about.
    pub enum Kind as "kind of notice" {
        /// How the task ended.
        Result = "result",
        /// A failing job has succeeded again.
        Recovery = "recovery",
        /// A success turned out not to be one.
        Correction = "correction",
        /// A lost task's result arrived.
        LateResult = "late_result",
        /// The agent's own words, or a part of them.
        Reply = "reply",
        /// A running task has gone quiet.
        Stall = "stall",
        /// The one message that is edited as the task runs.
        Card = "card",
        /// A question, which is edited once it has closed.
        Question = "question",
        /// One of the task's files, or word of those that were left out.
        File = "file",
        /// The task's whole log, for a chat that asked.
        Log = "log",
        /// A failure of a job that keeps failing and recovering.
        Flapping = "flapping",
    }
}

impl Kind {
    /// Whether the notice is owed until it is confirmed. The others are overtaken by the task's end.
    pub(crate) fn is_owed(self) -> bool {
        !matches!(self, Self::Stall | Self::Card | Self::Question | Self::Log)
    }

    /// Whether it says how the task ended, in our words or an agent's.
    pub(crate) fn tells_the_result(self) -> bool {
        self.is_owed() && self != Self::File
    }
}

named_enum! {
    /// Where a notice stands.
    pub enum State as "state of a notice" {
        /// No sender has taken it up yet.
        New = "new",
        /// It waits for the descendants that its task speaks for.
        Draining = "draining",
        /// An ancestor's notice is to include it.
        Covered = "covered",
        /// It waits for the agent.
        Session = "session",
        /// The agent has passed over it in silence, and is to answer for it when its last sibling ends.
        PassedOver = "passed_over",
        /// It is part of another task's message, which is on its way.
        Included = "included",
        /// It waits for its turn, or for another attempt.
        Pending = "pending",
        /// An attempt is under way.
        Sending = "sending",
        /// The platform or the agent confirmed it.
        Sent = "sent",
        /// It cannot go until someone acts; the last error says why.
        Held = "held",
        /// An operator gave it up.
        Dismissed = "dismissed",
        /// It was overtaken, or could not go and is not owed; the last error may say why.
        Dropped = "dropped",
    }
}

named_enum! {
    /// Which of its conversation's queues a notice waits in. Where they share a pace, they are served in this order.
    #[derive(Default)]
    pub(crate) enum Track as "track" {
        /// Results, questions and warnings.
        #[default]
        Notices = "notices",
        Files = "files",
        /// Files that have failed for so long that the others pass them.
        Stragglers = "stragglers",
        FirstCards = "first_cards",
        /// The edits that close cards.
        LastEdits = "last_edits",
        Edits = "edits",
    }
}

impl Track {
    /// The one that a new notice starts in.
    pub(crate) fn of(kind: Kind) -> Self {
        match kind {
            Kind::Card => Self::FirstCards,
            Kind::File | Kind::Log => Self::Files,
            _ => Self::Notices,
        }
    }

    /// Whether its next message waits for one of `other` that is on its way to the same conversation. New text keeps
    /// its order, and no text waits for an upload or an edit.
    pub(crate) fn waits_for(self, other: Self) -> bool {
        self == other || matches!(other, Self::Notices | Self::FirstCards)
    }
}

named_enum! {
    /// Why a notice is held.
    pub(crate) enum Hold as "hold" {
        Refused = "refused",
        NoAccount = "no_account",
        NoRoute = "no_route",
        Unreadable = "unreadable",
    }
}

/// One notice about a task, and what became of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Delivery {
    #[serde(skip)]
    pub(crate) id: i64,
    /// The task that it is about.
    pub task_id: TaskId,
    /// What it is about.
    pub kind: Kind,
    /// The question that it puts.
    pub question_id: Option<QuestionId>,
    /// The name of the file that it sends, or that it is the caption of.
    pub file: Option<String>,
    /// Where it stands.
    pub state: State,
    /// The conversation, once it is to go there directly.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub target: Option<Target>,
    /// The account that sends it.
    pub account_id: Option<AccountId>,
    /// How often it was tried. Being told to wait does not count.
    pub attempts: u32,
    /// When it became owed.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// When it is next looked at.
    pub due_at: Option<Timestamp>,
    /// The platform's id for the message.
    pub message_id: Option<MessageId>,
    /// Why the last unsuccessful attempt failed, or why it is held.
    pub last_error: Option<String>,
    /// The start of the first attempt that may have been posted.
    pub uncertain_since: Option<Timestamp>,
    /// Its last attempts that failed, oldest first.
    pub failed_attempts: Option<FailedAttempts>,
    #[serde(skip)]
    pub(crate) track: Track,
    /// How often a sender has crashed while it worked on this.
    #[serde(skip)]
    pub(crate) crashes: u32,
    #[serde(skip)]
    pub(crate) failing_since: Option<Timestamp>,
    /// It counts as failed, though it is still being tried.
    #[serde(skip)]
    pub(crate) escalated: bool,
    /// It gives title and status only.
    #[serde(skip)]
    pub(crate) brief: bool,
    /// Its task changed while it was being sent: a card's or a question's state, or a notice's route.
    #[serde(skip)]
    pub(crate) outdated: bool,
    #[serde(skip)]
    pub(crate) hold: Option<Hold>,
    /// How many runs failed before this recovery.
    #[serde(skip)]
    pub(crate) failures: Option<u32>,
    /// The ancestor or sibling whose message stands for it, or is to.
    #[serde(skip)]
    pub(crate) told_by: Option<TaskId>,
    #[serde(skip)]
    pub(crate) nonce: Option<String>,
    #[serde(skip)]
    pub(crate) message: Option<Message>,
}

/// Up to 20 attempts to send a notice.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailedAttempts(Vec<FailedAttempt>);

impl std::ops::Deref for FailedAttempts {
    type Target = [FailedAttempt];

    fn deref(&self) -> &[FailedAttempt] {
        &self.0
    }
}

/// An attempt that the platform did not confirm.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FailedAttempt {
    /// When it failed.
    pub at: Timestamp,
    /// Why.
    pub error: String,
}

impl Delivery {
    pub(crate) fn note_failure(&mut self, at: Timestamp, error: String) {
        const KEPT: usize = 20;
        let FailedAttempts(attempts) = self.failed_attempts.get_or_insert_default();
        attempts.push(FailedAttempt { at, error });
        attempts.drain(..attempts.len().saturating_sub(KEPT));
    }

    pub(crate) fn enter(&mut self, state: State, due_at: Option<Timestamp>) {
        (self.state, self.due_at, self.hold) = (state, due_at, None);
    }

    /// Leaves it to the message about `teller`.
    pub(crate) fn leave_to(&mut self, teller: &TaskId, state: State) {
        self.enter(state, None);
        self.last_error = Some(format!(
            "it is part of the notice for task {}",
            teller.short()
        ));
        self.told_by = Some(teller.clone());
    }

    /// Stops trying. Only a notice that is owed stays in view.
    pub(crate) fn park(&mut self, hold: Hold, reason: String) {
        self.enter(
            if self.kind.is_owed() {
                State::Held
            } else {
                State::Dropped
            },
            None,
        );
        (self.hold, self.last_error) = (Some(hold), Some(reason));
    }

    /// When it is due. One saved at a time that has not come yet saw the clock step back, and is due at once.
    pub(crate) fn due(&self, now: Timestamp) -> Timestamp {
        self.due_at
            .filter(|_| self.updated_at <= now)
            .unwrap_or(now)
    }

    /// Whether its words are still to be chosen, so that it will tell of the task as it then stands.
    pub(crate) fn is_unwritten(&self) -> bool {
        matches!(self.state, State::New | State::Draining | State::Pending)
            && self.message.is_none()
    }

    /// The status that it alone would give its task, ranked by how much attention that needs.
    pub(crate) fn status(&self) -> Option<(u8, DeliveryStatus)> {
        Some(match self.state {
            _ if !self.kind.is_owed() => return None,
            State::Held if self.hold == Some(Hold::NoRoute) => (4, DeliveryStatus::ParentMissing),
            State::Held => (5, DeliveryStatus::Failed),
            State::Pending | State::Sending if self.escalated => (5, DeliveryStatus::Failed),
            State::New | State::Draining | State::Included | State::Pending | State::Sending => {
                (3, DeliveryStatus::Pending)
            }
            State::Session | State::PassedOver => (2, DeliveryStatus::SessionQueued),
            State::Dismissed => (1, DeliveryStatus::Dismissed),
            State::Sent => (1, DeliveryStatus::Delivered),
            State::Covered | State::Dropped => return None,
        })
    }

    /// Whether it is owed and has been neither confirmed nor dismissed.
    pub fn is_outstanding(&self) -> bool {
        self.status()
            .is_some_and(|(_, status)| status.is_outstanding())
    }
}

/// The tasks to act on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Selection {
    /// These. If any is refused, none is changed.
    These(Vec<Lookup>),
    /// Every task that the action applies to.
    All,
}

/// Another place to send a task's notices.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Redirect {
    /// The conversation, if not the task's own.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub to: Option<Target>,
    /// The account, if not the task's own.
    pub account_id: Option<AccountId>,
}
