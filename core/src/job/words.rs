//! Jobs at a glance.

use std::time::Duration;

use super::{Job, JobBoard, JobState};
use crate::message::{Block, Message};
use crate::view::{self, Style, icon_of, usually};
use crate::{phrase, text};

const NAME: usize = 90;
const NAME_IN_BUTTON: usize = 20;

impl JobBoard {
    /// The jobs as a chat message.
    pub fn message(&self, style: &Style) -> Message {
        if self.total == 0 {
            return style.message([Block::Title(style.say(phrase!("jobs-empty")))]);
        }
        let mut blocks = vec![Block::Title(
            style.say(phrase!("jobs-title", count = self.total)),
        )];
        blocks.extend(self.jobs.iter().flat_map(|job| row(job, style)));
        let next = self.offset + self.jobs.len();
        if let more @ 1.. = self.total.saturating_sub(next) {
            blocks.push(Block::Note(style.say(phrase!(
                "board-more",
                count = more,
                plus = ""
            ))));
        }
        let switches = self.jobs.iter().filter_map(|job| {
            let (label, verb) = match job.state {
                JobState::Paused => (phrase!("button-resume"), "resume"),
                JobState::Late | JobState::Failing => (phrase!("button-pause"), "pause"),
                _ => return None,
            };
            let label = format!(
                "{} {}",
                style.say(label),
                text::head(&job.name, NAME_IN_BUTTON)
            );
            view::job_button(&label, verb, &job.name, style)
        });
        let message = (Vec::from_iter(switches).chunks(2))
            .fold(style.message(blocks), |message, row| {
                message.with_buttons(row.to_vec())
            });
        let page = |label, offset| style.button(&style.say(label), format!("jobs {offset}"));
        let more = page(phrase!("button-more"), next).filter(|_| next < self.total);
        message.with_buttons(page(phrase!("button-refresh"), 0).into_iter().chain(more))
    }
}

impl Job {
    /// What to say to whoever has just paused or resumed it.
    pub fn switched(&self, style: &Style) -> Message {
        let job = text::excerpt(&self.name, NAME);
        let said = match (self.state, self.paused_until) {
            (JobState::Paused, None) => phrase!("job-paused", job = job),
            // The moment that has passed since is not taken off.
            (_, Some(until)) => phrase!(
                "job-paused-for",
                job = job,
                time = (until + Duration::from_millis(999)).since(style.now)
            ),
            _ => phrase!("job-unpaused", job = job),
        };
        let resume = view::job_button(
            &style.say(phrase!("button-resume")),
            "resume",
            &self.name,
            style,
        );
        Message::plain(style.say(said))
            .with_buttons(resume.filter(|_| self.state == JobState::Paused))
    }
}

pub(crate) fn row(job: &Job, style: &Style) -> Vec<Block> {
    let icon = match job.state {
        JobState::Paused => "⏸️",
        JobState::Late => "⌛",
        JobState::Running => "⏳",
        JobState::Failing => "❌",
        JobState::Up => "✅",
        JobState::New => "🆕",
    };
    let due = job.next_due.map(|due| match due > style.now {
        true => phrase!("job-due-in", time = due.since(style.now)),
        false => phrase!("job-late-by", time = style.now.since(due)),
    });
    let facts = [
        Some(phrase!("job-state", state = job.state.as_str())),
        due,
        (job.last_run.as_ref())
            .map(|run| phrase!("job-ran-ago", time = style.now.since(run.started_at))),
        job.typical_ms.and_then(usually),
    ];
    vec![
        Block::Title(format!("{icon} {}", text::excerpt(&job.name, NAME))),
        Block::Note(
            Vec::from_iter(facts.into_iter().flatten().map(|fact| style.say(fact))).join(" · "),
        ),
        Block::Text(
            job.runs
                .iter()
                .rev()
                .map(|run| icon_of(run.status))
                .collect(),
        ),
    ]
}
