//! The index of words, and what a search reads.

use std::time::Duration;

use rusqlite::ToSql;
use serde_json::json;

use crate::base::{Result, Timestamp};
use crate::db::Db;
use crate::task::sql::NAME;
use crate::task::{Cursor, Status};
use crate::work::words::Wanted;
use crate::work::{Class, Search};

/// The last change that is in the index.
pub(crate) fn indexed_to(db: &Db<'_>) -> Result<i64> {
    Ok(db
        .value("SELECT seq FROM search_position", [])?
        .unwrap_or(0))
}

pub(crate) fn mark_indexed_to(db: &Db<'_>, position: i64) -> Result<()> {
    db.execute("UPDATE search_position SET seq = ?1", [position])
        .map(drop)
}

/// Each task's place, with its words. It is one statement, since the index is written out after each.
pub(crate) fn put_words(db: &Db<'_>, tasks: &[(i64, String)]) -> Result<()> {
    let sql =
        "REPLACE INTO task_words (rowid, words) SELECT value ->> 0, value ->> 1 FROM json_each(?1)";
    db.execute(sql, [json!(tasks)]).map(drop)
}

/// The texts that the task at `place` is found by, each as `turn` makes it. A flow that only mirrors it adds none.
pub(crate) fn texts_of(
    db: &Db<'_>,
    place: i64,
    turn: fn(&str) -> String,
) -> Result<Option<Vec<String>>> {
    let sql = "SELECT label, (SELECT goal FROM flow_runs WHERE flow_id = parent_flow_id AND mirrored_task_id IS NULL),
               source_id, run_id, host, cause, error, terminal_summary, task FROM task_runs WHERE seq = ?1";
    let mut rows = db.map(sql, [place], |row| {
        let columns = 0..row.as_ref().column_count();
        let texts = columns.filter_map(|at| row.get_ref(at).ok()?.as_str().ok());
        Ok(texts.map(turn).collect())
    })?;
    Ok(rows.pop())
}

/// The places of the newest `limit` tasks before `place` that may have what is wanted.
pub(crate) fn candidates(db: &Db<'_>, wanted: &Wanted, place: i64, limit: u16) -> Result<Vec<i64>> {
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
pub(crate) fn having_words(db: &Db<'_>, wanted: &Wanted, places: &[i64]) -> Result<Vec<i64>> {
    // With `IN`, SQLite would first build an index of the places.
    let sql = "SELECT value, c0 FROM json_each(?1) CROSS JOIN task_words_content AS words ON words.id = value";
    let found = db.map(sql, [json!(places)], |row| {
        let has_all = wanted.is_in(row.get_ref(1)?.as_str()?);
        has_all.then(|| row.get(0)).transpose()
    })?;
    Ok(found.into_iter().flatten().collect())
}

/// The places of some tasks whose ids start with `start`.
pub(crate) fn with_id_like(db: &Db<'_>, start: &str) -> Result<Vec<i64>> {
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
pub(crate) fn in_order_of_time(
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
pub(crate) fn under_way_at(db: &Db<'_>, moment: Timestamp) -> Result<Vec<i64>> {
    // A partial index is used only by a query that has its bound written out.
    let short = SHORT.as_millis();
    let sql = format!("WITH RECURSIVE lengths (digits, longest) AS (
                   SELECT 6, 1000000 UNION ALL SELECT digits + 1, longest * 10 FROM lengths WHERE digits < 18)
               SELECT seq FROM lengths CROSS JOIN task_runs INDEXED BY long_tasks
                   WHERE ended_at - created_at >= {short} AND length(ended_at - created_at) = digits
                   AND created_at > ?1 - longest AND created_at < ?2 AND ended_at >= ?1
               UNION ALL SELECT seq FROM task_runs INDEXED BY tasks_by_status
                   WHERE status IN ('queued', 'running') AND created_at < ?2");
    db.values(&sql, (moment, moment - SHORT))
}

/// Those of `places` of which all but the words fit.
pub(crate) fn fitting(db: &Db<'_>, search: &Search, places: &[i64]) -> Result<Vec<Cursor>> {
    let (conditions, places) = (conditions(search), json!(places));
    let sql = format!(
        "SELECT created_at, seq FROM json_each(?) CROSS JOIN task_runs NOT INDEXED ON seq = value
         WHERE {} AND ifnull(ended_at >= ?, 1) AND ifnull(created_at < ?, 1)",
        all_of(&conditions)
    );
    let values = std::iter::once(&places as &dyn ToSql)
        .chain(conditions.iter().filter_map(|it| it.value))
        .chain([&search.from as &dyn ToSql, &search.until]);
    db.map(&sql, rusqlite::params_from_iter(values), cursor)
}
