//! The rows of a board: runs of a message's blocks, each with its own buttons.
//!
//! A channel that knows nothing of rows shows [`Message::blocks`] and [`Message::buttons`], and loses nothing.

use std::ops::Range;

use macro_rules_attribute::apply;

use super::{Block, Button, Message};
use crate::base::named;
use crate::text;

const NAME_IN_BUTTON: usize = 20;
/// The last line of buttons is for the message itself.
const BUTTON_LINES: usize = Message::MAX_BUTTON_ROWS - 1;

/// How the subject of a message or a row stands, for a platform that can show that as a colour or a mark.
#[apply(named)]
pub enum Tone {
    /// It has not begun.
    Queued,
    /// It is under way.
    Working,
    /// It waits for a person, or is late.
    Attention,
    /// It succeeded.
    Good,
    /// It failed.
    Bad,
    /// It is neither good nor bad.
    Neutral,
}

/// One entry of a list, for [`Message::with_rows`].
#[derive(Clone, Debug)]
pub struct Row {
    /// What its buttons call it where they cannot stand beside it.
    pub name: String,
    /// Tells it from another row of the same name.
    pub key: String,
    /// How it stands.
    pub tone: Tone,
    /// Its title, and then anything else.
    pub blocks: Vec<Block>,
    /// The first two count, and the first is the main one.
    pub buttons: Vec<Button>,
}

/// Where a message has its rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Rows {
    placed: Vec<Placed>,
    /// How many of the message's lines of buttons are theirs.
    button_lines: usize,
    plan: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Placed {
    tone: Tone,
    blocks: Range<usize>,
    buttons: Vec<Button>,
    named_buttons: Vec<Button>,
}

/// A message's blocks and buttons, parted by row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layout<'a> {
    /// The blocks before the rows, or all of them if it has none.
    pub head: &'a [Block],
    /// The rows, top to bottom.
    pub rows: Vec<ShownRow<'a>>,
    /// The blocks after the rows.
    pub foot: &'a [Block],
    /// The lines of buttons that belong to no row.
    pub buttons: &'a [Vec<Button>],
    /// If the rows are the steps of one task, a few words on how far those have got.
    pub plan: Option<&'a str>,
}

/// A row as a message holds it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ShownRow<'a> {
    /// How it stands.
    pub tone: Tone,
    /// Its title, and then anything else.
    pub blocks: &'a [Block],
    /// At most two, to stand beside it.
    pub buttons: &'a [Button],
    /// The same with the row's name in their labels, to stand under the message.
    pub named_buttons: &'a [Button],
}

impl Message {
    /// The most rows in a message.
    pub const MAX_ROWS: usize = 12;

    /// With these rows after its blocks, and their buttons before its own. A message takes rows once.
    #[must_use]
    pub fn with_rows(self, rows: Vec<Row>) -> Self {
        self.with_rows_within(Self::BUDGET, rows)
    }

    pub(crate) fn with_rows_within(mut self, budget: usize, mut rows: Vec<Row>) -> Self {
        if !self.rows.placed.is_empty() {
            return self;
        }
        rows.truncate(Self::MAX_ROWS);
        let free_lines =
            (Self::MAX_BUTTON_ROWS.saturating_sub(self.buttons.len())).min(BUTTON_LINES);
        let mut buttons_left = free_lines * Self::MAX_BUTTONS_PER_ROW;
        let names = names(&rows);
        for (mut row, name) in rows.into_iter().zip(names) {
            let start = self.blocks.len();
            let cleaned = row.blocks.iter().map(Block::cleaned);
            let room = (Self::MAX_BLOCKS - 1).saturating_sub(start);
            (self.blocks).extend(cleaned.filter(|it| !it.text().is_empty()).take(room));
            if self.blocks.len() == start {
                continue;
            }
            row.buttons.truncate(buttons_left.min(2));
            buttons_left -= row.buttons.len();
            let named = |it: &Button| Button {
                label: Button::new(&format!("{} {name}", it.label), "").label,
                ..it.clone()
            };
            self.rows.placed.push(Placed {
                tone: row.tone,
                blocks: start..self.blocks.len(),
                named_buttons: row.buttons.iter().map(named).collect(),
                buttons: row.buttons,
            });
        }
        self.blocks = Self::within(budget, self.blocks.drain(..)).blocks;
        let lines = self.rows.placed.iter().map(|row| row.named_buttons.clone());
        let mut lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
        if lines.len() > free_lines {
            let all = lines.concat();
            let chunks = all.chunks(all.len().div_ceil(free_lines).max(2));
            lines = chunks.map(<[_]>::to_vec).collect();
        }
        self.rows.button_lines = lines.len();
        lines.append(&mut self.buttons);
        self.buttons = lines;
        self
    }

    /// Sets [`Layout::plan`].
    #[must_use]
    pub fn planned(mut self, title: &str) -> Self {
        self.rows.plan = Some(text::excerpt(title, 100));
        self
    }

    /// Its blocks and buttons, parted by row.
    pub fn layout<'a>(&'a self) -> Layout<'a> {
        let (placed, all) = (&self.rows.placed, self.blocks.len());
        let part = |range: Range<usize>| &self.blocks[range.start.min(all)..range.end.min(all)];
        let shown = |row: &'a Placed| ShownRow {
            tone: row.tone,
            blocks: part(row.blocks.clone()),
            buttons: &row.buttons,
            named_buttons: &row.named_buttons,
        };
        Layout {
            head: part(0..placed.first().map_or(all, |row| row.blocks.start)),
            rows: placed.iter().map(shown).collect(),
            foot: part(placed.last().map_or(all, |row| row.blocks.end)..all),
            buttons: (self.buttons.get(self.rows.button_lines..)).unwrap_or_default(),
            plan: self.rows.plan.as_deref().filter(|_| !placed.is_empty()),
        }
    }
}

/// What each row's buttons call it. No two are called alike.
fn names(rows: &[Row]) -> Vec<String> {
    let short = |row: &Row| text::excerpt(&row.name, NAME_IN_BUTTON);
    let names = Vec::from_iter(rows.iter().map(short));
    let distinct =
        |(name, row): (&String, &Row)| match names.iter().filter(|it| *it == name).count() {
            1 => name.clone(),
            _ => format!("{} {}", text::head(name, NAME_IN_BUTTON * 3 / 4), row.key),
        };
    names.iter().zip(rows).map(distinct).collect()
}
