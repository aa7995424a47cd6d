//! Private keys in PEM, OpenSSH and PGP armour, whole or cut at either end.

use std::ops::Range;

const DASHES: &str = "-----";
/// The longest that a marker's label gets before `PRIVATE KEY`.
const LABEL: usize = 32;
/// A key's lines are 64 characters or more. Half of that is no ordinary word.
const KEY_LINE: usize = 32;
/// Before its end marker, a key may have a short line and a checksum, and a log's prefix before the marker itself.
const SHORT_LINES: usize = 3;

struct Marker {
    place: Range<usize>,
    begins: bool,
}

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let mut markers = text
        .match_indices("PRIVATE KEY")
        .filter_map(|(at, words)| marker(text, at..at + words.len()))
        .peekable();
    let mut done = 0;
    while let Some(Marker { place, begins }) = markers.next() {
        let block = if !begins {
            place.start - body_before(&text[done..place.start])..place.end
        } else if let Some(end) = markers.next_if(|next| !next.begins) {
            place.start..end.place.end
        } else {
            let limit = markers.peek().map_or(text.len(), |next| next.place.start);
            place.start..place.end + body_after(text.get(place.end..limit).unwrap_or_default())
        };
        // A marker by itself is a program saying what it expected.
        if block != place {
            found.push(block.clone());
        }
        done = markers
            .peek()
            .map_or(block.end, |next| block.end.min(next.place.start));
    }
}

/// The marker that `words` are part of, like `-----BEGIN PGP PRIVATE KEY BLOCK-----`.
fn marker(text: &str, words: Range<usize>) -> Option<Marker> {
    let from = text.floor_char_boundary(words.start.saturating_sub(LABEL));
    let start = from + text[from..words.start].rfind(DASHES)?;
    let label = &text[start + DASHES.len()..words.start];
    let rest = &text[words.end..];
    let rest = rest
        .strip_prefix(" BLOCK")
        .unwrap_or(rest)
        .strip_prefix(DASHES)?;
    let begins = label.starts_with("BEGIN ");
    (begins || label.starts_with("END ")).then_some(Marker {
        place: start..text.len() - rest.len(),
        begins,
    })
}

/// How much of the start of `text` is the body of a key.
fn body_after(text: &str) -> usize {
    let (mut seen, mut body) = (0, 0);
    for line in text.split_inclusive('\n') {
        if is_body(line) {
            body = seen + line.trim_end().len();
        } else if !line.trim().is_empty() && !is_header(line) {
            break;
        }
        seen += line.len();
    }
    body
}

/// How much of the end of `text` is the body of a key.
fn body_before(text: &str) -> usize {
    let (mut seen, mut body) = (0, 0);
    for (count, line) in text.split_inclusive('\n').rev().enumerate() {
        seen += line.len();
        if is_body(line) {
            body = seen;
        } else if count >= SHORT_LINES {
            break;
        }
    }
    body
}

/// Whether `line` is base64 alone, or holds a long run of it, as it does in JSON or after a log's prefix.
fn is_body(line: &str) -> bool {
    let line = line.trim();
    let mut runs = line.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c));
    runs.any(|run| run.len() >= KEY_LINE || !run.is_empty() && run.len() == line.len())
}

fn is_header(line: &str) -> bool {
    ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"]
        .iter()
        .any(|header| line.contains(header))
}
