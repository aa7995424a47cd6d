//! What a notice says and where it stands. Each holds its own data, and has a flat form for the JSON and the row.

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{Error, QuestionId, Result, Timestamp, named};

/// What a notice says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "FlatSays", into = "FlatSays")]
pub(crate) enum Says {
    /// How the task ended.
    Result {
        /// One that [`Kind::tells_the_result`].
        kind: Kind,
        /// How many runs failed before this recovery, or in a row with this failure.
        failures: Option<u32>,
        /// The file that it goes in one message with.
        caption_of: Option<String>,
    },
    Stall,
    Card,
    Question(QuestionId),
    File(String),
    /// Which of the task's files do not come, and why.
    FilesLeftOut,
    Log(String),
    /// Why the log does not come.
    LogRefused,
    Wake,
}

impl Says {
    pub fn result(kind: Kind) -> Self {
        Self::Result {
            kind,
            failures: None,
            caption_of: None,
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Result { kind, .. } => *kind,
            Self::Stall => Kind::Stall,
            Self::Card => Kind::Card,
            Self::Question(_) => Kind::Question,
            Self::File(_) | Self::FilesLeftOut => Kind::File,
            Self::Log(_) | Self::LogRefused => Kind::Log,
            Self::Wake => Kind::Wake,
        }
    }

    pub fn file(&self) -> Option<&String> {
        match self {
            Self::Result { caption_of, .. } => caption_of.as_ref(),
            Self::File(name) | Self::Log(name) => Some(name),
            _ => None,
        }
    }

    pub fn question(&self) -> Option<&QuestionId> {
        match self {
            Self::Question(id) => Some(id),
            _ => None,
        }
    }

    pub fn failures(&self) -> Option<u32> {
        match self {
            Self::Result { failures, .. } => *failures,
            _ => None,
        }
    }
}

/// Where a notice stands. [`State`] says what each means. A time is when it is next looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "FlatStands", into = "FlatStands")]
pub(crate) enum Stands {
    New(Option<Timestamp>),
    Draining(Timestamp),
    Covered(Timestamp),
    /// With no chat to fall back on, there is no deadline.
    Session(Option<Timestamp>),
    PassedOver(Option<Timestamp>),
    Included,
    Pending(Timestamp),
    /// Since this time.
    Sending(Timestamp),
    Sent,
    Held(Hold),
    Dismissed,
    Dropped,
}

/// Why a notice is held.
#[apply(named)]
pub(crate) enum Hold {
    Refused,
    NoAccount,
    NoRoute,
    Unreadable,
}

/// What a notice says, in a word.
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
    /// Word of the task's end for the coding agent that started it. It never goes to a chat.
    Wake,
}

impl Kind {
    /// Whether the notice is owed until it is confirmed. The others are overtaken by the task's end.
    pub(crate) fn is_owed(self) -> bool {
        !matches!(self, Self::Stall | Self::Card | Self::Question | Self::Log)
    }

    /// Whether it says how the task ended, in our words or an agent's.
    pub(crate) fn tells_the_result(self) -> bool {
        self.is_owed() && !matches!(self, Self::File | Self::Wake)
    }
}

/// Where a notice stands, in a word.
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

/// What a notice says.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Says))]
#[serde(rename_all = "camelCase")]
pub(crate) struct FlatSays {
    /// What it is about.
    pub kind: Kind,
    /// The question that it puts.
    pub question_id: Option<QuestionId>,
    /// The name of the file that it sends, or that it is the caption of.
    pub file: Option<String>,
    #[serde(skip)]
    pub failures: Option<u32>,
}

impl From<Says> for FlatSays {
    fn from(says: Says) -> Self {
        Self {
            kind: says.kind(),
            question_id: says.question().cloned(),
            file: says.file().cloned(),
            failures: says.failures(),
        }
    }
}

impl TryFrom<FlatSays> for Says {
    type Error = Error;

    fn try_from(flat: FlatSays) -> Result<Self> {
        Ok(match flat.kind {
            Kind::Stall => Self::Stall,
            Kind::Card => Self::Card,
            Kind::Wake => Self::Wake,
            Kind::Question => Self::Question(
                (flat.question_id).ok_or_else(|| Error::invalid("it puts no question"))?,
            ),
            Kind::File => flat.file.map_or(Self::FilesLeftOut, Self::File),
            Kind::Log => flat.file.map_or(Self::LogRefused, Self::Log),
            kind => Self::Result {
                kind,
                failures: flat.failures,
                caption_of: flat.file,
            },
        })
    }
}

/// Where a notice stands.
#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Stands))]
#[serde(rename_all = "camelCase")]
pub(crate) struct FlatStands {
    /// Where it stands.
    pub state: State,
    /// When it is next looked at.
    pub due_at: Option<Timestamp>,
    #[serde(skip)]
    pub hold: Option<Hold>,
}

impl From<Stands> for FlatStands {
    fn from(stands: Stands) -> Self {
        let (state, due_at, hold) = match stands {
            Stands::New(due) => (State::New, due, None),
            Stands::Draining(due) => (State::Draining, Some(due), None),
            Stands::Covered(due) => (State::Covered, Some(due), None),
            Stands::Session(due) => (State::Session, due, None),
            Stands::PassedOver(due) => (State::PassedOver, due, None),
            Stands::Included => (State::Included, None, None),
            Stands::Pending(due) => (State::Pending, Some(due), None),
            Stands::Sending(since) => (State::Sending, Some(since), None),
            Stands::Sent => (State::Sent, None, None),
            Stands::Held(hold) => (State::Held, None, Some(hold)),
            Stands::Dismissed => (State::Dismissed, None, None),
            Stands::Dropped => (State::Dropped, None, None),
        };
        Self {
            state,
            due_at,
            hold,
        }
    }
}

impl From<FlatStands> for Stands {
    fn from(
        FlatStands {
            state,
            due_at,
            hold,
        }: FlatStands,
    ) -> Self {
        let due = due_at.unwrap_or_default();
        match state {
            State::New => Self::New(due_at),
            State::Draining => Self::Draining(due),
            State::Covered => Self::Covered(due),
            State::Session => Self::Session(due_at),
            State::PassedOver => Self::PassedOver(due_at),
            State::Included => Self::Included,
            State::Pending => Self::Pending(due),
            State::Sending => Self::Sending(due),
            State::Sent => Self::Sent,
            State::Held => Self::Held(hold.unwrap_or(Hold::Refused)),
            State::Dismissed => Self::Dismissed,
            State::Dropped => Self::Dropped,
        }
    }
}
