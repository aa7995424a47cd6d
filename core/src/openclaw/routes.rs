//! The routes that OpenClaw stores for an agent's sessions.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde_json::Value;

use super::item::Item;
use crate::model::{Error, LastRoute, Part, Result, Settings, json};

const NEWER_STORE: &str = "routes in OpenClaw's per-agent SQLite store are not imported; \
                           a chat's route is stored again when it next sends a command";

pub(super) fn of_agent(folder: &Path, settings: &Settings) -> Vec<Item> {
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
