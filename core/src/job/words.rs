//! Jobs at a glance.

use std::time::Duration;

use super::{Job, JobBoard, JobState};
use crate::message::{Block, Message, Row, Tone};
use crate::view::{self, Style, icon_of, usually};
use crate::{phrase, text};

const NAME: usize = 90;

impl JobBoard {
    /// The jobs as a chat message.
    pub fn message(&self, style: &Style) -> Message {
        if self.total == 0 {
            return style.message([Block::Title(style.say(phrase!("jobs-empty")))]);
        }
        let place = format!("jobs {}", self.offset);
        let rows = self.jobs.iter().zip(self.offset + 1..).map(|(job, nth)| {
            let switch = match job.state {
                JobState::Paused => Some((phrase!("button-resume"), "resume")),
                JobState::Late | JobState::Failing => Some((phrase!("button-pause"), "pause")),
                _ => None,
            };
            let switch = switch.and_then(|(label, verb)| {
                view::job_button(&style.say(label), verb, &job.name, style)
            });
            Row {
                key: format!("({nth})"),
                buttons: Vec::from_iter(switch.map(|it| it.at(&place))),
                ..row(job, style)
            }
        });
        let title = Block::Title(style.say(phrase!("jobs-title", count = self.total)));
        let mut message = style.with_rows(style.message([title]), rows.collect());
        let next = self.offset + self.jobs.len();
        if let count @ 1.. = self.total.saturating_sub(next) {
            let more = phrase!("board-more", count = count, plus = "");
            message = style.extended(message, Block::Note(style.say(more)));
        }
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

pub(crate) fn row(job: &Job, style: &Style) -> Row {
    let (icon, tone) = match job.state {
        JobState::Paused => ("⏸️", Tone::Neutral),
        JobState::Late => ("⌛", Tone::Attention),
        JobState::Running => ("⏳", Tone::Working),
        JobState::Failing => ("❌", Tone::Bad),
        JobState::Up => ("✅", Tone::Good),
        JobState::New => ("🆕", Tone::Queued),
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
    let blocks = vec![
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
    ];
    Row {
        name: job.name.clone(),
        key: String::new(),
        tone,
        blocks,
        buttons: Vec::new(),
    }
}
