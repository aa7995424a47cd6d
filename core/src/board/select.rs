use std::cmp::Reverse;
use std::collections::HashSet;

use rusqlite::params;

use super::{AgentCounts, Board, Snapshot};
use crate::store::Db;
use crate::task::{Scope, Summary};
use crate::{Result, RuntimeKind, Task, flow};

const ROWS: usize = 5;
const MAX_FLOWS: usize = 3;
/// Read from each index at most, so that a busy hour costs a bounded amount.
const MAX_READ: u16 = 200;

/// The scope's active, undelivered and recent tasks in board order, and whether there may be more.
pub(super) fn visible(db: &Db<'_>, scope: &Scope) -> Result<(Vec<Task>, bool)> {
    let route_room = scope
        .conversation
        .as_ref()
        .map(|(target, _)| target.room().to_string());
    let (mut tasks, mut seen, mut truncated) = (Vec::new(), HashSet::new(), false);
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
        let found: Vec<i64> =
            db.values(&sql, params![room, db.now - db.settings.recent, MAX_READ])?;
        truncated |= found.len() == usize::from(MAX_READ);
        seen.extend(found);
    }
    let mut newest_first: Vec<i64> = seen.into_iter().collect();
    newest_first.sort_by_key(|&seq| Reverse(seq));
    for seq in newest_first {
        tasks.extend(
            db.rows::<Task>("WHERE seq = ?1", [seq])?
                .into_iter()
                .filter(|task| scope.shows(task)),
        );
    }
    tasks.sort_by_key(|task| {
        (
            !task.status.is_active(),
            !task.is_undelivered(),
            Reverse(task.ended_at.unwrap_or(task.created_at)),
        )
    });
    Ok((tasks, truncated))
}

fn count_active(tasks: &[Task]) -> usize {
    tasks.iter().filter(|task| task.status.is_active()).count()
}

fn agent_counts(db: &Db<'_>, scope: &Scope) -> Result<AgentCounts> {
    let Summary { active, total, .. } = Summary::load(db, Some(&scope.session.agent()))?;
    Ok(AgentCounts { active, total })
}

pub(super) fn board(db: &Db<'_>, scope: &Scope, offset: usize) -> Result<Board> {
    let (mut tasks, truncated) = visible(db, scope)?;
    let active = count_active(&tasks);
    let mut jobs = HashSet::new();
    tasks.retain(|task| {
        task.runtime != RuntimeKind::Cron
            || task
                .source_id
                .clone()
                .is_none_or(|job| jobs.insert((job, task.host.clone())))
    });
    let mut flows = flow::waiting(db)?;
    flows.retain(|flow| scope.covers(flow.owner_key.as_ref(), flow.requester_origin.as_ref()));
    flows.truncate(MAX_FLOWS);
    // The rows may have shrunk since the More button was drawn.
    let offset = if offset < tasks.len() { offset } else { 0 };
    Ok(Board {
        agent: (tasks.is_empty() && flows.is_empty())
            .then(|| agent_counts(db, scope))
            .transpose()?,
        more: tasks.len().saturating_sub(offset + ROWS),
        tasks: tasks.into_iter().skip(offset).take(ROWS).collect(),
        offset,
        active,
        truncated,
        flows,
    })
}

pub(super) fn snapshot(db: &Db<'_>, scope: &Scope) -> Result<Snapshot> {
    let (mut tasks, _) = visible(db, scope)?;
    let active = count_active(&tasks);
    if active == 0 {
        tasks.retain(|task| task.ended_at >= Some(db.now - db.settings.recent));
        tasks.sort_by_key(|task| (!task.status.is_failure(), Reverse(task.ended_at)));
    }
    let recent_failures = tasks
        .iter()
        .filter(|task| active == 0 && task.status.is_failure())
        .count();
    let focus = tasks.into_iter().next();
    Ok(Snapshot {
        active,
        recent_failures,
        agent: focus
            .is_none()
            .then(|| agent_counts(db, scope))
            .transpose()?,
        focus,
    })
}
