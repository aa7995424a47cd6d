//! What a run's beginning and end mean for its job, and noticing what only the time shows: a late job, a reminder, a slow run.

use std::time::Duration;

use super::failures::{self, Owed, Streak};
use super::{FOR_EVER, JobRecord, JobService, rules, service, sql};
use crate::base::{Error, GoneSince, Moment, Result, Timestamp};
use crate::db::Db;
use crate::notice::{self, Kind};
use crate::registry::{Mode, Registry};
use crate::schedule::Expectation;
use crate::task::{self, Effect, Ending, Finish, Status, Task};
use crate::text::cause::Usual;
use crate::{alert, phrase, text};

/// Enough to tell the usual duration by.
const READ_AT_AN_END: u32 = 30;

/// `task` is about to be stored, as a run of `job`, and may bring news of what is expected.
pub(crate) fn began(
    db: &Db<'_>,
    mut job: JobRecord,
    task: &mut Task,
    expectation: Option<Expectation>,
) -> Result<()> {
    if let Some(token) = (task.made_by.as_ref()).filter(|token| !job.takes_runs_of(token)) {
        return Err(Error::refused(phrase!(
            "stored-job-not-its-own",
            name = text::quoted(&job.name),
            token = token.as_str()
        )));
    }
    let before = job.clone();
    let is_its_own = task.made_by.is_none() || task.made_by == job.declared_by;
    let declared = expectation.map(|given| given.or(job.declared.clone().unwrap_or_default()));
    if !is_its_own && declared.is_some() && declared != job.declared {
        return Err(Error::refused(format!(
            "the job {} is not this token's to change; use `taskbell jobs expect` on the daemon's machine",
            text::quoted(&job.name)
        )));
    }
    // A run that is recorded late must not bring an old schedule back.
    let has_a_say = is_its_own && job.last_run_at <= Some(task.created_at);
    let alert = rules::begin(&mut job, task, db.now);
    let mut flip = None;
    if let Some(declared) = declared.filter(|_| has_a_say) {
        flip = rules::note(&mut job, &declared, task.created_at);
        job.declared_by.clone_from(&task.made_by);
        rules::redeclare(&mut job, task.created_at, |job| {
            job.declared = Some(declared)
        });
        service::check_uuid(db, &job)?;
    }
    if has_a_say && rules::sets_the_route(&job, task) {
        job.last_route.clone_from(&task.route);
    }
    task.typical_ms = job.typical_ms;
    match before.runs > 0
        && (&job.declared, &job.last_route, &job.declared_by)
            == (&before.declared, &before.last_route, &before.declared_by)
    {
        true => sql::save_standing(db, &mut job)?,
        false => sql::save(db, &mut job)?,
    }
    sql::add_run(db, &job, task)?;
    if let Some(flip) = flip {
        alert::raise(db, flip, job.route().unwrap_or_default(), false)?;
    }
    // It goes where the late notice went.
    alert.map_or(Ok(()), |alert| {
        alert::raise(db, alert, before.route().unwrap_or_default(), false)
    })
}

/// `task` has ended, or turns out to have ended otherwise.
pub(crate) fn ended(db: &Db<'_>, task: &Task) -> Result<()> {
    let outcome = match task.late_result() {
        Some(late) => (late.status, Some(late.ended_at)),
        // The job has not done its work.
        None if task.status() == Status::Succeeded && task.is_blocked() => {
            (Status::Failed, task.ended_at())
        }
        None => (task.status(), task.ended_at()),
    };
    if let Some(mut job) = job_of_run(db, task)?
        && sql::end_run(db, &job.name, task, outcome)?
    {
        let runs = sql::last_runs(db, &job.name, READ_AT_AN_END)?;
        rules::digest(&mut job, &runs);
        job.watched_run.take_if(|run| run.task == task.task_id);
        rules::note_trouble(&mut job, Some(db.now));
        sql::save_standing(db, &mut job)?;
    }
    Ok(())
}

/// What the job of `task` printed when it last succeeded, if that can help to explain `report`.
pub(crate) fn usual_output(db: &Db<'_>, task: &Task, report: &Finish) -> Result<Usual> {
    // If the report corrects a success, that is the one on record.
    let helps = report.status == Ending::Failed && task.status() != Status::Succeeded;
    (task.job().filter(|_| helps)).map_or(Ok(Usual::default()), |job| sql::usual_output(db, job))
}

/// Remembers the `output` of a run that has succeeded, and forgets it if the run turns out not to have.
pub(crate) fn note_output(
    db: &Db<'_>,
    task: &Task,
    effect: Effect,
    output: Option<&str>,
) -> Result<()> {
    let late = task.late_result().map(|late| late.status);
    match task.job() {
        Some(job) if effect == Effect::Correct => sql::set_usual_output(db, job, &Usual::default()),
        Some(job) if task.went_well() || late == Some(Status::Succeeded) => {
            let usual = Usual::of(&text::inert(output.unwrap_or_default()));
            sql::set_usual_output(db, job, &usual)
        }
        _ => Ok(()),
    }
}

/// Somebody has `task` in hand, which is a failed run of a job or an alert about one.
pub(crate) fn seen(db: &Db<'_>, task: &Task) -> Result<()> {
    let name = task.alert.as_ref().map_or(task.job(), |alert| alert.job());
    if let Some(mut job) = name.map_or(Ok(None), |name| sql::get(db, name))?
        && job.last_success_at <= task.ended_at()
        && (job.late || job.failures > 0)
        // A failure that is seen says nothing of the runs that were missed after it.
        && (task.alert.is_some() || !job.late)
    {
        job.told_at = Some(FOR_EVER);
        sql::save_standing(db, &mut job)?;
    }
    Ok(())
}

/// Somebody has the job's trouble in hand. Returns its last run that failed, if it is failing.
pub(crate) fn take_in_hand(db: &Db<'_>, name: &str) -> Result<Option<Task>> {
    let mut job = sql::get(db, name)?.ok_or_else(|| service::unknown(name))?;
    if !job.late && job.failures == 0 {
        return Err(Error::refused(format!(
            "the job {} is neither late nor failing; nothing was changed",
            text::quoted(name)
        )));
    }
    job.told_at = Some(FOR_EVER);
    sql::save_standing(db, &mut job)?;
    let job = service::view(db, job, sql::KEPT_RUNS)?;
    (job.last_failure()).map_or(Ok(None), |run| task::sql::get(db, &run.task_id))
}

fn job_of_run(db: &Db<'_>, task: &Task) -> Result<Option<JobRecord>> {
    task.job().map_or(Ok(None), |name| sql::get(db, name))
}

/// Lets `decide` see the task's job and change its streak, if it is a run of one.
fn with_streak<T>(
    db: &Db<'_>,
    task: &Task,
    decide: impl FnOnce(&JobRecord, Option<&mut Streak>) -> T,
) -> Result<T> {
    let job = job_of_run(db, task)?.unwrap_or_default();
    let before = Streak::of(task, &job).map(|new| sql::streak_or(db, new));
    let before = before.transpose()?;
    let mut streak = before.clone();
    let decision = decide(&job, streak.as_mut());
    if let Some(changed) = streak.as_ref().filter(|_| streak != before) {
        sql::save_streak(db, changed)?;
    }
    Ok(decision)
}

/// The notice that the end of `task` calls for, if any. `steps` are the descendants that it speaks for.
pub(crate) fn notice_for(db: &Db<'_>, task: &Task, mut steps: Vec<Task>) -> Result<Owed> {
    steps.retain(|step| task.needs_attention() && step.needs_attention());
    with_streak(db, task, |job, streak| match rules::hushes(job, task) {
        true => None,
        false => failures::owed(task, &steps, job, streak),
    })
}

/// A job's failure counts as reported only now that someone has it.
pub(crate) fn confirmed(db: &Db<'_>, task: &Task, kind: Kind) -> Result<()> {
    if matches!(kind, Kind::Result | Kind::Correction) {
        with_streak(db, task, |_, streak| {
            streak.map(|it| it.mark_reported(task))
        })?;
    }
    Ok(())
}

/// A run that was given up has turned out to have succeeded.
pub(crate) fn succeeded_after_all(db: &Db<'_>, task: &Task) -> Result<()> {
    with_streak(db, task, |_, streak| streak.map(|it| it.withdraw(task))).map(drop)
}

/// Keeps each transaction short.
const BATCH: i32 = 200;
/// How many runs a late notice looks back on.
const LOOKED_BACK_ON: u32 = 3;
/// Writes that come faster than this share one look.
const REST: Duration = Duration::from_millis(10);

/// The resident process's watch over the jobs.
pub struct Watcher {
    registry: Registry,
    /// `None` before its first look.
    last_look: Option<GoneSince>,
}

impl JobService<'_> {
    /// A watcher that has yet to look.
    pub fn watcher(self) -> Watcher {
        Watcher {
            registry: self.0.clone(),
            last_look: None,
        }
    }
}

impl Watcher {
    /// Does what is due, and says when more will be. At first, and after the machine has slept, graces start again.
    pub async fn look(&mut self) -> Result<Option<Timestamp>> {
        let store = self.registry.store();
        let now = Moment {
            wall: self.registry.now(),
            awake: store.clock().awake(),
        };
        if self
            .last_look
            .and_then(|mark| now.steadily_since(mark))
            .is_none()
        {
            self.registry.jobs().adopt_config().await?;
            store.write(restart_graces).await?;
        }
        self.last_look = Some(now.mark());
        match store.read(sql::next_wake).await? {
            Some(at) if at <= now.wall => {
                store
                    .write(|db| review_some(db).and(sql::next_wake(db)))
                    .await
            }
            later => Ok(later),
        }
    }

    pub(crate) async fn run(mut self) {
        let mut changes = self.registry.store().signals().jobs.subscribe();
        loop {
            let next = self
                .look()
                .await
                .inspect_err(|error| tracing::error!("cannot watch the jobs: {error}"));
            let pause = next
                .ok()
                .flatten()
                .map_or(rules::LOOK_AGAIN, |at| at.since(self.registry.now()));
            let _ = tokio::time::timeout(pause.min(rules::LOOK_AGAIN), changes.changed()).await;
            tokio::time::sleep(REST).await;
        }
    }
}

/// The watcher's work, for a sweep where there is no resident process. Returns how many jobs have become late.
pub(crate) async fn sweep(registry: &Registry, mode: Mode) -> Result<u64> {
    let store = registry.store();
    if store.has_resident().await? {
        return Ok(0);
    }
    if mode == Mode::Apply {
        registry.jobs().adopt_config().await?;
    }
    let (due, now) = store.read(|db| Ok((sql::due(db, -1)?, db.now))).await?;
    for _ in due.chunks(BATCH as usize).filter(|_| mode == Mode::Apply) {
        store.write(review_some).await?;
    }
    let is_late = |job: &&JobRecord| rules::deadline(job).is_some_and(|at| at <= now);
    Ok(due.iter().filter(is_late).count() as u64)
}

fn restart_graces(db: &Db<'_>) -> Result<()> {
    sql::in_suspense(db)?.iter_mut().try_for_each(|job| {
        rules::restart_grace(job, db.now);
        sql::save_standing(db, job)
    })
}

/// Each change of state is in one commit with its notice.
fn review_some(db: &Db<'_>) -> Result<()> {
    for mut job in sql::due(db, BATCH)? {
        let runs = sql::last_runs(db, &job.name, LOOKED_BACK_ON)?;
        if let Some(alert) = rules::review(&mut job, &runs, db.now) {
            let is_restored = sql::is_restored(db, &job.name)?;
            alert::raise(db, alert, job.route().unwrap_or_default(), is_restored)?;
        }
        if let Some(run) = job.watched_run.take_if(|run| run.slow_at <= db.now)
            && let Some(task) = task::sql::get(db, &run.task)?
            && task::rules::is_announced(&task)
            && notice::rules::may_post_unasked(&task)
            && let Some(alert) = rules::slow_run(&job, &task, db.now)
        {
            alert::raise(db, alert, task.route.unwrap_or_default(), false)?;
        }
        sql::save_standing(db, &mut job)?;
    }
    Ok(())
}
