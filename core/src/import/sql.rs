//! Reading OpenClaw's database without touching it.
//!
//! Even read-only, SQLite creates and writes files beside a WAL database, and its `immutable` mode ignores the WAL.
//! So it is given a private copy.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use rusqlite::Connection;
use rusqlite::types::{FromSql, ValueRef};
use tempfile::TempDir;

use super::Part;
use crate::base::{Result, Timestamp};
use crate::db::{Db, stored_as_name};
use crate::flow::Flow;

stored_as_name!(Part);

const ATTEMPTS: usize = 5;

/// The WAL's header, which changes whenever the WAL starts again from its beginning.
const WAL_HEADER: u64 = 32;

/// What OpenClaw keeps. Tasks come first, so that a mirrored flow finds its own.
#[derive(Clone, Copy)]
pub(crate) enum Records {
    Tasks,
    Flows,
}

pub(crate) struct PrivateCopy {
    connection: Connection,
    _folder: TempDir,
}

impl PrivateCopy {
    pub fn of(database: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let (database, copy) = (database.canonicalize()?, folder.path().join("copy.sqlite"));
        for _ in 0..ATTEMPTS {
            let before = generation(&database)?;
            io::copy(&mut File::open(&database)?, &mut File::create(&copy)?)?;
            io::copy(
                &mut wal_of(&database)?,
                &mut File::create(copy.with_extension("sqlite-wal"))?,
            )?;
            // Commits that were only appended meanwhile do no harm, but a checkpoint would have torn the copy.
            if generation(&database)? == before {
                return Ok(Self {
                    connection: Connection::open(copy).map_err(io::Error::other)?,
                    _folder: folder,
                });
            }
        }
        Err(io::Error::other(
            "it keeps changing; stop OpenClaw and try again",
        ))
    }

    /// Which records it holds. A taskbell ledger has the same path and some of the same tables, but no origins.
    pub fn records(&self) -> io::Result<Vec<Records>> {
        let sql = "SELECT 1 FROM pragma_table_info(?1) WHERE name = 'requester_origin_json'";
        let mut held = Vec::new();
        for (records, table) in [
            (Records::Tasks, "task_delivery_state"),
            (Records::Flows, "flow_runs"),
        ] {
            if self
                .connection
                .prepare(sql)
                .and_then(|mut query| query.exists([table]))
                .map_err(io::Error::other)?
            {
                held.push(records);
            }
        }
        Ok(held)
    }

    /// Gives `take` each row, oldest first. The outer error is the database's, and the inner one is `take`'s.
    pub fn each(
        &self,
        records: Records,
        mut take: impl FnMut(&ForeignRow<'_>) -> Result<()>,
    ) -> io::Result<Result<()>> {
        let sql = match records {
            Records::Tasks => {
                "SELECT task_runs.*, requester_origin_json FROM task_runs LEFT JOIN task_delivery_state USING (task_id)
                 ORDER BY task_runs.rowid"
            }
            Records::Flows => "SELECT * FROM flow_runs ORDER BY rowid",
        };
        let mut statement = self.connection.prepare(sql).map_err(io::Error::other)?;
        let columns: Vec<String> = statement.column_names().map(String::from).collect();
        let mut rows = statement.query([]).map_err(io::Error::other)?;
        while let Some(row) = rows.next().map_err(io::Error::other)? {
            if let Err(error) = take(&ForeignRow {
                row,
                columns: &columns,
            }) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }
}

/// One row. Columns come and go between versions, so a missing one reads as NULL.
pub(crate) struct ForeignRow<'a> {
    row: &'a rusqlite::Row<'a>,
    columns: &'a [String],
}

impl ForeignRow<'_> {
    pub fn time(&self, column: &str) -> Result<Option<Timestamp>, String> {
        self.get(column)
    }

    pub fn number(&self, column: &str) -> Result<Option<u32>, String> {
        self.get(column)
    }

    pub fn bytes(&self, column: &str) -> Result<Option<&[u8]>, String> {
        self.raw(column)
            .as_bytes_or_null()
            .map_err(|error| error.to_string())
    }

    /// How many bytes of text it holds.
    pub fn size(&self) -> usize {
        let length = |index| {
            if let Ok(ValueRef::Text(text)) = self.row.get_ref(index) {
                text.len()
            } else {
                0
            }
        };
        (0..self.columns.len()).map(length).sum()
    }

    fn get<T: FromSql>(&self, column: &str) -> Result<T, String> {
        T::column_result(self.raw(column)).map_err(|error| error.to_string())
    }

    fn raw(&self, column: &str) -> ValueRef<'_> {
        let index = self.columns.iter().position(|name| name == column);
        index
            .and_then(|index| self.row.get_ref(index).ok())
            .unwrap_or(ValueRef::Null)
    }
}

fn wal_of(database: &Path) -> io::Result<Box<dyn Read>> {
    let mut path = database.as_os_str().to_owned();
    path.push("-wal");
    match File::open(path) {
        Ok(wal) => Ok(Box::new(wal)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Box::new(io::empty())),
        Err(error) => Err(error),
    }
}

fn generation(database: &Path) -> io::Result<(u64, SystemTime, Vec<u8>)> {
    let (metadata, mut header) = (database.metadata()?, Vec::new());
    wal_of(database)?
        .take(WAL_HEADER)
        .read_to_end(&mut header)?;
    Ok((metadata.len(), metadata.modified()?, header))
}

/// Notes the record, and says whether it is new.
pub(super) fn is_new(db: &Db<'_>, kind: Part, id: &str, revision: u32) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO imports VALUES (?1, ?2, ?3)",
        (kind, id, revision),
    )? > 0)
}

/// Notes a later revision of a flow, unless the flow was changed here, and says whether it did. Every change made here
/// raises the revision, so one that still has the imported revision is untouched.
pub(super) fn catch_up(db: &Db<'_>, flow: &Flow) -> Result<bool> {
    let sql = "UPDATE imports SET revision = ?3 WHERE kind = ?1 AND id = ?2 AND revision < ?3
               AND revision = (SELECT revision FROM flow_runs WHERE flow_id = ?2 AND mirrored_task_id IS NULL)";
    Ok(db.execute(sql, (Part::Flow, &flow.flow_id, flow.revision))? > 0)
}
