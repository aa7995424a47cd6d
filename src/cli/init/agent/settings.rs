//! Changing another program's settings file, and no more of it than is meant.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Map, Serializer, Value};

use crate::cli::init::file;

/// A change to one file, not saved yet.
pub struct Edit {
    pub path: PathBuf,
    /// What it adds, for a person.
    pub what: &'static str,
    /// The new text, unless the file is right as it is.
    pub text: Option<String>,
}

impl Edit {
    /// Replaces the file whole or not at all, keeping its mode and any link to it. Returns whether it had to.
    pub fn save(&self) -> anyhow::Result<bool> {
        let Some(text) = &self.text else {
            return Ok(false);
        };
        let path = self
            .path
            .canonicalize()
            .or_else(|_| std::path::absolute(&self.path))?;
        let before = path.metadata();
        file::write(&path, text, true)?;
        if let Ok(before) = before {
            std::fs::set_permissions(&path, before.permissions())?;
        }
        Ok(true)
    }
}

/// A missing file is an empty one.
pub fn read(path: &Path) -> anyhow::Result<String> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read
            .map(|text| text.trim_start_matches('\u{feff}').to_owned())
            .with_context(|| format!("cannot read {}", path.display())),
    }
}

/// `text` with the line ends that `original` has.
pub fn with_line_ends_of(original: &str, text: String) -> String {
    if original.contains("\r\n") {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text
    }
}

/// A JSON object, whose members keep their order and, but for those that are changed, their very bytes.
pub struct JsonFile {
    path: PathBuf,
    text: String,
    members: IndexMap<String, Box<RawValue>>,
    is_changed: bool,
}

impl JsonFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = read(path)?;
        let members = if text.trim().is_empty() {
            IndexMap::new()
        } else {
            serde_json::from_str(&text)
                .with_context(|| format!("{} is not a JSON object", path.display()))?
        };
        Ok(Self {
            path: path.into(),
            text,
            members,
            is_changed: false,
        })
    }

    /// Applies `change`, which adds `what`, to the object under `key`.
    pub fn change(
        &mut self,
        what: &str,
        key: &str,
        change: impl FnOnce(&mut Map<String, Value>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let name = self.path.display();
        let member = self.members.get(key).map_or("null", |member| member.get());
        let before = taskbell_core::json::read::<Option<Map<String, Value>>>(member)
            .ok()
            .with_context(|| format!("in {name}, {key} is not an object"))?
            .unwrap_or_default();
        let mut after = before.clone();
        change(&mut after).with_context(|| format!("cannot add {what} to {name}"))?;
        if after != before {
            let nested = self
                .pretty(&after)?
                .replace('\n', &format!("\n{}", self.indent()));
            self.members
                .insert(key.into(), RawValue::from_string(nested)?);
            self.is_changed = true;
        }
        Ok(())
    }

    /// All its changes, which add `what`.
    pub fn edit(self, what: &'static str) -> anyhow::Result<Edit> {
        let text = with_line_ends_of(&self.text, self.pretty(&self.members)? + "\n");
        Ok(Edit {
            path: self.path,
            what,
            text: self.is_changed.then_some(text),
        })
    }

    fn indent(&self) -> &str {
        let mut indents = self
            .text
            .lines()
            .filter_map(|line| line.strip_suffix(line.trim_start_matches([' ', '\t'])));
        indents.find(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    fn pretty(&self, value: &impl Serialize) -> anyhow::Result<String> {
        let formatter = PrettyFormatter::with_indent(self.indent().as_bytes());
        let mut serializer = Serializer::with_formatter(Vec::new(), formatter);
        value.serialize(&mut serializer)?;
        Ok(String::from_utf8(serializer.into_inner())?)
    }
}
