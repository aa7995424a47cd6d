//! `failing_jobs`: the jobs under `failures_only` whose last run failed.

use rusqlite::params;

use super::db::Db;
use crate::model::{Result, Target, Timestamp};
use crate::rules::owing::Streak;

/// Notes a failure, and says whether someone has been told of an earlier one in the same streak.
pub(crate) fn extend(db: &Db<'_>, streak: &Streak<'_>, at: Option<Timestamp>) -> Result<bool> {
    let sql = "INSERT INTO failing_jobs (job, host, audience, since) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET since = since RETURNING reported";
    Ok(db
        .values(sql, params![streak.job, streak.host, streak.audience, at])?
        .contains(&true))
}

/// Says whether there was one.
pub(crate) fn end(db: &Db<'_>, streak: &Streak<'_>) -> Result<bool> {
    let sql = "DELETE FROM failing_jobs WHERE job = ?1 AND host = ?2 AND audience = ?3";
    Ok(db.execute(sql, params![streak.job, streak.host, streak.audience])? > 0)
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
