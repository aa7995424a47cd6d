//! The tasks that a cancel has yet to reach.

use crate::base::{FlowId, Result, TaskId, Timestamp};
use crate::db::Db;
use crate::limits;
use crate::task::Task;
use crate::task::sql::OF_FLOW;

/// One cancel, of a tree or of a flow.
#[derive(Clone, Copy)]
pub(crate) struct Run(i64);

impl Run {
    pub fn new() -> Self {
        Self(fastrand::i64(..))
    }
}

/// The task whose end takes others with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Root {
    pub place: i64,
    /// Whether it ended in this cancel, so that its notice can tell of them.
    pub is_told: bool,
}

pub(crate) enum Visit {
    /// It is cancelled for itself.
    Own,
    Descendant {
        root: Root,
        depth: usize,
    },
    /// All below it have ended.
    Return,
}

/// The step of a root's [`Visit::Return`]. Deeper tasks have theirs before it.
const LAST_STEP: usize = 2 * limits::DEPTH + 1;

pub(crate) fn root_of_cancel(db: &Db<'_>, task: &TaskId, is_told: bool) -> Result<Root> {
    let place =
        crate::task::sql::place_of(db, task)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    Ok(Root { place, is_told })
}

pub(crate) fn add_flow(db: &Db<'_>, run: Run, flow: &FlowId) -> Result<()> {
    let sql = format!("INSERT INTO to_cancel SELECT ?2, 0, seq, NULL, 0, ?3 FROM ({OF_FLOW})");
    db.execute(&sql, (flow, run.0, db.now)).map(drop)
}

/// Adds the children of `parent`, which is `depth` below `root`, and then a return to it. Says whether it has any.
/// The depth is bounded, since imported rows may form a cycle.
pub(crate) fn add_children(
    db: &Db<'_>,
    run: Run,
    parent: &Task,
    root: Root,
    depth: usize,
) -> Result<bool> {
    let children = "INSERT OR IGNORE INTO to_cancel SELECT ?1, ?2, seq, ?3, ?4, ?5 FROM task_runs INDEXED BY children_by_age WHERE parent_task_id = ?6";
    let parent_again = "INSERT OR IGNORE INTO to_cancel SELECT ?1, ?2, seq, ?3, ?4, ?5 FROM task_runs WHERE task_id = ?6";
    let add = |sql, step: usize| {
        db.execute(
            sql,
            (
                run.0,
                step as i64,
                root.place,
                root.is_told,
                db.now,
                &parent.task_id,
            ),
        )
    };
    let has_children = depth < limits::DEPTH && add(children, depth + 1)? > 0;
    if has_children && (depth == 0 || parent.gathers()) {
        add(parent_again, LAST_STEP - depth)?;
    }
    Ok(has_children)
}

/// Takes the next visit off the queue, with its task's place.
pub(crate) fn take_visit(db: &Db<'_>, run: Run) -> Result<Option<(i64, Visit)>> {
    let first = "SELECT step, task, root, is_root_told FROM to_cancel WHERE run = ?1 ORDER BY step, task LIMIT 1";
    let rows = db.map(first, [run.0], |row| {
        <(u32, i64, Option<i64>, bool)>::try_from(row)
    })?;
    let Some(&(step, task, root, is_told)) = rows.first() else {
        return Ok(None);
    };
    let remove = "DELETE FROM to_cancel WHERE run = ?1 AND step = ?2 AND task = ?3";
    db.execute(remove, (run.0, step, task))?;
    let visit = match (root, step as usize) {
        (None, _) => Visit::Own,
        (Some(place), depth @ ..=limits::DEPTH) => Visit::Descendant {
            root: Root { place, is_told },
            depth,
        },
        (Some(_), _) => Visit::Return,
    };
    Ok(Some((task, visit)))
}

pub(crate) fn is_cancelling(db: &Db<'_>) -> Result<bool> {
    db.exists("SELECT 1 FROM to_cancel", [])
}

/// Shows that the cancel has got further, by queuing its next visit anew.
pub(crate) fn note_headway(db: &Db<'_>, run: Run) -> Result<()> {
    let sql = "UPDATE to_cancel SET queued_at = ?2 WHERE (run, step, task) =
        (SELECT run, step, task FROM to_cancel WHERE run = ?1 ORDER BY step, task LIMIT 1)";
    db.execute(sql, (run.0, db.now)).map(drop)
}

/// A cancel that has got no further since `time`.
pub(crate) fn cancel_waiting_since(db: &Db<'_>, time: Timestamp) -> Result<Option<Run>> {
    let sql = "SELECT run FROM to_cancel GROUP BY run HAVING max(queued_at) <= ?1 LIMIT 1";
    Ok(db.value(sql, [time])?.map(Run))
}
