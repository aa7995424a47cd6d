//! Writing a message as Markdown, in the part of it that CommonMark and the chats which take Markdown read alike.

use super::{Block, Line, Role, Span};
use crate::text::{Piece, split_links};

/// A zero-width space. It keeps markers apart where a backslash cannot, as in code.
const BREAK: char = '\u{200b}';

/// What can be markup anywhere in a line.
const MARKUP: &str = "\\*_~|`[]<>#@";

/// The block, with its text kept literal.
pub fn block(block: &Block) -> String {
    match block {
        Block::Title(title) => format!("**{}**", literal(title)),
        Block::Output(output) => fenced("", output),
        Block::Command { lead, command, .. } => format!("{} {}", literal(lead), code(command))
            .trim_start()
            .into(),
        Block::Rich(rich) => formatted(rich.lines()),
        _ => literal(block.text()),
    }
}

fn formatted(lines: &[Line]) -> String {
    let mut shown: Vec<String> = Vec::new();
    let mut follows_a_quote = false;
    for line in lines {
        let quote = if line.quoted { "> " } else { "" };
        if line.spaced {
            shown.push(if follows_a_quote { quote } else { "" }.into());
        }
        follows_a_quote = line.quoted;
        shown.push(match &line.role {
            Role::Code { language } => fenced(language, &line.text()),
            Role::Heading => format!("{quote}### {}", spans(&line.spans)),
            _ => format!(
                "{quote}{}{}",
                line.margin().replace('•', "-"),
                spans(&line.spans)
            ),
        });
    }
    shown.join("\n")
}

fn spans(spans: &[Span]) -> String {
    let mut line = String::new();
    for span in spans {
        let markup = styled(span, line.trim().is_empty());
        // Markers that touch would be read as one longer marker.
        if line.ends_with(['*', '~', '`']) && markup.starts_with(['*', '~', '`']) {
            line.push(BREAK);
        }
        line += &markup;
    }
    line
}

fn styled(span: &Span, starts_line: bool) -> String {
    // A marker counts only if it touches the text, so white space stays outside.
    let words = span.text.trim();
    let Some((before, after)) = span.text.split_once(words).filter(|_| !words.is_empty()) else {
        return span.text.clone();
    };
    let mut markup = match span.web_link() {
        Some(link) if is_inert_label(words) => format!("[{words}](<{link}>)"),
        Some(link) => format!("{} (<{link}>)", escaped(words, starts_line)),
        None if span.code => code(words),
        None => literal_from(words, starts_line),
    };
    for (is_set, marker) in [(span.italic, "*"), (span.bold, "**"), (span.strike, "~~")] {
        if is_set {
            markup = format!("{marker}{markup}{marker}");
        }
    }
    format!("{before}{markup}{after}")
}

/// In a link's label markup still works, but a backslash is shown, and so cannot turn it off.
fn is_inert_label(words: &str) -> bool {
    let is_inside_a_word = |at: usize| {
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        words[..at].ends_with(is_letter) && words[at + 1..].starts_with(is_letter)
    };
    words.char_indices().all(|(at, c)| match c {
        '_' => is_inside_a_word(at),
        '#' => at > 0,
        ':' => !words[at + 1..].starts_with(|next: char| !next.is_whitespace()),
        _ => !MARKUP.contains(c),
    })
}

/// `code` in a fixed-width font.
pub fn code(code: &str) -> String {
    if code.contains('`') {
        format!("`` {} ``", code.replace('`', &format!("`{BREAK}")))
    } else {
        format!("`{code}`")
    }
}

fn fenced(language: &str, code: &str) -> String {
    let code = code.replace("```", &format!("`{BREAK}").repeat(3));
    format!("```{language}\n{code}\n```")
}

/// Markdown that shows `text` as it is.
pub fn literal(text: &str) -> String {
    literal_from(text, true)
}

fn literal_from(text: &str, starts_line: bool) -> String {
    let piece = |piece| match piece {
        Piece::Link(link) => format!("<{link}>"),
        Piece::Words(words) => escaped(words, starts_line),
    };
    split_links(text).into_iter().map(piece).collect()
}

/// Escapes only what could be markup where it stands, since a push notification may show the backslashes.
fn escaped(words: &str, starts_line: bool) -> String {
    let mut escaped = String::new();
    let mut could_start_a_list = starts_line;
    for (at, c) in words.char_indices() {
        let is_markup = match c {
            '-' | '+' | '.' | ')' | '=' => could_start_a_list,
            '&' => is_entity(&words[at + 1..]),
            ':' => words[at + 1..].starts_with(|next: char| !next.is_whitespace()),
            _ => MARKUP.contains(c),
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(c);
        could_start_a_list =
            c == '\n' || could_start_a_list && (c.is_whitespace() || c.is_ascii_digit());
    }
    escaped
}

/// Whether `rest`, after an ampersand, could name a character, as `amp;` does.
fn is_entity(rest: &str) -> bool {
    let is_of_a_name = |c: char| c.is_ascii_alphanumeric() || c == '#';
    rest.trim_start_matches(is_of_a_name).starts_with(';')
}
