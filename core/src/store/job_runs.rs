//! `task_runs`: the other runs of a task's job.

use std::collections::HashSet;

use rusqlite::params;

use super::db::Db;
use crate::model::{DeliveryStatus, Result, Task, TaskId};
use crate::rules::sweeps::{Run, Tally};

/// How many runs are looked at for another host's.
const RECENT: u32 = 50;

/// The total of the sweep that ends with a message about the tasks in `told`, of which `task` is one.
pub(crate) fn closed_sweep(
    db: &Db<'_>,
    task: &Task,
    told: &HashSet<TaskId>,
) -> Result<Option<Tally>> {
    let Some(job) = &task.source_id else {
        return Ok(None);
    };
    let (mut tally, mut is_in_it) = (Tally::new(job), false);
    let runs = "INDEXED BY tasks_by_job WHERE source_id = ?1 AND conversation IS ?2 ORDER BY created_at DESC, seq DESC";
    db.walk(runs, params![job, task.conversation], |run: Task, _| {
        let (id, before) = (run.task_id, tally.runs);
        let goes_on = tally.count(Run {
            is_untold: run.delivery_status == DeliveryStatus::Pending && !told.contains(&id),
            label: run.label.map(String::from),
            status: run.status,
            created_at: run.created_at,
            ended_at: run.ended_at,
        });
        is_in_it |= id == task.task_id && tally.runs > before;
        Ok(goes_on)
    })?;
    Ok(tally.closed().filter(|_| is_in_it))
}

/// Whether the task's job has lately run on another machine too.
pub(crate) fn ran_elsewhere(db: &Db<'_>, task: &Task) -> Result<bool> {
    let sql =
        "SELECT 1 FROM (SELECT host FROM task_runs INDEXED BY tasks_by_job WHERE source_id = ?1
               ORDER BY created_at DESC LIMIT ?3) WHERE host <> ?2";
    Ok(task.source_id.is_some() && db.exists(sql, params![task.source_id, task.host, RECENT])?)
}
