//! The parts of a message, and the formats of text that become them.

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use super::Rich;
use crate::base::{Timestamp, named};
use crate::text::{self, Text};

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

    /// As [`super::Message::laid_out`], for some of a message's blocks.
    pub fn laid_out(blocks: &[Self], render: impl Fn(&Self) -> String) -> String {
        let mut joined = String::new();
        for block in blocks {
            if !joined.is_empty() {
                joined += match block {
                    Self::Title(_) => "\n\n",
                    _ => "\n",
                };
            }
            joined += &render(block);
        }
        joined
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

/// How a summary or a reply is written. An error, progress and output are always plain text.
#[apply(named)]
#[derive(Default)]
pub enum TextFormat {
    /// Shown as it is.
    #[default]
    Text,
    /// Shown with the platform's own bold, code, lists and links.
    Markdown,
}

impl TextFormat {
    /// `text`, written in this format, as a part of a message.
    pub fn block(self, text: impl Into<String>) -> Block {
        match self {
            Self::Text => Block::Text(text.into()),
            Self::Markdown => Block::Markdown(text.into()),
        }
    }

    /// `text` without this format's markup.
    pub fn plain(self, text: &str) -> String {
        match self {
            Self::Text => text.into(),
            Self::Markdown => self.block(text).cleaned().text().into(),
        }
    }
}

/// Markdown that shows `sentences` as they are, for putting before what an agent wrote. Each line starts with a word.
pub fn as_markdown(sentences: &Text) -> Text {
    // Programs read a summary too, so there is no backslash where none is needed.
    if *sentences == TextFormat::Markdown.plain(sentences) {
        return sentences.into();
    }
    let escaped = |c: char| {
        "\\*_~`[]<&|"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    sentences.map(|piece| piece.chars().flat_map(escaped).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_escaped_only_if_they_would_be_read_as_markup() {
        assert_eq!(
            as_markdown(&"Refused: rm my_file *.o".into()),
            "Refused: rm my_file *.o"
        );
        let sentences = "Refused: cat `ls` __init__.py [a](b) &amp; \\*\nFailed: a*b*c";
        assert_eq!(
            TextFormat::Markdown.plain(&as_markdown(&sentences.into())),
            sentences
        );
    }
}
