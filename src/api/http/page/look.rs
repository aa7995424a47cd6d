//! The words and figures that the templates put on the page.

use std::time::Duration;

use taskbell_core::job::{Job, JobState};
use taskbell_core::notice::Notice;
use taskbell_core::route::Origin;
use taskbell_core::view::{self, Style, row_text};
use taskbell_core::{Registry, Task, Timestamp, text};

const TITLE: usize = 120;
const GIST: usize = 240;

/// How things look at one moment.
#[derive(Clone, Copy)]
pub struct Look {
    pub now: Timestamp,
}

impl Look {
    pub fn of(registry: &Registry) -> Self {
        Self {
            now: registry.now(),
        }
    }

    /// Like `3m ago`, or `in 2h`.
    pub fn when(self, at: &Timestamp) -> String {
        match *at > self.now {
            true => format!("in {}", roughly(at.since(self.now))),
            false if self.now.since(*at).as_secs() == 0 => "just now".into(),
            false => format!("{} ago", roughly(self.now.since(*at))),
        }
    }

    /// Like `running for 3m · about 5m left · builder`.
    pub fn facts(self, task: &Task) -> String {
        let style = Style::unrestricted(self.now);
        let standing = match task.waiting_on() {
            Some(_) => format!(
                "waiting for an answer, started {} ago",
                text::duration(task.elapsed(self.now))
            ),
            None => style.say(view::standing(task, &style)),
        };
        let typical = task.typical_ms.filter(|_| task.is_active());
        let usually = typical.and_then(|millis| view::usually(millis.unsigned_abs()));
        let facts = [
            Some(standing),
            task.time_left(self.now)
                .map(|left| format!("about {} left", roughly(left.max(Duration::from_secs(1)))))
                .or(usually.map(|usually| style.say(usually))),
            task.ended_at().map(|at| self.when(&at)),
            view::brood(task).map(|children| style.say(children)),
            task.host.as_deref().map(text::one_line),
        ];
        joined(facts)
    }

    pub fn job_facts(self, job: &Job) -> String {
        let state = match (job.state, job.paused_until) {
            (_, Some(until)) => format!("paused, resumes {}", self.when(&until)),
            (JobState::Failing, _) if job.failures > 1 => {
                format!("failed {} times in a row", job.failures)
            }
            (state, _) => state.to_string(),
        };
        joined([
            Some(state),
            job.flapping.then(|| "flapping".into()),
            job.next_due.map(|due| format!("due {}", self.when(&due))),
            job.last_run
                .as_ref()
                .map(|run| format!("last run {}", self.when(&run.started_at))),
            job.typical_ms
                .map(|usual| format!("usually {}", length(&usual))),
        ])
    }
}

/// Past two minutes, seconds would only flicker.
fn roughly(time: Duration) -> String {
    text::duration(match time.as_secs() {
        seconds @ 120.. => Duration::from_secs(seconds - seconds % 60),
        _ => time,
    })
}

fn joined(facts: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(facts.into_iter().flatten()).join(" · ")
}

/// The class of its mark.
pub fn state(task: &Task) -> &'static str {
    match task.waiting_on() {
        Some(_) => "asking",
        None => view::status_name(task),
    }
}

pub fn spaced(name: &str) -> String {
    name.replace('_', " ")
}

pub fn length(millis: &u64) -> String {
    text::duration(Duration::from_millis(*millis))
}

pub fn title(task: &Task) -> String {
    text::excerpt(&task.title(), TITLE)
}

pub fn gist(task: &Task) -> Option<String> {
    row_text(task).map(|gist| text::excerpt(&gist, GIST))
}

pub fn percent_done(task: &Task) -> Option<u8> {
    task.fraction_done().map(|done| (done * 100.0) as u8)
}

pub fn chat(route: &Option<Origin>) -> Option<String> {
    Some(route.as_ref()?.target()?.to_string())
}

/// Why a result has not arrived.
pub fn obstacle(deliveries: &[Notice]) -> String {
    let mut outstanding = deliveries.iter().filter(|notice| notice.is_outstanding());
    let reason = outstanding.find_map(|notice| notice.last_error.as_deref());
    text::excerpt(reason.unwrap_or("Nobody has confirmed it."), GIST)
}
