//! The layouts from which a cause can be told exactly, with its file and line.

use std::ops::Range;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::line::{Kind, Line};
use crate::text::excerpt;

/// How many lines a report may start above the line that was chosen, and how many are read below.
const ABOVE: usize = 12;
const BELOW: usize = 40;
/// The longest path that is shown with its folders.
const PATH: usize = 48;

/// What a failure is reported as.
pub(super) struct Report {
    /// The line that has its words.
    pub line: usize,
    pub what: String,
    /// Like `train.py:2`.
    pub place: Option<String>,
}

/// The report that starts among the `wanted` lines or runs into them.
pub(super) fn report(lines: &[Line<'_>], wanted: Range<usize>) -> Option<Report> {
    let first = wanted.start.saturating_sub(ABOVE);
    let (mut text, mut starts) = (String::new(), Vec::new());
    for line in lines.iter().take(wanted.end + BELOW).skip(first) {
        starts.push(text.len());
        text.extend([line.body, "\n"]);
    }
    let line_of = |offset| first + starts.partition_point(|&start| start <= offset) - 1;
    let report_at = |line: usize, finder: &Finder| {
        let start = starts[line - first];
        let report = finder.report.captures(&text[start..])?;
        let (what, more) = (report.name("what")?, report.name("more"));
        if line_of(start + what.end()) < wanted.start {
            return None;
        }
        Some(Report {
            line: line_of(start + what.start()),
            what: [what.as_str(), more.map_or("", |it| it.as_str())].concat(),
            place: place(&report).or_else(|| own_frame(lines, finder.stack.as_ref()?, line)),
        })
    };
    let mut near = (first..=wanted.start)
        .rev()
        .chain(wanted.start + 1..wanted.end);
    let exact = near.find_map(|line| FINDERS.iter().find_map(|finder| report_at(line, finder)));
    let is_diagnostic = lines[wanted.start].kind == Kind::Diagnostic;
    exact.or_else(|| is_diagnostic.then(|| report_at(wanted.start, &DIAGNOSTIC))?)
}

/// The innermost frame that is not a library's, in the stack of the report at `line`.
fn own_frame(lines: &[Line<'_>], stack: &Stack, line: usize) -> Option<String> {
    let (frame, candidates) = match stack {
        Stack::Above(frame) => {
            let above = lines[..=line].iter().rev().take(10 * BELOW);
            (frame, Vec::from_iter(above.take_while(|it| it.indent > 0)))
        }
        Stack::Below(frame) => (frame, lines[line..].iter().take(BELOW).collect()),
    };
    candidates
        .into_iter()
        .filter(|line| !LIBRARIES.iter().any(|library| line.body.contains(library)))
        .find_map(|line| place(&frame.captures(line.body)?))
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
struct Finder {
    /// Matches from the start of a line, and may run over the next ones. It captures `what`, and perhaps `more`,
    /// `file` and `line`.
    report: Regex,
    stack: Option<Stack>,
}

/// Where a report's stack trace is, and how one frame gives its `file` and `line`.
enum Stack {
    Above(Regex),
    Below(Regex),
}

/// The first that fits is taken.
static FINDERS: LazyLock<Vec<Finder>> = LazyLock::new(|| {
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
        finder(r"(?<what>error(?:\[\w+\])?: .+)\n +--> (?<file>.+?):(?<line>\d+)"),
        // Go: a panic, the compiler, and a test
        finder(r"(?<what>(?:panic|fatal error): .+)")
            .with(Stack::Below(regex(r"^ +(?<file>\S+\.go):(?<line>\d+)"))),
        finder(r"(?<file>\S+\.go):(?<line>\d+):\d+: (?<what>.+)"),
        finder(r" *--- FAIL: (?<what>\S+) .*\n +(?<file>\S+\.go):(?<line>\d+)(?<more>: .+)"),
        // gcc, clang, javac and whatever prints as they do; the linker; javac under Maven
        finder(r"(?<file>[^\s:]+):(?<line>\d+):(?:\d+:)? (?<what>(?:fatal )?error: .+)"),
        finder(r"\S.*: (?<what>undefined reference to .+)"),
        finder(r"(?<file>\S+):\[(?<line>\d+),\d+\] (?<what>.+)(?<more>\n.* symbol: .+)?"),
        // C's assert; bash and dash; make
        finder(r"\S+: (?<file>[^\s:]+):(?<line>\d+): .*: (?<what>Assertion .+)"),
        finder(r"(?<file>[^\s:]+): (?:line )?(?<line>\d+): (?<what>\D.*)"),
        finder(r"(?:(?<file>[^\s:]+):(?<line>\d+)|g?make\S*): \*\*\* (?<what>[^\[].+?)(?:  Stop\.)?$"),
        // Maven, which says it all on one long line
        finder(r"Failed to execute goal .*?on project \S+: (?<what>.+?)(?: -> \[Help 1\])?$"),
    ]
});

/// Any compiler's or linter's. A stack frame can look the same, so this is only for a line that is known to be none.
static DIAGNOSTIC: LazyLock<Finder> =
    LazyLock::new(|| finder(r" *(?<file>[^\s:(]+)[:(](?<line>\d+)[\d:,)-]* +(?<what>\S.*)"));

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
    }
}

impl Finder {
    fn with(self, stack: Stack) -> Self {
        Self {
            stack: Some(stack),
            ..self
        }
    }
}
