//! The tasks that may need attention: undelivered, failed and unseen, troubled, or quiet.

use crate::base::{Result, Timestamp};
use crate::db::{Db, Unreadable};
use crate::task::{Cursor, Status, Task};

/// The places of the undelivered tasks that are `wanted`, newest first.
pub(crate) fn undelivered(db: &Db<'_>, wanted: impl Fn(&Task) -> bool) -> Result<Vec<Cursor>> {
    let clause = "INDEXED BY tasks_troubled WHERE troubled AND NOT at_work AND undelivered ORDER BY created_at DESC, seq DESC";
    let mut found = Vec::new();
    db.walk(clause, [], |task: Task, seq| {
        let created_at = task.created_at;
        found.extend(wanted(&task).then_some(Cursor { created_at, seq }));
        Ok(true)
    })?;
    Ok(found)
}

/// What makes one task a repeat of another, as `failures_unseen` has it.
pub(crate) const NAME: &str = "substr(ifnull(label, task), 1, 200)";

/// Gives `take` the end, the place and the [`NAME`] of each failure since `since` that nobody has in hand and that is
/// no job's, the latest first. It reads only an index.
pub(crate) fn unseen_failures(
    db: &Db<'_>,
    since: Timestamp,
    mut take: impl FnMut(Cursor, &str),
) -> Result<()> {
    let sql = format!(
        "SELECT ended_at, seq, {NAME} FROM task_runs INDEXED BY failures_unseen WHERE went_wrong AND seen IS NULL
         AND NOT dismissed AND (source_id IS NULL OR source_id IS run_id) AND ended_at >= ?1 ORDER BY ended_at DESC, 3 DESC, seq DESC"
    );
    let each = db.map(&sql, [since], |row| {
        // A row that cannot be read is left to the audit.
        if let (Ok(created_at), Ok(name)) = (row.get(0), row.get_ref(2)?.as_str()) {
            take(
                Cursor {
                    created_at,
                    seq: row.get(1)?,
                },
                name,
            );
        }
        Ok(())
    });
    each.map(drop)
}

/// Every task that may need attention for another reason than being stale.
pub(crate) fn troubled(db: &Db<'_>) -> Result<Vec<Result<Task, Unreadable<String>>>> {
    db.rows_or_faults(
        "INDEXED BY tasks_troubled WHERE troubled AND NOT at_work",
        [],
    )
}

/// The other active tasks in one status that have been quiet since some time.
pub(crate) struct Quiet {
    pub status: Status,
    pub since: Timestamp,
    /// Only those that a flow mirrors.
    pub is_mirrored: bool,
}

impl Quiet {
    fn clause(&self) -> &'static str {
        if self.is_mirrored {
            "INDEXED BY flow_tasks_at_work WHERE at_work AND waiting_on IS NULL AND parent_flow_id IS NOT NULL AND status = ?1
             AND last_activity <= ?2 AND EXISTS (SELECT 1 FROM flow_runs WHERE mirrored_task_id = task_id)"
        } else {
            "INDEXED BY tasks_at_work WHERE at_work AND waiting_on IS NULL AND status = ?1 AND last_activity <= ?2"
        }
    }

    /// Whether any task is old enough to be one. The other queries here are slow to compile, and seldom find anything.
    pub fn is_possible(&self, db: &Db<'_>) -> Result<bool> {
        let sql = "SELECT 1 FROM task_runs INDEXED BY tasks_by_status WHERE status = ?1 AND created_at <= ?2";
        db.exists(sql, (self.status, self.since))
    }

    pub fn count(&self, db: &Db<'_>) -> Result<u64> {
        db.count(
            &format!("SELECT count(*) FROM task_runs {}", self.clause()),
            (self.status, self.since),
        )
    }

    /// Those that have been quiet longest.
    pub fn oldest(
        &self,
        db: &Db<'_>,
        limit: usize,
    ) -> Result<Vec<Result<Task, Unreadable<String>>>> {
        let clause = format!("{} ORDER BY last_activity LIMIT ?3", self.clause());
        db.rows_or_faults(
            &clause,
            (
                self.status,
                self.since,
                i64::try_from(limit).unwrap_or(i64::MAX),
            ),
        )
    }
}
