//! `imports`: what an import has met, kept after the record is pruned so that a later import does not bring it back.

use super::db::Db;
use crate::model::{Flow, Part, Result};

/// Notes the record, and says whether it is new.
pub(crate) fn is_new(db: &Db<'_>, kind: Part, id: &str, revision: u32) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO imports VALUES (?1, ?2, ?3)",
        (kind, id, revision),
    )? > 0)
}

/// Notes a later revision of a flow, unless the flow was changed here, and says whether it did. Every change made here
/// raises the revision, so one that still has the imported revision is untouched.
pub(crate) fn catch_up(db: &Db<'_>, flow: &Flow) -> Result<bool> {
    let sql = "UPDATE imports SET revision = ?3 WHERE kind = ?1 AND id = ?2 AND revision < ?3
               AND revision = (SELECT revision FROM flow_runs WHERE flow_id = ?2 AND mirrored_task_id IS NULL)";
    Ok(db.execute(sql, (Part::Flow, &flow.flow_id, flow.revision))? > 0)
}
