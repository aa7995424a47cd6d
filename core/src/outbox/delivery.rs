use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::macros::named_enum;
use crate::message::Message;
use crate::route::{Account, Target};
use crate::store::{Db, record};
use crate::{AccountId, DeliveryStatus, MessageId, NotifyPolicy, Result, Task, TaskId, Timestamp};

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
    }
}

impl Kind {
    /// Whether the notice is owed until it is confirmed. The others are overtaken by the task's end.
    pub(crate) fn is_owed(self) -> bool {
        !matches!(self, Self::Stall | Self::Card)
    }
}

named_enum! {
    /// Where a notice stands.
    pub enum State as "state of a notice" {
        /// No sender has taken it up yet.
        New = "new",
        /// It waits for a cron task's descendants.
        Draining = "draining",
        /// A cron ancestor's notice is to include it.
        Covered = "covered",
        /// It waits for the agent.
        Session = "session",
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
    #[serde(skip)]
    pub(crate) failing_since: Option<Timestamp>,
    /// It counts as failed, though it is still being tried.
    #[serde(skip)]
    pub(crate) escalated: bool,
    /// It gives title and status only.
    #[serde(skip)]
    pub(crate) brief: bool,
    /// Its task changed while it was being sent: a card's state, or a notice's route.
    #[serde(skip)]
    pub(crate) outdated: bool,
    #[serde(skip)]
    pub(crate) hold: Option<Hold>,
    /// The cron ancestor whose notice includes it.
    #[serde(skip)]
    pub(crate) told_by: Option<TaskId>,
    #[serde(skip)]
    pub(crate) nonce: Option<String>,
    #[serde(skip)]
    pub(crate) message: Option<Message>,
}

record! { Delivery in "deliveries":
    id, task_id, kind, state, target, account_id, attempts, created_at, updated_at, due_at, message_id, last_error,
    uncertain_since, failing_since, escalated, brief, outdated, hold, told_by, nonce, message,
}

impl Delivery {
    /// Adds a notice that no sender has taken up.
    pub(crate) fn add(db: &Db<'_>, task: &Task, kind: Kind) -> Result<Self> {
        let sql = "INSERT INTO deliveries (task_id, kind, state, created_at, updated_at) VALUES (?1, ?2, 'new', ?3, ?3)";
        db.execute(sql, params![task.task_id, kind, db.now])?;
        db.wakes.work.set(true);
        let added = Self::load(db, db.connection.last_insert_rowid())?;
        added.ok_or_else(|| rusqlite::Error::QueryReturnedNoRows.into())
    }

    pub(crate) fn load(db: &Db<'_>, id: i64) -> Result<Option<Self>> {
        db.row("WHERE id = ?1", [id])
    }

    pub(crate) fn of_task(db: &Db<'_>, task: &TaskId) -> Result<Vec<Self>> {
        db.rows("WHERE task_id = ?1 ORDER BY id", [task])
    }

    pub(crate) fn save(&self, db: &Db<'_>) -> Result<()> {
        let sql = "UPDATE deliveries SET state = ?2, target = ?3, account_id = ?4, attempts = ?5, updated_at = ?6,
                   due_at = ?7, message_id = ?8, last_error = ?9, uncertain_since = ?10, failing_since = ?11,
                   escalated = ?12, brief = ?13, outdated = ?14, hold = ?15, nonce = ?16, message = ?17, told_by = ?18 WHERE id = ?1";
        let values = params![
            self.id,
            self.state,
            self.target,
            self.account_id,
            self.attempts,
            db.now,
            self.due_at,
            self.message_id,
            self.last_error,
            self.uncertain_since,
            self.failing_since,
            self.escalated,
            self.brief,
            self.outdated,
            self.hold,
            self.nonce,
            self.message,
            self.told_by,
        ];
        db.execute(sql, values).map(drop)
    }

    pub(crate) fn account(&self) -> Option<Account> {
        Some(Account::new(
            self.target.as_ref()?.platform(),
            self.account_id.clone()?,
        ))
    }

    /// Queues it for the task's route, or holds it if there is none.
    pub(crate) fn address(&mut self, db: &Db<'_>, task: &Task) {
        self.target.clone_from(&task.conversation);
        self.account_id = task
            .route
            .as_ref()
            .and_then(|route| route.account_id.clone());
        match self.target {
            Some(_) => self.enter(State::Pending, Some(db.now)),
            None => self.park(Hold::NoRoute, "there is no chat to send it to".into()),
        }
    }

    /// Queues it for the task's route as that now stands, on an operator's word.
    pub(super) fn readdress(&mut self, db: &Db<'_>, task: &Task) {
        let was = (self.state, self.target.clone(), self.account_id.clone());
        self.address(db, task);
        // A message that is still being tried in the same place keeps its words and nonce. Any other may have been a
        // digest, which names tasks that are no business of another chat.
        if was != (self.state, self.target.clone(), self.account_id.clone()) {
            self.nonce = None;
            self.message = self.message.take().filter(|_| self.kind == Kind::Reply);
            self.brief |= super::plan::is_brief(task);
            (self.escalated, self.failing_since) = (false, None);
        }
    }

    pub(crate) fn enter(&mut self, state: State, due_at: Option<Timestamp>) {
        (self.state, self.due_at, self.hold) = (state, due_at, None);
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
    fn status(&self) -> Option<(u8, DeliveryStatus)> {
        Some(match self.state {
            _ if !self.kind.is_owed() => return None,
            State::Held if self.hold == Some(Hold::NoRoute) => (4, DeliveryStatus::ParentMissing),
            State::Held => (5, DeliveryStatus::Failed),
            State::Pending | State::Sending if self.escalated => (5, DeliveryStatus::Failed),
            State::New | State::Draining | State::Pending | State::Sending => {
                (3, DeliveryStatus::Pending)
            }
            State::Session => (2, DeliveryStatus::SessionQueued),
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

/// A task with no requester, no route and a policy that nobody chose has no one to tell.
pub(super) fn is_announced(task: &Task) -> bool {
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

/// The status that follows from the task's rows: the one most in need of attention, else the latest.
pub(super) fn status_of(db: &Db<'_>, task: &TaskId) -> Result<DeliveryStatus> {
    if !super::unreadable::of_task(db, task)?.is_empty() {
        return Ok(DeliveryStatus::Failed);
    }
    let worst = Delivery::of_task(db, task)?
        .iter()
        .filter_map(Delivery::status)
        .max_by_key(|(rank, _)| *rank);
    Ok(worst.map_or(DeliveryStatus::NotApplicable, |(_, status)| status))
}

/// Brings an ended task's `deliveryStatus` into line with its rows.
pub(crate) fn refresh_status(db: &Db<'_>, task: &TaskId) -> Result<()> {
    let sql = "UPDATE task_runs SET delivery_status = ?2 WHERE task_id = ?1 AND delivery_status <> ?2 AND NOT active";
    db.execute(sql, params![task, status_of(db, task)?])
        .map(drop)
}
