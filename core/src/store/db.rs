//! One transaction, and the few shapes of statement that the tables are read and written with.

use rusqlite::types::FromSql;
use rusqlite::{Connection, ToSql};
use rusqlite::{OptionalExtension, Params, Row, params_from_iter};

use super::signals::Wakes;
use crate::model::{Flow, Result, Settings, Task, Timestamp, Token, TokenName};

/// A struct whose fields are the columns of a table. Implemented by [`record!`].
pub(super) trait Record: Sized {
    const COLUMNS: &str;
    const TABLE: &str;
    const INSERT: &str;

    fn decode(row: &Row<'_>) -> rusqlite::Result<Self>;
    fn values(&self) -> Vec<&dyn ToSql>;
}

/// The fields after `texts` are [`Text`](crate::model::Text). Each has a second column, for its phrases.
macro_rules! record {
    ($name:ident in $table:literal: $first:ident $(, $rest:ident)* $(,)? $(; texts: $($text:ident),+ $(,)?)?) => {
        impl $crate::store::db::Record for $name {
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
                    $($(, $text: $crate::store::columns::TwoColumns::read(row, { column += 2; column - 1 })?)+)?
                })
            }

            fn values(&self) -> Vec<&dyn rusqlite::ToSql> {
                vec![
                    &self.$first $(, &self.$rest)*
                    $($(, &self.$text, $crate::store::columns::TwoColumns::second(&self.$text))+)?
                ]
            }
        }
    };
}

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
                $($(, $record.$text, $crate::store::columns::TwoColumns::second(&$record.$text))+)?,
                $record.$key
            ],
        )
        .map(drop)
    };
}

pub(super) use {record, update};

/// A row that cannot be read: its key, and what is wrong with it.
pub(crate) type Unreadable<K> = (K, String);

/// One transaction, at one moment.
pub(crate) struct Db<'a> {
    pub(super) connection: &'a Connection,
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub wakes: &'a Wakes,
    /// The worker's or agent's token that the caller holds. What it may not see is as good as missing.
    pub token: Option<&'a Token>,
}

impl Db<'_> {
    pub fn sees(&self, task: &Task) -> bool {
        self.token.is_none_or(|token| token.sees(task))
    }

    pub fn sees_flow(&self, flow: &Flow) -> bool {
        self.token.is_none_or(|token| token.sees_flow(flow))
    }

    /// What to mark new records with.
    pub fn maker(&self) -> Option<TokenName> {
        self.token.map(|token| token.name.clone())
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn insert<T: Record>(&self, record: &T) -> Result<()> {
        self.execute(T::INSERT, params_from_iter(record.values()))
            .map(drop)
    }

    pub(super) fn map<T>(
        &self,
        sql: &str,
        params: impl Params,
        decode: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_map(params, decode)?
            .collect::<Result<_, _>>()?)
    }

    /// The first column of every row.
    pub(super) fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.map(sql, params, |row| row.get(0))
    }

    /// The first column of the first row, unless there is no row or it is NULL.
    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_row(params, |row| row.get(0))
            .optional()?
            .flatten())
    }

    /// The result of a `SELECT count(*)`.
    pub(super) fn count(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.value::<i64>(sql, params)?.unwrap_or(0).unsigned_abs())
    }

    pub(super) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    /// The first record that `clause` selects. One that cannot be read is an error.
    pub(super) fn row<T: Record>(&self, clause: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self
            .connection
            .prepare_cached(&select::<T>(clause))?
            .query_row(params, T::decode)
            .optional()?)
    }

    /// The records that `clause` selects. One that cannot be read must not take the rest down, so it is left to the audit.
    pub(super) fn rows<T: Record>(&self, clause: &str, params: impl Params) -> Result<Vec<T>> {
        Ok(self
            .map(&select::<T>(clause), params, |row| Ok(T::decode(row).ok()))?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Like [`Db::rows`], but keeps each unreadable row, as its first column and what is wrong with it.
    pub(super) fn rows_or_faults<T: Record, K: FromSql>(
        &self,
        clause: &str,
        params: impl Params,
    ) -> Result<Vec<Result<T, Unreadable<K>>>> {
        self.map(&select::<T>(clause), params, |row| match T::decode(row) {
            Ok(record) => Ok(Ok(record)),
            Err(rusqlite::Error::FromSqlConversionFailure(_, _, cause)) => {
                Ok(Err((row.get(0)?, cause.to_string())))
            }
            Err(error) => Ok(Err((row.get(0)?, error.to_string()))),
        })
    }

    /// Gives `take` each readable record that `clause` selects, with its place in order of age, until it says no.
    pub(super) fn walk<T: Record>(
        &self,
        clause: &str,
        params: impl Params,
        mut take: impl FnMut(T, i64) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(
            &["SELECT ", T::COLUMNS, ", seq FROM ", T::TABLE, " ", clause].concat(),
        )?;
        let seq = statement.column_count() - 1;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            if let Ok(record) = T::decode(row)
                && !take(record, row.get(seq)?)?
            {
                break;
            }
        }
        Ok(())
    }
}

fn select<T: Record>(clause: &str) -> String {
    ["SELECT ", T::COLUMNS, " FROM ", T::TABLE, " ", clause].concat()
}
