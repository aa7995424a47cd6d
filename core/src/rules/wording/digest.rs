//! One message for many results.

use std::collections::HashSet;

use super::phrases::{headline, on_host, standing};
use super::style::Style;
use crate::model::{Block, Delivery, Kind, Message, Status, Task, TaskId, text};

/// Whether a line in a digest could stand for the notice.
pub(crate) fn is_digestible(notice: &Delivery) -> bool {
    matches!(notice.kind, Kind::Result | Kind::Recovery)
        && notice.is_unwritten()
        && notice.uncertain_since.is_none()
}

const TITLE: usize = 80;
const ERROR: usize = 80;
/// Left for the heading, the closing note and the markup.
const FRAME: usize = 260;

/// One message that names as many of these ended tasks as fit, failures first, with the tasks that it stands for.
/// Each comes with whether it is to be given by title and status only.
pub(crate) fn digest(entries: &[(&Task, bool)], style: &Style) -> (Message, HashSet<TaskId>) {
    let mut groups: Vec<Vec<(&Task, bool)>> = Vec::new();
    for &(task, brief) in entries {
        let same_job = |other: &Task| {
            task.source_id.is_some() && other.source_id == task.source_id && other.host == task.host
        };
        match groups
            .iter_mut()
            .find(|group| same_job(group[0].0) && group[0].0.title() == task.title())
        {
            Some(group) => group.push((task, brief)),
            None => groups.push(vec![(task, brief)]),
        }
    }
    groups.sort_by_key(|group| !group.iter().any(|(task, _)| task.needs_attention()));
    let (mut room, mut lines, mut named) = (style.room() - FRAME, Vec::new(), Vec::new());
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
    let trouble = match named.iter().filter(|task| task.needs_attention()).count() {
        0 => String::new(),
        count => format!(", {count} with problems"),
    };
    let last_end = named
        .iter()
        .filter_map(|task| task.ended_at)
        .max()
        .unwrap_or(style.now);
    let message = style.message([
        Block::Title(format!("{} tasks ended{trouble}", named.len())),
        Block::Text(lines.join("\n")),
        Block::Note(format!(
            "The last ended {} · details: {}",
            last_end.local(),
            style.how_to("show ID")
        )),
    ]);
    (
        message,
        named.into_iter().map(|task| task.task_id.clone()).collect(),
    )
}

/// A task, or several runs of a job by their latest.
fn line(runs: &[(&Task, bool)], style: &Style) -> String {
    let Some(&(task, brief)) = runs.last() else {
        return String::new();
    };
    let tally = match (
        runs.len(),
        runs.iter().filter(|(run, _)| run.needs_attention()).count(),
    ) {
        (1, _) => String::new(),
        (count, 0) => format!("{count} runs, the last "),
        (count, failed) => format!("{count} runs, {failed} failed, the last "),
    };
    let is_plain_success =
        task.status == Status::Succeeded && !task.is_blocked() && runs.len() == 1;
    let standing = if is_plain_success {
        text::duration(task.elapsed(style.now))
    } else {
        standing(task, style.now)
    };
    let error = task
        .error
        .as_ref()
        .filter(|_| !brief && style.is_detailed());
    let error = error
        .map(|error| format!(" · {}", text::excerpt(error, ERROR)))
        .unwrap_or_default();
    format!(
        "{} · {tally}{standing}{} · {}{error}",
        headline(task, TITLE),
        on_host(task),
        task.task_id.short()
    )
}
