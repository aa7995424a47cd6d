//! `failing_jobs`: the jobs under `failures_only` whose last run failed.

use rusqlite::params;

use super::db::Db;
use crate::model::{Result, Target, Task, Timestamp};
use crate::rules::streak::{self, Streak};

/// Notes a failure, and says whether someone has been told of one like it in the same streak.
pub(crate) fn extend(db: &Db<'_>, streak: &Streak<'_>, task: &Task) -> Result<bool> {
    let Streak {
        job,
        host,
        audience,
    } = streak;
    let sql = "SELECT causes FROM failing_jobs WHERE job = ?1 AND host = ?2 AND audience = ?3";
    let mut causes: String = db
        .value(sql, params![job, host, audience])?
        .unwrap_or_default();
    let is_new = streak::note_cause(&mut causes, task);
    let sql = "INSERT INTO failing_jobs (job, host, audience, since, causes, failures) VALUES (?1, ?2, ?3, ?4, ?5, 1)
               ON CONFLICT DO UPDATE SET causes = ?5, failures = failures + 1, since = iif(?6, ?4, since),
               reported = reported AND NOT ?6 RETURNING reported";
    let reported = db.values(
        sql,
        params![job, host, audience, task.ended_at, causes, is_new],
    )?;
    Ok(reported.contains(&true))
}

/// A streak that a success has ended.
pub(crate) struct Ended {
    pub failures: Option<u32>,
}

/// A `success` that was already running at the failure, as in a sweep, shows no recovery.
pub(crate) fn end(db: &Db<'_>, streak: &Streak<'_>, success: &Task) -> Result<Option<Ended>> {
    let sql = "DELETE FROM failing_jobs WHERE job = ?1 AND host = ?2 AND audience = ?3 AND since <= ?4 RETURNING failures";
    let began = success.started_at.unwrap_or(success.created_at);
    let mut counts = db.values(
        sql,
        params![streak.job, streak.host, streak.audience, began],
    )?;
    Ok(counts.pop().map(|failures| Ended { failures }))
}

/// Ends a streak that was nothing but `task`, which has turned out not to have failed.
pub(crate) fn withdraw(db: &Db<'_>, streak: &Streak<'_>, task: &Task) -> Result<()> {
    let sql = "DELETE FROM failing_jobs WHERE job = ?1 AND host = ?2 AND audience = ?3 AND failures = 1 AND since = ?4";
    db.execute(
        sql,
        params![streak.job, streak.host, streak.audience, task.ended_at],
    )
    .map(drop)
}

/// Someone has been told of the run that ended `at`.
pub(crate) fn mark_reported(db: &Db<'_>, streak: &Streak<'_>, at: Option<Timestamp>) -> Result<()> {
    let sql = "UPDATE failing_jobs SET reported = 1 WHERE job = ?1 AND host = ?2 AND audience = ?3 AND since <= ?4";
    db.execute(sql, params![streak.job, streak.host, streak.audience, at])
        .map(drop)
}

/// Moves the streaks of a chat and its threads to the chat's new name.
pub(crate) fn rename_chat(db: &Db<'_>, old: &Target, new: &Target) -> Result<()> {
    let sql = "UPDATE OR REPLACE failing_jobs SET audience = ?2 || substr(audience, length(?1) + 1)
               WHERE audience = ?1 OR instr(audience, ?1 || ':') = 1";
    db.execute(sql, [old, new]).map(drop)
}
