//! The parts of a message.

use serde::{Deserialize, Serialize};

use super::clock::Timestamp;
use super::rich::Rich;
use super::text;

/// The most that a platform's markup adds to one block.
pub(super) const MARKUP_PER_BLOCK: usize = 10;

/// A part of a message, which starts on a new line. A channel shows a kind that it does not know by its [`Block::text`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Block {
    /// One emphasised line: a heading, or a task's icon and title. It starts a new group of blocks.
    Title(String),
    /// One line that the reader may skip: timings, ids, hints.
    Note(String),
    /// Prose of any number of lines.
    Text(String),
    /// A program's output, in a fixed-width font.
    Output(String),
    /// A note that ends in a command, which can be tapped or copied whole. See [`Block::command`].
    #[non_exhaustive]
    Command {
        /// The words before the command, if any.
        lead: String,
        /// What to type.
        command: String,
        /// Both together.
        text: String,
    },
    /// A note that ends in a time, shown in the reader's zone where the platform can. See [`Block::time`].
    #[non_exhaustive]
    Time {
        /// The words before the time, if any.
        lead: String,
        /// The moment.
        at: Timestamp,
        /// Both together, in this machine's zone.
        text: String,
    },
    /// Markdown as it was written. A message parses it once, so a channel gets it as [`Block::Rich`].
    Markdown(String),
    /// Formatted text.
    Rich(Rich),
}

impl Block {
    /// The note `lead`, a space and `command`.
    pub fn command(lead: impl AsRef<str>, command: impl AsRef<str>) -> Self {
        let (lead, command) = (
            text::one_line(lead.as_ref()),
            text::one_line(command.as_ref()),
        );
        if command.is_empty() {
            return Self::Note(lead);
        }
        let text = format!("{lead} {command}").trim_start().into();
        Self::Command {
            lead,
            command,
            text,
        }
    }

    /// The note `lead`, a space and the date and time of `at`.
    pub fn time(lead: impl AsRef<str>, at: Timestamp) -> Self {
        let lead = text::one_line(lead.as_ref());
        let text = format!("{lead} {}", at.local()).trim_start().into();
        Self::Time { lead, at, text }
    }

    /// The block's literal text.
    pub fn text(&self) -> &str {
        match self {
            Self::Title(text)
            | Self::Note(text)
            | Self::Text(text)
            | Self::Output(text)
            | Self::Markdown(text)
            | Self::Command { text, .. }
            | Self::Time { text, .. } => text,
            Self::Rich(rich) => rich.plain(),
        }
    }

    pub(crate) fn weight(&self) -> usize {
        self.content_weight() + MARKUP_PER_BLOCK
    }

    pub(super) fn content_weight(&self) -> usize {
        match self {
            Self::Markdown(_) => self.cleaned().content_weight(),
            Self::Rich(rich) => rich.weight(),
            _ => text::weight(self.text()),
        }
    }

    /// The block as a message holds it.
    pub(super) fn cleaned(&self) -> Self {
        match self {
            Self::Title(line) => Self::Title(text::one_line(line)),
            Self::Note(line) => Self::Note(text::one_line(line)),
            Self::Text(prose) => Self::Text(text::inert(prose).trim().into()),
            Self::Output(output) => Self::Output(
                text::inert(output)
                    .trim_end()
                    .trim_start_matches('\n')
                    .into(),
            ),
            Self::Command { lead, command, .. } => Self::command(lead, command),
            Self::Time { lead, at, .. } => Self::time(lead, *at),
            Self::Markdown(source) => match Rich::parse(source) {
                // It is all markup, like a lone `-`, which was more likely meant as text.
                rich if rich.lines().is_empty() => Self::Text(source.clone()).cleaned(),
                rich => Self::Rich(rich),
            },
            Self::Rich(_) => self.clone(),
        }
    }

    pub(super) fn cut(&mut self, budget: usize) {
        if self.content_weight() <= budget {
            return;
        }
        match self {
            Self::Output(output) => *output = text::tail(output, budget),
            Self::Title(text) | Self::Note(text) | Self::Text(text) | Self::Markdown(text) => {
                *text = text::head(text, budget)
            }
            // Half a command is not offered for copying.
            Self::Command { text, .. } | Self::Time { text, .. } => {
                *self = Self::Note(text::head(text, budget))
            }
            Self::Rich(rich) => *rich = rich.head(budget),
        }
    }

    /// All of the block's text, in blocks whose content weighs at most `budget`.
    pub(crate) fn pieces(&self, budget: usize) -> Vec<Self> {
        let whole = self.cleaned();
        let kind = match whole {
            Self::Rich(rich) => return rich.pieces(budget).into_iter().map(Self::Rich).collect(),
            Self::Output(_) => Self::Output,
            _ => Self::Text,
        };
        let pieces = text::pieces(whole.text(), budget);
        pieces.into_iter().map(|piece| kind(piece.into())).collect()
    }
}
