//! What goes on a board, and in which order.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::{Board, Listing, Snapshot};
use crate::task::{DeliveryStatus, RuntimeKind, Task};

const ROWS: usize = 5;

const MAX_FLOWS: usize = 3;

/// Tasks that wait for an answer first, then other active ones, then undelivered results, then the latest to end.
pub(super) fn sort(tasks: &mut [Task]) {
    tasks.sort_by_cached_key(|task| {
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
/// its parent, is somebody else's, waits for an answer, or its own news is stuck.
fn fold_trees(tasks: &mut Vec<Task>) -> usize {
    let parents: HashMap<_, _> = (tasks.iter().filter(|task| task.children.is_some()))
        .map(|task| {
            let asker = task.requester_user_id.clone();
            (task.task_id.clone(), (task.is_active(), asker))
        })
        .collect();
    let is_folded = |task: &Task| {
        let parent = task.parent_task_id.as_ref().and_then(|id| parents.get(id));
        parent.is_some_and(|(is_active, asker)| {
            (*is_active || !task.is_active())
                && (task.requester_user_id.is_none() || task.requester_user_id == *asker)
        }) && task.waiting_on().is_none()
            && !(task.is_undelivered() && task.delivery_status != DeliveryStatus::Pending)
    };
    let before = tasks.len();
    // Imported rows may form a cycle, which has no root to show.
    if !tasks.iter().all(is_folded) {
        tasks.retain(|task| !is_folded(task));
    }
    before - tasks.len()
}

/// The page that starts `offset` rows in.
pub(super) fn page(listing: Listing, offset: usize) -> Board {
    let (mut tasks, mut flows) = (listing.tasks, listing.flows);
    let is_empty = tasks.is_empty() && flows.is_empty() && listing.late_jobs.is_empty();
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
        truncated: listing.truncated,
        flows,
        late_jobs: listing.late_jobs,
        folded,
        view: listing.view,
        others: listing.others,
        agent: listing.agent.filter(|_| is_empty),
    }
}

pub(super) fn snapshot(listing: Listing) -> Snapshot {
    let mut tasks = listing.tasks;
    let active = count_active(&tasks);
    if active == 0 {
        tasks.retain(|task| task.ended_at() >= Some(listing.recent_since));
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
        agent: listing.agent.filter(|_| tasks.is_empty()),
        focus: tasks.into_iter().next(),
        others: listing.others,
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
