//! The tasks that a caller names: by a lookup, or by a filter.

use std::cmp::Reverse;

use rusqlite::ToSql;

use crate::base::{Error, Result, Timestamp};
use crate::db::Db;
use crate::phrase;
use crate::reach::TokenScope;
use crate::route::SessionKey;
use crate::task::{Cursor, Filter, Lookup, Status, StatusFilter, Task};
use crate::text::quoted;

const DEFAULT_PAGE: usize = 100;

pub(crate) const MAX_PAGE: usize = 1000;

/// A page of long texts ends early, so that listing stays small in memory.
pub(crate) const MAX_PAGE_TEXT: usize = 2 << 20;

/// Enough to list the candidates, and for a scope to find its own among others'.
const MAX_CANDIDATES: u32 = 100;

const MAX_LISTED: usize = 10;

pub(crate) fn find(db: &Db<'_>, lookup: &Lookup) -> Result<Task> {
    resolve(db, lookup, |mut of_session| {
        of_session.truncate(1);
        of_session
    })
}

/// As [`find`], but a session key or a job picks its active task.
pub(crate) fn find_active(db: &Db<'_>, lookup: &Lookup) -> Result<Task> {
    resolve(db, lookup, |of_session| {
        let (active, mut ended): (Vec<_>, Vec<_>) =
            of_session.into_iter().partition(|task| task.is_active());
        ended.truncate(1);
        if active.is_empty() { ended } else { active }
    })
}

fn resolve(db: &Db<'_>, lookup: &Lookup, pick: impl Fn(Vec<Task>) -> Vec<Task>) -> Result<Task> {
    let visible = |tasks: Vec<Task>| {
        tasks
            .into_iter()
            .filter(|task| lookup.allows(task) && db.sees(task))
            .collect::<Vec<_>>()
    };
    let id = lookup.text.to_ascii_lowercase();
    let mut found = visible(db.row("WHERE task_id = ?1", [&id])?.into_iter().collect());
    if found.is_empty() {
        found = visible(db.rows("WHERE run_id = ?1 LIMIT ?2", (&lookup.text, MAX_CANDIDATES))?);
    }
    if found.is_empty()
        && let Ok(key) = lookup.text.parse()
    {
        found = pick(visible(of_session(db, &key)?));
    }
    if found.is_empty() {
        let newest = "INDEXED BY tasks_by_job WHERE source_id = ?1 ORDER BY created_at DESC, seq DESC LIMIT ?2";
        found = pick(visible(db.rows(newest, (&lookup.text, MAX_CANDIDATES))?));
    }
    if found.is_empty() && !id.is_empty() {
        found = visible(db.rows(
            "WHERE task_id > ?1 AND task_id < ?1 || '~' LIMIT ?2",
            (&id, MAX_CANDIDATES),
        )?);
    }
    // A worker must not be able to make another's run id ambiguous.
    if found.iter().any(|task| task.made_by == db.maker()) {
        found.retain(|task| task.made_by == db.maker());
    }
    if found.len() > 1 {
        return Err(Error::Ambiguous(
            found
                .into_iter()
                .take(MAX_LISTED)
                .map(|task| task.task_id)
                .collect(),
        ));
    }
    found.pop().ok_or_else(|| {
        Error::NotFound(phrase!("stored-no-such-task", name = quoted(&lookup.text)).into())
    })
}

/// The session's active tasks and its latest others, newest first.
fn of_session(db: &Db<'_>, key: &SessionKey) -> Result<Vec<Task>> {
    let mut tasks: Vec<Task> = Vec::new();
    for clause in [
        "WHERE owner_key = ?1 ORDER BY created_at DESC, seq DESC LIMIT 1",
        "WHERE child_session_key = ?1 ORDER BY created_at DESC, seq DESC LIMIT 1",
        "WHERE requester_session_key = ?1 AND requester_session_key <> owner_key ORDER BY created_at DESC, seq DESC LIMIT 1",
        "INDEXED BY tasks_by_status WHERE status IN ('queued', 'running')
         AND ?1 IN (owner_key, child_session_key, requester_session_key)",
    ] {
        let found: Vec<Task> = db.rows(clause, [key])?;
        let unseen: Vec<_> = found
            .into_iter()
            .filter(|new| tasks.iter().all(|old| old.task_id != new.task_id))
            .collect();
        tasks.extend(unseen);
    }
    tasks.sort_by_key(|task| Reverse(task.created_at));
    Ok(tasks)
}

/// Gives `take` the tasks of one page, and says where the next starts.
#[inline(never)] // A caller that is compiled for size would slow it down.
pub(crate) fn page(
    db: &Db<'_>,
    filter: &Filter,
    take: &mut dyn FnMut(Task) -> Result<()>,
) -> Result<Option<Cursor>> {
    let limit = filter.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    let (mut taken, mut text, mut last, mut next) = (0, 0, None, None);
    let mut on_row = |task: Task, seq| {
        if !db.sees(&task) {
            return Ok(true);
        }
        if taken == limit || text > MAX_PAGE_TEXT {
            next = last;
            return Ok(false);
        }
        (taken, text) = (taken + 1, text + task.bytes_of_text());
        last = Some(Cursor {
            created_at: task.created_at,
            seq,
        });
        take(task).map(|()| true)
    };
    selecting(db, filter, |clause, values| {
        db.walk(clause, values, &mut on_row)
    })?;
    Ok(next)
}

/// Where [`page`] would end if it had [`MAX_PAGE`] tasks, and passed over none. Few filters need more than an index for it.
pub(crate) fn end_of_full_page(db: &Db<'_>, filter: &Filter) -> Result<Option<Cursor>> {
    let mut ends = selecting(db, filter, |clause, values| {
        let sql =
            format!("SELECT created_at, seq FROM task_runs {clause} LIMIT 1 OFFSET {MAX_PAGE} - 1");
        db.map(&sql, values, |row| {
            Ok(<(Timestamp, i64)>::try_from(row).ok())
        })
    })?;
    let end = ends.pop().flatten();
    Ok(end.map(|(created_at, seq)| Cursor { created_at, seq }))
}

/// Gives `query` the clause that selects what `filter` asks for, newest first, and its values.
fn selecting<T>(
    db: &Db<'_>,
    filter: &Filter,
    query: impl FnOnce(&str, &[&dyn ToSql]) -> Result<T>,
) -> Result<T> {
    let parent = filter
        .parent_task_id
        .as_deref()
        .map(|parent| find(db, &parent.into()))
        .transpose()?;
    let mut conditions = vec!["1"];
    let mut values: Vec<&dyn ToSql> = Vec::new();
    // The most selective filter comes last, and its index is the one that is used.
    let mut index = "tasks_by_age";
    if let Some(runtime) = &filter.runtime {
        conditions.push("runtime = ?");
        values.push(runtime);
        index = "tasks_by_runtime";
    }
    match &filter.status {
        Some(StatusFilter::Is(status)) => {
            conditions.push("status = ?");
            values.push(status);
            if *status != Status::Succeeded || filter.runtime.is_none() {
                index = "tasks_by_status";
            }
        }
        Some(StatusFilter::Blocked) => {
            conditions.push("terminal_outcome = 'blocked'");
            index = "tasks_blocked";
        }
        None => {}
    }
    if let Some(worker) = db.token.filter(|token| token.scope == TokenScope::Worker) {
        values.push(&worker.name);
        if db.exists("SELECT 1 FROM task_runs WHERE worker = ?1", [&worker.name])? {
            conditions.push("seq IN (SELECT seq FROM task_runs WHERE made_by = ? UNION ALL SELECT seq FROM task_runs WHERE worker = ?)");
            values.push(&worker.name);
        } else {
            conditions.push("made_by = ?");
            index = "tasks_by_maker";
        }
    }
    if let Some(user) = &filter.requester_user_id {
        conditions.push("requester_user_id = ?");
        values.push(user);
        index = "tasks_by_user";
    }
    if let Some(job) = &filter.job {
        conditions.push("source_id = ?");
        values.push(job);
        index = "tasks_by_job";
    }
    if let Some(parent) = &parent {
        conditions.push("parent_task_id = ?");
        values.push(&parent.task_id);
        index = "children_by_age";
    }
    if let Some(key) = &filter.session_key {
        // Other sessions' tasks are passed over in the index, without being read.
        conditions.push(
            "seq IN (SELECT seq FROM task_runs WHERE owner_key = ?
             UNION ALL SELECT seq FROM task_runs WHERE child_session_key = ?
             UNION ALL SELECT seq FROM task_runs WHERE requester_session_key = ? AND requester_session_key <> owner_key)",
        );
        values.extend([key as &dyn ToSql; 3]);
    }
    if let Some(cursor) = &filter.cursor {
        conditions.push("(created_at, seq) < (?, ?)");
        values.extend([&cursor.created_at as &dyn ToSql, &cursor.seq]);
    }
    let conditions = conditions.join(" AND ");
    let clause =
        format!("INDEXED BY {index} WHERE {conditions} ORDER BY created_at DESC, seq DESC");
    query(&clause, &values)
}
