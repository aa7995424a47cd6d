//! Reading output line by line: what each line is by itself, and how much it looks like the reason for a failure.

use std::ops::Range;

use super::signs::{Sign, Signs};

/// No more of a line is read, except for the few words at its end.
const START_BYTES: usize = 600;
const END_BYTES: usize = 40;
/// A longer line is data.
const ENDLESS: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It shows only that the program went on.
    Plain,
    /// These two do the same, whatever their words are: a warning or the like, and a test that passed.
    Harmless,
    Passed,
    /// Advice, a ruler or something quoted.
    Aside,
    /// A part of a stack trace.
    Frame,
    /// A command, echoed before its output.
    Command,
    /// The end of a command that failed.
    Exit,
    /// It says that something failed, but not what or why.
    Verdict,
    /// A count of failures.
    Tally,
    /// It names a test that failed.
    Test,
    /// It is about a place in a file.
    Diagnostic,
    Exception,
    /// Any other line that says what is wrong.
    Complaint,
}

pub(super) struct Line<'a> {
    /// Where the part that was read is in the output.
    pub at: Range<usize>,
    /// Without its timestamp.
    pub said: &'a str,
    /// Without any prefix, but indented as it was.
    pub body: &'a str,
    pub indent: usize,
    /// Those of its body, and of its prefix.
    pub signs: Signs,
    pub tags: Signs,
    pub kind: Kind,
    /// From 0, for no sign of a failure, to about 100.
    pub weight: i32,
}

impl Line<'_> {
    pub fn text(&self) -> &str {
        &self.body[self.indent..]
    }

    /// Whether it tells that something failed, and no more.
    pub fn is_verdict(&self) -> bool {
        matches!(self.kind, Kind::Exit | Kind::Verdict | Kind::Tally)
    }

    /// Whether a reader who wants the reason can do without it.
    pub fn says_nothing(&self) -> bool {
        use Kind::{Aside, Command, Exit, Frame, Passed, Verdict};
        matches!(self.kind, Passed | Aside | Frame | Command | Exit | Verdict)
    }

    /// Gives it at least this weight, unless it is known to be no reason.
    pub fn raise(&mut self, weight: i32) {
        if self.kind == Kind::Plain {
            self.kind = Kind::Complaint;
        }
        if self.kind == Kind::Complaint || self.weight > 0 {
            self.weight = self.weight.max(weight);
        }
    }

    pub fn rule_out(&mut self, kind: Kind) {
        (self.kind, self.weight) = (kind, 0);
    }
}

/// As much of `line` as is read.
pub(super) fn start_of(line: &str) -> &str {
    line[..line.floor_char_boundary(START_BYTES)].trim_end()
}

/// The last `count` lines of inert `output`.
pub(super) fn read(output: &str, count: usize) -> Vec<Line<'_>> {
    let (mut raw, mut end) = (Vec::new(), output.trim_end().len());
    for line in output[..end].rsplit('\n').take(count) {
        raw.push((end - line.len(), line, unstamped(start_of(line))));
        end = end.saturating_sub(line.len() + 1);
    }
    raw.reverse();
    let lines = raw
        .iter()
        .enumerate()
        .map(|(index, &(start, whole, said))| {
            let beside =
                [index.wrapping_sub(1), index + 1].map(|it| raw.get(it).map_or("", |it| it.2));
            let (body, read) = (untagged(said, beside), start_of(whole).len());
            let mut line = Line {
                at: start..start + read,
                said,
                body,
                indent: body.len() - body.trim_start().len(),
                signs: Signs::of(body),
                tags: Signs::of(&said[..said.len() - body.len()]),
                kind: Kind::Plain,
                weight: 0,
            };
            // A runner quotes a command of any length before it says how that ended.
            let end = whole.ceil_char_boundary(read.max(whole.len().saturating_sub(END_BYTES)));
            let is_binary = said.matches(char::REPLACEMENT_CHARACTER).nth(3).is_some();
            if Signs::of(&whole[end..]).ends_with(Sign::Exit) {
                line.kind = Kind::Exit;
            } else if whole.len() < ENDLESS && !is_binary {
                line.kind = kind(&line);
                line.weight = weight(&line);
            }
            if line.kind == Kind::Complaint && line.weight == 0 {
                line.kind = Kind::Plain;
            }
            line
        });
    lines.collect()
}

/// `line` without the times that a logger or a runner has put before it, such as BuildKit's `#8 0.412`.
pub(super) fn unstamped(mut line: &str) -> &str {
    loop {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        let is_numeric = first
            .bytes()
            .all(|it| it.is_ascii_digit() || b"[]#/:.,+-TZ".contains(&it));
        let digits = || first.bytes().filter(u8::is_ascii_digit).count();
        let is_stamp = || {
            first.starts_with('#') && digits() > 0
                || digits() >= 6 && first.matches(['/', ':', '-']).count() >= 2
                || first
                    .split_once('.')
                    .is_some_and(|(_, millis)| millis.len() == 3 && digits() + 1 == first.len())
        };
        if !(is_numeric && is_stamp()) {
            return line;
        }
        line = rest;
    }
}

/// `line` without what says whose it is: `[rank0]:`, `web-1  |`, or any `name:` that a line `beside` it has too.
fn untagged<'a>(line: &'a str, beside: [&str; 2]) -> &'a str {
    let mut body = line;
    for _ in 0..3 {
        let text = body.trim_start();
        let (first, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
        let is_shared = || {
            let tag = &line[..line.len() - rest.len()];
            beside.iter().any(|other| other.starts_with(tag))
        };
        let past_tag = match first {
            "[+]" | "[-]" => None,
            _ if body.starts_with('[') => body
                .split_once(']')
                .map(|(_, rest)| rest.strip_prefix(':').unwrap_or(rest)),
            "npm" => rest.strip_prefix(" ERR!").or(rest.strip_prefix(" error")),
            "|" | "│" => is_shared().then_some(rest),
            _ if first.ends_with([':', '>']) => (is_shared() && is_a_name(first)).then_some(rest),
            _ if body.starts_with(char::is_alphabetic) => rest.trim_start().strip_prefix('|'),
            _ => None,
        };
        match past_tag.and_then(|rest| rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))) {
            Some(rest) => body = rest,
            None => break,
        }
    }
    unstamped(body)
}

/// Whether this word before a colon says who speaks, and not what or where.
fn is_a_name(word: &str) -> bool {
    let signs = Signs::of(word);
    word.len() > 1
        && !(word.contains(['.', '/']) || signs.says_failed() || signs.has(Sign::Exception))
}

/// What follows the place that `text` starts with: `a.c:3:`, `a.ts(3,7):` or `A.java:[3,7]`.
fn after_place(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(|c: char| !c.is_ascii() || c == ' ');
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let (file, place) = first.split_once([':', '('])?;
    let (_, extension) = file.rsplit_once('.')?;
    let number = place.trim_start_matches(['[', '(']);
    let is_place = extension.starts_with(char::is_alphabetic)
        && number.starts_with(|c: char| c.is_ascii_digit());
    is_place.then_some(rest)
}

fn is_error(line: &Line<'_>) -> bool {
    line.signs.has_label(Sign::Error) || line.tags.has(Sign::Error)
}

/// The first kind that fits.
fn kind(line: &Line<'_>) -> Kind {
    use Sign::*;
    let (text, signs) = (line.text(), line.signs);
    let has_label = |sign| signs.has_label(sign) || line.tags.has_label(sign);
    let is_led_by = |sign| has_label(sign) && (signs.starts_with(sign) || line.tags.has(sign));
    let (is_error, has_reason) = (is_error(line), signs.says_fault() || signs.has(Doubt));
    let after_place = after_place(text);
    let is_bare = signs.substance() == 0 && !has_reason;
    let is_exit = signs.ends_with(Exit) || signs.has(Exit) && !signs.says_fault();
    let is_tally = signs.has(Tally)
        && (is_bare || signs.numbers >= 2 && !signs.starts_with(Error))
        && !(signs.says_fault() || after_place.is_some());
    let is_verdict = signs.has(Verdict)
        && !(signs.says_fault() || has_reason && text.contains(": "))
        || text.contains("*** [")
        || text.contains("ChildFailedError");
    let is_frame =
        signs.has(Frame) && (line.indent > 0 || signs.words <= 2) && !signs.has_label(Error)
            || after_place.is_some()
                && signs.words <= 2
                && signs.substance() <= 4
                && !(has_reason || signs.says_failed())
                && after_place.is_some_and(|rest| {
                    !rest.contains(' ') || rest.starts_with("in ") || text.contains(":in ")
                });
    let is_aside = !text.contains(char::is_alphabetic)
        || signs.has(CleanExit)
        || signs.starts_with(Aside) && !signs.says_fault()
        || (text.starts_with("+ ") || text.starts_with("http"))
            && !signs.has_label(Error)
            && !has_reason;
    let has_passed = has_label(Passed)
        && !has_label(Failed)
        && (!is_error || is_led_by(Passed) || signs.ends_with(Passed) || text.ends_with("%]"));
    let is_harmless = has_label(Warning) && !signs.starts_with(Error)
        || signs.has(Survived) && !signs.has(Exception) && !signs.starts_with(Error);
    // `FAIL: adds` and `adds ... FAILED`, but not `upload failed: no route`.
    let is_test = signs.has(FailedTest) && after_place.is_none()
        || is_led_by(Failed) && !signs.says_fault()
        || signs.starts_with(Failed)
            && text.starts_with('F')
            && signs.names > 0
            && signs.words <= 1
            && !has_reason
        || text
            .trim_start_matches(|c: char| !c.is_alphabetic())
            .starts_with("Failure ")
        || signs.has_label(Failed)
            && (signs.ends_with(Failed) || text.contains("FAIL"))
            && !(signs.has_label(Error) || text.ends_with([':', '!']) && !text.contains("FAIL"));
    let says_enough = signs.words >= 2 || has_reason || signs.says_failed();
    let kinds = [
        (line.body.starts_with("$ "), Kind::Command),
        (is_exit, Kind::Exit),
        (is_tally, Kind::Tally),
        (is_verdict && !signs.has(FirstItem), Kind::Verdict),
        (is_frame, Kind::Frame),
        (is_aside, Kind::Aside),
        (has_passed, Kind::Passed),
        (signs.has(FirstItem), Kind::Test),
        (is_bare && (signs.says_failed() || is_error), Kind::Verdict),
        (is_test && !has_label(Warning), Kind::Test),
        (
            is_harmless || has_label(Chatter) && !is_error,
            Kind::Harmless,
        ),
        (after_place.is_some() && says_enough, Kind::Diagnostic),
        (signs.has(Exception), Kind::Exception),
    ];
    let fitting = kinds.into_iter().find(|(fits, _)| *fits);
    fitting.map_or(Kind::Complaint, |(_, kind)| kind)
}

fn weight(line: &Line<'_>) -> i32 {
    use Sign::*;
    let (text, signs, is_error) = (line.text(), line.signs, is_error(line));
    let says_fault = signs.says_fault();
    // Like `cp: cannot stat`.
    let is_signed = line
        .said
        .split(' ')
        .next()
        .is_some_and(|it| it.ends_with(':'));
    let ends_at_failing = signs.ends_with(Failed) || signs.ends_with(Error);
    let weights = [
        (line.kind == Kind::Diagnostic, 45),
        (is_error, 48),
        (says_fault, if is_error { 10 } else { 35 }),
        (
            says_fault
                && !is_error
                && (is_signed || signs.has_label(Fault) || signs.has(Exhaustion)),
            15,
        ),
        (signs.has(Doubt) && !says_fault, 10),
        (signs.says_failed() && !signs.has_label(Error), 12),
        (
            signs.has_label(Failed) && !ends_at_failing && !says_fault,
            20,
        ),
        (
            signs.has(Shout) || signs.has(FailedTest) || text.contains(": *** "),
            38,
        ),
        // It says what failed, and leaves why to another line.
        (
            is_error && ends_at_failing && !says_fault && !text.ends_with(':'),
            -25,
        ),
    ];
    match line.kind {
        Kind::Test if signs.has(FirstItem) && !signs.says_failed() => 25,
        Kind::Test => 45,
        Kind::Exception if signs.substance() < 2 && !says_fault && !signs.has(Doubt) => 52,
        Kind::Exception => 65,
        Kind::Diagnostic | Kind::Complaint => weights.iter().filter(|it| it.0).map(|it| it.1).sum(),
        _ => 0,
    }
}
