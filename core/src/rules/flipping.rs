//! Noticing that a job is on several crontab lines, each of which brings a schedule of its own.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::model::{Bulletin, Expectation, JobRecord, Replaced, Schedule, Timestamp};

const REMEMBERED: usize = 8;
/// How long a replaced schedule is remembered, however often it falls due.
const AT_LEAST: Duration = Duration::from_hours(24);

impl Replaced {
    fn of(expectation: &Expectation, at: Timestamp) -> Option<Self> {
        let is_period = expectation.schedule()?.period().is_some();
        Some(Self {
            expect: expectation.expect.clone()?,
            timezone: expectation.timezone.clone().filter(|_| !is_period),
            at,
        })
    }

    fn is_same(&self, other: &Self) -> bool {
        (&self.expect, &self.timezone) == (&other.expect, &other.timezone)
    }

    /// One that has let two of its times pass was changed on purpose.
    fn may_return(&self, now: Timestamp) -> bool {
        let second_due = || {
            let schedule = Schedule::new(&self.expect, self.timezone.as_deref()).ok()?;
            schedule.next_after(schedule.next_after(self.at)?)
        };
        now.since(self.at) < AT_LEAST || second_due().is_some_and(|due| now <= due)
    }
}

/// A run is about to replace what is declared of `job` with `declared`. It is news, once, if that brings a schedule back.
pub(crate) fn note(
    job: &mut JobRecord,
    declared: &Expectation,
    now: Timestamp,
) -> Option<Bulletin> {
    let (old, new) = (job.declared.as_ref()?, declared);
    let is_overruled = (job.configured.as_ref()).is_some_and(|it| it.expect.is_some());
    if is_overruled || (&old.expect, &old.timezone) == (&new.expect, &new.timezone) {
        return None;
    }
    let (old, new) = (Replaced::of(old, now)?, Replaced::of(new, now)?);
    if old.is_same(&new) {
        return None;
    }
    let flips = job.flips.get_or_insert_default();
    flips.replaced.retain(|it| it.may_return(now));
    let is_back = flips.replaced.iter().any(|it| it.is_same(&new));
    flips.replaced.retain(|it| !it.is_same(&new));
    flips.replaced.push(old);
    if flips.replaced.len() > REMEMBERED {
        flips.replaced.remove(0);
    }
    let is_news = is_back && !flips.is_told && job.paused_until.is_none();
    flips.is_told = is_back && (flips.is_told || is_news);
    is_news.then(|| Bulletin::Flipping {
        job: job.name.clone(),
        flags: flags(&Vec::from_iter(flips.replaced.iter().chain([&new]))),
    })
}

/// What `run` is to be given so that it expects all of these.
fn flags(all: &[&Replaced]) -> String {
    let lines = BTreeSet::from_iter(all.iter().flat_map(|it| Schedule::lines(&it.expect)));
    let zones = BTreeSet::from_iter(all.iter().filter_map(|it| it.timezone.as_ref()));
    let zone = zones.first().filter(|_| zones.len() > 1);
    let expects = lines.iter().map(|line| format!("--expect \"{line}\""));
    Vec::from_iter(expects.chain(zone.map(|zone| format!("--timezone {zone}")))).join(" ")
}
