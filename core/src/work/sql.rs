//! The stream of changes, the index that a search reads, and the tasks that a cancel has yet to reach.

use super::ChangeKind;
use super::search::Wanted;
use crate::base::{FlowId, QuestionId, Result, TaskId, Timestamp};
use crate::db::{Db, stored_as_name};
use crate::limits;
use crate::task::Task;

stored_as_name!(ChangeKind);

/// A change, and the place of its task.
pub(crate) type Row = (i64, ChangeKind, i64);

/// The number of the latest change that has been pruned.
pub(super) fn last_pruned(db: &Db<'_>) -> Result<i64> {
    Ok(db
        .value("SELECT seq FROM changes WHERE task = 0", [])?
        .unwrap_or(0))
}

/// The first `limit` changes after `seq`, to any task or to one.
pub(super) fn changes_after(
    db: &Db<'_>,
    seq: i64,
    task: Option<&TaskId>,
    limit: u16,
) -> Result<Vec<Row>> {
    let which = match task {
        Some(_) => "task = (SELECT seq FROM task_runs WHERE task_id = ?3)",
        None => "+task <> 0 AND ?3 IS NULL",
    };
    let sql = format!(
        "SELECT seq, kind, task FROM changes WHERE seq > ?1 AND {which} ORDER BY seq LIMIT ?2"
    );
    db.map(&sql, (seq, limit, task), |row| row.try_into())
}

/// The tasks that have changed after `seq`.
pub(super) fn tasks_after(db: &Db<'_>, seq: i64) -> Result<Vec<TaskId>> {
    db.values("SELECT task_id FROM changes CROSS JOIN task_runs ON task_runs.seq = changes.task WHERE changes.seq > ?1", [seq])
}

/// The places of the last `limit` tasks to end.
pub(super) fn endings(db: &Db<'_>, limit: u16) -> Result<Vec<i64>> {
    db.values(
        "SELECT task FROM changes WHERE kind = 'ended' ORDER BY seq DESC LIMIT ?1",
        [limit],
    )
}

/// The last change that is in the index.
pub(super) fn indexed_to(db: &Db<'_>) -> Result<i64> {
    Ok(db
        .value("SELECT seq FROM search_position", [])?
        .unwrap_or(0))
}

pub(super) fn mark_indexed_to(db: &Db<'_>, position: i64) -> Result<()> {
    db.execute("UPDATE search_position SET seq = ?1", [position])
        .map(drop)
}

/// Each task's place, with its words. It is one statement, since the index is written out after each.
pub(super) fn put_words(db: &Db<'_>, tasks: &[(i64, String)]) -> Result<()> {
    let sql =
        "REPLACE INTO task_words (rowid, words) SELECT value ->> 0, value ->> 1 FROM json_each(?1)";
    db.execute(sql, [serde_json::json!(tasks)]).map(drop)
}

/// The places of the newest `limit` tasks before `place` that may have what is wanted, each with whether it has.
pub(super) fn candidates(
    db: &Db<'_>,
    wanted: &Wanted,
    place: i64,
    limit: u16,
) -> Result<Vec<(i64, bool)>> {
    let quoted = |trigram: String| format!("\"{}\"", trigram.replace('"', "\"\""));
    let query = Vec::from_iter(wanted.trigrams().into_iter().map(quoted)).join(" ");
    let selection = if query.is_empty() {
        "?1 = ''"
    } else {
        "task_words MATCH ?1"
    };
    let sql = format!(
        "SELECT rowid, words FROM task_words WHERE {selection} AND rowid < ?2 ORDER BY rowid DESC LIMIT ?3"
    );
    db.map(&sql, (query, place, limit), |row| {
        Ok((row.get(0)?, wanted.is_in(&row.get::<_, String>(1)?)))
    })
}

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

pub(super) fn root_of_cancel(db: &Db<'_>, task: &TaskId, is_told: bool) -> Result<Root> {
    let place = db.value("SELECT seq FROM task_runs WHERE task_id = ?1", [task])?;
    let place = place.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
    Ok(Root { place, is_told })
}

pub(super) fn add_flow(db: &Db<'_>, run: Run, flow: &FlowId) -> Result<()> {
    let sql = "INSERT INTO to_cancel SELECT ?1, 0, seq, NULL, 0, ?3 FROM task_runs INDEXED BY tasks_by_flow WHERE parent_flow_id = ?2";
    db.execute(sql, (run.0, flow, db.now)).map(drop)
}

/// Adds the children of `parent`, which is `depth` below `root`, and then a return to it. Says whether it has any.
/// The depth is bounded, since imported rows may form a cycle.
pub(super) fn add_children(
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
pub(super) fn take_visit(db: &Db<'_>, run: Run) -> Result<Option<(i64, Visit)>> {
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

pub(super) fn is_cancelling(db: &Db<'_>) -> Result<bool> {
    db.exists("SELECT 1 FROM to_cancel", [])
}

/// A cancel that has had a visit waiting since `time`.
pub(super) fn cancel_waiting_since(db: &Db<'_>, time: Timestamp) -> Result<Option<Run>> {
    let sql = "SELECT run FROM to_cancel WHERE queued_at <= ?1 LIMIT 1";
    Ok(db.value(sql, [time])?.map(Run))
}

/// Returns those that were open.
pub(super) fn withdraw_questions(db: &Db<'_>, task: &TaskId) -> Result<Vec<QuestionId>> {
    let sql = "UPDATE questions SET status = 'withdrawn', reason = 'task_ended', closed_at = ?2
        WHERE task_id = ?1 AND status = 'open' RETURNING question_id";
    db.values(sql, (task, db.now))
}
