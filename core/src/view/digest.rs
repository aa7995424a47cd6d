//! One message for many results.

use std::collections::HashSet;

use super::Style;
use super::phrases::{facts, gist, headline, icon_of, standing};
use crate::base::{Result, TaskId};
use crate::db::Db;
use crate::message::{Block, Message};
use crate::notice::{Kind, Notice};
use crate::task::{self, Status, Tally, Task};
use crate::{phrase, text};

/// Whether a line in a digest could stand for the notice.
pub(crate) fn is_digestible(notice: &Notice) -> bool {
    matches!(notice.kind(), Kind::Result | Kind::Recovery)
        && notice.is_unwritten()
        && notice.uncertain_since.is_none()
        && notice.crashes == 0
}

const TITLE: usize = 80;
const GIST: usize = 100;
/// Left for the heading, the total, the closing notes and the markup.
const FRAME: usize = 380;

/// A task, and whether it is to be given by title and status only.
type Entry<'a> = (&'a Task, bool);

/// One message that names as many of these ended tasks as fit, failures first, with the tasks that it stands for.
pub(crate) fn digest(entries: &[Entry<'_>], style: &Style) -> (Message, HashSet<TaskId>) {
    let mut groups = grouped(entries);
    groups.sort_by_key(|group| !group.iter().any(|(task, _)| task.needs_attention()));
    let (mut room, mut lines, mut named) =
        (style.room().saturating_sub(FRAME), Vec::new(), Vec::new());
    for group in groups {
        let line = line(&group, style);
        let left = room.checked_sub(text::weight(&line) + 1);
        // The first is named even if it has to be cut, or the digest would stand for nothing.
        let Some(left) = left.or(lines.is_empty().then_some(0)) else {
            break;
        };
        room = left;
        lines.push(line);
        named.extend(group.into_iter().map(|(task, _)| task));
    }
    let heading = match named.iter().filter(|task| task.needs_attention()).count() {
        _ if named.iter().all(|task| task.alert.is_some()) => {
            phrase!("digest-alerts", count = named.len())
        }
        0 => phrase!("digest-title", count = named.len()),
        trouble => phrase!(
            "digest-title-with-trouble",
            count = named.len(),
            trouble = trouble
        ),
    };
    let blocks = [
        Block::Title(style.say(heading)),
        Block::Text(lines.join("\n")),
    ];
    let hint = named.first().and_then(|task| {
        style.hint(
            phrase!("hint-show"),
            &format!("show {}", task.task_id.short()),
        )
    });
    let named = named.into_iter().map(|task| task.task_id.clone());
    (
        style.message(blocks.into_iter().chain(hint)),
        named.collect(),
    )
}

/// One message for siblings that their agent did not answer for: how many succeeded, and which did not.
pub(crate) fn roundup(
    db: &Db<'_>,
    ended: &[&Task],
    at_work: u64,
    style: &Style,
) -> Result<Message> {
    let succeeded = ended.iter().filter(|task| task.went_well()).count();
    let icon = match (ended.len() - succeeded, at_work) {
        (0, 0) => "✅",
        (0, _) => "⏳",
        _ if ended
            .iter()
            .all(|it| it.went_well() || it.status() == Status::Ended) =>
        {
            icon_of(Status::Ended)
        }
        _ => "❌",
    };
    let heading = phrase!("roundup-title", succeeded = succeeded, count = ended.len());
    let below = ended.iter().map(|task| task::sql::spoken_for(db, task));
    let below = below.collect::<Result<Vec<_>>>()?.concat();
    let mut named = ended.to_vec();
    named.retain(|task| style.is_detailed() || !task.went_well());
    named.extend(below.iter().filter(|task| task.needs_attention()));
    named.sort_by_key(|task| (task.went_well(), !task.needs_attention()));
    let to_come = (at_work > 0).then(|| phrase!("roundup-to-come", count = at_work));
    let blocks = [
        Some(Block::Title(format!("{icon} {}", style.say(heading)))),
        list(&named, style),
        to_come.map(|it| Block::Note(style.say(it))),
    ];
    Ok(style.message(blocks.into_iter().flatten()))
}

/// A line for each task. If those do not fit, their titles alone, and then a count of the rest.
pub(super) fn list(tasks: &[&Task], style: &Style) -> Option<Block> {
    let room = style.room().saturating_sub(FRAME);
    let fitting = |line: &dyn Fn(&Task) -> String| {
        let mut used = 0;
        let lines = tasks.iter().map(|task| line(task));
        Vec::from_iter(lines.take_while(|line| {
            used += text::weight(line) + 1;
            used <= room
        }))
    };
    let mut lines = fitting(&|task| line(&[(task, false)], style));
    if lines.len() < tasks.len() {
        lines = fitting(&|task| headline(task, TITLE, style));
    }
    if let count @ 1.. = tasks.len() - lines.len() {
        lines.push(style.say(phrase!("board-more", count = count, plus = "")));
    }
    (!lines.is_empty()).then(|| Block::Text(lines.join("\n")))
}

/// The line that closes a batch.
pub(crate) fn total(tally: &Tally, style: &Style) -> Block {
    let job = text::excerpt(&tally.job, TITLE);
    let total = phrase!(
        "sweep-total",
        job = job,
        runs = tally.runs,
        time = tally.time,
        succeeded = tally.succeeded
    );
    Block::Title(style.say(match tally.failed {
        0 => total,
        count => phrase!("children-failed", before = total, count = count),
    }))
}

/// Runs of a job share a line, unless they ran side by side: then each has a result of its own.
fn grouped<'a>(entries: &[Entry<'a>]) -> Vec<Vec<Entry<'a>>> {
    let is_rerun = |earlier: &Task, task: &Task| {
        task.source_id.is_some()
            && (&earlier.source_id, &earlier.host) == (&task.source_id, &task.host)
            && earlier.title() == task.title()
    };
    let overlap = |one: &Task, other: &Task| {
        Some(one.created_at) < other.ended_at() && Some(other.created_at) < one.ended_at()
    };
    let mut groups: Vec<Vec<Entry<'_>>> = Vec::new();
    for &(task, brief) in entries {
        match groups.iter_mut().find(|group| is_rerun(group[0].0, task)) {
            Some(group) => group.push((task, brief)),
            None => groups.push(vec![(task, brief)]),
        }
    }
    let apart =
        |group: Vec<Entry<'a>>| match group.windows(2).any(|pair| overlap(pair[0].0, pair[1].0)) {
            true => group.into_iter().map(|entry| vec![entry]).collect(),
            false => vec![group],
        };
    groups.into_iter().flat_map(apart).collect()
}

/// A task, or several runs of a job by their latest.
fn line(runs: &[Entry<'_>], style: &Style) -> String {
    let Some(&(task, brief)) = runs.last() else {
        return String::new();
    };
    let (time, last) = (task.elapsed(style.now), standing(task, style));
    let standing = match (
        runs.len(),
        runs.iter().filter(|(run, _)| run.needs_attention()).count(),
    ) {
        _ if task.alert.is_some() => None,
        (1, 0) if task.status() == Status::Succeeded => (!time.is_zero()).then(|| time.into()),
        (1, _) => Some(last),
        (count, 0) => Some(phrase!("digest-runs", count = count, last = last)),
        (count, failed) => Some(phrase!(
            "digest-runs-with-failures",
            count = count,
            failed = failed,
            last = last
        )),
    };
    let gist = gist(task, style).filter(|_| !brief && style.is_detailed());
    let gist = gist.map(|gist| text::excerpt(&gist, GIST));
    let parts = [
        Some(headline(task, TITLE, style)),
        gist,
        Some(facts(task, [standing], style)),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}
