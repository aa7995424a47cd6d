//! Phrases that several commands share.

use taskbell_core::route::Origin;
use taskbell_core::task::Children;
use taskbell_core::work::StoppedTask;
use taskbell_core::{Task, Timestamp, text};

const EXCERPT: usize = 160;

/// `1 task`, `2 tasks`.
pub(super) fn counted<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.into() { "" } else { "s" })
}

/// The start of someone's text, on one line.
pub(super) fn excerpt(long: &str) -> String {
    text::excerpt(long, EXCERPT)
}

pub(super) fn name(task: &Task) -> String {
    format!("{} ({})", task.task_id.short(), excerpt(&task.title()))
}

pub(super) fn status(task: &Task) -> &'static str {
    if task.is_blocked() {
        "blocked"
    } else {
        task.status().as_str()
    }
}

pub(super) fn standing(task: &Task) -> String {
    format!("Task {}: {}", name(task), status(task))
}

/// Like `3/10 done, 1 failed`.
pub(super) fn children(children: Children) -> String {
    let done = format!(
        "{}/{} done",
        children.total.saturating_sub(children.active),
        children.total
    );
    match children.failed {
        0 => done,
        failed => format!("{done}, {failed} failed"),
    }
}

pub(super) fn moment(at: Timestamp, now: Timestamp) -> String {
    if at > now {
        format!("{} (in {})", at.local(), text::duration(at.since(now)))
    } else {
        format!("{} ({} ago)", at.local(), text::duration(now.since(at)))
    }
}

/// As `--to` would name it, or else whatever parts it has.
pub(super) fn route(origin: &Origin) -> String {
    let thread = origin.thread_id.as_ref().map(ToString::to_string);
    let parts = match origin.target() {
        Some(target) => vec![Some(target.to_string())],
        None => vec![origin.channel.clone(), origin.to.clone(), thread],
    };
    let account = origin
        .account_id
        .as_ref()
        .map(|account| format!("(account {account})"));
    parts
        .into_iter()
        .chain([account])
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

/// A heading, and under it what became of each task's work.
pub(super) fn with_stops(heading: String, stops: &[StoppedTask]) -> String {
    let lines = stops.iter().map(|one| {
        format!(
            "\n  {}: {}",
            one.task_id.short(),
            text::one_line(&one.stop.detail)
        )
    });
    std::iter::once(heading).chain(lines).collect()
}
