//! Finding the line of some output that explains a failure.

use regex_lite::Captures;

use super::finders::{EXACT, EXHAUSTION, FOOTER, Finder, HARMLESS, LIBRARIES, LIKELY, RANK, Stack};
use crate::model::text;

/// These bound the time that a search takes.
const LINES: usize = 600;
const LINE_BYTES: usize = 600;
/// A program that printed more lines than this after an error has survived it. Indented ones do not count.
const LAST_WORDS: usize = 20;
/// The same before a footer, which shows that a tool was summing up.
const BEFORE_FOOTER: usize = 60;
const FRAMES: usize = 40;
/// The most [`text::weight`] in a cause, not counting its file and line.
pub(super) const LENGTH: usize = 300;
/// The longest path that is shown with its folders.
const PATH: usize = 48;

/// Like `KeyError: 'lr' (train.py:2)`.
pub(super) fn explain(output: &str) -> Option<String> {
    let output = Output::new(output);
    let is_news = |what: &str| !FOOTER.is_match(what);
    let is_likely = |what: &str| is_news(what) && !HARMLESS.is_match(what);
    let (line, cause) = output
        .last_report(&EXACT, is_news)
        .or_else(|| output.last_report(&LIKELY, is_likely))
        // An exception about a child's exit says more than nothing.
        .or_else(|| output.last_report(&EXACT, |what| !what.ends_with(':')))?;
    // Most output has no such line, and is spared a second search.
    if EXHAUSTION.is_match(&cause) || !EXHAUSTION.is_match(&output.text) {
        return Some(cause);
    }
    let exhaustion = output
        .last_report(&LIKELY, |what| is_likely(what) && EXHAUSTION.is_match(what))
        .filter(|(later, _)| *later > line);
    Some(exhaustion.map_or(cause, |(_, cause)| cause))
}

struct Output {
    text: String,
    /// Where each line starts in `text`.
    starts: Vec<usize>,
    /// The first line that may be about how the program ended.
    ending: usize,
}

impl Output {
    fn new(raw: &str) -> Self {
        let (mut text, mut starts) = (String::new(), Vec::new());
        for line in text::last_lines(&text::inert(raw), LINES).lines() {
            starts.push(text.len());
            text += RANK
                .replace(&line[..line.floor_char_boundary(LINE_BYTES)], "")
                .trim_end();
            text.push('\n');
        }
        let ending = starts.len() - length_of_ending(&text);
        Self {
            text,
            starts,
            ending,
        }
    }

    /// The line at which it starts, and what it says.
    fn last_report(
        &self,
        finders: &[Finder],
        is_wanted: impl Fn(&str) -> bool,
    ) -> Option<(usize, String)> {
        let report_at = |finder: &Finder, line: usize| {
            let report = finder.report.captures(&self.text[self.starts[line]..])?;
            is_wanted(&report["what"]).then_some((line, report))
        };
        let (finder, (mut line, mut report)) =
            (self.ending..self.starts.len()).rev().find_map(|line| {
                finders
                    .iter()
                    .find_map(|finder| Some((finder, report_at(finder, line)?)))
            })?;
        while let Some(earlier) =
            (line.saturating_sub(finder.knock_on)..line).find_map(|line| report_at(finder, line))
        {
            (line, report) = earlier;
        }
        let more = report.name("more").map_or("", |more| more.as_str());
        let what = text::excerpt(&[&report["what"], more].concat(), LENGTH);
        let place = place(&report).or_else(|| self.own_frame(finder.stack.as_ref()?, line));
        Some(match place {
            Some(place) => (line, format!("{what} ({place})")),
            None => (line, what),
        })
    }

    /// The innermost frame that is not a library's, in the stack of the report at `line`.
    fn own_frame(&self, stack: &Stack, line: usize) -> Option<String> {
        let lines: Vec<_> = self.text.lines().collect();
        let (frame, candidates): (_, Vec<_>) = match stack {
            Stack::Above(frame) => (
                frame,
                lines[..=line]
                    .iter()
                    .rev()
                    .take_while(|line| is_indented(line))
                    .collect(),
            ),
            Stack::Below(frame) => (frame, lines[line..].iter().take(FRAMES).collect()),
        };
        candidates
            .into_iter()
            .filter(|line| !LIBRARIES.iter().any(|library| line.contains(library)))
            .find_map(|line| place(&frame.captures(line)?))
    }
}

fn length_of_ending(text: &str) -> usize {
    let mut left = LAST_WORDS;
    let is_within = |line: &&str| {
        if line.is_empty() || is_indented(line) {
            return true;
        }
        left = if FOOTER.is_match(line) {
            BEFORE_FOOTER
        } else {
            left - 1
        };
        left > 0
    };
    text.lines().rev().take_while(is_within).count()
}

fn is_indented(line: &str) -> bool {
    line.starts_with(' ')
}

/// A phone has no room for a long path.
fn place(found: &Captures<'_>) -> Option<String> {
    let (path, line) = (found.name("file")?.as_str(), found.name("line")?.as_str());
    let is_short = !path.starts_with('/') && !path.contains("://") && path.len() <= PATH;
    let file = if is_short {
        path.trim_start_matches("./")
    } else {
        path.rsplit('/').next()?
    };
    Some(format!("{}:{line}", text::excerpt(file, 2 * PATH)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    g()\nKeyError: 'lr'\n";

    #[test]
    fn an_error_that_was_survived_is_no_cause() {
        let after = |steps| explain(&format!("{TRACEBACK}{}", "step\n".repeat(steps)));
        assert_eq!(after(15).as_deref(), Some("KeyError: 'lr' (a.py:3)"));
        assert_eq!(after(LAST_WORDS), None);
        assert_eq!(explain("Warning: a.cfg: No such file or directory"), None);
    }

    #[test]
    fn colours_and_ranks_are_read_past() {
        let ranked: String = TRACEBACK
            .lines()
            .map(|line| format!("[rank1]: \x1b[31m{line}\x1b[0m\r\n"))
            .collect();
        assert_eq!(explain(&ranked).as_deref(), Some("KeyError: 'lr' (a.py:3)"));
    }

    #[test]
    fn a_disk_that_fills_after_an_error_was_survived_is_the_cause() {
        let full = "cp: error writing 'dump': No space left on device";
        let after = format!("{TRACEBACK}\nretry ok\n{full}\ncleaning up");
        assert_eq!(explain(&after).as_deref(), Some(full));
        let before = format!("{full}\n{TRACEBACK}");
        assert_eq!(explain(&before), explain(TRACEBACK));
    }

    #[test]
    fn a_message_that_goes_on_in_the_next_line_is_followed() {
        let output =
            "  File \"a.py\", line 1\nRuntimeError: Error(s) in loading Net:\n\tMissing key(s): fc";
        assert_eq!(
            explain(output).as_deref(),
            Some("RuntimeError: Error(s) in loading Net: Missing key(s): fc (a.py:1)")
        );
    }

    #[test]
    fn a_file_name_with_runs_of_spaces_stays_one_plain_line() {
        let output = "  File \"my   job.py\", line 3\nKeyError: 'lr'";
        assert_eq!(
            explain(output).as_deref(),
            Some("KeyError: 'lr' (my job.py:3)")
        );
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(64))]
        #[test]
        fn any_output_gives_one_inert_line_or_none(
            output in "(error: |  File \"ż\", line 1|panic: |    at |a.go:1:2: |E  |ERROR |\\PC|[\n\r\t\x1b ]){0,60}"
        ) {
            if let Some(cause) = explain(&output) {
                assert_eq!(text::one_line(&cause), cause);
            }
        }
    }
}
