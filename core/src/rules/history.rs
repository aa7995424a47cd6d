//! What a job's last runs say of it.

use std::time::Duration;

use crate::model::clock::millis;
use crate::model::{FOR_EVER, Job, JobRecord, JobRun, JobState, Origin, Status};

/// The usual duration is the median of this many successes, and of no fewer than the other.
const TYPICAL_OF: usize = 20;
const TYPICAL_OF_AT_LEAST: usize = 3;
/// Less of a delay is not worth a message, however quick the job usually is.
const LEAST_DELAY: Duration = Duration::from_mins(5);
/// What Healthchecks gives a run, unless it is told otherwise.
const PING_PATIENCE: Duration = Duration::from_hours(1);

/// Takes in `runs`, newest first, after one of them has ended.
pub(crate) fn digest(job: &mut JobRecord, runs: &[JobRun]) {
    let decided = || {
        runs.iter()
            .filter(|run| run.status == Status::Succeeded || run.status.is_failure())
    };
    let in_a_row = |failed: bool| {
        decided()
            .take_while(|run| run.status.is_failure() == failed)
            .count() as u32
    };
    // A streak can be longer than what was read of it.
    let is_unbroken =
        in_a_row(true) as usize == decided().count() && (runs.len() as i64) < job.runs;
    job.failures = in_a_row(true).max(if is_unbroken { job.failures + 1 } else { 0 });
    job.successes = in_a_row(false);

    let successes = || runs.iter().filter(|run| run.status == Status::Succeeded);
    job.last_success_at = job
        .last_success_at
        .max(successes().filter_map(|run| run.ended_at).max());
    // A ping with no start says nothing of how long its run took.
    let timed = successes()
        .filter_map(JobRun::duration)
        .filter(|time| !time.is_zero());
    let mut times: Vec<_> = timed.take(TYPICAL_OF).collect();
    times.sort();
    if let Some(&longest) = times.last().filter(|_| times.len() >= TYPICAL_OF_AT_LEAST) {
        let typical = times[times.len() / 2];
        let slow = (typical * 3)
            .max(typical + LEAST_DELAY)
            .max(longest * 3 / 2);
        (job.typical_ms, job.slow_ms) = (Some(millis(typical)), Some(millis(slow)));
    }
}

/// How long after a start ping its end may come.
pub(crate) fn ping_patience(job: &JobRecord) -> Duration {
    let (expectation, slow) = (job.expectation(), job.slow_ms.unwrap_or(0).unsigned_abs());
    let unless_given = PING_PATIENCE
        .max(expectation.grace())
        .max(Duration::from_millis(slow) * 2);
    expectation
        .timeout_ms
        .map_or(unless_given, Duration::from_millis)
}

pub(crate) fn view(job: JobRecord, route: Option<Origin>, runs: Vec<JobRun>) -> Job {
    let states = [
        (job.paused_until.is_some(), JobState::Paused),
        (job.late, JobState::Late),
        (
            runs.iter().any(|run| run.status.is_active()),
            JobState::Running,
        ),
        (job.failures > 0, JobState::Failing),
        (!runs.is_empty(), JobState::Up),
    ];
    Job {
        state: states
            .into_iter()
            .find(|(holds, _)| *holds)
            .map_or(JobState::New, |(_, state)| state),
        last_run: runs.first().cloned(),
        next_due: job.next_due,
        typical_ms: job.typical_ms.map(i64::unsigned_abs),
        last_success_at: job.last_success_at,
        failures: job.failures,
        flapping: job.flap.as_ref().is_some_and(|flap| flap.is_told),
        paused_until: job.paused_until.filter(|until| *until != FOR_EVER),
        expectation: job.expectation(),
        name: job.name,
        route,
        warning: None,
        runs,
    }
}
