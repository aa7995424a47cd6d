//! Finding OpenClaw's files, and handing over what they hold in batches.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::sync::mpsc::Sender;

use super::rows::Fields;
use super::sql::{PrivateCopy, Records};
use super::{Item, Part};
use crate::base::{Error, Result};
use crate::session::LastRoute;
use crate::settings::Settings;
use crate::text::{Redactor, json};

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
        .flat_map(|agent| of_agent(agent, settings))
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

const NEWER_STORE: &str = "routes in OpenClaw's per-agent SQLite store are not imported; \
                           a chat's route is stored again when it next sends a command";

fn of_agent(folder: &Path, settings: &Settings) -> Vec<Item> {
    let (file, newer) = (
        folder.join("sessions/sessions.json"),
        folder.join("agent/openclaw-agent.sqlite"),
    );
    let mut items = match file.exists().then(|| sessions_in(&file)) {
        None => Vec::new(),
        Some(Err(error)) => vec![Item::skipped(
            Part::File,
            file.display(),
            format!("it cannot be read: {error}"),
        )],
        Some(Ok(sessions)) => {
            let item = |(key, entry): (String, Value)| {
                route(&key, entry, settings)
                    .unwrap_or_else(|error| Some(Item::skipped(Part::Route, key, error)))
            };
            sessions.into_iter().filter_map(item).collect()
        }
    };
    if newer.exists() {
        items.push(Item::skipped(Part::File, newer.display(), NEWER_STORE));
    }
    items
}

fn sessions_in(file: &Path) -> io::Result<BTreeMap<String, Value>> {
    Ok(json::read(std::fs::read(file)?)?)
}

/// Nothing, for a session that has no route: most are an agent's children.
fn route(key: &str, entry: Value, settings: &Settings) -> Result<Option<Item>> {
    let last: LastRoute =
        serde_json::from_value(entry).map_err(|error| Error::invalid(error.to_string()))?;
    settings
        .admit_origin(last.into())?
        .if_any()
        .map(|route| Ok(Item::Route(key.parse()?, route)))
        .transpose()
}
