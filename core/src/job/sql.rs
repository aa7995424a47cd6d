//! What is expected of each job, how it stands, its last runs and its failures in a row.

use rusqlite::params;

use super::failures::Streak;
use super::{FOR_EVER, Flips, JobCounts, JobRecord, JobRun, WatchedRun, rules};
use crate::base::{Result, TaskId, Timestamp};
use crate::db::{Db, record, stored_as_json, update};
use crate::route::Target;
use crate::schedule::Expectation;
use crate::session;
use crate::task::{Status, Task};
use crate::text::cause::Usual;

stored_as_json!(Expectation, Flips, WatchedRun);

record! {
    JobRecord in "jobs":
    name, configured, declared, made_by_ping, made_by, declared_by, flips, last_route, next_due, grace_from, graces, late, told_at, paused_until, runs,
    last_run_at, last_success_at, failures, successes, typical_ms, slow_ms, watched_run, room, uuid, wake_at,
}

const TROUBLE_FIRST: &str = "ORDER BY paused_until NOT NULL, NOT late, failures = 0, name";
/// Those of which something is expected.
const EXPECTED: &str = "WHERE NOT undeclared";
const LATE: &str = "jobs_late WHERE late";
const FAILING: &str = "jobs_failing WHERE failures > 0 AND NOT late AND paused_until IS NULL";

pub(crate) fn get(db: &Db<'_>, name: &str) -> Result<Option<JobRecord>> {
    Ok(db.rows("WHERE name = ?1", [name])?.pop())
}

pub(crate) fn with_uuid(db: &Db<'_>, uuid: &str) -> Result<Option<String>> {
    db.value(
        "SELECT name FROM jobs WHERE uuid = lower(?1) ORDER BY configured IS NULL",
        [uuid],
    )
}

/// Saves all of a job, new or not.
pub(crate) fn save(db: &Db<'_>, job: &mut JobRecord) -> Result<()> {
    let chat = job.route().and_then(|route| route.target());
    let chat = chat
        .map(|chat| session::sql::current_name(db, &chat))
        .transpose()?;
    job.room = chat.map(|chat| chat.room().to_string()).unwrap_or_default();
    job.uuid = job.expectation().uuid.map(|uuid| uuid.to_lowercase());
    if !db.exists("SELECT 1 FROM jobs WHERE name = ?1", [&job.name])? {
        db.insert(job)?;
    }
    update!(job in "jobs" by name: configured, declared, made_by_ping, declared_by, flips, last_route, room, uuid).run(db)?;
    save_standing(db, job)
}

/// Whether its last run is known only from a restored backup.
pub(crate) fn is_restored(db: &Db<'_>, name: &str) -> Result<bool> {
    db.exists(
        "SELECT 1 FROM jobs WHERE name = ?1 AND restored_runs = runs",
        [name],
    )
}

/// Saves what changes with each run.
pub(crate) fn save_standing(db: &Db<'_>, job: &mut JobRecord) -> Result<()> {
    job.wake_at = rules::wake_at(job);
    if job
        .wake_at
        .is_some_and(|at| at <= db.now + rules::LOOK_AGAIN)
    {
        db.wakes.jobs();
    }
    update!(job in "jobs" by name: next_due, grace_from, graces, late, told_at, paused_until, runs, last_run_at,
        last_success_at, failures, successes, typical_ms, slow_ms, watched_run, wake_at).run(db)
}

pub(super) fn delete(db: &Db<'_>, name: &str) -> Result<()> {
    db.execute("DELETE FROM jobs WHERE name = ?1", [name])
        .map(drop)
}

/// Of the jobs that nobody expects anything of, some that have not run since `cutoff`.
pub(crate) fn forget_before(db: &Db<'_>, cutoff: Timestamp) -> Result<()> {
    let sql = "DELETE FROM jobs WHERE rowid IN (SELECT rowid FROM jobs INDEXED BY jobs_prunable
        WHERE undeclared AND (last_run_at <= ?1 OR last_run_at IS NULL) LIMIT 500)";
    db.execute(sql, [cutoff]).map(drop)
}

/// Up to `limit` after the first `offset`; with -1, all.
pub(super) fn page(db: &Db<'_>, offset: u32, limit: i32) -> Result<Vec<JobRecord>> {
    db.rows(
        &format!("{TROUBLE_FIRST} LIMIT ?1 OFFSET ?2"),
        (limit, offset),
    )
}

/// Of the jobs that are late or failing and that nobody has in hand, the first `limit`, and how many there are.
pub(crate) fn in_trouble(db: &Db<'_>, limit: usize) -> Result<(Vec<JobRecord>, u64)> {
    let (mut jobs, mut total) = (Vec::new(), 0);
    for selection in [LATE, FAILING] {
        let clause = format!("INDEXED BY {selection} AND told_at IS NOT ?1");
        let room = u32::try_from(limit - jobs.len()).unwrap_or(u32::MAX);
        jobs.extend(db.rows(
            &format!("{clause} ORDER BY name LIMIT ?2"),
            (FOR_EVER, room),
        )?);
        total += db.count(&format!("SELECT count(*) FROM jobs {clause}"), [FOR_EVER])?;
    }
    Ok((jobs, total))
}

pub(super) fn total(db: &Db<'_>) -> Result<u64> {
    db.count("SELECT count(*) FROM jobs", [])
}

/// Those of which something is expected, and the 100 others that ran last. A caller may give each task a job of its own.
pub(crate) fn measured(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    let others = "INDEXED BY jobs_prunable WHERE undeclared ORDER BY last_run_at DESC LIMIT 100";
    Ok([db.rows(EXPECTED, [])?, db.rows(others, [])?].concat())
}

/// Gives `take` those of which something is expected. There may be very many, so none stays in memory.
pub(super) fn each_expected(
    db: &Db<'_>,
    mut take: impl FnMut(JobRecord) -> Result<()>,
) -> Result<()> {
    db.in_one_pass(|| db.walk(EXPECTED, [], |job, _| take(job).map(|()| true)))
}

/// Those that report to a room, or to `default_to` if that is there.
pub(super) fn in_room(db: &Db<'_>, room: &Target, only_late: bool) -> Result<Vec<JobRecord>> {
    let default = db
        .settings
        .default_to
        .as_ref()
        .map(|chat| session::sql::current_name(db, chat));
    let is_default = default
        .transpose()?
        .is_some_and(|chat| chat.room() == *room);
    let selection = if only_late {
        &format!("INDEXED BY {LATE} AND")
    } else {
        "WHERE"
    };
    db.rows(
        &format!("{selection} room IN (?1, ?2) {TROUBLE_FIRST}"),
        params![room, is_default.then_some("")],
    )
}

pub(super) fn configured(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    db.rows(
        "INDEXED BY jobs_configured WHERE configured IS NOT NULL",
        [],
    )
}

pub(crate) fn late(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    db.rows(&format!("INDEXED BY {LATE}"), [])
}

/// Those that are due or have a run under way, and have not been reported for it.
pub(super) fn in_suspense(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    let clause = "INDEXED BY jobs_by_wake WHERE wake_at IS NOT NULL AND (next_due <= ?1 AND NOT late OR watched_run NOT NULL)";
    db.in_one_pass(|| db.rows(clause, [db.now]))
}

/// Up to `limit` of those that have to be looked at now; with -1, all.
pub(super) fn due(db: &Db<'_>, limit: i32) -> Result<Vec<JobRecord>> {
    db.rows(
        "INDEXED BY jobs_by_wake WHERE wake_at <= ?1 ORDER BY wake_at LIMIT ?2",
        (db.now, limit),
    )
}

pub(super) fn next_wake(db: &Db<'_>) -> Result<Option<Timestamp>> {
    db.value(
        "SELECT min(wake_at) FROM jobs INDEXED BY jobs_by_wake WHERE wake_at IS NOT NULL",
        [],
    )
}

pub(crate) fn made_by_pings(db: &Db<'_>) -> Result<u64> {
    db.count(
        "SELECT count(*) FROM jobs INDEXED BY jobs_made_by_ping WHERE made_by_ping",
        [],
    )
}

pub(crate) fn counts(db: &Db<'_>) -> Result<JobCounts> {
    let count = |selection| {
        db.count(
            &format!("SELECT count(*) FROM jobs INDEXED BY {selection}"),
            [],
        )
    };
    Ok(JobCounts {
        late: count(LATE)?,
        failing: count(FAILING)?,
        paused: count("jobs_paused WHERE paused_until IS NOT NULL")?,
    })
}

pub(crate) fn rename_chat(db: &Db<'_>, old: &Target, new: &Target) -> Result<()> {
    let sql = "UPDATE jobs SET room = ?2 || substr(room, length(?1) + 1) WHERE room = ?1 OR instr(room, ?1 || ':') = 1";
    db.execute(sql, [old, new]).map(drop)
}

pub(super) const KEPT_RUNS: u32 = 100;

record! { JobRun in "job_history": task_id, status, started_at, ended_at }

/// Adds `task` as the job's newest run, and lets the oldest go.
pub(super) fn add_run(db: &Db<'_>, job: &JobRecord, task: &Task) -> Result<()> {
    let sql = "INSERT INTO job_history (job, number, task_id, status, started_at) VALUES (?1, ?2, ?3, ?4, ?5)";
    db.execute(
        sql,
        params![
            job.name,
            job.runs,
            task.task_id,
            task.status(),
            task.created_at
        ],
    )?;
    let sql = "DELETE FROM job_history WHERE job = ?1 AND number <= ?2";
    db.execute(sql, (&job.name, job.runs - i64::from(KEPT_RUNS)))
        .map(drop)
}

/// Says whether the run is remembered.
pub(super) fn end_run(
    db: &Db<'_>,
    job: &str,
    task: &Task,
    (status, at): (Status, Option<Timestamp>),
) -> Result<bool> {
    let sql = "UPDATE job_history SET status = ?3, ended_at = ?4, started_at = ifnull(?5, started_at) WHERE job = ?1
        AND number = (SELECT number FROM job_history WHERE job = ?1 AND task_id = ?2 ORDER BY number DESC)";
    Ok(db.execute(sql, params![job, task.task_id, status, at, task.started_at])? > 0)
}

/// Newest first.
pub(super) fn last_runs(db: &Db<'_>, job: &str, count: u32) -> Result<Vec<JobRun>> {
    db.rows("WHERE job = ?1 ORDER BY number DESC LIMIT ?2", (job, count))
}

/// What is remembered of the run that this task was, with its job's name.
pub(super) fn run_of(db: &Db<'_>, task: &TaskId) -> Result<Option<(String, JobRun)>> {
    let clause = "INDEXED BY job_history_by_task WHERE task_id = ?1";
    let job = db.value(&format!("SELECT job FROM job_history {clause}"), [task])?;
    Ok(job.zip(db.row(clause, [task])?))
}

/// Notes that a ping with this `rid` started the job's newest run.
pub(crate) fn mark_pinged(db: &Db<'_>, job: &str, rid: &str) -> Result<()> {
    let sql = "UPDATE job_history SET ping = ?2 WHERE job = ?1 AND number = (SELECT runs FROM jobs WHERE name = ?1)";
    db.execute(sql, [job, rid]).map(drop)
}

/// The newest run that such a ping started and none has ended. One that was given up counts until another begins.
/// With `is_lenient`, it will do that only one of the two pings has a `rid`.
pub(crate) fn awaiting_ping(
    db: &Db<'_>,
    job: &JobRecord,
    rid: &str,
    is_lenient: bool,
) -> Result<Option<TaskId>> {
    let sql = "SELECT task_id FROM job_history WHERE job = ?1 AND (ping = ?2 OR ?4 AND status = 'running' AND ping NOT NULL AND '' IN (ping, ?2)) AND (status = 'running' OR status = 'lost' AND (number = ?3 OR ping <> '')) ORDER BY ping = ?2 DESC, number DESC";
    db.value(sql, params![job.name, rid, job.runs, is_lenient])
}

pub(super) fn usual_output(db: &Db<'_>, job: &str) -> Result<Usual> {
    let bytes: Option<Vec<u8>> =
        db.value("SELECT hashes FROM usual_output WHERE job = ?1", [job])?;
    let hashes = bytes.iter().flat_map(|bytes| bytes.as_chunks().0);
    Ok(Usual(hashes.copied().map(u64::from_le_bytes).collect()))
}

pub(super) fn set_usual_output(db: &Db<'_>, job: &str, Usual(hashes): &Usual) -> Result<()> {
    if hashes.is_empty() {
        return db
            .execute("DELETE FROM usual_output WHERE job = ?1", [job])
            .map(drop);
    }
    let bytes = Vec::from_iter(hashes.iter().flat_map(|hash| hash.to_le_bytes()));
    let sql = "INSERT INTO usual_output SELECT name, ?2 FROM jobs WHERE name = ?1
        ON CONFLICT DO UPDATE SET hashes = ?2 WHERE hashes <> ?2";
    db.execute(sql, params![job, bytes]).map(drop)
}

/// What pings have said since the job's last run.
pub(crate) fn early_output(db: &Db<'_>, name: &str) -> Result<Option<String>> {
    db.value(
        "SELECT early_output FROM jobs WHERE name = ?1 AND early_output NOT NULL",
        [name],
    )
}

pub(crate) fn set_early_output(db: &Db<'_>, name: &str, output: Option<&str>) -> Result<()> {
    db.execute(
        "UPDATE jobs SET early_output = ?2 WHERE name = ?1",
        params![name, output],
    )
    .map(drop)
}

record!(Streak in "streaks": job, host, audience, failures, causes, since, reported, recoveries, flapping);

const SAME_STREAK: &str = "WHERE job = ?1 AND host = ?2 AND audience = ?3";

/// The stored streak of the same job, host and audience as `new`, if there is one.
pub(super) fn streak_or(db: &Db<'_>, new: Streak) -> Result<Streak> {
    let mut stored = db.rows(SAME_STREAK, [&new.job, &new.host, &new.audience])?;
    Ok(stored.pop().unwrap_or(new))
}

pub(super) fn save_streak(db: &Db<'_>, streak: &Streak) -> Result<()> {
    let key = [&streak.job, &streak.host, &streak.audience];
    db.execute(&format!("DELETE FROM streaks {SAME_STREAK}"), key)?;
    match streak.is_worth_keeping() {
        true => db.insert(streak),
        false => Ok(()),
    }
}

pub(super) fn has_flapping_streak(db: &Db<'_>, job: &str) -> Result<bool> {
    db.exists("SELECT 1 FROM streaks WHERE job = ?1 AND flapping", [job])
}

/// Moves the streaks of a chat and its threads to the chat's new name.
pub(crate) fn rename_streaks(db: &Db<'_>, old: &Target, new: &Target) -> Result<()> {
    let sql = "UPDATE OR REPLACE streaks SET audience = ?2 || substr(audience, length(?1) + 1)
               WHERE audience = ?1 OR instr(audience, ?1 || ':') = 1";
    db.execute(sql, [old, new]).map(drop)
}
