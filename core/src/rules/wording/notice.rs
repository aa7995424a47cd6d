//! The messages about one task.

use super::phrases::{gist, headline, icon_of, on_host, standing, status_word};
use super::progress;
use super::style::Style;
use crate::model::{Block, Kind, Message, Status, Task, text};

const TITLE: usize = 300;
const OUTPUT_LINES: usize = 10;
const PROGRESS: usize = 400;

/// The notice of this kind about `task`.
pub(crate) fn notice(task: &Task, kind: Kind, style: &Style) -> Message {
    let id = task.task_id.short();
    let host = on_host(task);
    // A notice can be days late, so it always says when.
    let ended = task
        .ended_at
        .map(|at| format!(" · ended {}", at.local()))
        .unwrap_or_default();
    let facts = |prefix: &str| format!("{prefix}{}{host}{ended} · {id}", standing(task, style.now));
    let (title, facts, details) = match (kind, &task.late_result) {
        (Kind::LateResult, Some(late)) => (
            format!(
                "{} {}",
                icon_of(late.status),
                text::head(&task.title(), TITLE)
            ),
            format!(
                "late result: {} after it was called {}{host} · ended {} · {id}",
                status_word(late.status),
                status_word(task.status),
                late.ended_at.local()
            ),
            [&late.error, &late.summary]
                .into_iter()
                .flatten()
                .cloned()
                .map(Block::Text)
                .collect(),
        ),
        (Kind::Stall, _) => (
            format!("⚠️ {}", text::head(&task.title(), TITLE)),
            facts(&format!(
                "may be stalled: no progress for {} · ",
                text::duration(style.now.since(task.last_activity()))
            )),
            last_progress(task).into_iter().collect(),
        ),
        (Kind::Correction, _) => (headline(task, TITLE), facts("correction: "), result(task)),
        (Kind::Recovery, _) if !task.needs_attention() => {
            (headline(task, TITLE), facts("recovered: "), result(task))
        }
        _ => (headline(task, TITLE), facts(""), result(task)),
    };
    let mut blocks = vec![Block::Title(title), Block::Note(facts)];
    if style.is_detailed() {
        blocks.extend(details);
    }
    if blocks.iter().map(Block::weight).sum::<usize>() > style.room() {
        blocks.push(Block::Note(format!(
            "Cut to fit. For all of it: taskbell tasks show {id}"
        )));
    } else if matches!(blocks.last(), Some(Block::Output(_))) {
        blocks.push(Block::Note(format!(
            "More output: {}",
            style.how_to(&format!("logs {id}"))
        )));
    }
    style.message(blocks)
}

fn last_progress(task: &Task) -> Option<Block> {
    task.progress_summary.as_ref().map(|progress| {
        Block::Text(format!(
            "Last progress: {}",
            text::excerpt(progress, PROGRESS)
        ))
    })
}

/// What an ended task has to show. Progress is never passed off as a result.
fn result(task: &Task) -> Vec<Block> {
    let mut blocks: Vec<_> = [&task.error, &task.terminal_summary]
        .into_iter()
        .flatten()
        .cloned()
        .map(Block::Text)
        .collect();
    match (task.status, &task.log_tail) {
        (Status::Succeeded, _) => {}
        (_, Some(output)) => blocks.push(Block::Output(text::last_lines(output, OUTPUT_LINES))),
        (_, None) if task.terminal_summary.is_none() => blocks.extend(last_progress(task)),
        (_, None) => {}
    }
    blocks
}

/// The task in brief, with its buttons: the live card.
pub(crate) fn card(task: &Task, style: &Style) -> Message {
    let facts = format!(
        "{} · {} · {}",
        task.runtime,
        standing(task, style.now),
        task.task_id.short()
    );
    let mut blocks = vec![Block::Title(headline(task, TITLE)), Block::Note(facts)];
    // Once it has ended, the notice has the details, and the card does not say them again.
    if let Some(progress) = task
        .progress_summary
        .as_ref()
        .filter(|_| task.status.is_active() && style.is_detailed())
    {
        let progress = text::excerpt(progress, PROGRESS);
        blocks.extend(progress::bar(&progress).map(Block::Text));
        blocks.push(Block::Text(progress));
    }
    with_buttons(style.message(blocks), task, style)
}

/// All that fits about a task: its card while it is active, and then its result.
pub fn details(task: &Task, style: &Style) -> Message {
    let kind = if task.late_result.is_some() {
        Kind::LateResult
    } else {
        Kind::Result
    };
    if task.status.is_active() {
        card(task, style)
    } else {
        with_buttons(notice(task, kind, style), task, style)
    }
}

fn with_buttons(message: Message, task: &Task, style: &Style) -> Message {
    let (active, has_output) = (task.status.is_active(), task.may_have_output());
    let buttons = [
        ("Stop", "cancel", active),
        ("Logs", "logs", has_output && style.is_detailed()),
        ("Refresh", "show", active),
    ];
    let buttons = buttons.into_iter().filter(|(.., wanted)| *wanted);
    message
        .with_buttons(buttons.filter_map(|(label, verb, _)| style.task_button(label, verb, task)))
}

/// A descendant's part in its cron ancestor's summary.
pub(crate) fn outcome_line(task: &Task) -> String {
    let headline = headline(task, TITLE);
    match (task.status, gist(task)) {
        (Status::Queued | Status::Running, _) => format!("{headline}: still {}", task.status),
        (Status::Succeeded, Some(gist)) => format!("{headline}: {gist}"),
        (status, Some(gist)) => format!("{headline}: {}. {gist}", status_word(status)),
        (status, None) => format!("{headline}: {}", status_word(status)),
    }
}
