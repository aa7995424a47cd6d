//! `jobs`: what is expected of each, and how it stands.

use rusqlite::params;

use super::aliases;
use super::db::{Db, record, update};
use crate::model::{JobCounts, JobRecord, Result, Target, Timestamp};
use crate::rules::vigil;

record! {
    JobRecord in "jobs":
    name, configured, declared, made_by_ping, made_by, declared_by, flips, last_route, next_due, grace_from, graces, late, told_at, paused_until, runs,
    last_run_at, last_success_at, failures, successes, typical_ms, slow_ms, watched_run, flap, room, uuid, wake_at,
}

const TROUBLE_FIRST: &str = "ORDER BY paused_until NOT NULL, NOT late, failures = 0, name";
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
    let chat = chat.map(|chat| aliases::current(db, &chat)).transpose()?;
    job.room = chat.map(|chat| chat.room().to_string()).unwrap_or_default();
    job.uuid = job.expectation().uuid.map(|uuid| uuid.to_lowercase());
    if !db.exists("SELECT 1 FROM jobs WHERE name = ?1", [&job.name])? {
        db.insert(job)?;
    }
    update!(db, job in "jobs" by name: configured, declared, made_by_ping, declared_by, flips, last_route, room, uuid)?;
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
    job.wake_at = vigil::wake_at(job);
    if job
        .wake_at
        .is_some_and(|at| at <= db.now + vigil::LOOK_AGAIN)
    {
        db.wakes.jobs();
    }
    update!(db, job in "jobs" by name: next_due, grace_from, graces, late, told_at, paused_until, runs, last_run_at,
        last_success_at, failures, successes, typical_ms, slow_ms, watched_run, flap, wake_at)
}

pub(crate) fn delete(db: &Db<'_>, name: &str) -> Result<()> {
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
pub(crate) fn page(db: &Db<'_>, offset: u32, limit: i32) -> Result<Vec<JobRecord>> {
    db.rows(
        &format!("{TROUBLE_FIRST} LIMIT ?1 OFFSET ?2"),
        (limit, offset),
    )
}

/// Up to `limit` that are late, and as many that are failing.
pub(crate) fn in_trouble(db: &Db<'_>, limit: u32) -> Result<Vec<JobRecord>> {
    let some = |selection| db.rows(&format!("INDEXED BY {selection} LIMIT ?1"), [limit]);
    Ok([some(LATE)?, some(FAILING)?].concat())
}

/// Those of which something is expected, and the 100 others that ran last. A caller may give each task a job of its own.
pub(crate) fn measured(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    let others = "INDEXED BY jobs_prunable WHERE undeclared ORDER BY last_run_at DESC LIMIT 100";
    Ok([expected(db)?, db.rows(others, [])?].concat())
}

/// Those of which something is expected.
pub(crate) fn expected(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    db.rows("WHERE NOT undeclared", [])
}

/// Those that report to a room, or to `default_to` if that is there.
pub(crate) fn in_room(db: &Db<'_>, room: &Target, only_late: bool) -> Result<Vec<JobRecord>> {
    let default = db
        .settings
        .default_to
        .as_ref()
        .map(|chat| aliases::current(db, chat));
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

pub(crate) fn configured(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    db.rows(
        "INDEXED BY jobs_configured WHERE configured IS NOT NULL",
        [],
    )
}

pub(crate) fn late(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    db.rows(&format!("INDEXED BY {LATE}"), [])
}

/// Those that are due or have a run under way, and have not been reported for it.
pub(crate) fn in_suspense(db: &Db<'_>) -> Result<Vec<JobRecord>> {
    db.rows("INDEXED BY jobs_by_wake WHERE wake_at IS NOT NULL AND (next_due <= ?1 AND NOT late OR watched_run NOT NULL)", [db.now])
}

/// Up to `limit` of those that have to be looked at now; with -1, all.
pub(crate) fn due(db: &Db<'_>, limit: i32) -> Result<Vec<JobRecord>> {
    db.rows(
        "INDEXED BY jobs_by_wake WHERE wake_at <= ?1 ORDER BY wake_at LIMIT ?2",
        (db.now, limit),
    )
}

pub(crate) fn next_wake(db: &Db<'_>) -> Result<Option<Timestamp>> {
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
