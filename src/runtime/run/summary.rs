//! The line that sums output up: its last, or with `--summary-from` the last match of a pattern.

use regex_lite::Regex;
use taskbell_core::{Redactor, text};

use crate::runtime::warn;

/// Bytes. A longer line is passed over whole, since redaction would not know a secret that was cut.
const LONGEST_LINE: usize = 64 * 1024;

/// The most [`text::weight`] in a line of progress or a summary.
pub const LINE: usize = 1000;

/// The last line of `tail` that says anything.
pub fn last_line(tail: &str) -> Option<String> {
    tail.lines()
        .map(text::one_line)
        .rfind(|line| !line.is_empty())
        .map(|line| text::head(&line, LINE))
}

/// Reads output as it comes.
pub struct SummaryPicker {
    pattern: Regex,
    unfinished: Vec<u8>,
    last_match: Option<String>,
}

impl SummaryPicker {
    /// A bad pattern is a warning, since it must not cost the job.
    pub fn new(pattern: &str) -> Option<Self> {
        let explain = |error: &regex_lite::Error| {
            warn(format_args!(
                "the summary will be the last line, since {} is not a regular expression: {error}",
                text::quoted(pattern)
            ));
        };
        Some(Self {
            pattern: Regex::new(pattern).inspect_err(explain).ok()?,
            unfinished: Vec::new(),
            last_match: None,
        })
    }

    pub fn read(&mut self, bytes: &[u8]) {
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let (ended, rest) =
            bytes.split_at(bytes.iter().rposition(is_break).map_or(0, |end| end + 1));
        if !ended.is_empty() {
            self.unfinished.extend(ended);
            let found = self
                .unfinished
                .rsplit(is_break)
                .filter(|line| (1..=LONGEST_LINE).contains(&line.len()))
                .map(|line| text::inert(&String::from_utf8_lossy(line)))
                .find(|line| self.pattern.is_match(line));
            self.last_match = found.or(self.last_match.take());
            self.unfinished.clear();
        }
        self.unfinished.extend(rest);
        self.unfinished.truncate(LONGEST_LINE + 1);
    }

    /// The line is redacted first, since a group could take a secret out of the words that mark it as one.
    pub fn finish(mut self, redactor: &Redactor) -> Option<String> {
        self.read(b"\n");
        let line = redactor.redact(&self.last_match?);
        let found = self.pattern.captures_iter(&line).last()?;
        last_line(found.get(1).or(found.get(0))?.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(pattern: &str, output: &str) -> Option<String> {
        let picks = [1, 7, output.len()].map(|size| {
            let mut picker = SummaryPicker::new(pattern).unwrap();
            output
                .as_bytes()
                .chunks(size)
                .for_each(|chunk| picker.read(chunk));
            picker.finish(&Redactor::default())
        });
        assert!(picks.iter().all(|pick| *pick == picks[0]), "{picks:?}");
        picks[0].clone()
    }

    #[test]
    fn the_last_match_is_picked_however_the_output_arrives() {
        let long = format!("acc=1\n{} acc=2\n", "x".repeat(LONGEST_LINE));
        for (pattern, output, wanted) in [
            (r"acc=\S+", "acc=1\nacc=2 acc=3\nbye\n", Some("acc=3")),
            (
                r"^wynik: (.+)$",
                "wynik: 1\rwynik: \x1b[1mżółć\x1b[0m",
                Some("żółć"),
            ),
            (
                r"password=(\S+)",
                "password=madeup123\n",
                Some("[redacted]"),
            ),
            (r"acc=\d", &long, Some("acc=1")),
            (r"acc", "bye\n", None),
        ] {
            assert_eq!(pick(pattern, output).as_deref(), wanted);
        }
    }
}
