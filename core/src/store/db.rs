use std::cell::Cell;

use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql, params_from_iter};

use crate::{Result, Settings, Timestamp};

/// A struct whose fields are the columns of a table. Implemented by [`record!`].
pub(crate) trait Record: Sized {
    const COLUMNS: &str;
    const TABLE: &str;
    const INSERT: &str;

    fn decode(row: &Row<'_>) -> rusqlite::Result<Self>;
    fn values(&self) -> Vec<&dyn ToSql>;
}

macro_rules! record {
    ($name:ident in $table:literal: $first:ident $(, $rest:ident)* $(,)?) => {
        impl $crate::store::Record for $name {
            const COLUMNS: &str = concat!(stringify!($first) $(, ", ", stringify!($rest))*);
            const TABLE: &str = $table;
            const INSERT: &str = concat!(
                "INSERT INTO ", $table, " (", stringify!($first) $(, ", ", stringify!($rest))*,
                ") VALUES (:", stringify!($first) $(, ", :", stringify!($rest))*, ")"
            );

            fn decode(row: &rusqlite::Row<'_>) -> rusqlite::Result<Self> {
                let mut column = 0;
                Ok(Self { $first: row.get(column)? $(, $rest: row.get({ column += 1; column })?)* })
            }

            fn values(&self) -> Vec<&dyn rusqlite::ToSql> {
                vec![&self.$first $(, &self.$rest)*]
            }
        }
    };
}
pub(crate) use record;

/// Who should look again once a transaction has committed.
#[derive(Default)]
pub(crate) struct Wakes {
    /// The outbox, the inbox or the cleanup of sessions has something new.
    pub work: Cell<bool>,
    /// A task ended.
    pub endings: Cell<bool>,
}

/// One transaction, at one moment.
pub(crate) struct Db<'a> {
    pub connection: &'a Connection,
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub wakes: &'a Wakes,
}

impl Db<'_> {
    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub fn insert<T: Record>(&self, record: &T) -> Result<()> {
        self.execute(T::INSERT, params_from_iter(record.values()))
            .map(drop)
    }

    pub fn map<T>(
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
    pub fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.map(sql, params, |row| row.get(0))
    }

    /// The first column of the first row, unless there is no row or it is NULL.
    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_row(params, |row| row.get(0))
            .optional()?
            .flatten())
    }

    /// The result of a `SELECT count(*)`.
    pub fn count(&self, sql: &str, params: impl Params) -> Result<u64> {
        Ok(self.value::<i64>(sql, params)?.unwrap_or(0).unsigned_abs())
    }

    pub fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }

    /// The first record that `clause` selects. One that cannot be read is an error.
    pub fn row<T: Record>(&self, clause: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self
            .connection
            .prepare_cached(&select::<T>(clause))?
            .query_row(params, T::decode)
            .optional()?)
    }

    /// The records that `clause` selects. One that cannot be read must not take the rest down, so it is left to the audit.
    pub fn rows<T: Record>(&self, clause: &str, params: impl Params) -> Result<Vec<T>> {
        Ok(self
            .map(&select::<T>(clause), params, |row| Ok(T::decode(row).ok()))?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Like [`Db::rows`], but keeps each unreadable row, as its first column and what is wrong with it.
    pub fn rows_or_faults<T: Record, K: FromSql>(
        &self,
        clause: &str,
        params: impl Params,
    ) -> Result<Vec<Result<T, (K, String)>>> {
        self.map(&select::<T>(clause), params, |row| match T::decode(row) {
            Ok(record) => Ok(Ok(record)),
            Err(rusqlite::Error::FromSqlConversionFailure(_, _, cause)) => {
                Ok(Err((row.get(0)?, cause.to_string())))
            }
            Err(error) => Ok(Err((row.get(0)?, error.to_string()))),
        })
    }
}

fn select<T: Record>(clause: &str) -> String {
    ["SELECT ", T::COLUMNS, " FROM ", T::TABLE, " ", clause].concat()
}
