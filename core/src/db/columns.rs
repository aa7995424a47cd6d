//! How records are kept in tables, and their fields in columns.

use rusqlite::Row;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use serde_json::json;

use crate::base::{
    AccountId, AgentId, EventId, FlowId, GoneSince, Json, MessageId, QuestionId, TaskId, Timestamp,
    TokenName, UserId,
};
use crate::channel::AccountState;
use crate::message::{Attachments, Mention, Message, TextFormat};
use crate::route::{Origin, Platform, SessionKey, Target};
use crate::text::{Phrases, Text};

/// Keeps each of these types as the text that `$write` makes of it and `$read` reads back.
macro_rules! stored_by {
    ($($name:ty),+ => |$value:ident, $slot:ident| $write:expr, $read:expr) => {$(
        impl rusqlite::ToSql for $name {
            fn to_sql(&self, $slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                let $value = self;
                $write
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                let read: fn(&str) -> std::result::Result<Self, _> = $read;
                read(value.as_str()?).map_err(rusqlite::types::FromSqlError::other)
            }
        }
    )+};
}

macro_rules! stored_as_name {
    ($($name:ty),+) => {
        $crate::db::stored_by!($($name),+ => |it, slot| it.as_str().to_sql(slot), str::parse);
    };
}

macro_rules! stored_as_text {
    ($($name:ty),+) => {
        $crate::db::stored_by!($($name),+ => |it, slot| it.to_string().to_sql(slot), str::parse);
    };
}

macro_rules! stored_as_json {
    ($($name:ty),+) => {
        stored_as_json!($($name),+ => std::convert::identity);
    };
    ($($name:ty),+ => $written:expr) => {
        $crate::db::stored_by!($($name),+ => |it, slot| {
            let json = serde_json::to_string(&$written(it));
            json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(slot)
        }, |json| $crate::json::read(json));
    };
}

pub(crate) use {stored_as_json, stored_as_name, stored_as_text, stored_by};

// An id that the ledger already holds is read back unchecked.
stored_by!(TaskId, FlowId, EventId, QuestionId, AccountId, AgentId, UserId, MessageId, SessionKey, TokenName
    => |id, slot| id.as_str().to_sql(slot), |text| crate::Result::<_>::Ok(Self(text.into())));
stored_by!(Platform => |it, slot| it.as_str().to_sql(slot), Self::parse_any);
stored_as_name!(AccountState, Mention, TextFormat);
stored_as_text!(Target);
stored_as_json!(Attachments, GoneSince, Json, Message, Origin);

/// Text is kept as its English, which any reader of the file can use, with its phrases in the next column.
pub(crate) trait TwoColumns: Sized {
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

/// A struct whose fields are the columns of a table. Implemented by [`record!`].
pub(crate) trait Record: Sized {
    const COLUMNS: &str;
    const TABLE: &str;
    const INSERT: &str;

    fn decode(row: &Row<'_>) -> rusqlite::Result<Self>;
    fn values(&self) -> Vec<&dyn ToSql>;
}

/// The fields after `texts` are [`Text`](crate::Text). Each has a second column, for its phrases.
macro_rules! record {
    ($name:ident in $table:literal: $first:ident $(, $rest:ident)* $(,)? $(; texts: $($text:ident),+ $(,)?)?) => {
        impl $crate::db::Record for $name {
            const COLUMNS: &str = concat!(
                stringify!($first) $(, ", ", stringify!($rest))*
                $($(, ", ", stringify!($text), ", ", stringify!($text), "_phrases")+)?
            );
            const TABLE: &str = $table;
            const INSERT: &str = concat!(
                "INSERT INTO ", $table, " (", stringify!($first) $(, ", ", stringify!($rest))*
                $($(, ", ", stringify!($text), ", ", stringify!($text), "_phrases")+)?,
                ") VALUES (:", stringify!($first) $(, ", :", stringify!($rest))*
                $($(, ", :", stringify!($text), ", :", stringify!($text), "_phrases")+)?, ")"
            );

            fn decode(row: &rusqlite::Row<'_>) -> rusqlite::Result<Self> {
                let mut column = 0;
                Ok(Self {
                    $first: row.get(column)? $(, $rest: row.get({ column += 1; column })?)*
                    $($(, $text: $crate::db::TwoColumns::read(row, { column += 2; column - 1 })?)+)?
                })
            }

            fn values(&self) -> Vec<&dyn rusqlite::ToSql> {
                vec![
                    &self.$first $(, &self.$rest)*
                    $($(, &self.$text, $crate::db::TwoColumns::second(&self.$text))+)?
                ]
            }
        }
    };
}
pub(crate) use record;

/// Saves the named fields of a record, in the row that has its key.
macro_rules! update {
    ($db:expr, $record:ident in $table:literal by $key:ident: $first:ident $(, $rest:ident)* $(,)? $(; texts: $($text:ident),+)?) => {
        $db.execute(
            concat!(
                "UPDATE ", $table, " SET ", stringify!($first), " = ?" $(, ", ", stringify!($rest), " = ?")*
                $($(, ", ", stringify!($text), " = ?, ", stringify!($text), "_phrases = ?")+)?,
                " WHERE ", stringify!($key), " = ?"
            ),
            rusqlite::params![
                $record.$first $(, $record.$rest)*
                $($(, $record.$text, $crate::db::TwoColumns::second(&$record.$text))+)?,
                $record.$key
            ],
        )
        .map(drop)
    };
}
pub(crate) use update;
