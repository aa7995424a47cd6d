//! Formatted text, in a form that every platform can show: lines of styled spans, with nothing nested.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::text;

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
    pub(super) fn saying(&self, text: &str) -> Self {
        Self {
            text: text.into(),
            link: self.link.clone(),
            ..*self
        }
    }
}

/// The heaviest address that a link may hide. With its markup it leaves room for a label in the smallest message.
pub(super) const MAX_LINK: usize = 280;
/// Less room than this is not worth breaking a span for.
const MIN_PIECE: usize = 16;

impl Rich {
    /// The most room that it takes on any platform, with markup or as plain text.
    pub(crate) fn weight(&self) -> usize {
        self.lines.iter().map(Line::weight).sum()
    }

    /// Its start, of at most `budget` weight, marked with `…` if cut.
    pub(crate) fn head(&self, budget: usize) -> Self {
        if self.weight() <= budget {
            return self.clone();
        }
        let ellipsis = Line {
            spans: vec![Span::default().saying("…")],
            ..Line::default()
        };
        let room = budget.saturating_sub(ellipsis.weight());
        let mut lines = take(&mut self.lines.iter().cloned().collect(), room);
        match lines.last_mut().and_then(|line| line.spans.last_mut()) {
            // Joined to the text, it shows that an address there is not whole.
            Some(last) => last.text = format!("{}…", last.text.trim_end()),
            None => lines.push(ellipsis),
        }
        lines.into()
    }

    /// All of it, in parts of at most `budget` weight, which is no less than the room in the smallest message.
    pub(crate) fn pieces(self, budget: usize) -> Vec<Self> {
        let mut rest = self.lines.into();
        std::iter::repeat_with(|| take(&mut rest, budget))
            .take_while(|lines| !lines.is_empty())
            .map(Self::from)
            .collect()
    }
}

/// A line or a span.
trait Breakable: Sized {
    /// The room that its markup takes.
    fn markup(&self) -> usize;

    fn weight(&self) -> usize;

    /// Removes and returns a start whose content weighs at most `room`, if there is one worth having.
    fn break_off(&mut self, room: usize) -> Option<Self>;
}

/// Removes from `rest` what fits in `budget`. The next one is broken only if much room would otherwise go unused.
fn take<T: Breakable>(rest: &mut VecDeque<T>, budget: usize) -> Vec<T> {
    let (mut taken, mut room) = (Vec::new(), budget);
    while let Some(next) = rest.front_mut() {
        let Some(left) = room.checked_sub(next.weight()) else {
            if room > budget / 4 {
                taken.extend(next.break_off(room.saturating_sub(next.markup())));
            }
            break;
        };
        room = left;
        taken.extend(rest.pop_front());
    }
    taken
}

// Discord is the platform that counts markup, so these are the lengths of its markers.
impl Breakable for Line {
    fn markup(&self) -> usize {
        let own = match &self.role {
            Role::Heading => "### ".len(),
            Role::Code { language } => "```\n\n```".len() + language.len(),
            _ => 0,
        };
        let quote = usize::from(self.quoted) * "> ".len();
        let line_breaks = 1 + usize::from(self.spaced);
        own + (quote + 1) * line_breaks + text::weight(&self.margin())
    }

    fn weight(&self) -> usize {
        self.markup() + self.spans.iter().map(Span::weight).sum::<usize>()
    }

    fn break_off(&mut self, room: usize) -> Option<Self> {
        let mut rest = std::mem::take(&mut self.spans).into();
        let spans = take(&mut rest, room);
        let start = (!spans.is_empty()).then(|| Self {
            spans,
            ..self.clone()
        });
        self.spans = rest.into();
        if start.is_some() && matches!(self.role, Role::Bullet | Role::Numbered(_)) {
            self.role = Role::Prose;
        }
        start
    }
}

impl Breakable for Span {
    fn markup(&self) -> usize {
        let styles = [
            (self.bold, "****"),
            (self.italic, "**"),
            (self.strike, "~~~~"),
            (self.code, "``  ``"),
            (self.link.is_some(), "[](<>)"),
        ];
        let markers: usize = styles
            .iter()
            .map(|(is_set, markers)| usize::from(*is_set) * markers.len())
            .sum();
        // One more keeps its markers apart from the next span's.
        markers + usize::from(markers > 0) + self.link.as_deref().map_or(0, text::weight)
    }

    fn weight(&self) -> usize {
        self.markup() + text::weight(&self.text)
    }

    fn break_off(&mut self, room: usize) -> Option<Self> {
        (room >= MIN_PIECE).then(|| {
            let rest = self
                .text
                .split_off(text::first_piece(&self.text, room).len());
            let start = std::mem::replace(&mut self.text, rest);
            self.saying(
                start
                    .strip_suffix('\n')
                    .filter(|kept| !kept.is_empty())
                    .unwrap_or(&start),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn markdown() -> impl Strategy<Value = String> {
        let piece = prop_oneof![
            "\\*{1,3}|`|~~|\n{1,2}|\n```\n|\n(> |- |  - |999999999\\. |# ){1,6}|&| ",
            "\\[[a-z ]{1,90}\\]\\(https://example\\.com/[a-z]{0,300}\\)",
            "[a-z ]{0,400}|\\PC{0,9}|\u{301}{500}",
        ];
        prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
    }

    fn letters(rich: &Rich) -> String {
        let text: String = rich.lines().iter().map(Line::text).collect();
        text.replace('\n', "")
    }

    #[test]
    fn a_style_and_a_code_block_go_on_in_the_next_part() {
        let source = format!(
            "**{}**\n```rust\n{}```",
            "bold ".repeat(100).trim(),
            "let x = 1;\n".repeat(60)
        );
        let parts = Rich::parse(&source).pieces(390);
        let lines: Vec<&Line> = parts.iter().flat_map(Rich::lines).collect();
        let (bold, code) = lines.split_at(2);
        assert!(bold.iter().all(|line| line.spans[0].bold), "{bold:?}");
        assert!(code.len() > 1);
        for block in code {
            assert_eq!(
                block.role,
                Role::Code {
                    language: "rust".into()
                }
            );
            assert!(block.text().split('\n').all(|line| line == "let x = 1;"));
        }
    }

    proptest! {
        #[test]
        fn pieces_fit_and_lose_nothing(source in markdown()) {
            let whole = Rich::parse(&source);
            let parts = whole.clone().pieces(390);
            for part in &parts {
                assert!(text::weight(part.plain()) <= part.weight() && part.weight() <= 390);
                assert!(part.lines().iter().flat_map(|line| &line.spans).all(|span| !span.text.is_empty()));
            }
            assert_eq!(parts.iter().map(letters).collect::<String>(), letters(&whole));
        }

        #[test]
        fn a_head_fits_and_shows_that_it_was_cut(source in markdown(), budget in 2..900_usize) {
            let whole = Rich::parse(&source);
            let head = whole.head(budget);
            assert!(head.weight() <= budget);
            assert!(head == whole || letters(&head).ends_with('…'));
        }
    }
}
