//! Reading other people's text, and making it safe and short enough to show. Nothing here knows of tasks.

pub(crate) mod catalogue;
pub(crate) mod cause;
pub mod json;
mod links;
mod phrase;
mod redact;
pub(crate) mod shape;

use std::io::{self, BufRead, BufReader, Read};
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;
use unicode_segmentation::UnicodeSegmentation;

pub(crate) use self::catalogue::{Bundle, Catalogue};
pub use self::links::{Piece, split_links};
pub use self::phrase::{Argument, Phrase, Text, WithPhrases, with_phrases};
pub use self::redact::{Held, Redactor};

/// What the ellipsis at a cut weighs.
const ELLIPSIS: usize = 1;

/// What a person saved or a program wrote, as UTF-8. A byte order mark picks UTF-16 and is dropped, and whatever is
/// malformed becomes U+FFFD.
pub fn decode(bytes: impl Read) -> impl BufRead {
    BufReader::new(
        DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(bytes),
    )
}

fn is_utf16(start: &[u8]) -> bool {
    start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff")
}

/// Whether a file that starts like this is text. Nearly every other format has a NUL early on.
pub(crate) fn is_text(start: &[u8]) -> bool {
    is_utf16(start) || !start.contains(&0)
}

/// All that [`decode`] gives, with `\n` for each CRLF. Past `limit` bytes of text it stops reading, and fails with
/// [`io::ErrorKind::FileTooLarge`].
pub fn read(bytes: impl Read, limit: usize) -> io::Result<String> {
    let mut text = Vec::new();
    decode(bytes)
        .take(limit as u64 + 1)
        .read_to_end(&mut text)?;
    if text.len() > limit {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is over the limit of {} KiB", limit / 1024),
        ));
    }
    Ok(String::from_utf8_lossy(&text).replace("\r\n", "\n"))
}

/// Whether `c` takes no room on a screen, so that it gets copied unnoticed: a zero-width space or joiner, a soft
/// hyphen, a mark of direction or a byte order mark.
pub fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    )
}

/// Whether `c` is a quotation mark, straight or curly, or a backtick.
pub fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\'' | '`' | '‘'..='‟' | '«' | '»')
}

/// One pasted value, such as a token or an id, without invisible characters or the white space and quotes around it.
pub fn bare(value: &str) -> String {
    let visible = value.replace(is_invisible, "");
    let mut value = visible.trim();
    while let Some(inner) = value
        .strip_prefix(is_quote)
        .and_then(|rest| rest.strip_suffix(is_quote))
    {
        value = inner.trim();
    }
    value.to_owned()
}

/// Removes whatever could move a cursor or reorder text: escape sequences, and control characters other than
/// newline. Tabs become spaces.
pub fn inert(text: &str) -> String {
    let is_active = |c: char| {
        c != '\n' && c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return text.to_owned();
    }
    let spaced = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\t', "    ");
    strip_ansi_escapes::strip_str(spaced).replace(is_active, "")
}

/// The line of a failed program's output that says why it failed, if one surely does.
pub fn cause_in(output: &str) -> Option<String> {
    cause::explain(&inert(output), &cause::Usual::default()).cause
}

/// [`inert`] text on a single line.
pub fn one_line(text: &str) -> String {
    inert(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Someone's input, fit to be named in a one-line error.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", head(&one_line(text), 120))
}

/// The most room that `text` can take on any platform: its UTF-16 length once escaped. Discord puts a backslash
/// before punctuation, and Slack turns `&`, `<` and `>` into entities.
pub fn weight(text: &str) -> usize {
    let of = |c: char| match c {
        '&' | '<' | '>' => "&amp;".len(),
        _ if c.is_ascii_punctuation() => 2,
        _ => c.len_utf16(),
    };
    text.chars().map(of).sum()
}

/// How many bytes of `graphemes` fit in `budget`.
fn bytes_within<'a>(graphemes: impl Iterator<Item = &'a str>, mut budget: usize) -> usize {
    let take = |grapheme: &str| {
        budget = budget.checked_sub(weight(grapheme))?;
        Some(grapheme.len())
    };
    graphemes.map_while(take).sum()
}

/// The start of `text`, of at most `budget` [`weight`], cut on a grapheme boundary and marked with `…` if cut.
pub fn head(text: &str, budget: usize) -> String {
    if weight(text) <= budget {
        return text.to_owned();
    }
    let kept = bytes_within(text.graphemes(true), budget.saturating_sub(ELLIPSIS));
    format!("{}…", text[..kept].trim_end())
}

/// The end of `text`; otherwise like [`head`].
pub fn tail(text: &str, budget: usize) -> String {
    if weight(text) <= budget {
        return text.to_owned();
    }
    let kept = bytes_within(text.graphemes(true).rev(), budget.saturating_sub(ELLIPSIS));
    format!("…{}", &text[text.len() - kept..])
}

/// The [`head`] of `text` on one line, without working through the whole of a long one.
pub fn excerpt(text: &str, budget: usize) -> String {
    head(
        &one_line(&text[..text.floor_char_boundary(budget.saturating_mul(16))]),
        budget,
    )
}

/// The last `count` lines of `text`, not counting blank ones at its end.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// The start of `text`, of at most `budget` weight, broken at a line or word end where there is one.
pub(crate) fn first_piece(text: &str, budget: usize) -> &str {
    let mut end = bytes_within(text.graphemes(true), budget);
    if end == 0 {
        // One grapheme heavier than a whole message; no character weighs more than five per byte.
        end = text.ceil_char_boundary(budget / 5);
    } else if end < text.len() {
        let late_break = |separator| text[..end].rfind(separator).filter(|&at| at > end / 2);
        end = late_break('\n')
            .or_else(|| late_break(' '))
            .map_or(end, |at| at + 1);
    }
    &text[..end]
}

/// All of `text`, a [`first_piece`] at a time.
pub(crate) fn pieces(mut text: &str, budget: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece = first_piece(text, budget);
        pieces.push(piece);
        text = &text[piece.len()..];
    }
    pieces
}

/// A duration in its two largest units, like `3m 12s`.
pub fn duration(duration: Duration) -> String {
    match largest_units(duration) {
        [(0, _), _] => "<1s".into(),
        [(count, unit), (0, _)] => format!("{count}{unit}"),
        [(large, of_large), (small, of_small)] => format!("{large}{of_large} {small}{of_small}"),
    }
}

fn largest_units(duration: Duration) -> [(u64, &'static str); 2] {
    let seconds = duration.as_secs();
    match seconds {
        0..60 => [(seconds, "s"), (0, "s")],
        60..3600 => [(seconds / 60, "m"), (seconds % 60, "s")],
        3600..86_400 => [(seconds / 3600, "h"), (seconds / 60 % 60, "m")],
        _ => [(seconds / 86_400, "d"), (seconds / 3600 % 24, "h")],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_in_each_encoding() {
        let saved = "\u{feff}żółć 🔔\r\nok";
        let utf16 = |order: fn(u16) -> [u8; 2]| saved.encode_utf16().flat_map(order).collect();
        let forms: [Vec<u8>; 4] = [
            "żółć 🔔\nok".into(),
            saved.into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for bytes in forms {
            assert_eq!(read(&*bytes, 17).unwrap(), "żółć 🔔\nok");
        }
        assert_eq!(read(&b"caf\xe9!"[..], 17).unwrap(), "caf\u{fffd}!");
        assert_eq!(read(&b"y"[..], 17).unwrap(), "y");
        let endless = read(io::repeat(b'x'), 17).unwrap_err();
        assert_eq!(endless.kind(), io::ErrorKind::FileTooLarge);
    }

    #[test]
    fn escape_sequences_and_bidi_overrides_are_removed() {
        assert_eq!(
            inert("\x1b[31mred\x1b[0m\x1b]0;title\x07\u{202e}\0\r\nżółć\tx"),
            "red\nżółć    x"
        );
    }

    #[test]
    fn cuts_keep_graphemes_whole() {
        let family = "👨‍👩‍👧";
        assert_eq!(head(&family.repeat(3), 12), format!("{family}…"));
        assert_eq!(tail(&family.repeat(3), 12), format!("…{family}"));
    }

    #[test]
    fn durations_show_two_units() {
        let shown =
            [0, 59, 60, 192, 7260, 180_000].map(|seconds| duration(Duration::from_secs(seconds)));
        assert_eq!(shown, ["<1s", "59s", "1m", "3m 12s", "2h 1m", "2d 2h"]);
    }

    proptest::proptest! {
        #[test]
        fn pieces_fit_and_lose_nothing(text in "(\\PC|[ \n&]|\u{301}{60}){0,200}") {
            let pieces = pieces(&text, 50);
            assert!(pieces.iter().all(|piece| weight(piece) <= 50));
            assert_eq!(pieces.concat(), text);
        }
    }
}
