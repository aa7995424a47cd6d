//! The ledger's file, its migrations and its one writer. It knows nothing of tasks.
//!
//! This file has one transaction, and the few shapes of statement that tables are read and written with.

mod columns;
mod file;
mod identity;
mod locks;
mod signals;
mod store;
mod writer;

use std::sync::Arc;

use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};

use crate::base::{Error, Result, Timestamp, TokenName};
use crate::reach::Token;
use crate::settings::Settings;

pub(crate) use self::columns::{
    Reading, Record, RecordSql, Spread, Update, Writing, columns_of, record, stored_as_json,
    stored_as_name, stored_as_text, stored_by, update, update_sql,
};
pub(crate) use self::file::{connect_alone, private_folder};
pub(crate) use self::locks::BEAT_INTERVAL;
pub use self::locks::{ResidentLock, SenderLock};
pub(crate) use self::signals::{Listening, Presence, Wakes};
pub(crate) use self::store::{Store, blocking};
pub(crate) use self::writer::Commit;

/// A row that cannot be read: its key, and what is wrong with it.
pub(crate) type Unreadable<K> = (K, String);

/// How much of the ledger a connection keeps in memory, and in the WAL.
pub(crate) enum Cache {
    Small,
    Usual,
    /// For a series of large writes. Ids are random, so each touches scattered pages, and the next touches them again.
    /// The longer WAL lets them share the cost of putting those in their places, but its checkpoint holds up others.
    Large,
}

/// One transaction, at one moment.
pub(crate) struct Db<'a> {
    pub connection: &'a Connection,
    pub settings: &'a Arc<Settings>,
    pub now: Timestamp,
    pub wakes: &'a Wakes,
    /// The worker's, agent's or bot's token that the caller holds. What it may not see is as good as missing.
    pub token: Option<&'a Token>,
}

impl Db<'_> {
    /// What to mark new records with.
    pub fn maker(&self) -> Option<TokenName> {
        self.token.map(|token| token.name.clone())
    }

    /// It holds for the connection, until it is set again.
    pub fn set_cache(&self, cache: Cache) -> Result<()> {
        Ok(self.connection.execute_batch(match cache {
            Cache::Small => "PRAGMA cache_size = -100",
            Cache::Usual => "PRAGMA cache_size = -2000; PRAGMA wal_autocheckpoint = 1000",
            Cache::Large => "PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000",
        })?)
    }

    /// For a read of many rows, whose pages would otherwise stay in memory for good.
    pub fn in_one_pass<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        self.set_cache(Cache::Small)?;
        let result = read();
        self.set_cache(Cache::Usual).and(result)
    }

    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    fn execute_with(
        &self,
        sql: &str,
        write: impl FnOnce(&mut Writing<'_, '_>) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        write(&mut Writing(&mut statement, 0))?;
        Ok(statement.raw_execute().map(drop)?)
    }

    pub fn insert<T: Record>(&self, record: &T) -> Result<()> {
        self.execute_with(&T::sql().insert, |values| record.write(values))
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
            .query_row(params, decode::<T>)
            .optional()?)
    }

    /// The records that `clause` selects. One that cannot be read must not take the rest down, so it is left to the audit.
    pub fn rows<T: Record>(&self, clause: &str, params: impl Params) -> Result<Vec<T>> {
        // Most reads find one, and a task is large.
        let mut records = Vec::with_capacity(1);
        self.map(&select::<T>(clause), params, |row| {
            records.extend(decode::<T>(row));
            Ok(())
        })?;
        Ok(records)
    }

    /// Like [`Db::rows`], but keeps each unreadable row, as its first column and what is wrong with it.
    pub fn rows_or_faults<T: Record, K: FromSql>(
        &self,
        clause: &str,
        params: impl Params,
    ) -> Result<Vec<Result<T, Unreadable<K>>>> {
        self.map(&select::<T>(clause), params, |row| match decode::<T>(row) {
            Ok(record) => Ok(Ok(record)),
            Err(rusqlite::Error::FromSqlConversionFailure(_, _, cause)) => {
                Ok(Err((row.get(0)?, cause.to_string())))
            }
            Err(error) => Ok(Err((row.get(0)?, error.to_string()))),
        })
    }

    /// Gives `take` each readable record that `clause` selects, with its place in order of age, until it says no.
    pub fn walk<T: Record>(
        &self,
        clause: &str,
        params: impl Params,
        mut take: impl FnMut(T, i64) -> Result<bool>,
    ) -> Result<()> {
        let sql = [&T::sql().select_with_place, clause].concat();
        let mut statement = self.connection.prepare_cached(&sql)?;
        let seq = statement.column_count() - 1;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            if let Ok(record) = decode::<T>(row)
                && !take(record, row.get(seq)?)?
            {
                break;
            }
        }
        Ok(())
    }
}

fn select<T: Record>(clause: &str) -> String {
    [&T::sql().select, clause].concat()
}

fn damaged(fault: &dyn std::fmt::Display) -> Error {
    Error::Unavailable(format!(
        "the ledger is damaged ({fault}) and is kept as it is; see \"Recovering a damaged ledger\" in docs/reliability.md"
    ))
}

/// All the rows of a small table, on their way to another ledger.
pub(crate) struct TableCopy {
    table: &'static str,
    rows: Vec<Vec<rusqlite::types::Value>>,
}

impl TableCopy {
    pub fn of(db: &Db<'_>, table: &'static str) -> Result<Self> {
        let rows = db.map(&format!("SELECT * FROM {table}"), [], |row| {
            let columns = 0..row.as_ref().column_count();
            columns.map(|column| row.get(column)).collect()
        })?;
        Ok(Self { table, rows })
    }

    pub fn insert_into(&self, db: &Db<'_>) -> Result<()> {
        for row in &self.rows {
            let places = vec!["?"; row.len()].join(", ");
            let insert = format!("INSERT INTO {} VALUES ({places})", self.table);
            db.execute(&insert, rusqlite::params_from_iter(row))?;
        }
        Ok(())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(&error),
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => Self::Unavailable(format!(
                "the ledger's disk failed ({error}); free some space and try again"
            )),
            _ => Self::Unavailable(format!("the ledger failed: {error}; run `taskbell doctor`")),
        }
    }
}

/// The number of the latest change.
pub(crate) fn last_change(db: &Db<'_>) -> Result<i64> {
    Ok(db.value("SELECT max(seq) FROM changes", [])?.unwrap_or(0))
}

fn decode<T: Record>(row: &Row<'_>) -> rusqlite::Result<T> {
    T::read(&mut Reading(row, 0))
}
