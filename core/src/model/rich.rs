//! Formatted text, in a form that every platform can show: lines of styled spans, with nothing nested.

mod fit;
mod markdown;

use serde::{Deserialize, Serialize};

/// Markdown, parsed. Its text is literal, like that of any block, so an adapter only maps styles to its own markup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Line>", into = "Vec<Line>")]
pub struct Rich {
    lines: Vec<Line>,
    plain: String,
}

/// One line of [`Rich`] text, or a whole code block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Line {
    /// What it is.
    pub role: Role,
    /// Whether a blank line comes before it. None comes before the first.
    pub spaced: bool,
    /// Whether it is part of a quotation.
    pub quoted: bool,
    /// How far it is indented, from 0 to 4. The items of an outermost list are at 0, and what they hold is at 1.
    pub depth: usize,
    /// Its text. No span is empty.
    pub spans: Vec<Span>,
}

/// What a [`Line`] is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Role {
    /// Ordinary text.
    #[default]
    Prose,
    /// A heading of any level.
    Heading,
    /// The first line of an item in a list.
    Bullet,
    /// The first line of the item with this number.
    Numbered(u64),
    /// A code block: one span, the only kind with line breaks in it. It is never quoted or indented.
    Code {
        /// A name of ASCII letters, digits and `+#-`, or empty.
        language: String,
    },
}

/// A run of text in one style.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The literal text.
    pub text: String,
    /// Bold.
    pub bold: bool,
    /// Italic.
    pub italic: bool,
    /// Struck through.
    pub strike: bool,
    /// In a fixed-width font. Code has no other style, and is no link.
    pub code: bool,
    /// Where it leads: an `http`, `https` or `mailto` address, in ASCII, with no space, quote or bracket.
    pub link: Option<String>,
}

impl Rich {
    /// The lines, top to bottom.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    /// The text without styles. Lists keep their bullets, and a link's address follows its label.
    pub fn plain(&self) -> &str {
        &self.plain
    }
}

impl From<Vec<Line>> for Rich {
    fn from(mut lines: Vec<Line>) -> Self {
        if let Some(first) = lines.first_mut() {
            first.spaced = false;
        }
        let plain: Vec<String> = lines.iter().map(Line::plain).collect();
        Self {
            plain: plain.join("\n"),
            lines,
        }
    }
}

impl From<Rich> for Vec<Line> {
    fn from(rich: Rich) -> Self {
        rich.lines
    }
}

impl Line {
    /// The indentation and the bullet or number, for a platform that has no lists.
    pub fn margin(&self) -> String {
        let indent = "  ".repeat(self.depth);
        match self.role {
            Role::Bullet => format!("{indent}• "),
            Role::Numbered(number) => format!("{indent}{number}. "),
            _ => indent,
        }
    }

    /// The text of its spans.
    pub fn text(&self) -> String {
        self.spans.iter().map(|span| &*span.text).collect()
    }

    fn plain(&self) -> String {
        let gap = if self.spaced { "\n" } else { "" };
        let quote = if self.quoted { "│ " } else { "" };
        let words: String = self.spans.iter().map(Span::plain).collect();
        format!("{gap}{quote}{}{words}", self.margin())
    }
}

impl Span {
    /// Its link, if that is to a web page. A link to a mailbox has the address as its text, so it can be left out.
    pub fn web_link(&self) -> Option<&str> {
        self.link.as_deref().filter(|link| link.starts_with("http"))
    }

    /// The text, followed by the address of a web link.
    pub fn plain(&self) -> String {
        match self.web_link() {
            Some(link) => format!("{} ({link})", self.text),
            None => self.text.clone(),
        }
    }

    /// Other text in the same style.
    fn saying(&self, text: &str) -> Self {
        Self {
            text: text.into(),
            link: self.link.clone(),
            ..*self
        }
    }
}
