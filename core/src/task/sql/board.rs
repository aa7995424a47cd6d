//! The tasks that a board shows.

use std::collections::BTreeSet;

use rusqlite::params;
use serde_json::json;

use crate::base::{Result, TaskId, UserId, millis};
use crate::db::Db;
use crate::task::{Scope, Task};

/// Read from each index at most, so that a busy hour costs a bounded amount.
const MAX_READ: u16 = 200;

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

/// As [`visible`], among the newest tasks that `user` asked for in any chat.
pub(crate) fn visible_of(db: &Db<'_>, user: &UserId) -> Result<(Vec<Task>, bool)> {
    let sql = "SELECT seq FROM (SELECT seq, board_rank FROM task_runs INDEXED BY tasks_by_user
               WHERE requester_user_id = ?1 ORDER BY created_at DESC LIMIT ?3) WHERE board_rank >= ?2";
    let places = db.values(sql, (user, db.now - db.settings.recent, MAX_READ))?;
    merged(db, vec![places])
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
    let clause = "NOT INDEXED WHERE seq IN (SELECT value FROM json_each(?1)) ORDER BY seq DESC";
    let mut tasks: Vec<Task> = db.rows(clause, [json!(places)])?;
    tasks.retain(|task| db.sees(task));
    Ok((tasks, truncated))
}
