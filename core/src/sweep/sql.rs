//! The rows that are past their retention. An undelivered result is never among them.

use crate::base::{Result, Timestamp, millis};
use crate::db::Db;
use crate::task::sql::put_in_flow;

/// Small enough that a waiting write is not held up for long.
pub(super) const BATCH: u16 = 50;

/// Rows of one table that go once a time in them is at or before `?1`.
pub(crate) struct Expiry {
    table: &'static str,
    key: &'static str,
    selection: &'static str,
}

pub(super) const TASKS: Expiry = Expiry {
    table: "task_runs",
    key: "task_id",
    selection:
        "INDEXED BY tasks_prunable WHERE NOT active AND NOT undelivered AND cleanup_after <= ?1
                AND NOT EXISTS (SELECT 1 FROM deliveries INDEXED BY deliveries_by_task
                                WHERE deliveries.task_id = task_runs.task_id AND state = 'covered')",
};

pub(super) const FLOWS: Expiry = Expiry {
    table: "flow_runs",
    key: "flow_id",
    selection: concat!(
        "INDEXED BY flows_by_end WHERE mirrored_task_id IS NULL AND ended_at <= ?1 AND NOT EXISTS (",
        put_in_flow!("flow_id"),
        " AND active = 1)"
    ),
};

/// An open session's route is kept for good, since it is how a later task finds its chat.
pub(super) const SESSIONS: Expiry = Expiry {
    table: "sessions",
    key: "session_key",
    selection: "INDEXED BY sessions_prunable WHERE (closed OR route IS NULL) AND updated_at <= ?1
                AND NOT EXISTS (SELECT 1 FROM task_runs WHERE child_session_key = session_key)
                AND NOT EXISTS (SELECT 1 FROM task_runs WHERE owner_key = session_key)",
};

const UNSTAMPED: &str =
    "INDEXED BY tasks_prunable WHERE NOT active AND NOT undelivered AND cleanup_after IS NULL";

impl Expiry {
    pub fn count(&self, db: &Db<'_>, cutoff: Timestamp) -> Result<u64> {
        db.count(
            &format!("SELECT count(*) FROM {} {}", self.table, self.selection),
            [cutoff],
        )
    }

    pub fn any(&self, db: &Db<'_>, cutoff: Timestamp) -> Result<bool> {
        db.exists(&self.keys(), [cutoff])
    }

    /// Deletes one batch, and returns its keys.
    pub fn delete(&self, db: &Db<'_>, cutoff: Timestamp) -> Result<Vec<String>> {
        let Self { table, key, .. } = self;
        db.values(
            &format!(
                "DELETE FROM {table} WHERE {key} IN ({} LIMIT {BATCH}) RETURNING {key}",
                self.keys()
            ),
            [cutoff],
        )
    }

    fn keys(&self) -> String {
        format!("SELECT {} FROM {} {}", self.key, self.table, self.selection)
    }
}

/// How many flows go with the expired tasks that they mirror: with all of those, or with the next batch.
pub(super) fn mirrors(db: &Db<'_>, cutoff: Timestamp, of_all: bool) -> Result<u64> {
    let sql = format!(
        "SELECT count(*) FROM flow_runs WHERE mirrored_task_id IN ({} LIMIT ?2)",
        TASKS.keys()
    );
    db.count(&sql, (cutoff, if of_all { -1 } else { i32::from(BATCH) }))
}

/// Takes the next batch of expired tasks out of the search index.
pub(super) fn forget_words(db: &Db<'_>, cutoff: Timestamp) -> Result<()> {
    let sql = format!(
        "DELETE FROM task_words WHERE rowid IN (SELECT seq FROM task_runs {} LIMIT {BATCH})",
        TASKS.selection
    );
    db.execute(&sql, [cutoff]).map(drop)
}

/// How many ended tasks have no time to be pruned at.
pub(super) fn unstamped(db: &Db<'_>) -> Result<u64> {
    db.count(&format!("SELECT count(*) FROM task_runs {UNSTAMPED}"), [])
}

/// Gives them one, and counts them.
pub(super) fn stamp(db: &Db<'_>) -> Result<u64> {
    if unstamped(db)? == 0 {
        return Ok(0);
    }
    let sql = format!(
        "UPDATE task_runs SET cleanup_after = coalesce(ended_at, last_event_at, created_at) + ?1
         WHERE seq IN (SELECT seq FROM task_runs {UNSTAMPED})"
    );
    Ok(db.execute(&sql, [millis(db.settings.retention)])? as u64)
}
