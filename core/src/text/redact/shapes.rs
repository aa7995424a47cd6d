//! Secrets that are known by their look: tokens, and private keys whole or cut at either end.

use std::ops::Range;
use std::sync::OnceLock;

use regex_lite::Regex;

/// If the pattern has a group, only that is the secret.
struct Shape {
    /// What a line with a match must hold. Most text has none of it, and then the pattern is not even compiled.
    hints: &'static [&'static str],
    /// The longest unbroken word in such a line is at least this long.
    word: usize,
    pattern: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

const fn shape(hints: &'static [&'static str], word: usize, pattern: &'static str) -> Shape {
    Shape {
        hints,
        word,
        pattern,
        compiled: OnceLock::new(),
    }
}

#[rustfmt::skip]
static SHAPES: [Shape; 26] = [
    // A JSON Web Token, and a PEM file in base64.
    shape(&["eyJ"], 11, r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    shape(&["LS0tLS1CRUdJTi"], 14, r"LS0tLS1CRUdJTi[\w+/=]{20,}"),
    // Telegram, Discord and Slack, and then their webhooks.
    shape(&[":"], 34, r"(\d{6,12}:[\w-]{34,35})(?:[^\w-]|$)"),
    shape(&["."], 27, r"\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}"),
    shape(&["xox", "xapp-"], 15, r"\b(?:xox[a-z]|xapp)-[\w-]{10,}"),
    shape(&["hooks"], 0, r"(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks)/[\w/-]{20,}"),
    // Services that give their keys a prefix.
    shape(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], 28, r"\b(?:gh[pousr]|github_pat)_\w{24,}"),
    shape(&["npm_", "hf_", "gsk_", "r8_", "dop_v1_", "shpat_"], 27, r"\b(?:npm|hf|gsk|r8|dop_v1|shpat)_[A-Za-z0-9]{24}\w*"),
    shape(&["whsec_", "k_live_", "k_test_"], 0, r"\b(?:whsec|[sr]k_(?:live|test))_[\w+/=]{24,}"),
    shape(&["glpat-", "glrt-", "pypi-AgE", "GOCSPX-", "hvs.", "ya29.", "AGE-SECRET"], 20,
        r"\b(?:glpat-|glrt-|pypi-AgE|GOCSPX-|hvs\.|ya29\.|AGE-SECRET-KEY-)[\w-]{20,}"),
    // The same prefix on a few short words is a name, like sk-learn-baseline-v2.
    shape(&["sk-"], 23, r"\bsk-(?:(?:ant|proj|svcacct|admin)-[\w-]{20}|[\w-]*[A-Za-z0-9]{20})[\w-]*"),
    shape(&["AKIA", "ASIA"], 20, r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    shape(&["AIza"], 39, r"\bAIza[\w-]{35}"),
    shape(&["SG."], 20, r"\bSG\.[\w-]{20,}\.[\w-]{20,}"),
    shape(&["tb_"], 46, r"\btb_[\w-]{43}"),
    shape(&["ping"], 22, r"(?:/ping|hc-ping\.com)/([\w-]{22,})"),
    shape(&["earer "], 0, r"\b[Bb]earer ([\w.~+/=-]{16,})"),
    // Addresses and connection strings.
    shape(&["@"], 0, r#":\\?/\\?/[^\s/:"']*:([^\s/"']+)@"#),
    shape(&["@"], 20, r"://(\w{20,})@"),
    shape(&["@tcp(", "oracle:"], 0, r"(?:oracle:\w+:\w+/|\w:)([^\s:@]+)@(?:tcp\(|[\w/])"),
    // Commands and statements.
    shape(&["curl "], 0, r#"\bcurl .*?(?:-[a-zA-Z]*u|--user)[ =]?["']?[\w.@-]*:([^\s"'$/][^\s"']*)"#),
    shape(&["mysql", "mariadb"], 0, r#"\b(?:mysql|mariadb)(?:dump|admin)? (?:[^|;&]*? )?-p["']?([^\s"'$][^\s"']*)"#),
    shape(&["sshpass ", " login "], 0, r#"(?:\bsshpass|\w login(?: [^|;&]*?)?) -p ?["']?([^\s"'$][^\s"']*)"#),
    shape(&["redis-cli "], 0, r#"\bredis-cli (?:[^|;&]*? )?-a ["']?([^\s"'$][^\s"']*)"#),
    shape(&["machine "], 0, r"\bmachine \S+ login \S+ password (\S+)"),
    shape(&["PASSWORD '", "IDENTIFIED ", "with password '", "identified "], 0,
        r"(?i)\b(?:password|identified (?:with \w+ )?by) '([^']+)'"),
];

pub(super) fn find(text: &str, found: &mut Vec<Range<usize>>) {
    let is_hinted = |shape: &Shape, text: &str| shape.hints.iter().any(|hint| text.contains(hint));
    let likely: Vec<_> = SHAPES
        .iter()
        .filter(|shape| text.len() >= shape.word && is_hinted(shape, text))
        .collect();
    let mut start = 0;
    for line in text.split('\n') {
        let words = line
            .as_bytes()
            .split(|byte| !byte.is_ascii_alphanumeric() && !b"_-".contains(byte));
        let longest = words.map(<[u8]>::len).max().unwrap_or_default();
        let patterns = likely
            .iter()
            .filter(|shape| longest >= shape.word && is_hinted(shape, line))
            .flat_map(|shape| {
                shape
                    .compiled
                    .get_or_init(|| Regex::new(shape.pattern).ok())
            });
        let secrets = patterns
            .flat_map(|pattern| pattern.captures_iter(line))
            .filter_map(|groups| groups.get(1).or(groups.get(0)));
        found.extend(secrets.map(|secret| start + secret.start()..start + secret.end()));
        start += line.len() + 1;
    }
}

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

pub(super) fn find_private_keys(text: &str, found: &mut Vec<Range<usize>>) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        for shape in &SHAPES {
            Regex::new(shape.pattern).unwrap();
        }
    }
}
