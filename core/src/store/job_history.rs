//! `job_history`: each job's last runs.

use rusqlite::params;

use super::db::{Db, record};
use crate::model::{JobRecord, JobRun, Result, Status, Task, TaskId, Timestamp};

pub(crate) const KEPT: u32 = 100;

record! { JobRun in "job_history": task_id, status, started_at, ended_at }

/// Adds `task` as the job's newest run, and lets the oldest go.
pub(crate) fn add(db: &Db<'_>, job: &JobRecord, task: &Task) -> Result<()> {
    let sql = "INSERT INTO job_history (job, number, task_id, status, started_at) VALUES (?1, ?2, ?3, ?4, ?5)";
    db.execute(
        sql,
        params![
            job.name,
            job.runs,
            task.task_id,
            task.status,
            task.created_at
        ],
    )?;
    let sql = "DELETE FROM job_history WHERE job = ?1 AND number <= ?2";
    db.execute(sql, (&job.name, job.runs - i64::from(KEPT)))
        .map(drop)
}

/// Says whether the run is remembered.
pub(crate) fn end(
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
pub(crate) fn last(db: &Db<'_>, job: &str, count: u32) -> Result<Vec<JobRun>> {
    db.rows("WHERE job = ?1 ORDER BY number DESC LIMIT ?2", (job, count))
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
