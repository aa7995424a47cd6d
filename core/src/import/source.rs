//! Finding OpenClaw's files, and handing over what they hold in batches.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use tokio::sync::mpsc::Sender;

use super::rows::Fields;
use super::snapshot::Snapshot;
use super::{Item, Part, routes};
use crate::{Error, Redactor, Result};

/// From 2026.6 there is one file. It comes first, since files of the older layout may have been left behind.
const DATABASES: [&str; 3] = [
    "state/openclaw.sqlite",
    "tasks/runs.sqlite",
    "flows/registry.sqlite",
];
/// A batch is one transaction, and must not hold up the ledger's other writers for long.
const BATCH_ITEMS: usize = 250;
const BATCH_BYTES: usize = 2 << 20;

struct Table {
    /// The table that holds the records' origins.
    with_origins: &'static str,
    query: &'static str,
    decode: fn(&Fields<'_>) -> Vec<Item>,
}

/// Tasks come first, so that a mirrored flow finds its own.
const TABLES: [Table; 2] = [
    Table {
        with_origins: "task_delivery_state",
        query: "SELECT task_runs.*, requester_origin_json FROM task_runs
                LEFT JOIN task_delivery_state USING (task_id) ORDER BY task_runs.rowid",
        decode: |fields| fields.task_items(),
    },
    Table {
        with_origins: "flow_runs",
        query: "SELECT * FROM flow_runs ORDER BY rowid",
        decode: |fields| fields.flow_items(),
    },
];

pub(super) fn read(dir: &Path, redactor: &Redactor, sender: Sender<Vec<Item>>) -> Result<()> {
    let (mut found, mut databases) = (
        Batches {
            sender,
            items: Vec::new(),
            bytes: 0,
        },
        Vec::new(),
    );
    // Every file is opened before the first row is taken, so that one which is no database changes nothing.
    for path in DATABASES.map(|name| dir.join(name)) {
        if !path
            .try_exists()
            .map_err(|error| unreadable(&path, error))?
        {
            continue;
        }
        let snapshot = Snapshot::of(&path).map_err(|error| unreadable(&path, error))?;
        let tables = tables_in(&snapshot).map_err(|error| unreadable(&path, error))?;
        if tables.is_empty() {
            found.push(
                Item::skipped(
                    Part::File,
                    path.display(),
                    "it holds no OpenClaw tasks or flows",
                ),
                0,
            )?;
        } else {
            databases.push((path, snapshot, tables));
        }
    }
    let agents = agents_in(dir)?;
    if databases.is_empty() && agents.is_empty() {
        return Err(Error::NotFound(format!(
            "{} holds no OpenClaw ledger; name OpenClaw's state dir",
            dir.display()
        )));
    }
    for (path, snapshot, tables) in &databases {
        tables
            .iter()
            .try_for_each(|table| read_table(path, snapshot, table, redactor, &mut found))?;
    }
    agents
        .iter()
        .flat_map(|agent| routes::of_agent(agent))
        .try_for_each(|item| found.push(item, 0))?;
    found.flush()
}

fn tables_in(snapshot: &Snapshot) -> rusqlite::Result<Vec<&'static Table>> {
    let mut tables = Vec::new();
    for table in &TABLES {
        // A taskbell ledger has the same path and some of the same tables, but not this column.
        if snapshot.has_column(table.with_origins, "requester_origin_json")? {
            tables.push(table);
        }
    }
    Ok(tables)
}

fn agents_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let folder = dir.join("agents");
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let listed = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut agents: Vec<_> = listed.map_err(|error| unreadable(&folder, error))?;
    agents.sort();
    Ok(agents)
}

fn read_table(
    path: &Path,
    snapshot: &Snapshot,
    table: &Table,
    redactor: &Redactor,
    found: &mut Batches,
) -> Result<()> {
    let fault = |error| unreadable(path, error);
    let mut statement = snapshot.connection.prepare(table.query).map_err(fault)?;
    let columns: Vec<String> = statement.column_names().map(String::from).collect();
    let mut rows = statement.query([]).map_err(fault)?;
    while let Some(row) = rows.next().map_err(fault)? {
        let length = |index| {
            if let Ok(ValueRef::Text(text)) = row.get_ref(index) {
                text.len()
            } else {
                0
            }
        };
        let bytes = (0..columns.len()).map(length).sum();
        let items = (table.decode)(&Fields {
            row,
            columns: &columns,
            redactor,
        });
        items
            .into_iter()
            .try_for_each(|item| found.push(item, bytes))?;
    }
    Ok(())
}

fn unreadable(path: &Path, error: impl Display) -> Error {
    Error::Unavailable(format!("cannot read {}: {error}", path.display()))
}

struct Batches {
    sender: Sender<Vec<Item>>,
    items: Vec<Item>,
    bytes: usize,
}

impl Batches {
    fn push(&mut self, item: Item, bytes: usize) -> Result<()> {
        self.items.push(item);
        self.bytes += bytes;
        if self.items.len() >= BATCH_ITEMS || self.bytes >= BATCH_BYTES {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        let sent = self.sender.blocking_send(std::mem::take(&mut self.items));
        sent.map_err(|_| Error::Unavailable("the import was stopped".into()))
    }
}
