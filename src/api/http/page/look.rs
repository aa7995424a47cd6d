//! The words and figures that the templates put on the page.

use std::borrow::Borrow;
use std::time::Duration;

use taskbell_core::job::{Job, JobState};
use taskbell_core::message::Tone;
use taskbell_core::notice::Notice;
use taskbell_core::route::Origin;
use taskbell_core::schedule::Zone;
use taskbell_core::view::{self, Style};
use taskbell_core::{Task, Timestamp, text};

const TITLE: usize = 120;
/// Room for all of a cause.
const GIST: usize = 400;

/// How things look to one browser at one moment.
#[derive(Clone)]
pub struct Look {
    pub now: Timestamp,
    pub zone: Zone,
    /// What each of its paths starts with.
    pub root: String,
}

impl Look {
    pub fn style(&self) -> Style {
        Style::unrestricted(self.now)
    }

    /// Like `3m ago`, or `in 2h`.
    fn ago(&self, at: &Timestamp) -> String {
        match (self.now.since(*at), at.since(self.now)) {
            (past, _) if past.as_secs() > 0 => format!("{} ago", roughly(past)),
            (_, future) if future.as_secs() > 0 => format!("in {}", roughly(future)),
            _ => "just now".into(),
        }
    }

    /// Like `14:02`, or on another day `Mon 5 Jan 14:02`.
    pub fn clock(&self, at: &Timestamp) -> String {
        self.zone.write_beside(*at, self.now)
    }

    /// Like `14:02, 3m ago`.
    pub fn when(&self, at: &Timestamp) -> String {
        format!("{}, {}", self.clock(at), self.ago(at))
    }

    /// Like `2026-01-05 14:02:09 CET`.
    pub fn exactly(&self, at: &Timestamp) -> String {
        self.zone.write(*at, "%F %T %Z")
    }

    /// Like `02:10–02:25`, or `since 02:10`.
    pub fn between(&self, from: Timestamp, to: Option<Timestamp>) -> String {
        let start = self.clock(&from);
        match to.map(|to| self.zone.write_beside(to, from)) {
            None => format!("since {start}"),
            Some(end) if start.ends_with(&end) => start,
            Some(end) => format!("{start}–{end}"),
        }
    }

    /// Like `running for 3m · about 5m left · builder`.
    pub fn facts(&self, task: &Task) -> String {
        joined([
            task.ended_at().map(|at| self.when(&at)),
            Some(self.standing(task)),
        ])
    }

    /// As [`Self::facts`], with when it began too.
    pub fn facts_in_time(&self, task: &Task) -> String {
        joined(
            [
                self.between(task.created_at, task.ended_at()),
                self.standing(task),
            ]
            .map(Some),
        )
    }

    fn standing(&self, task: &Task) -> String {
        let style = self.style();
        let standing = match task.waiting_on() {
            _ if task.is_alert() => "an alert from taskbell".into(),
            Some(_) => format!(
                "waiting for an answer, started {} ago",
                roughly(task.elapsed(self.now))
            ),
            None => style.say(view::standing(task, &style)),
        };
        let typical = task.typical_ms.filter(|_| task.is_active());
        let usually = typical.and_then(|millis| view::usually(millis.unsigned_abs()));
        joined([
            Some(standing),
            task.time_left(self.now)
                .map(|left| format!("about {} left", roughly(left.max(Duration::from_secs(1)))))
                .or(usually.map(|usually| style.say(usually))),
            view::brood(task).map(|children| style.say(children)),
            view::seen(task).map(|seen| style.say(seen)),
            task.host.as_deref().map(text::one_line),
        ])
    }

    /// What the chat says of it in a row.
    pub fn gist(&self, task: &Task) -> Option<String> {
        view::gist(task, &self.style()).map(|gist| text::excerpt(&gist, GIST))
    }

    pub fn job_facts(&self, job: &Job) -> String {
        let failures =
            (job.failures > 1).then(|| format!("failed {} times in a row", job.failures));
        let state = match (job.state, job.paused_until) {
            (_, Some(until)) => Some(format!("paused, resumes {}", self.ago(&until))),
            (JobState::Failing, _) if failures.is_some() => None,
            (state, _) => Some(state.to_string()),
        };
        joined([
            state,
            failures,
            job.is_seen.then(|| "seen".into()),
            job.flapping.then(|| "flapping".into()),
            job.next_due.map(|due| format!("due {}", self.when(&due))),
            (job.last_run.as_ref()).map(|run| format!("last run {}", self.ago(&run.started_at))),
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

pub fn joined(facts: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(facts.into_iter().flatten()).join(" · ")
}

/// The class of its mark.
pub fn state(task: &Task) -> &'static str {
    match view::tone(task) {
        Tone::Attention if task.is_alert() => "late",
        Tone::Attention => "asking",
        _ => view::status_name(task),
    }
}

/// Like `12,000`.
pub fn number(count: impl Borrow<u64>) -> String {
    match *count.borrow() {
        count @ ..1000 => count.to_string(),
        count => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// Like `1 task`, or `2 tasks`.
pub fn counted(count: impl Borrow<u64>, noun: &str) -> String {
    let count = *count.borrow();
    format!(
        "{} {noun}{}",
        number(count),
        if count == 1 { "" } else { "s" }
    )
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
