//! Printing: JSON, lines, tables and labelled fields.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};

use comfy_table::{
    Attribute, Cell, Color, ColumnConstraint, ContentArrangement, Row, Table, presets,
};
use serde::Serialize;
use taskbell_core::{Error, Result, text};

const GAP: u16 = 2;
/// With less room than this for the last column, the others give way too.
const LAST_COLUMN: u16 = 12;
const LABEL_WIDTH: usize = 12;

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

/// What tables are fitted to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    /// Its columns, if lines must not be longer.
    pub width: Option<u16>,
    /// Whether to use colour.
    pub color: bool,
}

impl Screen {
    /// The process's stdout, as `COLUMNS`, `NO_COLOR` and `TERM` describe it.
    pub fn of_stdout() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let measured =
            || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0);
        let width = variable("COLUMNS")
            .and_then(|columns| columns.parse().ok())
            .or_else(measured);
        let wants_color =
            variable("NO_COLOR").is_none() && variable("TERM").is_none_or(|term| term != "dumb");
        Self {
            width: width.filter(|&width| width > 0),
            color: wants_color && std::io::stdout().is_terminal(),
        }
    }

    /// One line for each row. The first column is an id, and is never cut; the last is the first to be.
    pub(super) fn table<const N: usize>(
        self,
        header: [&str; N],
        rows: impl Iterator<Item = [Cell; N]>,
    ) -> String {
        let single_line = |cells: [Cell; N]| {
            let mut row = Row::from(cells);
            row.max_height(1);
            row
        };
        let mut table = Table::new();
        table
            .load_preset(presets::NOTHING)
            .force_no_tty()
            .set_truncation_indicator("…");
        // No cell holds a NUL, so text is cut at the edge and not at the last space before it.
        table.set_delimiter('\0');
        table.set_header(single_line(
            header.map(|name| Cell::new(name).add_attribute(Attribute::Bold)),
        ));
        table.add_rows(rows.map(single_line));
        if self.color {
            table.enforce_styling().style_text_only();
        }
        let leading = table
            .column_max_content_widths()
            .into_iter()
            .take(N - 1)
            .map(|width| width.saturating_add(GAP));
        let is_cramped = self
            .width
            .is_some_and(|width| leading.fold(LAST_COLUMN, u16::saturating_add) > width);
        for (index, column) in table.column_iter_mut().enumerate() {
            let is_last = index == N - 1;
            column.set_padding((0, if is_last { 0 } else { GAP }));
            if index == 0 || !is_last && !is_cramped {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        if let Some(width) = self.width {
            table
                .set_content_arrangement(ContentArrangement::Dynamic)
                .set_width(width);
        }
        table.trim_fmt()
    }
}

pub(super) fn cell(content: impl ToString) -> Cell {
    Cell::new(text::one_line(&content.to_string()))
}

/// The status of a task, a flow or a job, in its colour.
pub(super) fn status_cell(status: &str) -> Cell {
    match status {
        "succeeded" | "up" => cell(status).fg(Color::DarkGreen),
        "failed" | "timed_out" | "lost" | "late" | "failing" => cell(status).fg(Color::DarkRed),
        "waiting" | "blocked" | "paused" => cell(status).fg(Color::DarkYellow),
        "running" => cell(status).fg(Color::DarkCyan),
        _ => cell(status),
    }
}

/// Labelled values, one under another. Nothing is cut, and no line of a value can pass for a label.
#[derive(Default)]
pub(super) struct Fields(Vec<String>);

impl Fields {
    pub fn add(&mut self, label: &str, value: impl ToString) {
        let value = text::inert(&value.to_string())
            .trim_end()
            .replace('\n', &format!("\n{:LABEL_WIDTH$}", ""));
        self.0
            .push(format!("{:LABEL_WIDTH$}{value}", format!("{label}:")));
    }

    pub fn add_if_any(&mut self, label: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add(label, value);
        }
    }

    pub fn finish(self) -> String {
        self.0.join("\n")
    }
}
