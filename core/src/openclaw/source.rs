//! Finding OpenClaw's files, and handing over what they hold in batches.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use tokio::sync::mpsc::Sender;

use super::item::Item;
use super::routes;
use super::rows::Fields;
use crate::model::{Error, Part, Redactor, Result, Settings};
use crate::store::foreign::{PrivateCopy, Records};

/// From 2026.6 there is one file. It comes first, since files of the older layout may have been left behind.
const DATABASES: [&str; 3] = [
    "state/openclaw.sqlite",
    "tasks/runs.sqlite",
    "flows/registry.sqlite",
];
/// A batch is one transaction, and must not hold up the ledger's other writers for long.
const BATCH_ITEMS: usize = 250;
const BATCH_BYTES: usize = 2 << 20;

pub(crate) fn read(dir: &Path, settings: &Settings, sender: Sender<Vec<Item>>) -> Result<()> {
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
        let snapshot = PrivateCopy::of(&path).map_err(|error| unreadable(&path, error))?;
        let tables = snapshot
            .records()
            .map_err(|error| unreadable(&path, error))?;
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
        return Err(Error::not_found(format!(
            "{} holds no OpenClaw ledger; name OpenClaw's state dir",
            dir.display()
        )));
    }
    for (path, snapshot, tables) in &databases {
        tables.iter().try_for_each(|table| {
            read_table(path, snapshot, *table, &settings.redactor, &mut found)
        })?;
    }
    agents
        .iter()
        .flat_map(|agent| routes::of_agent(agent, settings))
        .try_for_each(|item| found.push(item, 0))?;
    found.flush()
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

fn read_table(
    path: &Path,
    copy: &PrivateCopy,
    records: Records,
    redactor: &Redactor,
    found: &mut Batches,
) -> Result<()> {
    let read = copy.each(records, |row| {
        let fields = Fields { row, redactor };
        let items = match records {
            Records::Tasks => fields.task_items(),
            Records::Flows => fields.flow_items(),
        };
        items
            .into_iter()
            .try_for_each(|item| found.push(item, row.size()))
    });
    read.map_err(|error| unreadable(path, error))?
}
