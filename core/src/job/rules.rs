//! When a job's run is due, when its absence is news, and what its last runs say of it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{FOR_EVER, Job, JobRecord, JobRun, JobState, Replaced, WatchedRun};
use crate::base::{Timestamp, millis};
use crate::route::Origin;
use crate::schedule::{Expectation, Schedule};
use crate::task::{Alert, NotifyPolicy, RuntimeKind, Status, Task};

/// The longest that a watcher goes without looking. Its timers do not follow the wall clock through a suspend.
pub(super) const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// A run that begins this little before its time is the run for that time, on a clock that is fast.
const EARLY: Duration = Duration::from_secs(30);
/// A daemon that keeps restarting must not put a notice off for ever.
const MAX_GRACES: u32 = 3;
/// How far from its time a run may start, and still show by how much its zone is off.
const ON_TIME: Duration = Duration::from_mins(2);

fn unsigned_millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn due_after_run(schedule: &Schedule, began: Timestamp) -> Option<Timestamp> {
    schedule.next_after(if schedule.period().is_some() {
        began
    } else {
        began + EARLY
    })
}

fn await_next(job: &mut JobRecord, due: Option<Timestamp>) {
    (job.next_due, job.late, job.grace_from, job.graces) = (due, false, None, 0);
    note_trouble(job, None);
}

/// What was due before `now` is let go.
fn start_afresh(job: &mut JobRecord, now: Timestamp) {
    let schedule = job
        .expectation()
        .schedule()
        .filter(|_| job.paused_until.is_none());
    let after = |schedule: Schedule| {
        let after_last_run = job
            .last_run_at
            .and_then(|began| due_after_run(&schedule, began));
        schedule.next_after(now).max(after_last_run)
    };
    await_next(job, schedule.and_then(after));
}

/// Changes what is expected of it. A new schedule counts from `now`.
pub(crate) fn redeclare(job: &mut JobRecord, now: Timestamp, change: impl FnOnce(&mut JobRecord)) {
    let schedule = |it: Expectation| (it.expect, it.timezone);
    let before = schedule(job.expectation());
    change(job);
    if schedule(job.expectation()) != before {
        start_afresh(job, now);
    }
    note_trouble(job, Some(now));
}

/// `until` is `None` to resume. Through a pause that ends by itself, a run that was missed stays missed.
pub(super) fn pause(job: &mut JobRecord, until: Option<Timestamp>, now: Timestamp) {
    let missed = job
        .next_due
        .filter(|_| job.late || job.paused_until.is_some());
    if std::mem::replace(&mut job.paused_until, until).is_some() || until.is_some() {
        job.told_at = None;
        start_afresh(job, now);
        job.next_due = missed
            .filter(|_| until.is_some_and(|until| until != FOR_EVER))
            .or(job.next_due);
        note_trouble(job, Some(now));
    }
}

/// A run has begun, which may be recorded long afterwards. Returns the news, if that ends its being late.
pub(super) fn begin(job: &mut JobRecord, task: &Task, now: Timestamp) -> Option<Alert> {
    let (began, expectation) = (task.created_at, job.expectation());
    (job.runs, job.last_run_at) = (job.runs + 1, job.last_run_at.max(Some(began)));
    if let (None, Some(slow)) = (&job.watched_run, job.slow_ms) {
        let slow_at = began + Duration::from_millis(slow.unsigned_abs());
        job.watched_run = Some(WatchedRun {
            task: task.task_id.clone(),
            slow_at,
        });
    }
    job.next_due.take_if(|_| job.paused_until.is_some());
    let missed = job.next_due?;
    let next = due_after_run(&expectation.schedule()?, began).filter(|next| *next > missed)?;
    if job.late && next + expectation.grace() <= now {
        job.next_due = Some(next);
        return None;
    }
    let was_late = job.late;
    await_next(job, Some(next));
    was_late.then(|| Alert::Resumed {
        job: job.name.clone(),
        late_ms: unsigned_millis(began.since(missed)),
    })
}

/// Whether the job's alerts are to go where this run reports. A run by hand does not take them from the job's own chat.
pub(super) fn sets_the_route(job: &JobRecord, task: &Task) -> bool {
    let is_by_hand = task.requester_user_id.is_some()
        || task.runtime != RuntimeKind::Cron && job.expectation().expect.is_some();
    task.conversation.is_some()
        && (job.last_route.is_none() || task.notify_policy != NotifyPolicy::Silent && !is_by_hand)
}

fn has_failed_enough(job: &JobRecord) -> bool {
    job.failures >= job.expectation().alert_after.unwrap_or(1).max(1)
}

/// Keeps the time that reminders count from: `since` for new trouble, and none once it is over.
pub(super) fn note_trouble(job: &mut JobRecord, since: Option<Timestamp>) {
    let is_in_trouble = job.late || has_failed_enough(job);
    job.told_at = job.told_at.or(since).filter(|_| is_in_trouble);
}

/// Whether nobody is to hear that this run failed.
pub(super) fn hushes(job: &JobRecord, task: &Task) -> bool {
    let is_too_soon = job.expectation().alert_after.is_some() && !has_failed_enough(job);
    let is_a_scripts = (task.runtime, task.notify_policy)
        == (RuntimeKind::Cli, NotifyPolicy::DoneOnly)
        && task.requester_user_id.is_none();
    (task.is_unattended() || is_a_scripts)
        && task.needs_attention()
        && (job.paused_until.is_some() || is_too_soon)
}

/// Nobody was watching until `now`, and whatever starts the job may have been away too.
pub(super) fn restart_grace(job: &mut JobRecord, now: Timestamp) {
    if !job.late && job.next_due.is_some_and(|due| due <= now) && job.graces < MAX_GRACES {
        (job.grace_from, job.graces) = (Some(now), job.graces + 1);
    }
    if let (Some(run), Some(typical)) = (&mut job.watched_run, job.typical_ms) {
        run.slow_at = run
            .slow_at
            .max(now + Duration::from_millis(typical.unsigned_abs()));
    }
}

/// When it becomes late.
pub(super) fn deadline(job: &JobRecord) -> Option<Timestamp> {
    let due = job.next_due.filter(|_| !job.late)?;
    Some(due.max(job.grace_from.unwrap_or(due)) + job.expectation().grace())
}

fn reminder_at(job: &JobRecord) -> Option<Timestamp> {
    let told_at = job.told_at.filter(|at| *at != FOR_EVER)?;
    Some(told_at + Duration::from_millis(job.expectation().remind_ms?))
}

/// When [`review`] or [`slow_run`] may next have something to say.
pub(super) fn wake_at(job: &JobRecord) -> Option<Timestamp> {
    let slow_at = job.watched_run.as_ref().map(|run| run.slow_at);
    let soonest = [deadline(job), reminder_at(job), slow_at]
        .into_iter()
        .flatten()
        .min();
    job.paused_until.or(soonest)
}

/// What the time alone has made news of. `runs` are its last, newest first.
pub(super) fn review(job: &mut JobRecord, runs: &[JobRun], now: Timestamp) -> Option<Alert> {
    if job.paused_until.is_some_and(|until| until <= now) {
        let missed = job.next_due;
        pause(job, None, now);
        job.next_due = missed.or(job.next_due);
    }
    let has_come = |at: Option<Timestamp>| at.is_some_and(|at| at <= now);
    let is_reminder = !has_come(deadline(job));
    if job.paused_until.is_some() || is_reminder && !has_come(reminder_at(job)) {
        return None;
    }
    (job.late, job.told_at) = (job.late || !is_reminder, Some(now));
    if !job.late {
        return Some(Alert::Failing {
            job: job.name.clone(),
            failures: job.failures,
        });
    }
    let expectation = job.expectation();
    let schedule = expectation.schedule()?;
    Some(Alert::Late {
        job: job.name.clone(),
        due: schedule.wall_clock(job.next_due?),
        expect: expectation.expect?,
        period_ms: schedule.period().map(unsigned_millis),
        zone: schedule.zone_name(),
        last_run: runs
            .first()
            .map(|run| (schedule.wall_clock(run.started_at), run.status)),
        minutes_off: minutes_off(&schedule, runs),
        is_reminder,
    })
}

/// The shift, as between two zones, that would put each of the last runs on its time, if they are not.
fn minutes_off(schedule: &Schedule, runs: &[JobRun]) -> Option<i64> {
    let fits = |minutes: &i64| {
        runs.iter().take(3).all(|run| {
            let at = Timestamp::from_millis(run.started_at.as_millis() - minutes * 60_000);
            schedule
                .next_after(at - ON_TIME)
                .is_some_and(|due| due <= at + EARLY)
        })
    };
    let mut shifts = (0..=14 * 60)
        .step_by(15)
        .flat_map(|minutes| [minutes, -minutes]);
    let is_telling = runs.len() >= 2 && schedule.period().is_none();
    is_telling
        .then(|| shifts.find(fits))?
        .filter(|&minutes| minutes != 0)
}

/// The warning for a run that has reached its `slow_at`.
pub(super) fn slow_run(job: &JobRecord, task: &Task, now: Timestamp) -> Option<Alert> {
    let is_at_work = task.is_active() && task.waiting_on().is_none();
    Some(Alert::Slow {
        job: job.name.clone(),
        task: task.task_id.clone(),
        elapsed_ms: unsigned_millis(task.elapsed(now)),
        typical_ms: job
            .typical_ms
            .filter(|_| is_at_work && task.started_at.is_some())?
            .unsigned_abs(),
    })
}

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
pub(super) fn note(job: &mut JobRecord, declared: &Expectation, now: Timestamp) -> Option<Alert> {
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
    let is_new = is_back && !flips.is_told && job.paused_until.is_none();
    flips.is_told = is_back && (flips.is_told || is_new);
    is_new.then(|| Alert::Flipping {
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

/// The usual duration is the median of this many successes, and of no fewer than the other.
const TYPICAL_OF: usize = 20;
const TYPICAL_OF_AT_LEAST: usize = 3;
/// Less of a delay is not worth a message, however quick the job usually is.
const LEAST_DELAY: Duration = Duration::from_mins(5);
/// What Healthchecks gives a run, unless it is told otherwise.
const PING_PATIENCE: Duration = Duration::from_hours(1);

/// Takes in `runs`, newest first, after one of them has ended.
pub(super) fn digest(job: &mut JobRecord, runs: &[JobRun]) {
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

pub(super) fn view(job: JobRecord, route: Option<Origin>, runs: Vec<JobRun>) -> Job {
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
        flapping: false,
        is_seen: job.told_at == Some(FOR_EVER),
        paused_until: job.paused_until.filter(|until| *until != FOR_EVER),
        expectation: job.expectation(),
        name: job.name,
        route,
        warning: None,
        runs,
    }
}
