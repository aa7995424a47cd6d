//! Phrases that several commands share.

use std::time::Duration;

use taskbell_core::route::Origin;
use taskbell_core::view::{brood, row_text, status_name};
use taskbell_core::work::StoppedTask;
use taskbell_core::{Task, Text, Timestamp, text};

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

pub(super) fn standing(task: &Task) -> String {
    format!("Task {}: {}", name(task), status_name(task))
}

/// Like `3/10 done, 1 failed`.
pub(super) fn children(task: &Task) -> Option<Text> {
    brood(task).map(Text::from)
}

/// What follows a task's title in a row, if anything does.
pub(super) fn gist(task: &Task) -> String {
    let gist = row_text(task).map(|gist| format!(": {}", excerpt(&gist)));
    gist.unwrap_or_default()
}

/// Those of `facts` that there are, on one line.
pub(super) fn facts(facts: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(facts.into_iter().flatten()).join(" · ")
}

pub(super) fn length(millis: u64) -> String {
    text::duration(Duration::from_millis(millis))
}

/// Like `in 2h`, or `3m ago`.
pub(super) fn relative(at: Timestamp, now: Timestamp) -> String {
    if at > now {
        format!("in {}", text::duration(at.since(now)))
    } else {
        format!("{} ago", text::duration(now.since(at)))
    }
}

pub(super) fn moment(at: Timestamp, now: Timestamp) -> String {
    format!("{} ({})", at.local(), relative(at, now))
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
