//! From CommonMark's tree to flat lines.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::rich::MAX_LINK;
use super::{Line, Rich, Role, Span};
use crate::text;

const MAX_DEPTH: usize = 4;
const MAX_LANGUAGE: usize = 20;
/// Columns do not fit on a phone, so a table becomes a list of its rows under a bold line of headings.
const BETWEEN_CELLS: &str = " · ";

impl Rich {
    /// Reads CommonMark, with GitHub's tables, task lists and strikethrough. HTML stays text, and a line break is kept.
    pub(crate) fn parse(markdown: &str) -> Self {
        let extensions =
            Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
        let mut writer = Writer::default();
        writer.read(Parser::new_ext(&text::inert(markdown), extensions));
        writer.lines.into()
    }
}

/// The lines so far, and the containers and styles that are open.
#[derive(Default)]
struct Writer {
    lines: Vec<Line>,
    spans: Vec<Span>,
    /// That of the line being written.
    role: Role,
    spaced: bool,
    quotes: usize,
    /// For each open list, its next number if it has numbers.
    lists: Vec<Option<u64>>,
    bold: usize,
    italic: usize,
    strike: usize,
    cells_in_row: usize,
}

impl Writer {
    fn read<'a>(&mut self, mut events: impl Iterator<Item = Event<'a>>) {
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => self.code_block(&kind, &content(&mut events)),
                Event::Start(Tag::Link {
                    link_type: LinkType::Email,
                    dest_url,
                    ..
                }) => {
                    self.link(&content(&mut events), &format!("mailto:{dest_url}"));
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    self.link(&content(&mut events), &dest_url);
                }
                Event::Start(tag) => self.open(&tag),
                Event::End(tag) => self.close(tag),
                Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => {
                    self.words(&words);
                }
                Event::Code(code) => self.push(Span {
                    text: code.into_string(),
                    code: true,
                    ..Span::default()
                }),
                Event::SoftBreak | Event::HardBreak => self.end_line(),
                Event::TaskListMarker(is_done) => self.words(if is_done { "☑ " } else { "☐ " }),
                Event::Rule => {
                    self.end_line();
                    self.words("———");
                    self.end_block();
                }
                _ => {}
            }
        }
    }

    fn open(&mut self, tag: &Tag<'_>) {
        match tag {
            Tag::Strong => self.bold += 1,
            Tag::Emphasis => self.italic += 1,
            Tag::Strikethrough => self.strike += 1,
            Tag::TableCell => {
                if self.cells_in_row > 0 {
                    self.words(BETWEEN_CELLS);
                }
                self.cells_in_row += 1;
            }
            block => {
                self.end_line();
                self.open_block(block);
            }
        }
    }

    fn open_block(&mut self, tag: &Tag<'_>) {
        match tag {
            Tag::Heading { .. } if self.role == Role::Prose => self.role = Role::Heading,
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::List(first) => self.lists.push(*first),
            Tag::Item => {
                self.role = match self.lists.last_mut() {
                    Some(Some(next)) => Role::Numbered(std::mem::replace(next, *next + 1)),
                    _ => Role::Bullet,
                }
            }
            Tag::TableHead => (self.bold, self.cells_in_row) = (self.bold + 1, 0),
            Tag::TableRow => (self.role, self.cells_in_row) = (Role::Bullet, 0),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::TableHead => self.bold -= 1,
            TagEnd::Emphasis => self.italic -= 1,
            TagEnd::Strikethrough => self.strike -= 1,
            TagEnd::TableCell | TagEnd::TableRow => {}
            block => {
                self.end_line();
                match block {
                    TagEnd::BlockQuote(_) => self.quotes -= 1,
                    TagEnd::List(_) => drop(self.lists.pop()),
                    _ => {}
                }
                self.end_block();
            }
        }
    }

    fn styled(&self, text: &str) -> Span {
        Span {
            text: text.into(),
            bold: self.bold > 0,
            italic: self.italic > 0,
            strike: self.strike > 0,
            ..Span::default()
        }
    }

    fn words(&mut self, words: &str) {
        // An entity such as `&#27;` can spell what was removed from the source.
        for (index, line) in text::inert(words).split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.push(self.styled(line));
        }
    }

    fn push(&mut self, span: Span) {
        match self.spans.last_mut() {
            Some(last) if last.saying("") == span.saying("") => last.text += &span.text,
            _ if span.text.is_empty() => {}
            _ => self.spans.push(span),
        }
    }

    fn link(&mut self, label: &str, destination: &str) {
        let (label, written) = (text::one_line(label), text::one_line(destination));
        let Some(address) = address(&written) else {
            return self.words(if label.is_empty() { &written } else { &label });
        };
        let mailbox = address.strip_prefix("mailto:");
        let is_own_label = ["", &written, mailbox.unwrap_or(&address)].contains(&&*label);
        let link = (text::weight(&address) <= MAX_LINK).then(|| address.clone());
        // A label that could pass for another address, or for a mention, hides nothing.
        let may_hide = !is_own_label && !label.contains("://") && !label.contains('@');
        if may_hide && link.is_some() && mailbox.is_none() {
            return self.push(Span {
                link,
                ..self.styled(&label)
            });
        }
        if !is_own_label {
            self.words(&format!("{label} ("));
        }
        match mailbox {
            Some(mailbox) => self.push(Span {
                link,
                ..self.styled(mailbox)
            }),
            None => self.words(&address),
        }
        if !is_own_label {
            self.words(")");
        }
    }

    fn code_block(&mut self, kind: &CodeBlockKind<'_>, code: &str) {
        self.end_line();
        let info = match kind {
            CodeBlockKind::Fenced(info) => &**info,
            CodeBlockKind::Indented => "",
        };
        let in_name = |c: &char| c.is_ascii_alphanumeric() || "+#-".contains(*c);
        let language = info
            .chars()
            .take_while(in_name)
            .take(MAX_LANGUAGE)
            .collect();
        let code = code.trim_end().trim_start_matches('\n');
        if !code.is_empty() {
            self.lines.push(Line {
                role: Role::Code { language },
                spaced: self.spaced,
                spans: vec![Span::default().saying(code)],
                ..Line::default()
            });
        }
        self.end_block();
    }

    /// A line with nothing to see is dropped, and leaves its role to the next.
    fn end_line(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        if spans.iter().all(|span| span.text.trim().is_empty()) {
            return;
        }
        let role = std::mem::take(&mut self.role);
        let is_item = matches!(role, Role::Bullet | Role::Numbered(_));
        self.lines.push(Line {
            role,
            spaced: std::mem::take(&mut self.spaced),
            quoted: self.quotes > 0,
            depth: self
                .lists
                .len()
                .saturating_sub(is_item.into())
                .min(MAX_DEPTH),
            spans,
        });
    }

    /// Blocks are set apart, except within a list and under a heading.
    fn end_block(&mut self) {
        self.end_line();
        self.role = Role::Prose;
        let under_heading = self
            .lines
            .last()
            .is_some_and(|line| line.role == Role::Heading);
        self.spaced |= self.lists.is_empty() && !under_heading;
    }
}

/// The bare text up to the end of the tag that has just been opened.
fn content<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> String {
    let (mut content, mut open) = (String::new(), 1);
    while open > 0
        && let Some(event) = events.next()
    {
        match event {
            Event::Start(_) => open += 1,
            Event::End(_) => open -= 1,
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) => content += &text,
            _ => content.push(' '),
        }
    }
    content
}

/// `destination` with all that is markup on some platform percent-encoded, if it is a web page or a mailbox.
fn address(destination: &str) -> Option<String> {
    let scheme = ["https://", "http://", "mailto:"]
        .into_iter()
        .find(|scheme| {
            let start = destination.get(..scheme.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        })?;
    let rest = &destination[scheme.len()..];
    let encoded = rest.bytes().map(|byte| {
        if byte.is_ascii_alphanumeric() || b"-._:/?#&=%+,;@!$".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    });
    rest.starts_with(char::is_alphanumeric)
        .then(|| format!("{scheme}{}", encoded.collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links(markdown: &str) -> Vec<String> {
        let spans = Vec::<Line>::from(Rich::parse(markdown))
            .into_iter()
            .flat_map(|line| line.spans);
        spans.filter_map(|span| span.link).collect()
    }

    #[test]
    fn each_construct_reads_well_without_styles() {
        for (markdown, plain) in [
            (
                "# Done\n\n**a** *b* ~~c~~ `d`\ne\n\nf",
                "Done\na b c d\ne\n\nf",
            ),
            (
                "- a\n  more\n  - b\n\n- [x] c\n\nend",
                "• a\n  more\n  • b\n• ☑ c\n\nend",
            ),
            ("7. a\n   ```sh\n   ls\n   ```\n7. b", "7. a\nls\n8. b"),
            ("> a\n> > b\n\n---", "│ a\n\n│ b\n\n———"),
            (
                "| run | loss |\n|-|-|\n| a | 0.3 |\n| b | 0.2 |",
                "run · loss\n• a · 0.3\n• b · 0.2",
            ),
            (
                "<div>\n<b>x</b>\n</div>\n\nVec<T>",
                "<div>\n<b>x</b>\n</div>\n\nVec<T>",
            ),
            ("a&#27;[2Jb&#x202e;c", "a[2Jbc"),
            (
                "snake_case_name, 2 * 3 * 4, **open",
                "snake_case_name, 2 * 3 * 4, **open",
            ),
            (
                "[the `PR`](https://example.com/1)",
                "the PR (https://example.com/1)",
            ),
            (
                "<https://example.com> <ada@example.com>",
                "https://example.com ada@example.com",
            ),
            ("[Ada](mailto:ada@example.com)", "Ada (ada@example.com)"),
            ("[main.rs](/src/main.rs) ![](plot.png)", "main.rs plot.png"),
        ] {
            assert_eq!(Rich::parse(markdown).plain(), plain);
        }
    }

    #[test]
    fn links_lead_only_to_the_web_or_a_mailbox() {
        assert_eq!(
            links("[a](HTTPS://example.com/a_(b)) [c](<http://example.com/\"ż>) <a@example.com>"),
            [
                "https://example.com/a_%28b%29",
                "http://example.com/%22%C5%BC",
                "mailto:a@example.com"
            ]
        );
        let unlinked =
            "[a](javascript:x) [b](tg://user?id=1) [c](file:///x) [d](//example.com) [e](http://)
            [https://example.org](https://example.com) [@ada](https://example.com)";
        assert_eq!(links(unlinked), [""; 0]);
    }
}
