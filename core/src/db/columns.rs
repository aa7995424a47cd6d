//! How records are kept in tables, and their fields in columns.

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Row, Statement};
use serde_json::json;

use super::Db;
use crate::base::{
    AccountId, AgentId, EventId, FlowId, GoneSince, Json, MessageId, QuestionId, Result, TaskId,
    Timestamp, TokenName, UserId,
};
use crate::channel::AccountState;
use crate::message::{Attachments, Buttons, Mention, Message, TextFormat};
use crate::route::{Origin, Platform, SessionKey, Target};
use crate::text::Text;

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
stored_as_name!(AccountState, Mention, Platform, TextFormat);
stored_as_text!(Target);
stored_as_json!(Attachments, Buttons, GoneSince, Json, Message, Origin);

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

/// What is kept in several columns, side by side.
pub(crate) trait Spread: Sized {
    /// Those of a field with this name.
    fn columns(field: &str) -> Vec<String>;
    fn read(row: &mut Reading<'_, '_>) -> rusqlite::Result<Self>;
    fn write(&self, values: &mut Writing<'_, '_>) -> rusqlite::Result<()>;
}

/// A row, and how many of its columns have been read.
pub(crate) struct Reading<'a, 'b>(pub(super) &'a Row<'b>, pub(super) usize);

impl Reading<'_, '_> {
    pub fn next<T: FromSql>(&mut self) -> rusqlite::Result<T> {
        self.1 += 1;
        self.0.get(self.1 - 1)
    }
}

/// A statement, and how many values it has been given.
pub(crate) struct Writing<'a, 'b>(pub(super) &'a mut Statement<'b>, pub(super) usize);

impl Writing<'_, '_> {
    pub fn next(&mut self, value: impl ToSql) -> rusqlite::Result<()> {
        self.1 += 1;
        self.0.raw_bind_parameter(self.1, value)
    }
}

/// Text is kept as its English, which any reader of the file can use, with its phrases in the next column.
impl Spread for Option<Text> {
    fn columns(field: &str) -> Vec<String> {
        vec![field.into(), format!("{field}_phrases")]
    }

    fn read(row: &mut Reading<'_, '_>) -> rusqlite::Result<Self> {
        let Some(english) = row.next::<Option<String>>()? else {
            row.1 += 1;
            return Ok(None);
        };
        Ok(Some(match row.next() {
            Ok(Some(Json(phrases))) => Text::restored(english, &phrases),
            _ => english.into(),
        }))
    }

    fn write(&self, values: &mut Writing<'_, '_>) -> rusqlite::Result<()> {
        let phrases = self.as_ref().map(Text::phrases).filter(|it| !it.is_empty());
        values.next(self.as_deref())?;
        values.next(phrases.map(|phrases| Json(json!(phrases))))
    }
}

impl Spread for Text {
    fn columns(field: &str) -> Vec<String> {
        Option::<Self>::columns(field)
    }

    fn read(row: &mut Reading<'_, '_>) -> rusqlite::Result<Self> {
        Option::<Self>::read(row).map(Option::unwrap_or_default)
    }

    fn write(&self, values: &mut Writing<'_, '_>) -> rusqlite::Result<()> {
        Some(self.clone()).write(values)
    }
}

/// What fills a row of a table.
pub(crate) trait Record: Spread {
    fn sql() -> &'static RecordSql;
}

/// The statements that name all of a record's columns. A clause follows each that selects.
pub(crate) struct RecordSql {
    pub(super) insert: String,
    pub(super) select: String,
    pub(super) select_with_place: String,
}

impl RecordSql {
    pub fn new(table: &str, columns: &[String]) -> Self {
        let (names, places) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
        Self {
            insert: format!("INSERT INTO {table} ({names}) VALUES ({places})"),
            select: format!("SELECT {names} FROM {table} "),
            select_with_place: format!("SELECT {names}, rowid FROM {table} "),
        }
    }
}

/// Keeps a struct in a column for each field, or in several for the fields after `spread`.
///
/// `record!(Task in "task_runs": …)` gives it a table. `record!(Phase as FlatPhase: …)` keeps an enum as the struct that it
/// converts to and from.
macro_rules! record {
    ($name:ident in $table:literal: $($fields:tt)+) => {
        record!($name: $($fields)+);

        impl $crate::db::Record for $name {
            fn sql() -> &'static $crate::db::RecordSql {
                static SQL: std::sync::OnceLock<$crate::db::RecordSql> = std::sync::OnceLock::new();
                SQL.get_or_init(|| $crate::db::RecordSql::new($table, &<Self as $crate::db::Spread>::columns("")))
            }
        }
    };
    ($name:ident as $flat:ident: $($fields:tt)+) => {
        record!($flat: $($fields)+);

        impl $crate::db::Spread for $name {
            fn columns(field: &str) -> Vec<String> {
                $flat::columns(field)
            }

            fn read(row: &mut $crate::db::Reading<'_, '_>) -> rusqlite::Result<Self> {
                let misfit = |why| rusqlite::types::FromSqlError::other(why).into();
                Self::try_from($flat::read(row)?).map_err(misfit)
            }

            fn write(&self, values: &mut $crate::db::Writing<'_, '_>) -> rusqlite::Result<()> {
                $flat::from(self.clone()).write(values)
            }
        }
    };
    ($name:ident: $($field:ident),+ $(,)? $(; spread: $($spread:ident),+ $(,)?)?) => {
        impl $crate::db::Spread for $name {
            fn columns(_: &str) -> Vec<String> {
                [
                    vec![$(stringify!($field).into()),+],
                    $($($crate::db::columns_of(|it: &Self| &it.$spread, stringify!($spread))),+)?
                ]
                .concat()
            }

            fn read(row: &mut $crate::db::Reading<'_, '_>) -> rusqlite::Result<Self> {
                Ok(Self { $($field: row.next()?,)+ $($($spread: $crate::db::Spread::read(row)?,)+)? })
            }

            fn write(&self, values: &mut $crate::db::Writing<'_, '_>) -> rusqlite::Result<()> {
                $(values.next(&self.$field)?;)+
                $($($crate::db::Spread::write(&self.$spread, values)?;)+)?
                Ok(())
            }
        }
    };
}

/// An `UPDATE`, and what gives it its values.
pub(crate) struct Update<W> {
    pub sql: &'static str,
    values: W,
}

impl<W: FnOnce(&mut Writing<'_, '_>) -> rusqlite::Result<()>> Update<W> {
    pub fn new(sql: &'static str, values: W) -> Self {
        Self { sql, values }
    }

    pub fn run(self, db: &Db<'_>) -> Result<()> {
        db.execute_with(self.sql, self.values)
    }
}

/// The [`Update`] that saves the named fields of a record, in the row that has its key. The columns after `except`
/// are left as they are.
macro_rules! update {
    ($record:ident in $table:literal by $key:ident: $($field:ident),+ $(,)? $(; spread: $($spread:ident),+ $(; except: $($except:ident),*)?)?) => {{
        static SQL: std::sync::OnceLock<String> = std::sync::OnceLock::new();
        let sql = SQL.get_or_init(|| {
            let columns: &[Vec<String>] = &[
                vec![$(stringify!($field).into()),+],
                $($($crate::db::columns_of(|_: &()| &$record.$spread, stringify!($spread))),+)?
            ];
            $crate::db::update_sql($table, stringify!($key), &columns.concat(), &[$($($(stringify!($except)),*)?)?])
        });
        $crate::db::Update::new(sql, |values| {
            $(values.next(&$record.$field)?;)+
            $($($crate::db::Spread::write(&$record.$spread, values)?;)+)?
            values.next(&$record.$key)
        })
    }};
}

pub(crate) use {record, update};

/// Each column has a value, in order, even if it is not used. The key's comes last.
pub(crate) fn update_sql(table: &str, key: &str, columns: &[String], except: &[&str]) -> String {
    let used = (1..)
        .zip(columns)
        .filter(|(_, name)| !except.contains(&name.as_str()));
    let set = Vec::from_iter(used.map(|(place, name)| format!("{name} = ?{place}")));
    format!(
        "UPDATE {table} SET {} WHERE {key} = ?{}",
        set.join(", "),
        columns.len() + 1
    )
}

/// A macro knows a field's name and not its type, which `_field` gives away.
pub(crate) fn columns_of<'a, R: 'a, T: Spread + 'a>(
    _field: impl Fn(&'a R) -> &'a T,
    name: &str,
) -> Vec<String> {
    T::columns(name)
}
