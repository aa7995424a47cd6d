//! A notice: one thing that is to be said about a task. It is stored in the same commit as its cause.
//!
//! [`crate::work`] decides which are owed, and [`crate::outbox`] sends them.

pub(crate) mod rules;
pub(crate) mod sql;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{AccountId, MessageId, QuestionId, Result, TaskId, Timestamp, named};
use crate::db::Db;
use crate::message::Message;
use crate::route::Target;
use crate::task::{DeliveryStatus, Task};

pub(crate) use self::rules::Plan;
pub(crate) use self::sql::QUEUED;

/// What a notice is about.
#[apply(named)]
pub enum Kind {
    /// How the task ended.
    Result,
    /// A failing job has succeeded again.
    Recovery,
    /// A success turned out not to be one.
    Correction,
    /// A lost task's result arrived.
    LateResult,
    /// The agent's own words, or a part of them.
    Reply,
    /// A running task has gone quiet.
    Stall,
    /// The one message that is edited as the task runs.
    Card,
    /// A question, which is edited once it has closed.
    Question,
    /// One of the task's files, or word of those that were left out.
    File,
    /// The task's whole log, for a chat that asked.
    Log,
    /// A failure of a job that keeps failing and recovering.
    Flapping,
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

/// Where a notice stands.
#[apply(named)]
pub enum State {
    /// No sender has routed it yet.
    New,
    /// It waits for the descendants that its task speaks for.
    Draining,
    /// An ancestor's notice is to include it.
    Covered,
    /// It waits for the agent.
    Session,
    /// The agent has passed over it in silence, and is to answer for it when its last sibling ends.
    PassedOver,
    /// It is part of another task's message, which is on its way.
    Included,
    /// It waits for its turn, or for another attempt.
    Pending,
    /// An attempt is under way.
    Sending,
    /// The platform or the agent confirmed it.
    Sent,
    /// It cannot go until someone acts; the last error says why.
    Held,
    /// An operator gave it up.
    Dismissed,
    /// It was overtaken, or could not go and is not owed; the last error may say why.
    Dropped,
}

/// Which of its conversation's queues a notice waits in. Where they share a pace, they are served in this order.
#[apply(named)]
#[derive(Default)]
pub(crate) enum Track {
    /// Results, questions and warnings.
    #[default]
    Notices,
    Files,
    /// Files that have failed for so long that the others pass them.
    Stragglers,
    FirstCards,
    /// The edits that close cards.
    LastEdits,
    Edits,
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

/// Why a notice is held.
#[apply(named)]
pub(crate) enum Hold {
    Refused,
    NoAccount,
    NoRoute,
    Unreadable,
}

/// One notice about a task, and what became of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Delivery))]
#[serde(rename_all = "camelCase")]
pub struct Notice {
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
pub struct FailedAttempt {
    /// When it failed.
    pub at: Timestamp,
    /// Why.
    pub error: String,
}

impl Notice {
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

/// Counts of notices that are owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Depth {
    /// On their way to a chat.
    pub pending: u64,
    /// Waiting for an agent.
    pub session_queued: u64,
    /// Waiting for an operator.
    pub held: u64,
}

/// Makes the task's card due, if it should have one.
pub(crate) fn refresh_card(db: &Db<'_>, task: &Task) -> Result<()> {
    if !rules::has_live_card(task) || task.conversation.is_none() || outdate_card(db, task)? {
        return Ok(());
    }
    let mut card = sql::add(db, task, Kind::Card)?;
    card.brief = rules::is_brief(task);
    rules::address(&mut card, task, db.now);
    sql::save(db, &mut card)
}

/// Makes an ended task's card due for its last edit.
pub(crate) fn close_card(db: &Db<'_>, task: &Task) -> Result<()> {
    outdate_card(db, task).map(drop)
}

/// Says whether the task has a card.
fn outdate_card(db: &Db<'_>, task: &Task) -> Result<bool> {
    let notices = sql::of_task(db, &task.task_id)?;
    let Some(mut notice) = notices.into_iter().find(|notice| notice.kind == Kind::Card) else {
        return Ok(false);
    };
    if rules::outdate_card(&mut notice, task, db.now) {
        db.wakes.work();
        sql::save(db, &mut notice)?;
    }
    Ok(true)
}

/// Makes a closed question's message due for its one edit, or calls it off if it has not been posted.
pub(crate) fn close_question(db: &Db<'_>, task: &TaskId, question: &QuestionId) -> Result<()> {
    let Some(mut notice) = sql::of_question(db, task, question)? else {
        return Ok(());
    };
    match notice.state {
        State::Sending => notice.outdated = true,
        _ if notice.message_id.is_some() => notice.enter(State::Pending, Some(db.now)),
        _ => notice.enter(State::Dropped, None),
    }
    db.wakes.work();
    sql::save(db, &mut notice)
}
