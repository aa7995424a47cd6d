use std::fmt::Display;
use std::io::{ErrorKind, Write};

use serde::Serialize;
use taskbell_core::{Error, Result};

/// The choice between words and JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
}

/// Where answers go. A reader that has gone away is no fault, and leaves the command's exit code as it was.
pub(super) struct Output<'a> {
    writer: &'a mut (dyn Write + Send),
    is_closed: bool,
}

impl<'a> Output<'a> {
    pub fn new(writer: &'a mut (dyn Write + Send)) -> Self {
        Self {
            writer,
            is_closed: false,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        match self
            .writer
            .write_all(bytes)
            .and_then(|()| self.writer.flush())
        {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.is_closed = true,
            written => written.map_err(unwritable)?,
        }
        Ok(())
    }

    pub fn line(&mut self, text: impl Display) -> Result<()> {
        self.bytes(format!("{text}\n").as_bytes())
    }

    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        self.line(serde_json::to_string_pretty(value).map_err(unwritable)?)
    }

    /// Prints `record` as JSON, or else in `words`.
    pub fn answer<T: Serialize>(
        &mut self,
        format: Format,
        record: &T,
        words: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        if format.json {
            self.json(record)
        } else {
            self.line(words(record))
        }
    }
}

pub(super) fn unwritable(error: impl Display) -> Error {
    Error::Unavailable(format!("cannot write the output: {error}"))
}
