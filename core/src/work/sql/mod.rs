//! The SQL of a task's life that is no other subject's.

pub(super) mod cancel;
pub(super) mod changes;
pub(super) mod search;

use crate::base::{QuestionId, Result, TaskId};
use crate::db::Db;

/// Returns those that were open.
pub(super) fn withdraw_questions(db: &Db<'_>, task: &TaskId) -> Result<Vec<QuestionId>> {
    let sql = "UPDATE questions SET status = 'withdrawn', reason = 'task_ended', closed_at = ?2
        WHERE task_id = ?1 AND status = 'open' RETURNING question_id";
    db.values(sql, (task, db.now))
}
