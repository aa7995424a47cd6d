//! A hook's JSON, read a field at a time, so that a blemish in one costs none of the others.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use taskbell_core::{Error, Result, json, text};

use crate::terminal::send::unreadable;

const MAX_BYTES: usize = 64 << 20;
const TITLE: usize = 200;

/// An object whose values are not decoded yet.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Fields(HashMap<String, Box<RawValue>>);

impl Fields {
    /// The name of the folder that the agent works in, as a title.
    pub fn folder(&self) -> Option<String> {
        let cwd = self.text("cwd")?;
        Some(text::excerpt(Path::new(&cwd).file_name()?.to_str()?, TITLE))
    }

    pub fn read(stdin: impl Read) -> Result<Self> {
        let json = text::read(stdin, MAX_BYTES).map_err(unreadable)?;
        Self::parse(&json).map_err(|error| {
            Error::invalid(format!("a hook needs its agent's JSON on stdin: {error}"))
        })
    }

    pub fn parse(text: &str) -> serde_json::Result<Self> {
        json::read(text)
    }

    pub fn get<'a, T: Deserialize<'a>>(&'a self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    /// The field, if it is a string that says something.
    pub fn text(&self, name: &str) -> Option<String> {
        let text: String = self.get(name)?;
        Some(text::inert(&text).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.get(name) == Some(true)
    }

    pub fn object(&self, name: &str) -> Option<Self> {
        self.get(name)
    }

    /// The items of a list. One that is no object counts as an empty one.
    pub fn list(&self, name: &str) -> Vec<Self> {
        let items: Vec<&RawValue> = self.get(name).unwrap_or_default();
        let fields =
            |item: &RawValue| serde_json::from_str(item.get()).unwrap_or(Self(HashMap::new()));
        items.into_iter().map(fields).collect()
    }
}
