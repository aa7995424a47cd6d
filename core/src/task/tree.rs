//! Tasks that started other tasks. Walks are bounded, since imported rows may form a cycle.

use std::collections::HashSet;

use crate::store::Db;
use crate::{Result, Task, limits};

/// The parent first.
pub(crate) fn ancestors(db: &Db<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut ancestors: Vec<Task> = Vec::new();
    while ancestors.len() < limits::DEPTH
        && let Some(id) = &ancestors.last().unwrap_or(task).parent_task_id
        && let Some(parent) = Task::load(db, id)?
    {
        ancestors.push(parent);
    }
    Ok(ancestors)
}

/// Parents before their children.
pub(crate) fn descendants(db: &Db<'_>, task: &Task) -> Result<Vec<Task>> {
    let mut seen = HashSet::from([task.task_id.clone()]);
    let mut unvisited = vec![task.task_id.clone()];
    let mut descendants = Vec::new();
    while let Some(parent) = unvisited.pop() {
        for child in db.rows::<Task>("WHERE parent_task_id = ?1", [parent])? {
            if seen.insert(child.task_id.clone()) {
                unvisited.push(child.task_id.clone());
                descendants.push(child);
            }
        }
    }
    Ok(descendants)
}
