//! How each type is kept in a column.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Row, ToSql};
use serde_json::{Value, json};

use crate::model::Parse;
use crate::model::{
    AccountId, AccountState, AgentId, Asker, Attachments, Backing, BadInput, Bulletin, ChangeKind,
    ChatKind, Children, Code, DeliveryStatus, Detail, DmScope, Ending, EventId, EventKind,
    Expectation, FailedAttempts, Flap, Flips, FlowAction, FlowId, FlowStatus, GoneSince, Handle,
    Hold, Json, Kind, LateResult, Mention, Message, MessageId, Mode, NotifyPolicy, Options, Origin,
    Outcome, Pages, Part, Phrases, Platform, QuestionId, QuestionStatus, RuntimeKind, ScopeKind,
    SessionKey, Severity, State, Status, Subject, SyncMode, Target, Targets, TaskId, Text,
    TextFormat, Timestamp, TokenForm, TokenName, TokenScope, Track, UserId, Via, WaitingOn,
    WatchedRun, WithPhrases, Withdrawal, Withheld,
};

macro_rules! as_text {
    ($($name:ty),+ => $read:expr) => {$(
        impl ToSql for $name {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(slot)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                let read: fn(&str) -> std::result::Result<Self, BadInput> = $read;
                read(value.as_str()?).map_err(FromSqlError::other)
            }
        }
    )+};
}

macro_rules! as_json {
    ($($name:ty),+) => {
        as_json!($($name),+ => std::convert::identity);
    };
    ($($name:ty),+ => $written:expr) => {$(
        impl ToSql for $name {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                let json = serde_json::to_string(&$written(self));
                json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.into_sql(slot)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                crate::model::json::read(value.as_str()?).map_err(FromSqlError::other)
            }
        }
    )+};
}

// An id that the ledger already holds is read back unchecked.
as_text!(TaskId, FlowId, EventId, AccountId, AgentId, UserId, MessageId, SessionKey => |text| Ok(Self(text.into())));
as_text!(RuntimeKind, Status, Ending, Outcome, NotifyPolicy, DeliveryStatus, ScopeKind, Via => Self::parse);
as_text!(SyncMode, FlowStatus, FlowAction, Kind, State, Track, Hold, EventKind, AccountState => Self::parse);
as_text!(DmScope, ChatKind, Detail, Severity, Subject, Code, Mode, Part, Mention, TextFormat => Self::parse);
as_text!(QuestionId, QuestionStatus, Withdrawal, Withheld => Self::parse);
as_json!(Expectation, Flap, Flips, WatchedRun);
as_json!(FailedAttempts, Targets);
as_text!(ChangeKind, TokenForm, TokenName => Self::parse);
as_json!(Asker, Attachments, Bulletin, Pages);
as_text!(Platform => Self::parse_any);
as_json!(Origin, Handle, Backing, GoneSince, Children, Message, Json);
as_json!(LateResult, Options, WaitingOn => WithPhrases::with_phrases);

impl WithPhrases for LateResult {
    fn with_phrases(&self) -> Value {
        let mut written = json!(self);
        written["summary"] = self.summary.with_phrases();
        written["error"] = self.error.with_phrases();
        written
    }
}

impl WithPhrases for Options {
    fn with_phrases(&self) -> Value {
        self.0.with_phrases()
    }
}

impl WithPhrases for WaitingOn {
    fn with_phrases(&self) -> Value {
        let mut written = json!(self);
        written["text"] = self.text.with_phrases();
        written
    }
}

/// Text is kept as its English, which any reader of the file can use, with its phrases in the next column.
pub(super) trait TwoColumns: Sized {
    fn read(row: &Row<'_>, first: usize) -> rusqlite::Result<Self>;
    fn second(&self) -> &Phrases;
}

impl TwoColumns for Text {
    fn read(row: &Row<'_>, first: usize) -> rusqlite::Result<Self> {
        let english = row.get(first)?;
        Ok(match row.get(first + 1) {
            Ok(Some(Json(phrases))) => Self::restored(english, &phrases),
            _ => Self::from(english),
        })
    }

    fn second(&self) -> &Phrases {
        self.phrases()
    }
}

impl TwoColumns for Option<Text> {
    fn read(row: &Row<'_>, first: usize) -> rusqlite::Result<Self> {
        let is_there = row.get_ref(first)? != ValueRef::Null;
        is_there.then(|| Text::read(row, first)).transpose()
    }

    fn second(&self) -> &Phrases {
        self.as_ref().map_or(Phrases::NONE, Text::phrases)
    }
}

impl ToSql for Text {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.as_str().to_sql(slot)
    }
}

impl ToSql for Phrases {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        (!self.is_empty()).then(|| Json(json!(self))).to_sql(slot)
    }
}

impl ToSql for Target {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.to_string().into_sql(slot)
    }
}

impl FromSql for Target {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

impl ToSql for TokenScope {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.to_string().into_sql(slot)
    }
}

impl FromSql for TokenScope {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::parse(value.as_str()?).map_err(FromSqlError::other)
    }
}

impl ToSql for Timestamp {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.as_millis().to_sql(slot)
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self::from_millis)
    }
}
