//! Values that the file spells in more than one way, or that need checking while their line is still known.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use taskbell_commands::chat::AllowList;
use taskbell_commands::terminal::parse_duration;

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    parse_duration(&text).map(Some).map_err(Error::custom)
}

/// One id or a list, each a string or a number.
pub fn allow_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<AllowList>, D::Error> {
    let entries = match toml::Value::deserialize(deserializer)? {
        toml::Value::Array(entries) => entries,
        entry => vec![entry],
    };
    let is_id = |id: &str| id == "*" || id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let id = |entry| match entry {
        toml::Value::String(id) if is_id(id.trim()) => Ok(id),
        toml::Value::Integer(id) if id > 0 => Ok(id.to_string()),
        _ => Err(Error::custom(
            "allow takes user ids, like [\"700100200\"], or \"*\"; names and chat ids do not work",
        )),
    };
    entries
        .into_iter()
        .map(id)
        .collect::<Result<_, _>>()
        .map(Some)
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
