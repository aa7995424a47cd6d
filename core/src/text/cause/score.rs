//! How likely each line is to be the reason, given what stands around it and what the program did afterwards.

use std::ops::Range;

use super::line::{Kind, Line};
use super::signs::Sign;

/// A program that printed this many ordinary lines after an error has probably survived it.
const LAST_WORDS: i32 = 20;
/// The most lines that go on from one, such as a failed test's.
const BLOCK: usize = 80;

/// The next line that has words, unless a wide gap comes first.
pub(super) fn next(lines: &[Line<'_>], at: usize) -> Option<usize> {
    with_words(lines, at + 1..lines.len())
}

fn with_words(lines: &[Line<'_>], places: impl Iterator<Item = usize>) -> Option<usize> {
    places
        .take(4)
        .find(|&at| lines[at].body.contains(char::is_alphanumeric))
}

/// The line at `first`, and those that go on from it.
pub(super) fn block(lines: &[Line<'_>], first: usize) -> Range<usize> {
    let head = &lines[first];
    let goes_on = |line: &&Line<'_>| match (head.kind, line.kind) {
        (Kind::Test, Kind::Command | Kind::Tally | Kind::Exit) => false,
        (Kind::Test, Kind::Test | Kind::Passed) => line.indent > head.indent,
        (Kind::Test, _) => line.tags.has(Sign::Error) || !line.said.starts_with("[ RUN"),
        _ => line.indent > head.indent || line.kind == head.kind,
    };
    let rest = lines[first + 1..].iter().take(BLOCK).take_while(goes_on);
    first..first + 1 + rest.count()
}

/// Whether a line after the first says what is wrong.
pub(super) fn has_reason(block: &[Line<'_>]) -> bool {
    block.iter().skip(1).any(|line| line.weight > 0)
}

/// The lines of each command that failed, where a runner echoes each command. Otherwise it is all one.
pub(super) fn failed_steps(lines: &[Line<'_>]) -> Vec<Range<usize>> {
    let (mut failed, mut start) = (Vec::new(), 0);
    for step in lines.chunk_by(|_, next| next.kind != Kind::Command) {
        let is_last = start + step.len() == lines.len();
        let is_exit = |line: &Line<'_>| line.kind == Kind::Exit || line.signs.has(Sign::CleanExit);
        // After the runner's word on the command comes only its own tidying up.
        let exit = step.iter().rposition(is_exit).filter(|&at| {
            let is_named = start > 0 && step[at].body.contains("command");
            is_named || !is_last && step[at + 1..].iter().all(|it| it.body.is_empty())
        });
        match exit {
            Some(at) if step[at].kind == Kind::Exit => failed.push(start..start + at + 1),
            None if is_last => failed.push(start..lines.len()),
            _ => {}
        }
        start += step.len();
    }
    if failed.is_empty() {
        failed.push(0..lines.len());
    }
    failed
}

/// Changes each line's kind and weight by its neighbours.
pub(super) fn weigh_in_context(lines: &mut [Line<'_>]) {
    read_diffs(lines);
    read_tagged_reports(lines);
    for at in 0..lines.len() {
        weigh_by_its_trace(lines, at);
        follow_pointer(lines, at);
    }
    for at in 0..lines.len() {
        if lines[at].kind == Kind::Test && has_reason(&lines[block(lines, at)]) {
            // A numbered list comes last, and has the whole story.
            lines[at].weight = if lines[at].signs.has(Sign::FirstItem) {
                70
            } else {
                55
            };
        }
    }
}

/// A diff only quotes files. As a program's last words, it is what a check has found.
fn read_diffs(lines: &mut [Line<'_>]) {
    let mut is_in_diff = false;
    for line in lines {
        let starts = ["+", "-", " ", "@@", "diff ", "index ", "\\"];
        if is_in_diff && (line.body.is_empty() || starts.iter().any(|it| line.body.starts_with(it)))
        {
            line.rule_out(Kind::Aside);
            continue;
        }
        is_in_diff = line.body.starts_with("diff -");
        if is_in_diff {
            line.raise(45);
        }
    }
}

/// Some tools tag each line of a report as an error. Its first line is the one that counts, and none does if the
/// report is that a child failed.
fn read_tagged_reports(lines: &mut [Line<'_>]) {
    let is_tagged = |line: &Line<'_>| line.tags.has(Sign::Error);
    for report in lines.chunk_by_mut(|one, other| is_tagged(one) && is_tagged(other)) {
        let is_of_a_child = report.iter().any(|it| it.kind == Kind::Exit);
        let complaints = report.iter_mut().filter(|it| it.kind == Kind::Complaint);
        for (index, line) in complaints.enumerate() {
            if is_of_a_child && !line.signs.says_fault() {
                line.rule_out(Kind::Aside);
            } else if index > 0 && !line.signs.has_label(Sign::Error) {
                line.weight -= 20;
            }
        }
    }
}

/// A stack trace, or a caret under a line of source, shows that a complaint is in earnest.
fn weigh_by_its_trace(lines: &mut [Line<'_>], at: usize) {
    let line = &lines[at];
    let mut above = lines[..at]
        .iter()
        .rev()
        .take(4)
        .take_while(|it| it.indent > 0);
    let ends_traceback = line.indent == 0 && above.any(|it| it.body.starts_with("  File \""));
    let is_pointed_at = || {
        lines[at + 1..].iter().take(3).any(|below| {
            let text = below.text().trim_start_matches([' ', '|']);
            text.starts_with("--> ") || text.starts_with('^') && below.kind == Kind::Aside
        })
    };
    let is_traced = || next(lines, at).is_some_and(|next| lines[next].kind == Kind::Frame);
    let is_own_error = line.kind == Kind::Diagnostic || line.signs.has_label(Sign::Error);
    (lines[at].kind, lines[at].weight) = match line.kind {
        Kind::Plain | Kind::Complaint if ends_traceback => (Kind::Exception, 65),
        Kind::Complaint | Kind::Diagnostic if is_own_error && is_pointed_at() => {
            (Kind::Diagnostic, line.weight.max(80))
        }
        Kind::Complaint if is_traced() => (Kind::Complaint, line.weight.max(50) + 8),
        kind => (kind, line.weight),
    };
}

/// A heading points to the line after it, and a program's usage to the line before.
fn follow_pointer(lines: &mut [Line<'_>], at: usize) {
    let (text, signs) = (lines[at].text(), lines[at].signs);
    let leads_on = text.ends_with(':') || text.ends_with(":-(");
    let is_heading = match lines[at].kind {
        Kind::Harmless | Kind::Passed | Kind::Test | Kind::Aside => false,
        Kind::Verdict if signs.has(Sign::Verdict) => text.starts_with("Execution failed"),
        Kind::Verdict => leads_on,
        _ if signs.ends_with(Sign::Error) => {
            signs.has_label(Sign::Error) && text.ends_with(['!', 'R'])
        }
        _ => leads_on && signs.has(Sign::Heading) && signs.words <= 1,
    };
    if let Some(after) =
        next(lines, at).filter(|&after| is_heading && lines[after].kind != Kind::Test)
    {
        let line = &mut lines[after];
        line.raise(48.max(line.weight + 10));
        // `Failure:`, and then nothing but a name.
        if signs.says_failed()
            && line.kind == Kind::Complaint
            && line.signs.words == 0
            && line.signs.names > 0
        {
            (line.kind, line.weight) = (Kind::Test, 45);
        }
    }
    if signs.starts_with(Sign::Usage) && lines[at].kind != Kind::Aside {
        if let Some(before) = with_words(lines, (0..at).rev()) {
            lines[before].raise(if lines[before].weight > 0 { 60 } else { 35 });
        }
        let is_help = |line: &&mut Line<'_>| {
            line.weight < 45 && line.kind != Kind::Command && !line.is_verdict()
        };
        for line in lines[at..].iter_mut().take(2 * BLOCK).take_while(is_help) {
            line.rule_out(Kind::Aside);
        }
    }
}

/// Each line's weight, less the doubt that comes of its place. `steps` are the [`failed_steps`].
pub(super) fn scores(lines: &[Line<'_>], steps: &[Range<usize>]) -> Vec<i32> {
    let mut scores = Vec::from_iter(lines.iter().map(|line| line.weight - 70));
    for (index, step) in steps.iter().enumerate() {
        // A runner may go on after a failure, and later ones then tend to follow from it.
        let knock_on = if index > 0 { 15 } else { 0 };
        for (at, doubt) in step.clone().rev().zip(doubts(&lines[step.clone()])) {
            scores[at] = if lines[at].weight > 0 {
                lines[at].weight - doubt - knock_on
            } else {
                0
            };
        }
    }
    scores
}

/// For each line of one command, from the last, how much the lines after it speak against it.
fn doubts(lines: &[Line<'_>]) -> impl Iterator<Item = i32> {
    let sums_up_tests = |line: &Line<'_>| {
        line.kind == Kind::Tally
            || line.kind == Kind::Verdict && line.body.to_ascii_lowercase().contains("test")
    };
    let is_counted = lines.iter().any(sums_up_tests);
    // How many ordinary lines follow, and whether a verdict does, which shows that a tool went on to sum up.
    let (mut distance, mut is_judged) = (0, false);
    lines.iter().rev().map(move |line| {
        let near = distance.min(LAST_WORDS);
        let far = 5 * (distance / LAST_WORDS).max(1).ilog2().cast_signed();
        let doubt = match line.kind {
            // A runner goes on after a test fails, so only its count tells.
            Kind::Test if is_counted => near / 4 - 32,
            _ if distance == 0 => -8,
            // So does a compiler.
            Kind::Test | Kind::Diagnostic if is_judged => near / 2 + far,
            _ if is_judged => near + far,
            _ if distance >= LAST_WORDS => 35 + far,
            Kind::Complaint => near * 3 / 2,
            _ => near,
        };
        if line.is_verdict() && !is_judged {
            (distance, is_judged) = (near / 2, true);
        }
        let is_ordinary = matches!(
            line.kind,
            Kind::Plain | Kind::Harmless | Kind::Passed | Kind::Complaint
        );
        let is_indented = line.indent > 0 || line.said.starts_with(' ');
        distance += i32::from(is_ordinary && line.weight < 30 && !is_indented);
        doubt
    })
}

/// The first of the lines that are like the one at `best`, since later errors often follow from it. Of exceptions, it
/// is the last that ends a program.
pub(super) fn first_of_its_run(lines: &[Line<'_>], scores: &[i32], best: usize) -> usize {
    let Line {
        kind,
        weight,
        signs,
        ..
    } = lines[best];
    // How far apart they may be, and how much lighter.
    let (reach, leeway) = match kind {
        Kind::Test if !signs.has(Sign::FirstItem) => (200, 0),
        Kind::Diagnostic => (60, 15),
        Kind::Complaint => (2, 12),
        _ => return best,
    };
    let mut first = best;
    for (at, line) in lines[..best].iter().enumerate().rev() {
        if first - at > reach || line.kind == Kind::Command {
            break;
        }
        if line.kind == kind && line.weight >= weight - leeway && scores[at] > 0 {
            first = at;
        }
    }
    first
}
