//! What goes on a board, and in which order.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::{Board, Snapshot, View};
use crate::base::Timestamp;
use crate::flow::Flow;
use crate::task::{DeliveryStatus, RuntimeKind, Task};

const ROWS: usize = 5;

const MAX_FLOWS: usize = 3;

/// Tasks that wait for an answer first, then other active ones, then undelivered results, then the latest to end.
pub(super) fn sort(tasks: &mut [Task]) {
    tasks.sort_by_key(|task| {
        (
            task.waiting_on().is_none(),
            !task.is_active(),
            !task.is_undelivered(),
            Reverse(task.ended_at().unwrap_or(task.created_at)),
        )
    });
}

fn count_active(tasks: &[Task]) -> usize {
    tasks.iter().filter(|task| task.is_active()).count()
}

/// Leaves out the tasks that their parent's row stands for, and counts them. A child keeps its row if it has outlived
/// its parent, waits for an answer, or its own news is stuck.
fn fold_trees(tasks: &mut Vec<Task>) -> usize {
    let is_active: HashMap<_, _> = tasks
        .iter()
        .map(|task| (task.task_id.clone(), task.is_active()))
        .collect();
    let is_folded = |task: &Task| {
        let parent = task
            .parent_task_id
            .as_ref()
            .and_then(|id| is_active.get(id));
        parent.is_some_and(|&is_active| is_active || !task.is_active())
            && task.waiting_on().is_none()
            && !(task.is_undelivered() && task.delivery_status != DeliveryStatus::Pending)
    };
    let before = tasks.len();
    // Imported rows may form a cycle, which has no root to show.
    if !tasks.iter().all(is_folded) {
        tasks.retain(|task| !is_folded(task));
    }
    before - tasks.len()
}

/// The page that starts `offset` rows in, as yet without the agent's counts. `tasks` are in [`sort`]'s order.
pub(super) fn page(
    mut tasks: Vec<Task>,
    truncated: bool,
    mut flows: Vec<Flow>,
    offset: usize,
) -> Board {
    let active = count_active(&tasks);
    let folded = fold_trees(&mut tasks);
    let mut jobs = HashSet::new();
    tasks.retain(|task| {
        task.runtime != RuntimeKind::Cron
            || task
                .source_id
                .clone()
                .is_none_or(|job| jobs.insert((job, task.host.clone())))
    });
    flows.truncate(MAX_FLOWS);
    // The rows may have shrunk since the More button was drawn.
    let offset = if offset < tasks.len() { offset } else { 0 };
    Board {
        more: tasks.len().saturating_sub(offset + ROWS),
        tasks: tasks.into_iter().skip(offset).take(ROWS).collect(),
        offset,
        active,
        truncated,
        flows,
        late_jobs: Vec::new(),
        folded,
        view: View::Own,
        agent: None,
    }
}

/// As yet without the agent's counts.
pub(super) fn snapshot(mut tasks: Vec<Task>, recent_since: Timestamp) -> Snapshot {
    let active = count_active(&tasks);
    if active == 0 {
        tasks.retain(|task| task.ended_at() >= Some(recent_since));
        tasks.sort_by_key(|task| (!task.needs_attention(), Reverse(task.ended_at())));
    } else {
        fold_trees(&mut tasks);
    }
    let recent_failures = tasks
        .iter()
        .filter(|task| active == 0 && task.needs_attention())
        .count();
    Snapshot {
        active,
        recent_failures,
        focus: tasks.into_iter().next(),
        agent: None,
    }
}

/// The tasks that get a row, in order. What was said of a job is not one more task, unless it has yet to arrive: the
/// job's own row says how it stands.
pub(super) fn rows(mut tasks: Vec<Task>) -> Vec<Task> {
    tasks.retain(|task| {
        task.is_undelivered() || task.alert.as_ref().is_none_or(|it| it.job().is_none())
    });
    sort(&mut tasks);
    tasks
}
