//! Finding the lines of a program's output that say why it failed.
//!
//! Each line gets a weight from its own words (`signs`, `line`), and a score from its neighbours and its place (`score`).
//! The best is the cause, to which `place` adds a file and line in the layouts that it knows. `evidence` shows them.

pub(crate) mod evidence;
mod line;
mod place;
mod score;
mod signs;

use std::collections::BTreeSet;
use std::ops::Range;

use self::line::{Kind, Line};
use self::place::Report;
use self::signs::{Sign, Signs};
use super::{excerpt, shape};

/// The most [`text::weight`] in a cause, not counting its file and line.
pub(crate) const LENGTH: usize = 300;
/// How many lines are searched.
const LINES: usize = 10_000;
/// A line that scores less is shown, but not called the cause.
const SURE: i32 = 40;
const WORTH_SHOWING: i32 = 5;
/// How many lines are shown of the best block, and how many other lines.
const OF_THE_BEST: usize = 5;
const RUNNERS_UP: usize = 2;

#[derive(Default)]
pub(crate) struct Explanation {
    /// Like `KeyError: 'lr' (train.py:2)`.
    pub cause: Option<String>,
    /// Where the lines that explain the failure are in the output, in groups. The best group is the first.
    pub evidence: Vec<Vec<Range<usize>>>,
}

/// What inert `output` says of why its program failed.
pub(crate) fn explain(output: &str, usual: &Usual) -> Explanation {
    let mut lines = line::read(output, LINES);
    let steps = score::failed_steps(&lines);
    score::weigh_in_context(&mut lines);
    usual.rule_out(&mut lines);
    let mut scores = score::scores(&lines, &steps);
    let best_of = |scores: &[i32]| {
        let best = (0..scores.len()).max_by_key(|&at| scores[at]);
        best.filter(|&at| scores[at] >= WORTH_SHOWING)
    };
    let mut explanation = Explanation::default();
    let mut groups = Vec::new();
    if let Some(best) = best_of(&scores) {
        let first = want_of_room(&lines, &scores, best)
            .unwrap_or_else(|| score::first_of_its_run(&lines, &scores, best));
        let block = story(&lines, score::block(&lines, first));
        let (cause, quoted) = in_words(&lines, first, block.clone());
        let is_usual = || lines[quoted].weight == 0 && usual.has(&lines[quoted]);
        explanation.cause = Some(cause).filter(|_| is_sure(&lines, &scores, best) && !is_usual());
        let details = (quoted..block.end).filter(|&at| !lines[at].says_nothing());
        let shown = [first, quoted]
            .into_iter()
            .chain(details.take(OF_THE_BEST - 1));
        groups.push(BTreeSet::from_iter(shown));
        scores[block].fill(0);
        (scores[first], scores[quoted]) = (0, 0);
    }
    // A cause leaves less room for doubt.
    let least = if explanation.cause.is_some() {
        SURE
    } else {
        WORTH_SHOWING
    };
    for _ in 0..RUNNERS_UP {
        if let Some(other) = best_of(&scores).filter(|&at| scores[at] >= least) {
            groups.push(BTreeSet::from([other]));
            scores[score::block(&lines, other)].fill(0);
        }
    }
    explanation.cause = explanation
        .cause
        .or_else(|| exception_about_a_child(&lines, usual));
    let places = |group: BTreeSet<usize>| group.iter().map(|&at| lines[at].at.clone()).collect();
    explanation.evidence = groups.into_iter().map(places).collect();
    explanation
}

/// A mere complaint is not, if another one elsewhere is as likely.
fn is_sure(lines: &[Line<'_>], scores: &[i32], best: usize) -> bool {
    const BEYOND_DOUBT: i32 = 60;
    let (line, score) = (&lines[best], scores[best]);
    let run = score::first_of_its_run(lines, scores, best)..score::block(lines, best).end;
    let is_rival =
        |at: usize| scores[at] > score - 5 && !run.contains(&at) && lines[at].body != line.body;
    score >= BEYOND_DOUBT
        || score >= SURE && (line.kind != Kind::Complaint || !(0..lines.len()).any(is_rival))
}

/// A full disk or a lack of memory explains more than an error that came before it.
fn want_of_room(lines: &[Line<'_>], scores: &[i32], best: usize) -> Option<usize> {
    let is_wanting = |&at: &usize| {
        lines[at].signs.has(Sign::Exhaustion) && lines[at].indent == 0 && scores[at] >= SURE / 2
    };
    (best + 1..lines.len())
        .rfind(is_wanting)
        .filter(|_| !is_wanting(&best) && lines[best].kind != Kind::Test)
}

/// As a program's last words, it says more than nothing.
fn exception_about_a_child(lines: &[Line<'_>], usual: &Usual) -> Option<String> {
    let last = lines
        .iter()
        .rposition(|line| !matches!(line.kind, Kind::Aside | Kind::Frame))?;
    let line = &lines[last];
    let is_one = line.kind == Kind::Exit && line.signs.has(Sign::Exception) && !usual.has(line);
    is_one.then(|| in_words(lines, last, last..last + 1).0)
}

/// A list of results says only which test failed. Then its story is where its name comes up again.
fn story(lines: &[Line<'_>], block: Range<usize>) -> Range<usize> {
    const MENTIONS: usize = 10;
    const STORY: usize = 20;
    let head = &lines[block.start];
    if head.kind != Kind::Test || score::has_reason(&lines[block.clone()]) {
        return block;
    }
    let words = head.body.split([' ', ':', '(', ')']);
    let names = words.filter(|word| word.len() > 3 && Signs::of(word).substance() > 0);
    let Some(name) = names.max_by_key(|word| word.len()) else {
        return block;
    };
    let goes_on = |line: &&Line<'_>| {
        !(matches!(line.kind, Kind::Test | Kind::Passed | Kind::Tally)
            || line.signs.has(Sign::Heading))
    };
    let mentions =
        (0..lines.len()).filter(|&at| at != block.start && lines[at].body.contains(name));
    let story_at = |at: usize| {
        at..at
            + 1
            + lines[at + 1..]
                .iter()
                .take(STORY)
                .take_while(goes_on)
                .count()
    };
    let mut stories = mentions.take(MENTIONS).map(story_at);
    stories
        .find(|story| score::has_reason(&lines[story.clone()]))
        .unwrap_or(block)
}

/// The cause that the line at `first` and its `block` give, and the line that says most of it.
fn in_words(lines: &[Line<'_>], first: usize, block: Range<usize>) -> (String, usize) {
    let is_test = lines[first].kind == Kind::Test;
    let wanted = if is_test {
        block.clone()
    } else {
        first..first + 1
    };
    let mut report = place::report(lines, wanted).unwrap_or_else(|| {
        let line = match is_test {
            true => reason_of_test(lines, block),
            false => innermost(lines, block),
        };
        let line = line.unwrap_or(first);
        let what = lines[line]
            .said
            .trim_start_matches([' ', '>', '│', '#'])
            .into();
        Report {
            line,
            what,
            place: None,
        }
    });
    let quoted = &lines[report.line];
    // Like `Links` under a heading, or a test's `expected: 3`.
    let is_fragment = quoted.kind == Kind::Complaint
        && quoted.signs.substance() < 2
        && !(quoted.signs.says_fault() || quoted.signs.says_failed())
        && (is_test || !quoted.signs.has(Sign::Doubt));
    let is_unfinished = report.what.ends_with(':') || is_fragment;
    let goes_on = |&at: &usize| {
        !(lines[at].says_nothing() || lines[at].is_verdict())
            && (quoted.kind != Kind::Exception || lines[at].indent > quoted.indent)
    };
    let name = (is_test && report.line != first).then(|| name_of_test(lines, first, report.line));
    if let Some(more) = score::next(lines, report.line).filter(|at| is_unfinished && goes_on(at)) {
        report.what = format!("{} {}", report.what, lines[more].body);
    }
    let words = Vec::from_iter(name.into_iter().chain([report.what])).join(": ");
    let place = report.place.map(|place| format!(" ({place})"));
    (
        excerpt(words.trim_end_matches(':'), LENGTH) + &place.unwrap_or_default(),
        report.line,
    )
}

/// The first line under a failed test that plainly says what is wrong, or else the first that may.
fn reason_of_test(lines: &[Line<'_>], block: Range<usize>) -> Option<usize> {
    let reasons = block.skip(1).filter(|&at| lines[at].weight > 0);
    reasons.take(3).min_by_key(|&at| lines[at].weight < 30)
}

/// Each level of a nested message is more exact than the one around it.
fn innermost(lines: &[Line<'_>], block: Range<usize>) -> Option<usize> {
    let is_nested =
        |&at: &usize| lines[at].indent > lines[at - 1].indent && lines[at].text().starts_with("> ");
    block.skip(1).take_while(is_nested).last()
}

/// A list may give a test's group on one line and its name on the next.
fn name_of_test(lines: &[Line<'_>], first: usize, reason: usize) -> String {
    let head = &lines[first];
    let is_rest = |&at: &usize| {
        at < reason
            && head.signs.has(Sign::FirstItem)
            && head.signs.substance() <= 3
            && !lines[at].says_nothing()
            && lines[at].body.ends_with(':')
    };
    let rest = score::next(lines, first).filter(is_rest);
    let name = [head.body, rest.map_or("", |at| lines[at].body)].join(" ");
    excerpt(name.trim_matches(['_', ' ', ':', '-', '─']), LENGTH / 2)
}

/// The alarming lines that a job printed in a run that succeeded, and its last ones. Each is kept as a hash of its
/// [`shape`], which is the same for another time, count or id.
#[derive(Default, PartialEq)]
pub(crate) struct Usual(pub BTreeSet<u64>);

impl Usual {
    /// How many different lines are compared, from the end.
    const ALARMING: usize = 200;
    const LAST: usize = 10;

    /// From inert `output`.
    pub fn of(output: &str) -> Self {
        let mut lines = line::read(output, LINES);
        score::weigh_in_context(&mut lines);
        let last = lines.iter().rev().take(Self::LAST).map(|line| line.said);
        Self(
            Self::alarming(&lines)
                .into_iter()
                .chain(last)
                .map(Self::hash)
                .collect(),
        )
    }

    fn alarming<'a>(lines: &[Line<'a>]) -> BTreeSet<&'a str> {
        let mut alarming = BTreeSet::new();
        for line in lines.iter().rev().filter(|line| line.weight > 0) {
            if alarming.insert(line.said) && alarming.len() == Self::ALARMING {
                break;
            }
        }
        alarming
    }

    /// FNV-1a, since what is stored must mean the same to every build.
    fn hash(line: &str) -> u64 {
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        shape::of(&line[..line.floor_char_boundary(LENGTH)])
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325, step)
    }

    fn has(&self, line: &Line<'_>) -> bool {
        self.0.contains(&Self::hash(line.said))
    }

    fn rule_out(&self, lines: &mut [Line<'_>]) {
        if self.0.is_empty() {
            return;
        }
        let mut usual = Self::alarming(lines);
        usual.retain(|line| self.0.contains(&Self::hash(line)));
        for line in lines
            .iter_mut()
            .filter(|line| line.weight > 0 && usual.contains(line.said))
        {
            line.rule_out(Kind::Harmless);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::text::{cause_in as explain, one_line};

    const TRACEBACK: &str = "Traceback (most recent call last):\n  File \"a.py\", line 3, in f\n    g()\nKeyError: 'lr'\n";

    #[test]
    fn an_error_that_was_survived_is_no_cause() {
        let after = |steps| explain(&format!("{TRACEBACK}{}", "step\n".repeat(steps)));
        assert_eq!(after(15).as_deref(), Some("KeyError: 'lr' (a.py:3)"));
        assert_eq!(after(20), None);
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

    #[test]
    fn an_exception_about_a_child_is_the_cause_only_if_the_child_said_nothing() {
        let parent = "  File \"a.py\", line 1\nRuntimeError: ffmpeg exited with code 1";
        assert_eq!(
            explain(parent).as_deref(),
            Some("RuntimeError: ffmpeg exited with code 1 (a.py:1)")
        );
        let child = "in.mp4: No such file or directory";
        assert_eq!(
            explain(&format!("{child}\n{parent}")).as_deref(),
            Some(child)
        );
    }

    #[test]
    fn of_two_complaints_that_are_as_likely_neither_is_the_cause() {
        let between = "\nstep 1\nstep 2\nstep 3\n";
        let (one, other) = ("error: cannot reach the cache", "mv: cannot move the file");
        assert_eq!(explain(&format!("{one}{between}{other}\nbye")), None);
        assert_eq!(
            explain(&format!("{other}{between}{other}\nbye")).as_deref(),
            Some(other)
        );
    }

    #[test]
    fn binary_output_and_an_endless_line_have_no_cause() {
        assert_eq!(explain(&"error: no such file ".repeat(10_000)), None);
        let binary = String::from_utf8_lossy(b"\xff\xfe\x80 error: bad header \x81\xfd\n");
        assert_eq!(explain(&binary.repeat(100)), None);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(256))]
        #[test]
        fn any_output_gives_one_inert_line_or_none(
            output in "(error: |  File \"ż\", line 1|panic: |    at |a.go:1:2: |E  |ERROR |1\\) |FAIL: |\\[ż\\] |npm ERR!|\\.\\.\\.|\\$ |usage: |exit code 1|\\PC|[\n\r\t\x1b ]){0,60}"
        ) {
            if let Some(cause) = explain(&output) {
                assert_eq!(one_line(&cause), cause);
            }
        }
    }
}
