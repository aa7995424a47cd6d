//! What explains a failure: its cause, its error and its output, each said once.

use super::{Style, phrases};
use crate::message::Block;
use crate::task::{Status, Task};
use crate::text::Text;
use crate::text::cause::evidence::{self, Room};

const NOTICE_LINES: usize = 16;
const LAST_LINES: usize = 10;
/// What is kept free for a note that is added later, such as a hint or a time.
const SPARE: Room = Room {
    lines: 1,
    weight: 200,
};
/// What the output gets however long the rest of the notice is.
const LEAST: Room = Room {
    lines: 5,
    weight: 600,
};

/// Its cause and its error. A client may report one exception as both, and a job may fail as its step did.
pub(super) fn why(task: &Task, style: &Style) -> Vec<String> {
    let error = phrases::error(task).map(|it| style.word(it));
    let Some(cause) = task.cause() else {
        return Vec::from_iter(error);
    };
    // The summary names the step too.
    let is_a_steps = task.children.is_some()
        && (task.terminal_summary()).is_some_and(|summary| summary.contains(cause.as_str()));
    let cause = style.word(cause);
    let mut why = match error {
        Some(error) => evidence::with_error(cause.clone(), &error),
        None => vec![cause.clone()],
    };
    why.retain(|it| !(is_a_steps && *it == cause));
    why
}

/// The evidence and the last lines of a task that did not succeed, in the room that the `others` of its notice leave.
pub(super) fn of_failure(task: &Task, others: &[Block], style: &Style) -> Option<Block> {
    let output = (task.log_tail.as_ref()).filter(|_| task.status() != Status::Succeeded)?;
    let lines: usize = others.iter().map(|it| it.text().lines().count()).sum();
    let weight: usize = others.iter().map(Block::weight).sum();
    let asked_for = task.end()?.tail_lines.map(usize::from);
    let room = Room {
        lines: (NOTICE_LINES.saturating_sub(lines + SPARE.lines))
            .max(asked_for.unwrap_or(LEAST.lines)),
        weight: (style.room().saturating_sub(weight + SPARE.weight))
            .max(LEAST.weight.min(style.room() / 2)),
    };
    let word = |text: Option<&Text>| {
        crate::text::inert(&text.map(|it| style.word(it)).unwrap_or_default())
    };
    let (cause, error) = (word(task.cause()), word(phrases::error(task)));
    // A step's line in the summary ends in its cause.
    let of_steps = word(task.terminal_summary().filter(|_| task.children.is_some()));
    let said = [&cause, &error, &of_steps].map(|it| it.lines().take(NOTICE_LINES));
    let said = Vec::from_iter(said.into_iter().flatten());
    Some(Block::Output(evidence::with_tail(
        &word(task.evidence.as_ref()),
        &word(Some(output)),
        asked_for.unwrap_or(LAST_LINES),
        &said,
        &room,
    )))
}

/// Each line of the task's inert `log`, and whether it is evidence. Evidence from further back comes first.
pub fn log_lines<'a>(task: &'a Task, log: &'a str) -> Vec<(&'a str, bool)> {
    evidence::in_place(task.evidence.as_deref().unwrap_or_default(), log)
}

/// The [`log_lines`] as text, with a mark in the margin of the evidence.
pub fn marked_log(task: &Task, log: &str) -> String {
    let margin = |is_evidence| match (is_evidence, &task.evidence) {
        (true, _) => "» ",
        (false, Some(_)) => "  ",
        (false, None) => "",
    };
    let lines = log_lines(task, log).into_iter();
    Vec::from_iter(lines.map(|(line, is_evidence)| [margin(is_evidence), line].concat())).join("\n")
}
