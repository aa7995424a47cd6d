//! Tasks laid out under their parents.

use std::collections::{HashMap, HashSet};

use taskbell_core::{Error, Result, Task, TaskId};

use crate::Ledger;

/// Each of `tasks` once, with the lines to draw before its title. Roots keep their order, and children come oldest first.
pub fn branches(tasks: &[Task]) -> Vec<(String, &Task)> {
    let listed: HashSet<_> = tasks.iter().map(|task| &task.task_id).collect();
    let mut children: HashMap<&TaskId, Vec<&Task>> = HashMap::new();
    let mut roots = Vec::new();
    for task in tasks {
        match task
            .parent_task_id
            .as_ref()
            .filter(|parent| listed.contains(parent))
        {
            Some(parent) => children.entry(parent).or_default().push(task),
            None => roots.push(task),
        }
    }
    // Imported tasks may form a cycle, which no root leads to.
    let starts = roots.into_iter().chain(tasks).rev();
    let mut unvisited: Vec<_> = starts
        .map(|task| (String::new(), String::new(), task))
        .collect();
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    while let Some((branch, indent, task)) = unvisited.pop() {
        if !seen.insert(&task.task_id) {
            continue;
        }
        rows.push((branch, task));
        for (age, child) in children
            .remove(&task.task_id)
            .into_iter()
            .flatten()
            .enumerate()
        {
            let (branch, below) = if age == 0 {
                ("└ ", "  ")
            } else {
                ("├ ", "│ ")
            };
            unvisited.push((
                format!("{indent}{branch}"),
                format!("{indent}{below}"),
                child,
            ));
        }
    }
    rows
}

/// A parent is older than its children, so it is the first to fall outside a limit.
pub async fn add_ancestors(ledger: &Ledger, tasks: &mut Vec<Task>) -> Result<()> {
    let mut known: HashSet<_> = tasks.iter().map(|task| task.task_id.clone()).collect();
    let mut wanted: Vec<_> = tasks
        .iter()
        .filter_map(|task| task.parent_task_id.clone())
        .collect();
    while let Some(id) = wanted.pop() {
        if !known.insert(id.clone()) {
            continue;
        }
        match ledger.get(id.as_str()).await {
            Ok(parent) => {
                wanted.extend(parent.task.parent_task_id.clone());
                tasks.push(parent.task);
            }
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    tasks.sort_by_key(|task| std::cmp::Reverse(task.created_at));
    Ok(())
}
