//! A notice: one thing that is to be said about a task. It is stored in the same commit as its cause.
//!
//! [`crate::work`] decides which are owed, and [`crate::outbox`] sends them.

pub(crate) mod rules;
pub(crate) mod sql;
mod states;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{AccountId, MessageId, QuestionId, Result, TaskId, Timestamp, named};
use crate::db::Db;
use crate::message::Message;
use crate::route::Target;
use crate::task::{DeliveryStatus, Task};

pub(crate) use self::rules::Plan;
pub(crate) use self::sql::QUEUED;
use self::states::{FlatSays, FlatStands};
pub(crate) use self::states::{Hold, Says, Stands};
pub use self::states::{Kind, State};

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
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(value_type = FlatSays))]
    pub(crate) says: Says,
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(value_type = FlatStands))]
    pub(crate) stands: Stands,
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
    /// The ancestor or sibling whose message stands for it, or is to.
    #[serde(skip)]
    pub(crate) told_by: Option<TaskId>,
    #[serde(skip)]
    pub(crate) nonce: Option<String>,
    #[serde(skip)]
    pub(crate) message: Option<Message>,
}

/// Up to 20 attempts to send a notice.
#[derive(Clone, Debug, Default, Serialize, Deserialize, derive_more::Deref)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FailedAttempts(Vec<FailedAttempt>);

impl FailedAttempts {
    /// How many are kept.
    pub const KEPT: usize = 20;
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
    /// What it is about.
    pub fn kind(&self) -> Kind {
        self.says.kind()
    }

    /// The question that it puts.
    pub fn question_id(&self) -> Option<&QuestionId> {
        self.says.question()
    }

    /// The name of the file that it sends, or that it is the caption of.
    pub fn file(&self) -> Option<&String> {
        self.says.file()
    }

    /// Where it stands.
    pub fn state(&self) -> State {
        FlatStands::from(self.stands).state
    }

    /// When it is next looked at.
    pub fn due_at(&self) -> Option<Timestamp> {
        FlatStands::from(self.stands).due_at
    }

    /// Moves its deadline to `time`, if it has an earlier one.
    pub(crate) fn put_off(&mut self, time: Timestamp) {
        if let Stands::Session(Some(due)) | Stands::PassedOver(Some(due)) = &mut self.stands {
            *due = time.max(*due);
        }
    }

    pub(crate) fn note_failure(&mut self, at: Timestamp, error: String) {
        let FailedAttempts(attempts) = self.failed_attempts.get_or_insert_default();
        attempts.push(FailedAttempt { at, error });
        attempts.drain(..attempts.len().saturating_sub(FailedAttempts::KEPT));
    }

    /// Leaves it to the message about `teller`.
    pub(crate) fn leave_to(&mut self, teller: &TaskId, stands: Stands) {
        self.stands = stands;
        self.last_error = Some(format!(
            "it is part of the notice for task {}",
            teller.short()
        ));
        self.told_by = Some(teller.clone());
    }

    /// Stops trying. Only a notice that is owed stays in view.
    pub(crate) fn park(&mut self, hold: Hold, reason: String) {
        self.stands = match self.kind().is_owed() {
            true => Stands::Held(hold),
            false => Stands::Dropped,
        };
        self.last_error = Some(reason);
    }

    /// When it is due. One saved at a time that has not come yet saw the clock step back, and is due at once.
    pub(crate) fn due(&self, now: Timestamp) -> Timestamp {
        self.due_at()
            .filter(|_| self.updated_at <= now)
            .unwrap_or(now)
    }

    /// Whether its words are still to be chosen, so that it will tell of the task as it then stands.
    pub(crate) fn is_unwritten(&self) -> bool {
        matches!(self.state(), State::New | State::Draining | State::Pending)
            && self.message.is_none()
    }

    /// The status that it alone would give its task, ranked by how much attention that needs.
    pub(crate) fn status(&self) -> Option<(u8, DeliveryStatus)> {
        Some(match self.state() {
            _ if !self.kind().is_owed() => return None,
            _ if self.stands == Stands::Held(Hold::NoRoute) => (4, DeliveryStatus::ParentMissing),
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
    let mut card = sql::add(db, task, Says::Card)?;
    card.brief = rules::is_brief(task);
    rules::address(&mut card, task, db.now);
    sql::save(db, &mut card)
}

/// Makes an ended task's card due for its last edit.
pub(crate) fn close_card(db: &Db<'_>, task: &Task) -> Result<()> {
    outdate_card(db, task).map(drop)
}

/// Makes the card of the task's parent due, since that shows how the task stands.
pub(crate) fn refresh_card_above(db: &Db<'_>, task: &Task) -> Result<()> {
    let Some(parent) = &task.parent_task_id else {
        return Ok(());
    };
    match crate::task::sql::with_live_card(db, parent)? {
        Some(parent) => outdate_card(db, &parent).map(drop),
        None => Ok(()),
    }
}

/// Says whether the task has a card.
fn outdate_card(db: &Db<'_>, task: &Task) -> Result<bool> {
    let notices = sql::of_task(db, &task.task_id)?;
    let Some(mut notice) = notices
        .into_iter()
        .find(|notice| notice.kind() == Kind::Card)
    else {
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
    match notice.state() {
        State::Sending => notice.outdated = true,
        _ if notice.message_id.is_some() => notice.stands = Stands::Pending(db.now),
        _ => notice.stands = Stands::Dropped,
    }
    db.wakes.work();
    sql::save(db, &mut notice)
}
