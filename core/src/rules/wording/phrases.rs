//! What several messages say alike.

use crate::model::{Status, Task, Timestamp, text};

const HOST: usize = 64;

pub(super) fn icon_of(status: Status) -> &'static str {
    match status {
        Status::Queued => "🕓",
        Status::Running => "⏳",
        Status::Succeeded => "✅",
        Status::Failed => "❌",
        Status::TimedOut => "⏰",
        Status::Cancelled => "🛑",
        Status::Lost => "❓",
    }
}

fn icon(task: &Task) -> &'static str {
    if task.waiting_on.is_some() {
        "🙋"
    } else if task.is_blocked() {
        "🚧"
    } else {
        icon_of(task.status)
    }
}

/// The task's icon and title, in at most `budget`.
pub(super) fn headline(task: &Task, budget: usize) -> String {
    format!("{} {}", icon(task), text::head(&task.title(), budget))
}

/// Where a job ran, as a further fact. One job's name is often used on many machines.
pub(super) fn on_host(task: &Task) -> String {
    let host = task.host.as_ref().filter(|_| task.source_id.is_some());
    host.map(|host| format!(" · on {}", text::excerpt(host, HOST)))
        .unwrap_or_default()
}

pub(super) fn status_word(status: Status) -> String {
    status.as_str().replace('_', " ")
}

/// Status and duration, like `failed after 3m 12s (exit 3)`.
pub(super) fn standing(task: &Task, now: Timestamp) -> String {
    let (status, elapsed) = (status_word(task.status), text::duration(task.elapsed(now)));
    match (task.status, task.exit_code) {
        (Status::Queued | Status::Running, _) => format!("{status} for {elapsed}"),
        (Status::Succeeded, _) if task.is_blocked() => {
            format!("blocked after {elapsed}, needs follow-up")
        }
        (Status::Succeeded, _) => format!("{status} in {elapsed}"),
        (Status::Failed, Some(code)) => format!("{status} after {elapsed} (exit {code})"),
        _ => format!("{status} after {elapsed}"),
    }
}

/// The task's gist. Progress stands in for that of a failure, but is never passed off as a result.
pub(super) fn gist(task: &Task) -> Option<String> {
    let last_progress = || {
        let progress = task
            .progress_summary
            .as_ref()
            .filter(|_| task.status != Status::Succeeded)?;
        Some(format!("Last progress: {progress}"))
    };
    task.plain_gist().or_else(last_progress)
}
