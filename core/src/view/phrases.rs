//! What several messages say alike.

use super::{Style, alert};
use crate::message::Tone;
use crate::phrase;
use crate::task::{Children, RuntimeKind, Status, Task};
use crate::text::{self, Phrase, Text};

/// The most [`text::weight`] in a line of progress.
pub(super) const PROGRESS: usize = 400;

const NAME: usize = 300;
const HOST: usize = 64;

pub(crate) fn icon_of(status: Status) -> &'static str {
    match status {
        Status::Queued => "🕓",
        Status::Running => "⏳",
        Status::Succeeded => "✅",
        Status::Failed => "❌",
        Status::TimedOut => "⏰",
        Status::Cancelled => "🛑",
        Status::Lost => "❓",
        Status::Ended => "🏁",
    }
}

pub(super) fn icon(task: &Task) -> &'static str {
    if let Some(own) = &task.alert {
        alert::alert_icon(own)
    } else if task.waiting_on().is_some() {
        "🙋"
    } else if task.is_blocked() {
        "🚧"
    } else {
        icon_of(task.status())
    }
}

pub(super) fn tone_of(status: Status) -> Tone {
    match status {
        Status::Queued => Tone::Queued,
        Status::Running => Tone::Working,
        Status::Succeeded => Tone::Good,
        Status::Failed | Status::TimedOut | Status::Lost => Tone::Bad,
        Status::Cancelled | Status::Ended => Tone::Neutral,
    }
}

/// The colour of its news.
pub fn tone(task: &Task) -> Tone {
    if let Some(own) = &task.alert {
        alert::alert_tone(own)
    } else if task.waiting_on().is_some() {
        Tone::Attention
    } else if task.is_blocked() {
        Tone::Bad
    } else {
        tone_of(task.status())
    }
}

/// The task's title, with its host if that is not the sender's own.
pub(super) fn name(task: &Task, style: &Style) -> String {
    name_within(task, NAME, style)
}

/// Its title, in the account's words if it is one that taskbell gave it.
pub(crate) fn title(task: &Task, style: &Style) -> String {
    if let Some(own) = &task.alert {
        return alert::worded_alert(own, task.created_at, style).title;
    }
    style.word(&task.title())
}

fn name_within(task: &Task, budget: usize, style: &Style) -> String {
    let title = text::head(&title(task, style), budget);
    style.word(&named(title.into(), task, style.names_host_of(task)))
}

fn named(title: Text, task: &Task, names_host: bool) -> Text {
    match task.host.as_ref().filter(|_| names_host) {
        Some(host) if !title.split(' ').any(|word| word == host) => {
            phrase!("on-host", title = title, host = text::excerpt(host, HOST)).into()
        }
        _ => title,
    }
}

/// The task's icon and name, with at most `budget` for the title.
pub(crate) fn headline(task: &Task, budget: usize, style: &Style) -> String {
    format!("{} {}", icon(task), name_within(task, budget, style))
}

/// The name that a list files it under. A success that needs follow-up is `blocked`.
pub fn status_name(task: &Task) -> &'static str {
    if task.is_blocked() {
        "blocked"
    } else {
        task.status().as_str()
    }
}

pub(super) fn status_word(status: Status) -> Phrase {
    match status {
        Status::Ended => phrase!("status-ended"),
        _ => phrase!("status", status = status.as_str()),
    }
}

/// Status and duration, like `failed after 3m 12s (exit 3)`. What took no time, such as a message, has no duration.
pub fn standing(task: &Task, style: &Style) -> Phrase {
    let (time, status) = (task.elapsed(style.now), task.status().as_str());
    let canceller = task.end().and_then(|end| end.cancelled_by.as_deref());
    let standing = match canceller.filter(|who| is_a_name(who)) {
        Some(who) => phrase!("standing-cancelled-by", who = who, time = time),
        None if task.is_blocked() => phrase!("standing-blocked"),
        None if time.is_zero() && !task.is_active() => status_word(task.status()),
        None if task.status() == Status::Ended => phrase!("standing-ended", time = time),
        None => phrase!("standing", status = status, time = time),
    };
    let standing = match (task.status(), task.attempt) {
        (Status::Queued, Some(last)) => {
            phrase!("standing-requeued", attempt = last.saturating_add(1))
        }
        (_, Some(attempt @ 2..)) => {
            phrase!("standing-attempt", standing = standing, attempt = attempt)
        }
        _ => standing,
    };
    match task.exit_code().filter(|_| task.status() == Status::Failed) {
        Some(code) => phrase!("standing-with-exit", standing = standing, code = code),
        None => standing,
    }
}

/// That somebody has its failure in hand.
pub fn seen(task: &Task) -> Option<Phrase> {
    Some(
        match task.seen.as_ref()?.by.as_deref().filter(|by| is_a_name(by)) {
            Some(who) => phrase!("seen-by", who = who),
            None => phrase!("seen"),
        },
    )
}

/// Where a platform gives no name, a person is recorded by their id, which tells a reader nothing.
fn is_a_name(who: &str) -> bool {
    let is_id = |byte: u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
    who.len() < 6 || !who.bytes().all(is_id) || !who.contains(|c: char| c.is_ascii_digit())
}

/// Of a job that takes long enough for that to be worth saying.
pub fn usually(typical_ms: u64) -> Option<Phrase> {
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

/// A guess, so it is given in whole minutes, and not at all in the last one.
pub(crate) fn time_left(task: &Task, style: &Style) -> Option<Phrase> {
    let minutes = task.time_left(style.now)?.as_secs() / 60;
    let time = std::time::Duration::from_mins(minutes);
    (minutes > 0 && style.is_detailed() && task.waiting_on().is_none())
        .then(|| phrase!("time-left", time = time))
}

/// Like `3/10 done, 1 failed`.
pub fn brood(task: &Task) -> Option<Phrase> {
    let Children {
        total,
        active,
        succeeded,
        failed,
        ended,
    } = task.children?;
    let done = succeeded + failed + ended.unwrap_or(0);
    let cancelled = total.saturating_sub(active + done);
    let done = phrase!("children-done", done = done, total = total);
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
pub(crate) fn facts(
    task: &Task,
    facts: impl IntoIterator<Item = Option<Phrase>>,
    style: &Style,
) -> String {
    let facts = (facts.into_iter().flatten().chain(seen(task))).map(|fact| style.say(fact));
    Vec::from_iter(facts.chain([task.task_id.short().into()])).join(" · ")
}

/// What kind of work it is, unless that is the usual command.
pub(crate) fn runtime(task: &Task) -> Option<Phrase> {
    (task.runtime != RuntimeKind::Cli).then(|| phrase!("runtime", runtime = task.runtime.as_str()))
}

/// Its error, unless that only spells out the exit code or the cause.
pub(super) fn error(task: &Task) -> Option<&Text> {
    let exit = task
        .exit_code()
        .map(|code| Text::from(phrase!("stored-exit-code", code = code)));
    let cause = task.cause().map(Text::as_str).unwrap_or_default();
    // Like `(SIGKILL)`.
    let names_its_signal = |error: &str| {
        error
            .rfind("(SIG")
            .is_some_and(|at| cause.contains(error[at..].trim_end_matches('.')))
    };
    let is_new = task.error() != exit.as_ref() && task.error() != task.cause();
    task.error()
        .filter(|error| is_new && !names_its_signal(error))
}

/// What best tells one failure from another.
pub(crate) fn why_it_failed(task: &Task) -> Option<Text> {
    let said = task.cause().or_else(|| error(task));
    said.cloned()
        .or_else(|| task.log_tail.as_ref()?.last_line())
}

/// What a row says of the task, as it is stored: why it failed, or else its gist.
pub fn row_text(task: &Task) -> Option<Text> {
    let failure = Some(task)
        .filter(|task| task.status().is_failure())
        .and_then(why_it_failed);
    failure.or_else(|| task.plain_gist())
}

/// The task's gist. Progress stands in for that of a failure, but is never passed off as a result.
pub fn gist(task: &Task, style: &Style) -> Option<String> {
    if let Some(own) = &task.alert {
        return Some(
            alert::worded_alert(own, task.created_at, style)
                .lines
                .join(" "),
        );
    }
    row_text(task)
        .or_else(|| progress_of_failure(task))
        .map(|gist| style.word(&gist))
}

fn progress_of_failure(task: &Task) -> Option<Text> {
    let progress = progress(task).filter(|_| task.status() != Status::Succeeded);
    progress.map(Text::from)
}

fn progress(task: &Task) -> Option<Phrase> {
    let progress = task.progress_summary.as_ref()?.excerpt(PROGRESS);
    Some(phrase!("last-progress", progress = progress))
}

pub(super) fn last_progress(task: &Task, style: &Style) -> Option<String> {
    progress(task).map(|progress| style.say(progress))
}

/// A descendant's part in its cron ancestor's summary, which is stored.
pub(crate) fn outcome_line(task: &Task) -> Text {
    let name = named(task.title().excerpt(NAME), task, task.source_id.is_some());
    let gist = row_text(task).or_else(|| progress_of_failure(task));
    let marked = |rest| Text::join([icon(task).into(), rest], " ");
    Text::from(match (task.status(), gist) {
        (Status::Queued, _) => phrase!("stored-outcome-queued", name = name),
        (Status::Running, _) => phrase!("stored-outcome-running", name = name),
        (_, None) => return marked(name),
        (Status::Succeeded | Status::Ended, Some(gist)) => {
            return marked(Text::join([name, gist], ": "));
        }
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
