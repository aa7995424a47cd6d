//! taskbell's own alerts, in words.

use std::time::Duration;

use super::{Style, id_in_button, pause_button, seen, seen_button};
use crate::base::Timestamp;
use crate::message::{Block, Button, Message, Tone};
use crate::phrase;
use crate::task::{Alert, Task};
use crate::text::Phrase;

/// An alert in one account's words.
pub(crate) struct Worded {
    pub title: String,
    pub lines: Vec<String>,
}

pub(super) fn alert_icon(alert: &Alert) -> &'static str {
    match alert {
        Alert::Unreachable { .. } => "📵",
        Alert::Reachable { .. } => "📶",
        Alert::Late { .. } => "⌛",
        Alert::Resumed { .. } => "▶️",
        Alert::Failing { .. } => "❌",
        Alert::Flipping { .. } => "🔀",
        Alert::Slow { .. } => "🐌",
    }
}

pub(super) fn alert_tone(alert: &Alert) -> Tone {
    match alert {
        Alert::Reachable { .. } | Alert::Resumed { .. } => Tone::Good,
        Alert::Unreachable { .. } | Alert::Failing { .. } => Tone::Bad,
        Alert::Late { .. } | Alert::Flipping { .. } | Alert::Slow { .. } => Tone::Attention,
    }
}

/// `at` is when it was recorded.
pub(crate) fn worded_alert(alert: &Alert, at: Timestamp, style: &Style) -> Worded {
    let (title, lines) = match alert {
        Alert::Unreachable {
            chat,
            reason,
            waiting,
        } => (
            phrase!("outage-title", chat = chat.to_string()),
            vec![
                phrase!("outage-reason", reason = reason),
                phrase!("outage-waiting", count = *waiting),
            ],
        ),
        Alert::Reachable { chat, since, held } => (
            phrase!("outage-over-title", chat = chat.to_string()),
            [phrase!("outage-over", time = at.since(*since))]
                .into_iter()
                .chain((*held > 0).then(|| phrase!("outage-still-held", count = *held)))
                .collect(),
        ),
        Alert::Late {
            job,
            due,
            expect,
            period_ms,
            zone,
            last_run,
            minutes_off,
            is_reminder,
        } => {
            let title = match is_reminder {
                true => phrase!("job-still-late-title", job = job),
                false => phrase!("job-late-title", job = job),
            };
            let every = |ms| style.say(phrase!("job-every", period = Duration::from_millis(ms)));
            let schedule = format!(
                "{} ({zone})",
                period_ms.map_or_else(|| expect.clone(), every)
            );
            let last_run = last_run
                .as_ref()
                .map_or(phrase!("job-never-ran"), |(at, status)| {
                    phrase!(
                        "job-last-run",
                        at = at,
                        status = phrase!("status", status = status.as_str())
                    )
                });
            let lines = [
                phrase!("job-late", due = due),
                last_run,
                phrase!("job-expected", schedule = schedule),
            ];
            (
                title,
                lines.into_iter().chain(minutes_off.map(shifted)).collect(),
            )
        }
        Alert::Resumed { job, late_ms } => (
            phrase!("job-resumed-title", job = job),
            vec![phrase!(
                "job-resumed",
                time = Duration::from_millis(*late_ms)
            )],
        ),
        Alert::Failing { job, failures } => (
            phrase!("job-failing-title", job = job),
            vec![phrase!("job-failing", count = *failures)],
        ),
        Alert::Flipping { job, flags } => (
            phrase!("job-flipping-title", job = job),
            vec![
                phrase!("job-flipping"),
                phrase!("job-flipping-remedy", flags = flags),
            ],
        ),
        Alert::Slow {
            job,
            elapsed_ms,
            typical_ms,
            ..
        } => {
            let [time, usual] = [*elapsed_ms, *typical_ms].map(Duration::from_millis);
            (
                phrase!("job-slow-title", job = job),
                vec![phrase!("job-slow", time = time, usual = usual)],
            )
        }
    };
    Worded {
        title: style.say(title),
        lines: lines.into_iter().map(|line| style.say(line)).collect(),
    }
}

fn shifted(minutes: i64) -> Phrase {
    let time = Duration::from_mins(minutes.unsigned_abs());
    if minutes > 0 {
        phrase!("job-runs-later", time = time)
    } else {
        phrase!("job-runs-earlier", time = time)
    }
}

/// `task` is the one that it is recorded as.
pub(super) fn alert_message(alert: &Alert, task: &Task, style: &Style) -> Message {
    let Worded { title, lines } = worded_alert(alert, task.created_at, style);
    let blocks = [
        Block::Title(format!("{} {title}", alert_icon(alert))),
        Block::Text(lines.join("\n")),
        Block::Note(seen(task).map(|it| style.say(it)).unwrap_or_default()),
    ];
    style
        .message(blocks)
        .in_tone(alert_tone(alert))
        .with_buttons(buttons(alert, task, style).into_iter().flatten())
}

fn buttons(alert: &Alert, own: &Task, style: &Style) -> Vec<Option<Button>> {
    match alert {
        Alert::Late { job, .. } | Alert::Failing { job, .. } => {
            vec![pause_button(job, own, style), seen_button(own, style)]
        }
        Alert::Slow { task, .. } => {
            let button = |label, verb| {
                style.button(&style.say(label), format!("{verb} {}", id_in_button(task)))
            };
            vec![
                button(phrase!("button-stop"), "cancel"),
                button(phrase!("button-logs"), "logs").filter(|_| style.is_detailed()),
            ]
        }
        _ => Vec::new(),
    }
}
