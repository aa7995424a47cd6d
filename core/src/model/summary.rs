//! Counts of tasks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::states::{RuntimeKind, Status};
use super::task::Task;

/// Counts of tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// All of them.
    pub total: u64,
    /// Queued or running.
    pub active: u64,
    /// Ended.
    pub terminal: u64,
    /// Failed, timed out or lost.
    pub failures: u64,
    /// For every status. `ended`, which OpenClaw does not have, is there only if a task has it.
    pub by_status: BTreeMap<Status, u64>,
    /// For every runtime.
    pub by_runtime: BTreeMap<RuntimeKind, u64>,
}

impl Summary {
    /// How many are in `status`.
    pub fn count(&self, status: Status) -> u64 {
        self.by_status.get(&status).copied().unwrap_or(0)
    }

    pub(crate) fn of(tasks: &[Task]) -> Self {
        Self::tally(tasks.iter().map(|task| (task.runtime, task.status, 1)))
    }

    pub(crate) fn tally(groups: impl Iterator<Item = (RuntimeKind, Status, u64)>) -> Self {
        let mut by_status: BTreeMap<_, _> = Status::ALL.iter().map(|&status| (status, 0)).collect();
        let mut by_runtime: BTreeMap<_, _> = RuntimeKind::ALL
            .iter()
            .map(|&runtime| (runtime, 0))
            .collect();
        for (runtime, status, count) in groups {
            *by_status.entry(status).or_default() += count;
            *by_runtime.entry(runtime).or_default() += count;
        }
        by_status.retain(|&status, count| status != Status::Ended || *count > 0);
        let sum = |wanted: fn(Status) -> bool| {
            by_status
                .iter()
                .filter(|(status, _)| wanted(**status))
                .map(|(_, n)| n)
                .sum()
        };
        let (total, active, failures) = (
            sum(|_| true),
            sum(Status::is_active),
            sum(Status::is_failure),
        );
        Self {
            total,
            active,
            terminal: total - active,
            failures,
            by_status,
            by_runtime,
        }
    }
}
