//! How programs say what went wrong.

use std::sync::LazyLock;

use regex_lite::Regex;

/// One way of reporting a failure.
pub(super) struct Finder {
    /// Matches from the start of a line, and may run over the next ones. It captures `what`, and perhaps `more`,
    /// `file` and `line`.
    pub report: Regex,
    pub stack: Option<Stack>,
    /// Of two reports at most this many lines apart, the second is taken to follow from the first.
    pub knock_on: usize,
}

/// Where a report's stack trace is, and how one frame gives its `file` and `line`.
pub(super) enum Stack {
    Above(Regex),
    Below(Regex),
}

macro_rules! exhaustion {
    () => {
        r"(?i:no space left|disk quota exceeded|disk (?:is )?full|out of memory|cannot allocate memory)"
    };
}

/// A want of disk or memory, which explains more than an error that came before it.
pub(super) static EXHAUSTION: LazyLock<Regex> = LazyLock::new(|| regex(exhaustion!()));

/// A compiler's later errors often follow from its first.
const ONE_BUILD: usize = 60;

/// Formats that only a failure is printed in.
pub(super) static EXACT: LazyLock<Vec<Finder>> = LazyLock::new(|| {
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
pub(super) static LIKELY: LazyLock<Vec<Finder>> = LazyLock::new(|| {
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
pub(super) static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"[Ee]xit(?:ed with)? ?(?:code|status)|ChildFailedError|short test summary info",
        r"|^error: (?:could not compile|test failed|failed to push)|^test result: |^rsync error: |^g?make\S*: \*\*\* \[",
        r"|^\[ERROR\] (?:-> |\[Help|To see |Re-run |For more )",
        r"|^npm (?:error|ERR!) (?:A complete log|To see |code |path |command )",
    ))
});

/// A line that says of itself that it is no failure.
pub(super) static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:WARN|WARNING|INFO|DEBUG)\b|[Ww]arning: |^hint: "));

/// What torchrun puts before each line of a worker's traceback.
pub(super) static RANK: LazyLock<Regex> = LazyLock::new(|| regex(r"^\[rank\d+\]: ?"));

/// A frame with one of these is not in the user's own code.
pub(super) const LIBRARIES: [&str; 8] = [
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
