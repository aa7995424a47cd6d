//! `task_runs`: finding tasks. Each query names its index, so that no read scans history.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rusqlite::{ToSql, params};

use super::db::{Db, Unreadable};
use crate::model::clock::millis;
use crate::model::text::quoted;
use crate::model::{
    Cursor, Error, Filter, Lookup, Page, Result, Scope, SessionKey, Status, StatusFilter, Target,
    Task, TaskId, Timestamp,
};
use crate::phrase;

const DEFAULT_PAGE: usize = 100;

const MAX_PAGE: usize = 1000;

/// A page of long texts ends early, so that listing stays small in memory.
const MAX_PAGE_TEXT: usize = 2 << 20;

/// Enough to list the candidates, and for a scope to find its own among others'.
const MAX_CANDIDATES: u32 = 100;

const MAX_LISTED: usize = 10;

/// Read from each index at most, so that a busy hour costs a bounded amount.
const MAX_READ: u16 = 200;

pub(crate) fn find(db: &Db<'_>, lookup: &Lookup) -> Result<Task> {
    resolve(db, lookup, |mut of_session| {
        of_session.truncate(1);
        of_session
    })
}

/// As [`find`], but a session key or a job picks its active task.
pub(crate) fn find_active(db: &Db<'_>, lookup: &Lookup) -> Result<Task> {
    resolve(db, lookup, |of_session| {
        let (active, mut ended): (Vec<_>, Vec<_>) = of_session
            .into_iter()
            .partition(|task| task.status.is_active());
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
    if let (true, Ok(key)) = (found.is_empty(), lookup.text.parse()) {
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

pub(crate) fn page(db: &Db<'_>, filter: &Filter) -> Result<Page> {
    page_among(db, filter, None)
}

/// With `places`, of the tasks there alone, in the order in which they were recorded.
pub(crate) fn page_among(db: &Db<'_>, filter: &Filter, places: Option<&[i64]>) -> Result<Page> {
    let places = places.map(|places| serde_json::json!(places));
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
    if let Some(worker) = db.token.filter(|token| token.agent().is_none()) {
        conditions.push("made_by = ?");
        values.push(&worker.name);
        index = "tasks_by_maker";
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
    values.extend(places.iter().map(|places| places as &dyn ToSql));
    let clause = match places {
        Some(_) => format!(
            "NOT INDEXED WHERE {conditions} AND seq IN (SELECT value FROM json_each(?)) ORDER BY seq DESC"
        ),
        None => format!("INDEXED BY {index} WHERE {conditions} ORDER BY created_at DESC, seq DESC"),
    };
    let limit = filter.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    let (mut page, mut text, mut last) = (Page::default(), 0, None);
    db.walk(&clause, &values[..], |task: Task, seq| {
        if !db.sees(&task) {
            return Ok(true);
        }
        if page.tasks.len() == limit || text > MAX_PAGE_TEXT {
            page.next_cursor = last;
            return Ok(false);
        }
        let optional = [
            &task.terminal_summary,
            &task.error,
            &task.progress_summary,
            &task.log_tail,
        ];
        text += task.task.len()
            + optional
                .into_iter()
                .flatten()
                .map(|text| text.len())
                .sum::<usize>();
        last = Some(Cursor {
            created_at: task.created_at,
            seq,
        });
        page.tasks.push(task);
        Ok(true)
    })?;
    Ok(page)
}

/// The scope's active, undelivered and recent tasks, newest first, and whether there may be more.
pub(crate) fn visible(db: &Db<'_>, scope: &Scope) -> Result<(Vec<Task>, bool)> {
    let route_room = scope
        .conversation
        .as_ref()
        .map(|(target, _)| target.room().to_string());
    let mut lists = Vec::new();
    for (index, column, room) in [
        ("board_by_owner", "owner_room", Some(scope.session.room())),
        (
            "board_by_child",
            "child_session_key",
            Some(scope.session.as_str()),
        ),
        ("board_by_route", "route_room", route_room.as_deref()),
    ] {
        let sql = format!(
            "SELECT seq FROM task_runs INDEXED BY {index} WHERE {column} = ?1 AND board_rank >= ?2
             ORDER BY board_rank DESC, seq DESC LIMIT ?3"
        );
        lists.push(db.values(&sql, params![room, db.now - db.settings.recent, MAX_READ])?);
    }
    let (mut tasks, truncated) = merged(db, lists)?;
    tasks.retain(|task| scope.shows(task));
    Ok((tasks, truncated))
}

/// As [`visible`], of every chat.
pub(crate) fn visible_anywhere(db: &Db<'_>) -> Result<(Vec<Task>, bool)> {
    let lists = [
        "tasks_by_status WHERE status = 'queued' ORDER BY created_at DESC LIMIT ?1",
        "tasks_by_status WHERE status = 'running' ORDER BY created_at DESC LIMIT ?1",
        "tasks_troubled WHERE troubled AND NOT at_work AND undelivered ORDER BY created_at DESC LIMIT ?1",
    ];
    let select = |rows| format!("SELECT seq FROM task_runs INDEXED BY {rows}");
    let mut lists =
        Result::<Vec<_>>::from_iter(lists.map(|rows| db.values(&select(rows), [MAX_READ])))?;
    // A task is kept for `retention` after its end, so this index is in the order of their ends.
    let recent = "tasks_prunable WHERE NOT active AND NOT undelivered AND cleanup_after >= ?2 + ?3 AND ended_at >= ?2
                  ORDER BY cleanup_after DESC LIMIT ?1";
    let (since, kept) = (db.now - db.settings.recent, millis(db.settings.retention));
    lists.push(db.values(&select(recent), (MAX_READ, since, kept))?);
    merged(db, lists)
}

/// As [`visible`], of a task's children.
pub(crate) fn children(db: &Db<'_>, parent: &TaskId) -> Result<(Vec<Task>, bool)> {
    let sql = "SELECT seq FROM task_runs INDEXED BY tasks_by_parent WHERE parent_task_id = ?1 AND active = ?2
               ORDER BY seq DESC LIMIT ?3";
    let lists = [true, false].map(|is_active| db.values(sql, (parent, is_active, MAX_READ)));
    merged(db, Result::from_iter(lists)?)
}

fn merged(db: &Db<'_>, lists: Vec<Vec<i64>>) -> Result<(Vec<Task>, bool)> {
    let truncated = lists.iter().any(|list| list.len() == usize::from(MAX_READ));
    let places = BTreeSet::from_iter(lists.into_iter().flatten());
    Ok((at(db, places.into_iter().rev())?, truncated))
}

/// The places of the active tasks, for [`at`].
pub(crate) fn active(db: &Db<'_>) -> Result<Vec<i64>> {
    db.values(
        "SELECT seq FROM task_runs WHERE status IN ('queued', 'running')",
        [],
    )
}

/// The places of the tasks that were under way at `moment`: of `limit` that still are, and of those in `ended`.
pub(crate) fn under_way_at(
    db: &Db<'_>,
    moment: Timestamp,
    ended: &[i64],
    limit: u16,
) -> Result<Vec<i64>> {
    let sql = "SELECT seq FROM (SELECT seq FROM task_runs INDEXED BY tasks_by_status
                   WHERE status IN ('queued', 'running') AND created_at < ?1 LIMIT ?3)
               UNION ALL SELECT seq FROM task_runs NOT INDEXED
                   WHERE seq IN (SELECT value FROM json_each(?2)) AND created_at < ?1 AND ended_at >= ?1";
    db.values(sql, (moment, serde_json::json!(ended), limit))
}

pub(crate) fn at(db: &Db<'_>, places: impl IntoIterator<Item = i64>) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for seq in places {
        tasks.extend(super::tasks::at(db, seq)?);
    }
    tasks.retain(|task| db.sees(task));
    Ok(tasks)
}

/// The oldest `limit` of the undelivered tasks that are `wanted`.
pub(crate) fn undelivered(
    db: &Db<'_>,
    limit: usize,
    wanted: impl Fn(&Task) -> bool,
) -> Result<Vec<Task>> {
    let (clause, mut found) = (
        "INDEXED BY tasks_troubled WHERE troubled AND NOT at_work AND undelivered ORDER BY created_at",
        Vec::new(),
    );
    db.walk(clause, [], |task, _| {
        found.extend(Some(task).filter(&wanted));
        Ok(found.len() < limit)
    })?;
    Ok(found)
}

pub(crate) fn routed_to(db: &Db<'_>, chat: &Target) -> Result<Vec<Task>> {
    db.rows("WHERE route_room = ?1", [chat])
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
