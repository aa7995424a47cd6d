//! The words and marks that tell what a line of output is, whichever program printed it.

use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    /// Says that something is an error, and most surely as a label: `error:`, `[ERROR]`.
    Error,
    /// Says that something failed.
    Failed,
    /// Says what is wrong.
    Fault,
    /// The same, but is common in lines that are about nothing wrong.
    Doubt,
    /// A want of disk or memory.
    Exhaustion,
    /// What a program puts before its dying words.
    Shout,
    Exception,
    FailedTest,
    /// The start of a numbered list, as test runners make of their failures.
    FirstItem,
    /// What a launcher or a build tool adds to say that something under it failed.
    Verdict,
    /// A count of failures, and a count of none.
    Tally,
    NoFailures,
    /// How a command ended.
    Exit,
    CleanExit,
    /// As labels, these three say that the line is no failure.
    Passed,
    Warning,
    Chatter,
    /// The program means to go on.
    Survived,
    /// At the start of a line, it tells the reader what to do, or where the program was.
    Aside,
    Frame,
    /// The next line says what is wrong.
    Heading,
    /// The line before says what is wrong.
    Usage,
    /// A line of nothing but these does not say what failed or why.
    Filler,
}

/// Phrases in lower case, with commas between them. `#` is a number other than 0, and `_` is a name or a path.
const PHRASES: &[(Sign, &str)] = &[
    (
        Sign::Error,
        "error, err, fatal, critical, crit, severe, panic, exception, throw, abort, aborted",
    ),
    (Sign::Failed, "fail, failed, failure, fails, errored"),
    (
        Sign::Fault,
        "no such, not found, cannot, can't, could not, couldn't, unable to, failed to, does not exist, doesn't exist, \
         permission denied, access denied, not permitted, read-only file, connection refused, connection reset, \
         timed out, segmentation fault, core dumped, bus error, stack overflow, killed, crashed, panicked, \
         signal # _ received, undefined reference, undefined symbol, undefined method, undefined variable, \
         undefined function, unresolved, not defined, undeclared, unbound, syntax error, parse error, assertion, \
         failed asserting, uncaught, unhandled, unrecognized, unrecognised, not recognized, unknown option, \
         unknown command, invalid option, invalid argument, illegal, not a valid, not allowed, not supported, \
         not available, unavailable, unreachable, not known, no rule to, no module, no package, no matching, \
         did not match, does not match, doesn't match, do not match, mismatch, but got, but was, unauthorized, \
         forbidden, rejected, conflict, time limit, stalled, error while, error in, error when, error on, error at",
    ),
    (
        Sign::Doubt,
        "not, no, don't, doesn't, didn't, isn't, wasn't, won't, invalid, missing, unknown, unexpected, expected, \
         undefined, unsupported, incompatible, incorrect, wrong, bad, broken, corrupt, corrupted, malformed, denied, \
         refused, timeout, exceeded, exceeds, too, must, required, requires, duplicate, violation, violates, expired",
    ),
    (
        Sign::Exhaustion,
        "no space left, quota exceeded, disk full, disk is full, out of memory, cannot allocate memory",
    ),
    (
        Sign::Verdict,
        "compilation failed, build failed, build failure, job failed, run failed, tests failed, check failed, \
         commands failed, tasks failed, script failed, execute failed, failed for task, failed with an exception, failed in phase, \
         failed at the, failed to push some, failed to solve, could not compile, recipe for target, rsync error, \
         there were failing, there are test failures, tests unsuccessful, one or more, looks like you, dubious, \
         did not complete successfully, finished with errors, finished with error, exited with errors, failure exit, \
         errors occurred, fatal error occurred, errors while running, error is not recoverable, previous errors, \
         aborting, due to previous, see above, total time, short test summary, lifecycle script, elifecycle, \
         while building package, compilation terminated, execution halted, build stopped, terminated, cancelled at",
    ),
    (
        Sign::Tally,
        "# failed, # failing, # failure, # failures, # errors, # error, # errored, # problem, # problems, # issues, \
         # offense, # offenses, # violations, # tests failed, # test failed, # specs failed, failed #, failures #, \
         errors #, fail #",
    ),
    (
        Sign::NoFailures,
        "0 failed, 0 failing, 0 failures, 0 errors, 0 error, 0 rejected, 0 tests failed, failed 0, failures 0, \
         errors 0, fail 0, no errors, no error, no failures, no issues, no problems, without errors",
    ),
    (
        Sign::Exit,
        "exited #, exited with #, exited with code #, exited with status #, exited abnormally, exit code #, \
         exit status #, exit value #, exitcode #, exitcode _, exitfailure #, return code #, returned # exit, \
         non-zero code, non-zero exit, nonzero exit, unsuccessful exit, failed with status #, failed with code #",
    ),
    (
        Sign::CleanExit,
        "exited with 0, exited with code 0, exited with status 0, exit code 0, exit status 0",
    ),
    (
        Sign::Passed,
        "ok, pass, passed, success, skip, skipped, pending, xfail, ignored",
    ),
    (Sign::Warning, "warn, warning, deprecated, deprecation"),
    (
        Sign::Chatter,
        "info, debug, trace, notice, note, hint, help",
    ),
    (
        Sign::Survived,
        "retrying, will retry, trying again, ignoring, skipping, falling back, continuing, going on, non-fatal, \
         optional, expected failure, expected failed",
    ),
    (
        Sign::Aside,
        "see, try, please, use, you can, if you, make sure, for more, for details, get more, learn more, more info, \
         run with, re-run, rerun, to see, to rerun, a complete log, this is probably, leaving directory, \
         make _ leaving directory, traceback, stack trace, stacktrace, backtrace, during handling, the above exception",
    ),
    (
        Sign::Heading,
        "what went wrong, caused by, reason, issues, problems, failures, errors",
    ),
    (Sign::Usage, "usage, synopsis"),
    (
        Sign::Filler,
        "a, an, the, in, with, of, for, and, has, have, had, was, were, is, there, some, all, your, one, after, at, \
         build, builds, test, tests, testing, suite, suites, spec, specs, examples, job, task, step, stage, target, \
         command, subcommand, process, script, run, ran, running, result, results, status, summary, message, total, \
         compilation, compile, execution, installation, check, checks, make, finished, completed, done, found, \
         occurred, encountered, detected, generated, code, errno, exiting, ms, s, sec, seconds, min",
    ),
];

/// What a line starts with, after its indentation. These count as labels.
const MARKS: &[(Sign, &[&str])] = &[
    (
        Sign::FailedTest,
        &[
            "✗",
            "✘",
            "✕",
            "✖",
            "×",
            "⨯",
            "❌",
            "● ",
            "[-] ",
            "not ok ",
            "___",
            "__ ",
            "_ ",
            "#   Failed test",
            "ERROR in (",
            "ERROR: test",
        ],
    ),
    (Sign::FirstItem, &["1) "]),
    (Sign::Verdict, &["> Task "]),
    (
        Sign::Passed,
        &["✓", "✔", "√", "․", "[+] ", "ok ", "=== RUN", "● Console"],
    ),
    (Sign::Warning, &["⚠", "W: "]),
    (Sign::Chatter, &["-- ", "checking "]),
    (Sign::Error, &["E: ", "E  ", "Error in "]),
    (Sign::Shout, &["** ", "! ", "make: *** "]),
    (Sign::Exception, &["thread '", "panic: "]),
    (
        Sign::Frame,
        &["at ", "from ", "File \"", "... ", "# ./", "# /", "#   at "],
    ),
];

type Index = HashMap<&'static str, Vec<(Vec<&'static str>, Sign)>>;

/// The phrases by their first words, and the longest first.
static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::new();
    for (sign, list) in PHRASES {
        for words in list.split(", ").map(|it| Vec::from_iter(it.split(' '))) {
            let rivals = index.entry(words[0]).or_default();
            let place = rivals.partition_point(|(other, _)| other.len() >= words.len());
            rivals.insert(place, (words, *sign));
        }
    }
    index
});

/// What one line shows.
#[derive(Clone, Copy, Default)]
pub(super) struct Signs {
    anywhere: u32,
    as_label: u32,
    at_start: u32,
    at_end: u32,
    /// How many words of ordinary language are part of no phrase, and how many names and numbers there are.
    pub words: usize,
    pub names: usize,
    pub numbers: usize,
}

impl Signs {
    pub fn of(line: &str) -> Self {
        let mut signs = Self::default();
        let line = line.trim();
        if line.is_empty() {
            return signs;
        }
        for (sign, marks) in MARKS {
            if marks.iter().any(|mark| line.starts_with(mark)) {
                signs.add(*sign, [true, true, false]);
            }
        }
        let lower = line.to_ascii_lowercase();
        let words = words(line, &lower);
        let is_spoken = |word: &Word<'_>| !matches!(word.key, MEASURE | "s" | "ms" | "sec");
        let first = words.iter().position(is_spoken);
        let end = words.iter().rposition(is_spoken).map(|last| last + 1);
        let mut next = 0;
        for (at, word) in words.iter().enumerate() {
            // A phrase that is part of a longer one does not count.
            let found = phrases_at(&words[at..]).find(|(length, _)| at + length > next);
            if let Some((length, sign)) = found {
                next = at + length;
                signs.add(sign, [word.is_label, first == Some(at), end == Some(next)]);
            } else if at >= next {
                signs.names += usize::from(word.key == NAME);
                signs.words += usize::from(!matches!(word.key, NAME | NUMBER | "0" | MEASURE));
            }
            signs.numbers += usize::from(matches!(word.key, NUMBER | "0"));
            if let Some(sign) = word.class.filter(|_| signs.words + signs.names <= 3) {
                signs.add(sign, [true, false, false]);
            }
        }
        signs
    }

    fn add(&mut self, sign: Sign, [is_label, is_first, is_last]: [bool; 3]) {
        self.anywhere |= 1 << sign as u32;
        self.as_label |= u32::from(is_label) << sign as u32;
        self.at_start |= u32::from(is_first) << sign as u32;
        self.at_end |= u32::from(is_last) << sign as u32;
    }

    pub fn has(self, sign: Sign) -> bool {
        self.anywhere >> sign as u32 & 1 == 1
    }

    /// Whether it stands out: in capitals, in brackets, or before a colon.
    pub fn has_label(self, sign: Sign) -> bool {
        self.as_label >> sign as u32 & 1 == 1
    }

    pub fn starts_with(self, sign: Sign) -> bool {
        self.at_start >> sign as u32 & 1 == 1
    }

    pub fn ends_with(self, sign: Sign) -> bool {
        self.at_end >> sign as u32 & 1 == 1
    }

    pub fn says_fault(self) -> bool {
        self.has(Sign::Fault) || self.has(Sign::Exhaustion)
    }

    pub fn says_failed(self) -> bool {
        self.has(Sign::Failed) || self.has(Sign::Error)
    }

    /// How much it says beyond the words of the table.
    pub fn substance(self) -> usize {
        self.words + self.names
    }
}

/// The length and the sign of each phrase that `words` start with. None runs past a comma.
fn phrases_at<'a>(words: &'a [Word<'_>]) -> impl Iterator<Item = (usize, Sign)> + 'a {
    let fits = |phrase: &[&str]| {
        words.get(..phrase.len()).is_some_and(|words| {
            words.iter().zip(phrase).all(|(word, key)| word.key == *key)
                && !words.iter().rev().skip(1).any(|word| word.ends_clause)
        })
    };
    let phrases = INDEX.get(words[0].key).into_iter().flatten();
    phrases.filter_map(move |(phrase, sign)| fits(phrase).then_some((phrase.len(), *sign)))
}

/// The keys of what is no word. A measure is a number that counts nothing, like `0.25s` or a line's.
const NAME: &str = "_";
const NUMBER: &str = "#";
const MEASURE: &str = "~";

#[derive(Default)]
struct Word<'a> {
    /// As the table has it.
    key: &'a str,
    is_label: bool,
    ends_clause: bool,
    /// What it is the name of, like `KeyError` or `UserWarning`.
    class: Option<Sign>,
}

/// `lower` is `line` in lower case. A path, an identifier or a quoted word is one name, whatever words are in it.
fn words<'a>(line: &str, lower: &'a str) -> Vec<Word<'a>> {
    let (mut words, mut next) = (Vec::with_capacity(line.len() / 4), 0);
    let is_gap = |byte: &u8| matches!(byte, b' ' | b'!' | b'('..=b'*' | b',' | b':'..=b'>' | b'[' | b']' | b'{'..=b'}');
    for piece in line.as_bytes().split(is_gap) {
        let mut start = next;
        next += piece.len() + 1;
        if !piece.iter().any(u8::is_ascii_alphanumeric) {
            continue;
        }
        let mut word = line[start..next - 1].trim_end_matches('.');
        // A result may follow its test with only dots between.
        if let Some(dots) = word.as_bytes().windows(3).rposition(|it| it == b"...") {
            (start, word) = (start + dots + 3, &word[dots + 3..]);
            words.push(Word {
                key: NAME,
                ..Word::default()
            });
        }
        let (before, after) = (&line[..start], &line[start + word.len()..]);
        let lower = &lower[start..start + word.len()];
        words.push(Word::new([before, word, after], lower, words.len()));
    }
    words
}

impl<'a> Word<'a> {
    /// `lower` is the word in lower case, and `place` counts the words before it.
    fn new([before, word, after]: [&str; 3], lower: &'a str, place: usize) -> Self {
        let is_digit = |c: char| c.is_ascii_digit();
        let is_bracketed = before.ends_with('(') && after.starts_with(')');
        let is_named =
            after.starts_with(": ") || after.starts_with(" [") || after.len() <= 1 && place == 0;
        let class = [
            ("Error", Sign::Exception),
            ("Exception", Sign::Exception),
            ("Warning", Sign::Warning),
        ]
        .into_iter()
        .find(|(end, _)| word.len() > end.len() && word.ends_with(end))
        .filter(|_| (is_named || is_bracketed) && !word.contains('/'));
        let is_position = after.starts_with([':', ']'])
            || place == 0 && after.starts_with([')', '.'])
            || before
                .strip_suffix([':', ','])
                .is_some_and(|it| it.ends_with(is_digit));
        let is_level = ["level=", "level\":", "level\": "]
            .iter()
            .any(|it| before.ends_with(it));
        let is_word = word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || b"'-".contains(&byte))
            && !(before.ends_with("::") || after.starts_with("::"));
        let key = match word {
            _ if is_level => lower.trim_matches('"'),
            "0" if !is_position => "0",
            _ if word.chars().all(is_digit) && !is_position => NUMBER,
            _ if word.starts_with(is_digit) && word.len() < 9 => MEASURE,
            _ if is_word && class.is_none() && !word.starts_with("SIG") => lower,
            _ => NAME,
        };
        let is_in_a_column =
            before.ends_with("  ") && (after.starts_with("  ") || after.is_empty());
        // Like `a.ts(3,7): error TS2322`.
        let follows_place =
            before.ends_with(": ") && place <= 4 && matches!(word, "error" | "warning");
        let is_label = is_level
            || is_in_a_column
            || follows_place
            || after.starts_with([':', '!', '[', ']'])
            || before.ends_with('(') && place <= 1
            || before.ends_with('*')
            || before.trim_end().ends_with("..")
            || !word.bytes().any(|byte| byte.is_ascii_lowercase());
        Self {
            key,
            is_label,
            ends_clause: after.starts_with([',', ';']),
            class: class.map(|(_, sign)| sign),
        }
    }
}
