//! The stream of changes, what a search reads, and the tasks that a cancel has yet to reach.

use std::collections::HashSet;
use std::time::Duration;

use rusqlite::ToSql;
use serde_json::json;

use super::words::Wanted;
use super::{ChangeKind, Class, Search};
use crate::base::{FlowId, QuestionId, Result, TaskId, Timestamp};
use crate::db::{Db, stored_as_name};
use crate::limits;
use crate::task::sql::NAME;
use crate::task::{Cursor, Status, Task};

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
    db.execute(sql, [json!(tasks)]).map(drop)
}

/// What a flow is for, unless it only mirrors a task.
pub(super) fn goal_of(db: &Db<'_>, flow: &FlowId) -> Result<Option<String>> {
    let sql = "SELECT goal FROM flow_runs WHERE flow_id = ?1 AND mirrored_task_id IS NULL";
    db.value(sql, [flow])
}

/// The places of the newest `limit` tasks before `place` that may have what is wanted.
pub(super) fn candidates(db: &Db<'_>, wanted: &Wanted, place: i64, limit: u16) -> Result<Vec<i64>> {
    // Words have no quotes of their own.
    let quoted = |trigram: String| format!("\"{trigram}\"");
    let query = Vec::from_iter(wanted.trigrams().into_iter().map(quoted)).join(" ");
    let selection = if query.is_empty() {
        "?1 = ''"
    } else {
        "task_words MATCH ?1"
    };
    let sql = format!(
        "SELECT rowid FROM task_words WHERE {selection} AND rowid < ?2 ORDER BY rowid DESC LIMIT ?3"
    );
    db.values(&sql, (query, place, limit))
}

/// Those of `places` whose tasks have what is wanted. It reads the table behind the index, which is quicker.
pub(super) fn having_words(db: &Db<'_>, wanted: &Wanted, places: &[i64]) -> Result<HashSet<i64>> {
    let sql = "SELECT id, c0 FROM task_words_content WHERE id IN (SELECT value FROM json_each(?1))";
    let found = db.map(sql, [json!(places)], |row| {
        let has_all = wanted.is_in(row.get_ref(1)?.as_str()?);
        has_all.then(|| row.get(0)).transpose()
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// The places of some tasks whose ids start with `start`.
pub(super) fn with_id_like(db: &Db<'_>, start: &str) -> Result<Vec<i64>> {
    let sql = "SELECT seq FROM task_runs WHERE task_id >= ?1 AND task_id < ?1 || '~' LIMIT 1000";
    db.values(sql, [start])
}

/// One part of a search in SQL, with the index that has just the tasks for which it holds, by age.
struct Condition<'a> {
    sql: String,
    value: Option<&'a dyn ToSql>,
    index: Option<&'static str>,
}

/// All but the words and the times. The most selective comes last.
fn conditions(search: &Search) -> Vec<Condition<'_>> {
    let mut all = Vec::new();
    let mut add = |sql: &str, value, index| {
        let sql = sql.into();
        all.push(Condition { sql, value, index });
    };
    if let Some(Class::Is(status @ Status::Succeeded)) = &search.class {
        add(
            "status = ?",
            Some(status as &dyn ToSql),
            Some("tasks_by_status"),
        );
    }
    if let Some(runtime) = &search.runtime {
        add("runtime = ?", Some(runtime), Some("tasks_by_runtime"));
    }
    match &search.class {
        Some(Class::WentWrong) => add("went_wrong", None, Some("tasks_gone_wrong")),
        Some(Class::Blocked) => add("terminal_outcome = 'blocked'", None, Some("tasks_blocked")),
        Some(Class::Alert) => add("alert NOT NULL", None, Some("alerts_by_age")),
        Some(Class::Is(status)) => {
            add(
                "alert IS NULL AND terminal_outcome IS NOT 'blocked'",
                None,
                None,
            );
            if *status != Status::Succeeded {
                add("status = ?", Some(status), Some("tasks_by_status"));
            }
        }
        None => {}
    }
    if let Some(name) = &search.name {
        add(&format!("{NAME} = ?"), Some(name), None);
    }
    if let Some(job) = &search.job {
        add("source_id = ?", Some(job), Some("tasks_by_job"));
    }
    if let Some(parent) = &search.parent {
        add("parent_task_id = ?", Some(parent), Some("children_by_age"));
    }
    all
}

fn all_of(conditions: &[Condition<'_>]) -> String {
    let each = conditions.iter().map(|it| it.sql.as_str());
    Vec::from_iter(each.chain(["1"])).join(" AND ")
}

/// Work that takes less than this is not in `long_tasks`.
const SHORT: Duration = Duration::from_secs(100);

/// Up to `limit` candidates, the last to begin first, each with whether all but its words fit. It reaches only a short
/// way back before the search's span; see [`under_way_at`].
pub(super) fn in_order_of_time(
    db: &Db<'_>,
    search: &Search,
    limit: u16,
) -> Result<Vec<(Cursor, bool)>> {
    let mut others = conditions(search);
    let best = others.iter().rposition(|it| it.index.is_some());
    let best = Vec::from_iter(best.map(|at| others.remove(at)));
    let index = best
        .first()
        .and_then(|it| it.index)
        .unwrap_or("tasks_by_age");
    // A CASE reads no row that it need not.
    let sql = format!(
        "SELECT created_at, seq, CASE WHEN {} AND (created_at >= ? OR ifnull(ended_at >= ?, 1)) THEN 1 ELSE 0 END
         FROM task_runs INDEXED BY {index} WHERE {} AND created_at >= ? AND (created_at, seq) < (?, ?)
         ORDER BY created_at DESC, seq DESC LIMIT ?",
        all_of(&others),
        all_of(&best),
    );
    let from = search.from.unwrap_or(Timestamp::from_millis(i64::MIN));
    let until = Cursor {
        created_at: search.until.unwrap_or(Timestamp::from_millis(i64::MAX)),
        seq: i64::MIN,
    };
    let (earliest, top) = (from - SHORT, search.after.unwrap_or(until).min(until));
    let values = (others.iter().filter_map(|it| it.value))
        .chain([&from as &dyn ToSql; 2])
        .chain(best.iter().filter_map(|it| it.value))
        .chain([&earliest as &dyn ToSql, &top.created_at, &top.seq, &limit]);
    db.map(&sql, rusqlite::params_from_iter(values), |row| {
        Ok((cursor(row)?, row.get(2)?))
    })
}

fn cursor(row: &rusqlite::Row<'_>) -> rusqlite::Result<Cursor> {
    Ok(Cursor {
        created_at: row.get(0)?,
        seq: row.get(1)?,
    })
}

/// The places of the tasks that were under way at `moment`, and had been for more than a short time.
pub(super) fn under_way_at(db: &Db<'_>, moment: Timestamp) -> Result<Vec<i64>> {
    let sql = "WITH RECURSIVE lengths (digits, longest) AS (
                   SELECT 6, 1000000 UNION ALL SELECT digits + 1, longest * 10 FROM lengths WHERE digits < 18)
               SELECT seq FROM lengths CROSS JOIN task_runs INDEXED BY long_tasks
                   WHERE ended_at - created_at >= 100000 AND length(ended_at - created_at) = digits
                   AND created_at > ?1 - longest AND created_at < ?2 AND ended_at >= ?1
               UNION ALL SELECT seq FROM task_runs INDEXED BY tasks_by_status
                   WHERE status IN ('queued', 'running') AND created_at < ?2";
    db.values(sql, (moment, moment - SHORT))
}

/// Those of `places` of which all but the words fit.
pub(super) fn fitting(db: &Db<'_>, search: &Search, places: &[i64]) -> Result<Vec<Cursor>> {
    let (conditions, places) = (conditions(search), json!(places));
    let sql = format!(
        "SELECT created_at, seq FROM task_runs NOT INDEXED WHERE {} AND ifnull(ended_at >= ?, 1)
         AND ifnull(created_at < ?, 1) AND seq IN (SELECT value FROM json_each(?))",
        all_of(&conditions)
    );
    let values = (conditions.iter().filter_map(|it| it.value)).chain([
        &search.from as &dyn ToSql,
        &search.until,
        &places,
    ]);
    db.map(&sql, rusqlite::params_from_iter(values), cursor)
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
    let place =
        crate::task::sql::place_of(db, task)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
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

/// Shows that the cancel has got further, by queuing its next visit anew.
pub(super) fn note_headway(db: &Db<'_>, run: Run) -> Result<()> {
    let sql = "UPDATE to_cancel SET queued_at = ?2 WHERE (run, step, task) =
        (SELECT run, step, task FROM to_cancel WHERE run = ?1 ORDER BY step, task LIMIT 1)";
    db.execute(sql, (run.0, db.now)).map(drop)
}

/// A cancel that has got no further since `time`.
pub(super) fn cancel_waiting_since(db: &Db<'_>, time: Timestamp) -> Result<Option<Run>> {
    let sql = "SELECT run FROM to_cancel GROUP BY run HAVING max(queued_at) <= ?1 LIMIT 1";
    Ok(db.value(sql, [time])?.map(Run))
}

/// Returns those that were open.
pub(super) fn withdraw_questions(db: &Db<'_>, task: &TaskId) -> Result<Vec<QuestionId>> {
    let sql = "UPDATE questions SET status = 'withdrawn', reason = 'task_ended', closed_at = ?2
        WHERE task_id = ?1 AND status = 'open' RETURNING question_id";
    db.values(sql, (task, db.now))
}
