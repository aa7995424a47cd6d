//! A task's ancestors and descendants, and a parent's count of its children.

use std::collections::HashSet;

use super::get;
use crate::base::{Result, TaskId};
use crate::db::Db;
use crate::limits;
use crate::task::{Children, Task, rules};

/// The parent first. Walks are bounded, since imported rows may form a cycle.
pub(crate) fn ancestors(db: &Db<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut ancestors: Vec<Task> = Vec::new();
    while ancestors.len() < limits::DEPTH
        && let Some(id) = &ancestors.last().unwrap_or(task).parent_task_id
        && let Some(parent) = get(db, id)?
    {
        ancestors.push(parent);
    }
    Ok(ancestors)
}

/// Oldest first. Of those that were cancelled with it, there are only as many as a notice could name.
fn descendants(db: &Db<'_>, task: &Task) -> Result<Vec<Task>> {
    const WENT_WITH_IT: &str = "ifnull(status = 'cancelled' AND ended_at >= ?2, 0)";
    // Most have none, and the walk below is costly even then.
    let any_child = "SELECT 1 FROM task_runs INDEXED BY children_by_age WHERE parent_task_id = ?1";
    if !db.exists(any_child, [&task.task_id])? {
        return Ok(Vec::new());
    }
    let below = "INDEXED BY children_by_age WHERE task_id <> ?1 AND parent_task_id IN (
                 WITH RECURSIVE parents (id) AS (SELECT ?1 UNION SELECT task_id FROM parents
                     JOIN task_runs INDEXED BY children_by_age ON parent_task_id = id WHERE children NOT NULL)
                 SELECT id FROM parents)";
    let called_off_at = task.ended_at().filter(|_| task.status().is_called_off());
    let key = (&task.task_id, called_off_at);
    let mut descendants = db.rows(&format!("{below} AND NOT {WENT_WITH_IT} ORDER BY seq"), key)?;
    if called_off_at.is_some() {
        let first = format!("{below} AND {WENT_WITH_IT} LIMIT {}", limits::TOLD_OF);
        descendants.extend(db.rows(&first, key)?);
    }
    Ok(descendants)
}

pub(crate) fn spoken_for(db: &Db<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut descendants = if task.gathers() {
        descendants(db, task)?
    } else {
        Vec::new()
    };
    descendants.retain(|descendant| rules::speaks_for(task, descendant));
    Ok(descendants)
}

/// The first descendants whose results are part of this one's notice.
pub(crate) fn told_by(db: &Db<'_>, teller: &TaskId) -> Result<Vec<Task>> {
    let clause = "WHERE task_id IN (SELECT task_id FROM deliveries WHERE told_by = ?1 AND state = 'dropped' LIMIT ?2) ORDER BY seq";
    db.rows(clause, (teller, limits::TOLD_OF))
}

/// Whether an active descendant is `wanted`. Active children are tried first, so a wide tree costs little.
pub(crate) fn has_active_descendant(
    db: &Db<'_>,
    task: &TaskId,
    wanted: impl Fn(&Task) -> bool,
) -> Result<bool> {
    let (mut seen, mut unvisited) = (HashSet::from([task.clone()]), vec![task.clone()]);
    while let Some(parent) = unvisited.pop() {
        let mut is_found = false;
        db.walk(
            "INDEXED BY tasks_by_parent WHERE parent_task_id = ?1 AND active = 1",
            [&parent],
            |child: Task, _| {
                is_found = wanted(&child);
                Ok(!is_found)
            },
        )?;
        if is_found {
            return Ok(true);
        }
        let parents = "SELECT task_id FROM task_runs AS child WHERE parent_task_id = ?1
                       AND EXISTS (SELECT 1 FROM task_runs WHERE parent_task_id = child.task_id)";
        unvisited.extend(
            db.values::<TaskId>(parents, [&parent])?
                .into_iter()
                .filter(|id| seen.insert(id.clone())),
        );
    }
    Ok(false)
}

/// Counts a task that has just been inserted, and any children that came before it, as in an import.
pub(super) fn count_new(db: &Db<'_>, task: &Task) -> Result<()> {
    let sql = "SELECT status FROM task_runs INDEXED BY tasks_by_parent WHERE parent_task_id = ?1 AND task_id <> ?1";
    let earlier = db.map(sql, [&task.task_id], |row| Ok(row.get(0).ok()))?;
    if !earlier.is_empty() {
        recount(db, &task.task_id, |children| {
            earlier
                .into_iter()
                .flatten()
                .for_each(|it| children.add(it));
        })?;
    }
    let Some(parent) = &task.parent_task_id else {
        return Ok(());
    };
    recount(db, parent, |children| children.add(task.status()))
}

/// Counts the change of status, if any, that is about to be saved.
pub(super) fn count_change(db: &Db<'_>, task: &Task) -> Result<()> {
    let Some(parent) = &task.parent_task_id else {
        return Ok(());
    };
    let sql = "SELECT status FROM task_runs WHERE task_id = ?1 AND status <> ?2";
    let Some(was) = db.value(sql, (&task.task_id, task.status()))? else {
        return Ok(());
    };
    recount(db, parent, |children| children.change(was, task.status()))
}

/// A parent that is gone, or whose count cannot be read, does not hold up its child.
fn recount(db: &Db<'_>, parent: &TaskId, change: impl FnOnce(&mut Children)) -> Result<()> {
    let sql = "SELECT children FROM task_runs WHERE task_id = ?1";
    let stored = db.map(sql, [parent], |row| Ok(row.get(0).ok()))?.pop();
    let Some(mut children) = stored.flatten().map(Option::unwrap_or_default) else {
        return Ok(());
    };
    change(&mut children);
    let sql = "UPDATE task_runs SET children = ?2 WHERE task_id = ?1";
    db.execute(sql, (parent, (children.total > 0).then_some(children)))
        .map(drop)
}
