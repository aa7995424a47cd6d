//! The end of some output, as text.

use taskbell_core::text;

/// How many bytes of the end are looked at.
pub const WINDOW: usize = 16 * 1024;
/// An unfinished word of this length may be the start of a token.
const TOKEN_START: usize = 16;

/// For output that is still growing: redaction would not know a token that is only half written.
pub fn without_unfinished_token(end: &[u8]) -> &[u8] {
    let unfinished = end
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(byte))
        .count();
    if unfinished >= TOKEN_START {
        &end[..end.len() - unfinished]
    } else {
        end
    }
}

/// `end` as a terminal would have left it: of a line that was redrawn after a carriage return, only its last state.
/// If it `is_cut` from something longer, its first line or word goes, since half a token escapes redaction.
pub fn readable(end: &[u8], is_cut: bool) -> String {
    let text = String::from_utf8_lossy(end);
    let after = |separators: &[char]| text.trim_end().split_once(separators).map(|(_, rest)| rest);
    let whole = if is_cut {
        after(&['\n', '\r'])
            .or_else(|| after(&[' ']))
            .unwrap_or_default()
    } else {
        &text
    };
    let last_state = |line: &str| {
        line.rsplit('\r')
            .map(text::inert)
            .find(|state| !state.trim().is_empty())
    };
    whole
        .lines()
        .map(|line| last_state(line).unwrap_or_default())
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_output_never_shows_the_start_of_a_token() {
        assert_eq!(
            without_unfinished_token(b"using 123456789:AAxxxxxxxxxx"),
            b"using "
        );
        assert_eq!(
            without_unfinished_token(b"using 3 threads"),
            b"using 3 threads"
        );
    }

    #[test]
    fn a_redrawn_line_keeps_its_last_state() {
        assert_eq!(
            readable(b"start\r\n10%\r\x1b[1m20%\r\x1b[K", false),
            "start\n20%"
        );
    }

    #[test]
    fn a_cut_never_leaves_the_end_of_a_token() {
        assert_eq!(readable(b"ken and more\nwhole", true), "whole");
        assert_eq!(readable(b"ken and more\n", true), "and more");
        assert_eq!(readable(b"ken", true), "");
    }
}
