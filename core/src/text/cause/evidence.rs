//! Showing the lines that explain a failure: with the last lines in a notice, and in their place in a log.

use std::collections::HashSet;

use super::line::{self, start_of, unstamped};
use crate::text::{head, one_line, tail, weight};

/// The line that stands for lines that are left out.
pub(crate) const GAP: &str = "…";

/// This many lines at the very end never make way.
const FINAL: usize = 2;

/// How much of a notice its output may take.
pub(crate) struct Room {
    pub lines: usize,
    pub weight: usize,
}

/// The `evidence`, and then the `last` lines of `output`, less what has been `said` above them. The evidence may be
/// wrong, so of the last lines only routine ones and those that say nothing make way for it.
pub(crate) fn with_tail(
    evidence: &str,
    output: &str,
    last: usize,
    said: &[&str],
    room: &Room,
) -> String {
    let mut ending = Vec::from_iter(
        output
            .lines()
            .rev()
            .filter(|it| !it.trim().is_empty())
            .take(last),
    );
    ending.reverse();
    let is_evidence = |line: &str| evidence.lines().any(|it| it == start_of(line));
    let mut earlier = Vec::new();
    for line in evidence
        .lines()
        .filter(|line| ending.iter().all(|it| start_of(it) != *line))
    {
        earlier.extend(unsaid(line, said));
    }
    earlier.push(GAP.into());
    earlier.dedup();
    earlier.drain(..usize::from(earlier[0] == GAP));

    let joined = ending.join("\n");
    let mut kept = Vec::new();
    for (whole, line) in ending.iter().zip(line::read(&joined, last)) {
        let is_spare = line.says_nothing() || line.weight == 0 && is_routine(whole, &ending);
        kept.extend(unsaid(whole, said).map(|it| (it, is_spare && !is_evidence(whole))));
    }
    while earlier.len() + kept.len() > room.lines {
        let spare = kept.iter().position(|(_, is_spare)| *is_spare);
        match spare.filter(|at| at + FINAL < kept.len()) {
            Some(at) => drop(kept.remove(at)),
            None if earlier.len() > 2 => {
                earlier.remove(earlier.len() - 2);
                earlier.dedup();
            }
            None if earlier.is_empty() => drop(kept.remove(0)),
            None => earlier.clear(),
        }
    }
    earlier.extend(kept.into_iter().map(|(line, _)| line));
    sharing(&earlier, room.weight).join("\n")
}

/// Whether several of `lines` start as this one does, but for their numbers. Progress and tables do.
fn is_routine(line: &str, lines: &[&str]) -> bool {
    let start = |line: &str| String::from_iter(line.chars().filter(|it| !it.is_numeric()).take(12));
    lines
        .iter()
        .filter(|other| start(other) == start(line))
        .count()
        >= 4
}

/// `cause`, and what `error` adds to it. An error of one line that quotes the cause takes its place.
pub(crate) fn with_error(cause: String, error: &str) -> Vec<String> {
    let (what, _) = parted(&cause);
    let (error, place) = (error.trim(), &cause[what.len()..]);
    if !error.contains('\n') && one_line(error).contains(what.trim_end_matches(GAP)) {
        let place = if error.contains(place) { "" } else { place };
        return vec![format!("{error}{place}")];
    }
    let rest = error
        .lines()
        .filter(|line| line.is_empty() || !cause.contains(&one_line(line)));
    let rest = Vec::from_iter(rest.filter_map(|line| unsaid(line, &[&cause]))).join("\n");
    vec![cause, rest]
}

/// The words of a cause, and its file and line.
fn parted(cause: &str) -> (&str, Option<(&str, &str)>) {
    let parts = cause.rsplit_once(" (").and_then(|(what, place)| {
        let (file, line) = place.strip_suffix(')')?.rsplit_once(':')?;
        line.parse::<u32>().ok().map(|_| (what, Some((file, line))))
    });
    parts.unwrap_or((cause, None))
}

/// What `line` adds to what has been `said`, such as a cause that quotes it.
fn unsaid(line: &str, said: &[&str]) -> Option<String> {
    /// A shorter line may be part of another by chance.
    const TELLING: usize = 12;
    let words = one_line(unstamped(line));
    let words = words.strip_prefix("E ").unwrap_or(&words);
    for said in said
        .iter()
        .map(|said| one_line(said))
        .filter(|said| !said.is_empty())
    {
        let (what, place) = parted(&said);
        // Another file may have the same fault.
        let is_elsewhere = |before: &str| {
            place.is_some_and(|(file, line)| {
                before.contains('.') && !(before.contains(file) && before.contains(line))
            })
        };
        let is_part =
            words == what || words.len() >= TELLING && said.contains(words.trim_end_matches(':'));
        let is_prefixed = what.len() >= TELLING.min(words.len() / 2)
            && words
                .strip_suffix(what)
                .is_some_and(|before| !is_elsewhere(before));
        if is_part || is_prefixed {
            return None;
        }
        let cut = what
            .strip_suffix(GAP)
            .filter(|start| start.len() >= TELLING);
        if let Some((_, rest)) = cut.and_then(|start| words.split_once(start)) {
            return Some(format!("{GAP}{rest}"));
        }
    }
    Some(line.into())
}

/// `lines`, of which the longest lose their middles until all fit in `budget`.
fn sharing(lines: &[String], budget: usize) -> Vec<String> {
    let mut weights = Vec::from_iter(lines.iter().map(|line| weight(line)));
    weights.sort_unstable();
    let (mut left, mut share) = (budget.saturating_sub(lines.len()), 0);
    for (done, weight) in weights.iter().enumerate() {
        share = left / (weights.len() - done);
        if *weight > share {
            break;
        }
        left -= weight;
    }
    let cut = |line: &String| match weight(line) > share {
        true => head(line, share / 2) + tail(line, share / 2).trim_start_matches(GAP),
        false => line.clone(),
    };
    lines.iter().map(cut).collect()
}

/// Each line of `log`, and whether it is one of the `evidence`. What stood further back than the log reaches comes first.
pub(crate) fn in_place<'a>(evidence: &'a str, log: &'a str) -> Vec<(&'a str, bool)> {
    let mut unplaced: HashSet<_> = evidence.lines().filter(|line| *line != GAP).collect();
    let mut lines = Vec::from_iter(
        log.lines()
            .rev()
            .map(|line| (line, unplaced.remove(start_of(line)))),
    );
    lines.reverse();
    let mut earlier = Vec::new();
    for line in evidence.lines().chain([GAP]) {
        if unplaced.remove(line) {
            earlier.push((line, true));
        } else if earlier.last().is_some_and(|(_, is_evidence)| *is_evidence) {
            earlier.push((GAP, false));
        }
    }
    [earlier, lines].concat()
}
