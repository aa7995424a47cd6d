//! What several messages say alike.

use super::bulletin;
use super::style::Style;
use crate::model::{Children, Phrase, RuntimeKind, Status, Task, text};
use crate::phrase;

/// The most [`text::weight`] in a line of progress.
pub(super) const PROGRESS: usize = 400;

const NAME: usize = 300;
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

pub(super) fn icon(task: &Task) -> &'static str {
    if let Some(own) = &task.bulletin {
        bulletin::icon(own)
    } else if task.waiting_on.is_some() {
        "🙋"
    } else if task.is_blocked() {
        "🚧"
    } else {
        icon_of(task.status)
    }
}

/// The task's title, with its host if that is not the sender's own.
pub(super) fn name(task: &Task, style: &Style) -> String {
    name_within(task, NAME, style)
}

/// Its title, in the account's words if it is one that taskbell gave it.
pub(super) fn title(task: &Task, style: &Style) -> String {
    if let Some(own) = &task.bulletin {
        return bulletin::worded(own, task.created_at, style).title;
    }
    let ours = match &task.host {
        Some(host) => [
            phrase!("stored-message-from", host = host),
            phrase!("stored-question-title-from", host = host),
        ],
        None => [phrase!("stored-message"), phrase!("stored-question-title")],
    };
    let title = task.title();
    let found = ours.into_iter().find(|it| it.to_string() == title);
    found.map_or(title, |it| style.say(it))
}

/// A summary or progress. It is the work's own, but for the lines that taskbell writes in its name.
pub(super) fn report(text: &str, task: &Task, style: &Style) -> String {
    let ours: &[_] = match task.runtime {
        RuntimeKind::Acp => &["agent-", "plan-"],
        _ => &["agent-", "outcome-", "output-", "pid-"],
    };
    style.restate_among(text, ours)
}

fn name_within(task: &Task, budget: usize, style: &Style) -> String {
    let title = text::head(&title(task, style), budget);
    match task.host.as_ref().filter(|_| style.names_host_of(task)) {
        Some(host) if !title.split(' ').any(|word| word == host) => style.say(phrase!(
            "on-host",
            title = title,
            host = text::excerpt(host, HOST)
        )),
        _ => title,
    }
}

/// The task's icon and name, with at most `budget` for the title.
pub(super) fn headline(task: &Task, budget: usize, style: &Style) -> String {
    format!("{} {}", icon(task), name_within(task, budget, style))
}

pub(super) fn status_word(status: Status) -> Phrase {
    phrase!("status", status = status.as_str())
}

/// Status and duration, like `failed after 3m 12s (exit 3)`. What took no time, such as a message, has no duration.
pub(super) fn standing(task: &Task, style: &Style) -> Phrase {
    let (time, status) = (task.elapsed(style.now), task.status.as_str());
    let standing = match &task.cancelled_by {
        Some(who) => phrase!("standing-cancelled-by", who = who, time = time),
        None if task.is_blocked() => phrase!("standing-blocked"),
        None if time.is_zero() && !task.status.is_active() => status_word(task.status),
        None => phrase!("standing", status = status, time = time),
    };
    match task.exit_code.filter(|_| task.status == Status::Failed) {
        Some(code) => phrase!("standing-with-exit", standing = standing, code = code),
        None => standing,
    }
}

/// Of a job that takes long enough for that to be worth saying.
pub(super) fn usually(typical_ms: u64) -> Option<Phrase> {
    (typical_ms >= 1000).then(|| {
        phrase!(
            "job-usually",
            time = std::time::Duration::from_millis(typical_ms)
        )
    })
}

pub(super) fn usual_time(task: &Task) -> Option<Phrase> {
    usually(task.typical_ms?.unsigned_abs())
}

/// Like `3/10 done, 1 failed`.
pub(super) fn brood(task: &Task) -> Option<Phrase> {
    let Children {
        total,
        active,
        succeeded,
        failed,
        ..
    } = task.children?;
    let done = phrase!("children-done", done = succeeded + failed, total = total);
    let cancelled = total.saturating_sub(active + succeeded + failed);
    let done = match failed {
        0 => done,
        count => phrase!("children-failed", before = done, count = count),
    };
    Some(match cancelled {
        0 => done,
        count => phrase!("children-cancelled", before = done, count = count),
    })
}

/// A line of facts about a task, which ends in its id.
pub(super) fn facts(
    task: &Task,
    facts: impl IntoIterator<Item = Option<Phrase>>,
    style: &Style,
) -> String {
    let facts = facts.into_iter().flatten().map(|fact| style.say(fact));
    Vec::from_iter(facts.chain([task.task_id.short().into()])).join(" · ")
}

/// What kind of work it is, unless that is the usual command.
pub(super) fn runtime(task: &Task) -> Option<Phrase> {
    (task.runtime != RuntimeKind::Cli).then(|| phrase!("runtime", runtime = task.runtime.as_str()))
}

/// Its error, unless that only spells out the exit code or the cause.
pub(super) fn error(task: &Task) -> Option<&str> {
    let exit = task
        .exit_code
        .map(|code| String::from(phrase!("stored-exit-code", code = code)));
    let cause = task.cause.as_deref().unwrap_or_default();
    // Like `(SIGKILL)`.
    let names_its_signal = |error: &str| {
        error
            .rfind("(SIG")
            .is_some_and(|at| cause.contains(error[at..].trim_end_matches('.')))
    };
    let is_news = task.error != exit && task.error != task.cause;
    task.error
        .as_deref()
        .filter(|error| is_news && !names_its_signal(error))
}

/// What best tells one failure from another.
pub(crate) fn why_it_failed(task: &Task) -> Option<&str> {
    let last_line = || task.log_tail.as_deref()?.trim_end().lines().next_back();
    task.cause
        .as_deref()
        .or_else(|| error(task))
        .or_else(last_line)
}

/// What a row says of the task, as it is stored: why it failed, or else its gist.
#[doc(hidden)]
pub fn row_text(task: &Task) -> Option<String> {
    let failure = Some(task)
        .filter(|task| task.status.is_failure())
        .and_then(why_it_failed);
    failure.map(String::from).or_else(|| task.plain_gist())
}

/// The task's gist. Progress stands in for that of a failure, but is never passed off as a result.
pub(super) fn gist(task: &Task, style: &Style) -> Option<String> {
    if let Some(own) = &task.bulletin {
        return Some(
            bulletin::worded(own, task.created_at, style)
                .lines
                .join(" "),
        );
    }
    let restate = |gist: String| {
        if [task.cause.as_ref(), task.error.as_ref()].contains(&Some(&gist)) {
            style.restate(&gist)
        } else {
            report(&gist, task, style)
        }
    };
    let last_progress = || last_progress(task, style).filter(|_| task.status != Status::Succeeded);
    row_text(task).map(restate).or_else(last_progress)
}

pub(super) fn last_progress(task: &Task, style: &Style) -> Option<String> {
    let progress = text::excerpt(task.progress_summary.as_ref()?, PROGRESS);
    Some(style.say(phrase!(
        "last-progress",
        progress = report(&progress, task, style)
    )))
}

/// A descendant's part in its cron ancestor's summary, which is stored.
pub(crate) fn outcome_line(task: &Task) -> String {
    let style = Style::unrestricted(task.last_activity());
    let name = name(task, &style);
    String::from(match (task.status, gist(task, &style)) {
        (Status::Queued, _) => phrase!("stored-outcome-queued", name = name),
        (Status::Running, _) => phrase!("stored-outcome-running", name = name),
        (_, None) => return format!("{} {name}", icon(task)),
        (Status::Succeeded, Some(gist)) => return format!("{} {name}: {gist}", icon(task)),
        (Status::Failed, Some(gist)) => phrase!("stored-outcome-failed", name = name, gist = gist),
        (Status::TimedOut, Some(gist)) => {
            phrase!("stored-outcome-timed-out", name = name, gist = gist)
        }
        (Status::Cancelled, Some(gist)) => {
            phrase!("stored-outcome-cancelled", name = name, gist = gist)
        }
        (Status::Lost, Some(gist)) => phrase!("stored-outcome-lost", name = name, gist = gist),
    })
}
