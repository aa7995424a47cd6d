//! Values that the file spells in more than one way, or that need checking while their line is still known.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use taskbell_commands::chat::AllowList;
use taskbell_commands::terminal::parse_duration;
use taskbell_core::{UserId, text};

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    parse_duration(&text).map(Some).map_err(Error::custom)
}

/// Whether `entry` can match a user.
pub(super) fn is_user_id(entry: &str) -> bool {
    entry == "*"
        || taskbell_adapters::kit::all()
            .iter()
            .any(|kit| (kit.is_user_id)(entry))
}

pub fn allow_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<AllowList>, D::Error> {
    let expected = "allow takes user ids, like [\"700100200\"] or [\"@ann:example.org\"], or \"*\"; names and chat ids do not work";
    let ids = user_ids(toml::Value::deserialize(deserializer)?);
    ids.map(|ids| Some(ids.into_iter().collect()))
        .ok_or_else(|| Error::custom(expected))
}

pub fn operators<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<UserId>, D::Error> {
    let expected = "operators takes user ids, like [\"700100200\"]; names and \"*\" do not work";
    let ids = user_ids(toml::Value::deserialize(deserializer)?)
        .filter(|ids| ids.iter().all(|id| id != "*"));
    ids.map(|ids| ids.into_iter().map(UserId::new).collect())
        .ok_or_else(|| Error::custom(expected))
}

/// One id or a list, each a string or a number.
fn user_ids(value: toml::Value) -> Option<Vec<String>> {
    let entries = match value {
        toml::Value::Array(entries) => entries,
        entry => vec![entry],
    };
    let id = |entry| match entry {
        toml::Value::String(id) => Some(text::bare(&id)).filter(|id| is_user_id(id)),
        toml::Value::Integer(id) if id > 0 => Some(id.to_string()),
        _ => None,
    };
    entries.into_iter().map(id).collect()
}

/// A program and its arguments. It is never given to a shell.
#[derive(Clone, Debug)]
pub struct CommandLine {
    pub program: String,
    pub args: Vec<String>,
}

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut words = Vec::<String>::deserialize(deserializer)
            .unwrap_or_default()
            .into_iter();
        let malformed = || {
            Error::custom("a command is a list of strings, like [\"restic\", \"backup\", \"/srv\"]")
        };
        Ok(Self {
            program: words.next().ok_or_else(malformed)?,
            args: words.collect(),
        })
    }
}
