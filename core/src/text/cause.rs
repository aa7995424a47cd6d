//! Finding the line of a program's output that says why it failed.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::{excerpt, inert, last_lines};

/// These bound the time that a search takes.
const LINES: usize = 600;
const LINE_BYTES: usize = 600;
/// A program that printed more lines than this after an error has survived it. Indented ones do not count.
const LAST_WORDS: usize = 20;
/// The same before a footer, which shows that a tool was summing up.
const BEFORE_FOOTER: usize = 60;
const FRAMES: usize = 40;
/// The most [`text::weight`] in a cause, not counting its file and line.
pub(crate) const LENGTH: usize = 300;
/// The longest path that is shown with its folders.
const PATH: usize = 48;

/// Like `KeyError: 'lr' (train.py:2)`.
pub(crate) fn explain(output: &str) -> Option<String> {
    let output = Output::new(output);
    let is_new = |what: &str| !FOOTER.is_match(what);
    let is_likely = |what: &str| is_new(what) && !HARMLESS.is_match(what);
    let (line, cause) = output
        .last_report(&EXACT, is_new)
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
        for line in last_lines(&inert(raw), LINES).lines() {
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
        let what = excerpt(&[&report["what"], more].concat(), LENGTH);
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
    Some(format!("{}:{line}", excerpt(file, 2 * PATH)))
}

/// One way of reporting a failure.
pub(crate) struct Finder {
    /// Matches from the start of a line, and may run over the next ones. It captures `what`, and perhaps `more`,
    /// `file` and `line`.
    pub report: Regex,
    pub stack: Option<Stack>,
    /// Of two reports at most this many lines apart, the second is taken to follow from the first.
    pub knock_on: usize,
}

/// Where a report's stack trace is, and how one frame gives its `file` and `line`.
pub(crate) enum Stack {
    Above(Regex),
    Below(Regex),
}

macro_rules! exhaustion {
    () => {
        r"(?i:no space left|disk quota exceeded|disk (?:is )?full|out of memory|cannot allocate memory)"
    };
}

/// A want of disk or memory, which explains more than an error that came before it.
static EXHAUSTION: LazyLock<Regex> = LazyLock::new(|| regex(exhaustion!()));

/// A compiler's later errors often follow from its first.
const ONE_BUILD: usize = 60;

/// Formats that only a failure is printed in.
static EXACT: LazyLock<Vec<Finder>> = LazyLock::new(|| {
    vec![
        // Python, with a message that goes on in the next line and with any other
        finder(r#"  File ".+", line \d+.*\n(?:    .*\n)*(?<what>[A-Za-z_][\w.]*: .*:)(?<more>\n +\S.*)"#).with(python_frames()),
        finder(r#"  File ".+", line \d+.*\n(?:    .*\n)*(?<what>[A-Za-z_][\w.]*(?::.*)?)$"#)
            .with(python_frames()),
        // pytest, with long tracebacks and with short ones
        finder(r"> .*\n(?: .*\n)*E +(?<what>.+)\n(?:E.*\n)*\n(?<file>\S+):(?<line>\d+): "),
        finder(r"(?<file>\S+):(?<line>\d+): in .+\n(?:    .*\n)*E +(?<what>.+)"),
        // Node and the JVM
        finder(
            r#"(?:Exception in thread ".*" |Caused by: )?(?<what>[\w.$]*(?:Error|Exception)\b.*)\n(?:.*\n){0,4}? +at "#,
        )
        .with(Stack::Below(regex(r"^ +at (?:.*[ (])?(?<file>[^ ()]+?):(?<line>\d+)"))),
        // Rust: a panic, and the compiler
        finder(
            r"thread '.*panicked at (?<file>.+?):(?<line>\d+):\d+:\n(?<what>.+)(?<more>\n +left: .*\n +right: .*)?",
        ),
        finder(r"(?<what>error(?:\[\w+\])?: .+)\n +--> (?<file>.+?):(?<line>\d+)").first_within(ONE_BUILD),
        // Go: a panic, the compiler, and a test
        finder(r"(?<what>(?:panic|fatal error): .+)")
            .with(Stack::Below(regex(r"^ +(?<file>\S+\.go):(?<line>\d+)"))),
        finder(r"(?<file>\S+\.go):(?<line>\d+):\d+: (?<what>.+)").first_within(ONE_BUILD),
        finder(r" *--- FAIL: (?<what>\S+) .*\n +(?<file>\S+\.go):(?<line>\d+)(?<more>: .+)"),
        // gcc, clang, javac and whatever prints as they do; the linker; javac under Maven
        finder(r"(?<file>[^\s:]+):(?<line>\d+):(?:\d+:)? (?<what>(?:fatal )?error: .+)").first_within(ONE_BUILD),
        finder(r"\S.*: (?<what>undefined reference to .+)").first_within(ONE_BUILD),
        finder(r"\[ERROR\] (?<file>\S+):\[(?<line>\d+),\d+\] (?<what>.+)(?<more>\n.* symbol: .+)?")
            .first_within(ONE_BUILD),
    ]
});

/// Lines that tend to explain a failure, but are also printed by programs that go on.
static LIKELY: LazyLock<Vec<Finder>> = LazyLock::new(|| {
    vec![
        // bash and dash; make; Maven; npm; curl and rsync; git
        finder(r"(?<file>[^\s:]+): (?:line )?(?<line>\d+): (?<what>\D.*)").first_within(1),
        finder(r"(?:(?<file>[^\s:]+):(?<line>\d+)|g?make\S*): \*\*\* (?<what>[^\[].+?)(?:  Stop\.)?$"),
        finder(r"\[ERROR\] Failed to execute goal .*?on project \S+: (?<what>.+?)(?: -> \[Help 1\])?$"),
        finder(r"npm (?:error|ERR!) (?<what>\w.+)").first_within(3),
        finder(r"(?<what>curl: \(\d+\) .+|rsync: .+)"),
        finder(r" ?(?<what>CONFLICT \(.+|! \[(?:remote )?rejected\].+)"),
        // Anything else, less its timestamp
        finder(concat!(
            r"(?:\[?\d[\d/:.,TZ+ -]{7,}[\] ] *)?(?<what>.*(?:",
            r"\b(?:ERROR|FATAL|CRITICAL|FAILED)\b[^\w\n]+\w|(?:\b[Ee]rror|\b[Ff]atal|Error|Exception): +[^\s|]",
            r"|(?i:no such file or directory|permission denied|read-only file system",
            r"|connection (?:refused|reset|timed out)|command not found)|",
            exhaustion!(),
            r"|Assertion .+ failed|Signal \d+ \(SIG\w+\) received",
            r").*)",
        ))
        .first_within(1),
    ]
});

/// What a launcher or a build tool adds to say that something under it failed.
static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"[Ee]xit(?:ed with)? ?(?:code|status)|ChildFailedError|short test summary info",
        r"|^error: (?:could not compile|test failed|failed to push)|^test result: |^rsync error: |^g?make\S*: \*\*\* \[",
        r"|^\[ERROR\] (?:-> |\[Help|To see |Re-run |For more )",
        r"|^npm (?:error|ERR!) (?:A complete log|To see |code |path |command )",
    ))
});

/// A line that says of itself that it is no failure.
static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:WARN|WARNING|INFO|DEBUG)\b|[Ww]arning: |^hint: "));

/// What torchrun puts before each line of a worker's traceback.
static RANK: LazyLock<Regex> = LazyLock::new(|| regex(r"^\[rank\d+\]: ?"));

/// A frame with one of these is not in the user's own code.
const LIBRARIES: [&str; 8] = [
    "-packages/",
    "/lib/python",
    "<frozen ",
    "node:",
    "node_modules/",
    "at java.",
    "at jdk.",
    "/src/runtime/",
];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a finder's pattern is valid")
}

fn python_frames() -> Stack {
    Stack::Above(regex(r#"^  File "(?<file>.+)", line (?<line>\d+)"#))
}

fn finder(report: &str) -> Finder {
    Finder {
        report: regex(&format!(r"(?m)\A(?:{report})")),
        stack: None,
        knock_on: 0,
    }
}

impl Finder {
    fn with(self, stack: Stack) -> Self {
        Self {
            stack: Some(stack),
            ..self
        }
    }

    fn first_within(self, knock_on: usize) -> Self {
        Self { knock_on, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::super::one_line;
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
                assert_eq!(one_line(&cause), cause);
            }
        }
    }
}
