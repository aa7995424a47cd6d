//! Waiting for a job's runs: when one is due, and when its absence is news.

use std::time::Duration;

use crate::model::{
    Bulletin, Code, Expectation, FOR_EVER, Finding, JobRecord, JobRun, NotifyPolicy, RuntimeKind,
    Schedule, Severity, Subject, Task, Timestamp, WatchedRun, text,
};

/// The longest that a watcher goes without looking. Its timers do not follow the wall clock through a suspend.
pub(crate) const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// A run that begins this little before its time is the run for that time, on a clock that is fast.
const EARLY: Duration = Duration::from_secs(30);
/// A daemon that keeps restarting must not put a notice off for ever.
const MAX_GRACES: u32 = 3;
/// How far from its time a run may start, and still show by how much its zone is off.
const ON_TIME: Duration = Duration::from_mins(2);

fn millis(duration: Duration) -> u64 {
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
pub(crate) fn pause(job: &mut JobRecord, until: Option<Timestamp>, now: Timestamp) {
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
pub(crate) fn begin(job: &mut JobRecord, task: &Task, now: Timestamp) -> Option<Bulletin> {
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
    was_late.then(|| Bulletin::Resumed {
        job: job.name.clone(),
        late_ms: millis(began.since(missed)),
    })
}

/// Whether the job's alerts are to go where this run reports. A run by hand does not take them from the job's own chat.
pub(crate) fn sets_the_route(job: &JobRecord, task: &Task) -> bool {
    let is_by_hand = task.requester_user_id.is_some()
        || task.runtime != RuntimeKind::Cron && job.expectation().expect.is_some();
    task.conversation.is_some()
        && (job.last_route.is_none() || task.notify_policy != NotifyPolicy::Silent && !is_by_hand)
}

fn has_failed_enough(job: &JobRecord) -> bool {
    job.failures >= job.expectation().alert_after.unwrap_or(1).max(1)
}

/// Keeps the time that reminders count from: `since` for new trouble, and none once it is over.
pub(crate) fn note_trouble(job: &mut JobRecord, since: Option<Timestamp>) {
    let is_in_trouble = job.late || has_failed_enough(job);
    job.told_at = job.told_at.or(since).filter(|_| is_in_trouble);
}

/// Whether nobody is to hear that this run failed.
pub(crate) fn hushes(job: &JobRecord, task: &Task) -> bool {
    let is_too_soon = job.expectation().alert_after.is_some() && !has_failed_enough(job);
    let is_a_scripts = (task.runtime, task.notify_policy)
        == (RuntimeKind::Cli, NotifyPolicy::DoneOnly)
        && task.requester_user_id.is_none();
    (task.is_unattended() || is_a_scripts)
        && task.status.is_failure()
        && (job.paused_until.is_some() || is_too_soon)
}

/// Nobody was watching until `now`, and whatever starts the job may have been away too.
pub(crate) fn restart_grace(job: &mut JobRecord, now: Timestamp) {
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
pub(crate) fn deadline(job: &JobRecord) -> Option<Timestamp> {
    let due = job.next_due.filter(|_| !job.late)?;
    Some(due.max(job.grace_from.unwrap_or(due)) + job.expectation().grace())
}

fn reminder_at(job: &JobRecord) -> Option<Timestamp> {
    Some(job.told_at? + Duration::from_millis(job.expectation().remind_ms?))
}

/// When [`review`] or [`slow_run`] may next have something to say.
pub(crate) fn wake_at(job: &JobRecord) -> Option<Timestamp> {
    let slow_at = job.watched_run.as_ref().map(|run| run.slow_at);
    let soonest = [deadline(job), reminder_at(job), slow_at]
        .into_iter()
        .flatten()
        .min();
    job.paused_until.or(soonest)
}

/// What the time alone has made news of. `runs` are its last, newest first.
pub(crate) fn review(job: &mut JobRecord, runs: &[JobRun], now: Timestamp) -> Option<Bulletin> {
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
        return Some(Bulletin::Failing {
            job: job.name.clone(),
            failures: job.failures,
        });
    }
    let expectation = job.expectation();
    let schedule = expectation.schedule()?;
    Some(Bulletin::Late {
        job: job.name.clone(),
        due: schedule.wall_clock(job.next_due?),
        expect: expectation.expect?,
        period_ms: schedule.period().map(millis),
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
pub(crate) fn slow_run(job: &JobRecord, task: &Task, now: Timestamp) -> Option<Bulletin> {
    let is_at_work = task.status.is_active() && task.waiting_on.is_none();
    Some(Bulletin::Slow {
        job: job.name.clone(),
        task: task.task_id.clone(),
        elapsed_ms: millis(task.elapsed(now)),
        typical_ms: job
            .typical_ms
            .filter(|_| is_at_work && task.started_at.is_some())?
            .unsigned_abs(),
    })
}

pub(crate) fn finding(job: &JobRecord, now: Timestamp) -> Finding {
    let detail = format!(
        "no run has begun since one was due, by {}",
        text::quoted(&job.expectation().expect.unwrap_or_default())
    );
    let remedy =
        "see to whatever starts it; or `taskbell jobs pause` or `taskbell jobs forget` it".into();
    let finding = Finding::new(
        Subject::Job,
        &job.name,
        (Severity::Error, Code::Late),
        &detail,
        remedy,
    );
    finding.aged(now.since(job.next_due.unwrap_or(now)))
}
