//! The end of some output, as text.

use taskbell_core::{Redactor, Text, limits, phrase, text};

use super::screen;

/// How many bytes of the end are searched for something to show.
pub const REACH: usize = 256 * 1024;
/// How many bytes are read at a time.
pub const WINDOW: usize = 16 * 1024;
const LINES: usize = 500;
/// An unfinished word of a length in this range may be part of a token.
const TOKEN_LENGTH: std::ops::Range<usize> = 16..WINDOW / 4;

/// What there is to show from the `start` of output whose end has nothing [`readable`].
pub fn last_resort(start: &[u8], is_cut: bool, redactor: &Redactor) -> Text {
    let shown = readable(without_unfinished_token(start), is_cut, redactor);
    if shown.is_empty() && !start.trim_ascii().is_empty() {
        phrase!("stored-output-not-text").into()
    } else {
        shown.into()
    }
}

/// For output that is still growing: redaction would not know a token that is only half written.
pub fn without_unfinished_token(end: &[u8]) -> &[u8] {
    let unfinished = end
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"-_:".contains(byte))
        .count();
    if TOKEN_LENGTH.contains(&unfinished) {
        &end[..end.len() - unfinished]
    } else {
        end
    }
}

/// The last of `end` that shows anything, redacted. `end` may be cut from something longer.
pub fn readable(mut end: &[u8], is_cut: bool, redactor: &Redactor) -> String {
    loop {
        let start = end.len().saturating_sub(WINDOW);
        let window = text::read(&end[start..], REACH).unwrap_or_default();
        // Redacted before it is drawn as well as after, since what overwrites a token can leave part of it.
        let window = redactor.redact(&window);
        let whole = if is_cut || start > 0 {
            past_the_cut(&window)
        } else {
            &window
        };
        let mut shown = screen::shown(last_lines(whole));
        if shown.is_empty() {
            shown = screen::ever_shown(whole);
        }
        if !shown.is_empty() || start == 0 {
            return text::tail(&redactor.redact(&shown), 2 * WINDOW);
        }
        end = &end[..end.len() - WINDOW / 2];
    }
}

/// As [`readable`], but reaching as far back as a failure is searched for its cause.
pub fn searchable(end: &[u8], is_cut: bool, redactor: &Redactor) -> Text {
    let all = Some(all_readable(end, is_cut, redactor)).filter(|all| !all.trim().is_empty());
    let shown = all.unwrap_or_else(|| readable(end, is_cut, redactor));
    Text::from(shown.trim_end()).last_bytes(limits::TEXT)
}

/// As [`readable`], for all of `output`.
pub fn all_readable(output: &[u8], is_cut: bool, redactor: &Redactor) -> String {
    let output = redactor.redact(&text::read(output, usize::MAX / 2).unwrap_or_default());
    let whole = if is_cut {
        past_the_cut(&output)
    } else {
        &output
    };
    redactor.redact(&screen::shown(whole)) + "\n"
}

/// Half a token escapes redaction, so the first line goes, or of a long one more than any token's length.
fn past_the_cut(window: &str) -> &str {
    let margin = window.floor_char_boundary(TOKEN_LENGTH.end.min(window.len() / 2));
    &window[window[..margin]
        .find(['\n', '\r'])
        .map_or(margin, |end| end + 1)..]
}

fn last_lines(output: &str) -> &str {
    let output = output.trim_end_matches(['\n', '\r']);
    let start = output.rmatch_indices('\n').nth(LINES);
    start.map_or(output, |(start, _)| &output[start + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "0123456789abcdefghijklmnopqrstuv";

    fn read(output: &str) -> String {
        let mut redactor = Redactor::default();
        redactor.add(SECRET);
        readable(output.as_bytes(), false, &redactor)
    }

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
    fn neither_a_cut_nor_a_wrap_nor_a_redraw_leaves_part_of_a_token() {
        for output in [
            format!("{SECRET}{}", ".".repeat(WINDOW - 20)),
            format!("{SECRET}\n{}", ".".repeat(WINDOW - 20)),
            format!("\x1b[1m{}{SECRET}", ".".repeat(500)),
            format!("{SECRET}\rok"),
            format!("01234\x1b[1m{}", &SECRET[5..]),
            format!("01234x\x08{}", &SECRET[5..]),
        ] {
            let shown = read(&output);
            assert!(!shown.is_empty() && !shown.contains("stuv"), "{shown}");
        }
    }

    #[test]
    fn what_was_erased_or_buried_is_still_found() {
        for after in [
            "\r\x1b[K",
            &"\n".repeat(99_999),
            &"\0".repeat(99_999),
            &"\x1b[0m\n".repeat(9999),
        ] {
            assert_eq!(read(&format!("error{after}")), "error");
        }
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(64))]
        #[test]
        fn any_output_reads_as_inert_text(
            output in "(\\PC|[\0-\x1f]|\x1b[\\[\\]P_(#]?[0-9;?]{0,6}[@-~]|\x1b\\[\\?1049[hl]){0,80}"
        ) {
            let shown = read(&output);
            assert_eq!(text::inert(&shown), shown);
        }
    }
}
