//! The states that a task can be in, and the choices that are made for it.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::base::named;

/// What kind of work a task is.
#[apply(named)]
#[derive(Default)]
pub enum RuntimeKind {
    /// A prompt on an ACP agent.
    Acp,
    /// An agent's child.
    Subagent,
    /// A run of a scheduled job.
    Cron,
    /// A command.
    #[default]
    Cli,
}

impl RuntimeKind {
    /// Whether the work is an agent's, whose output is meant for its parent and not for a group.
    pub(crate) fn is_agent(self) -> bool {
        matches!(self, Self::Acp | Self::Subagent)
    }

    /// What is announced about such a task when it reports to `default_to`, unless it says otherwise.
    pub fn policy_under_default_to(self) -> NotifyPolicy {
        if self == Self::Cron {
            NotifyPolicy::FailuresOnly
        } else {
            NotifyPolicy::DoneOnly
        }
    }

    pub(crate) fn default_policy(self) -> NotifyPolicy {
        if self.is_agent() {
            NotifyPolicy::DoneOnly
        } else {
            NotifyPolicy::Silent
        }
    }
}

/// Where a task stands.
#[apply(named)]
#[derive(Default)]
pub enum Status {
    /// Waiting to start.
    Queued,
    /// Started.
    #[default]
    Running,
    /// Ended well. Its runtime may still correct this.
    Succeeded,
    /// Ended badly.
    Failed,
    /// Ran out of time, or was aborted.
    TimedOut,
    /// Stopped on request.
    Cancelled,
    /// Whatever ran it has been gone for longer than the grace.
    Lost,
    /// Seen to end, with no way to learn how. It is neither a success nor a failure.
    Ended,
}

impl Status {
    /// Queued or running.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// Failed, timed out or lost.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Lost)
    }

    /// Cancelled or timed out: the work is not wanted any more, and nor is what it started.
    pub(crate) fn is_called_off(self) -> bool {
        matches!(self, Self::Cancelled | Self::TimedOut)
    }
}

/// How a runtime says that its work ended.
#[apply(named)]
#[derive(Default)]
pub enum Ending {
    /// See [`Status::Succeeded`].
    Succeeded,
    /// See [`Status::Failed`].
    Failed,
    /// See [`Status::TimedOut`].
    TimedOut,
    /// Recorded as timed out.
    Aborted,
    /// See [`Status::Cancelled`].
    Cancelled,
    /// See [`Status::Lost`].
    Lost,
    /// See [`Status::Ended`].
    #[default]
    Ended,
}

impl From<Ending> for Status {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Succeeded => Self::Succeeded,
            Ending::Failed => Self::Failed,
            Ending::TimedOut | Ending::Aborted => Self::TimedOut,
            Ending::Cancelled => Self::Cancelled,
            Ending::Lost => Self::Lost,
            Ending::Ended => Self::Ended,
        }
    }
}

/// What a success amounts to.
#[apply(named)]
pub enum Outcome {
    /// The work is done.
    Succeeded,
    /// The work ended, but needs follow-up.
    Blocked,
}

/// What is announced about a task.
#[apply(named)]
#[derive(Default)]
pub enum NotifyPolicy {
    /// Its end.
    DoneOnly,
    /// Its end, and a live card until then.
    StateChanges,
    /// Nothing.
    #[default]
    Silent,
    /// An end that needs attention, and a failing job's recovery.
    FailuresOnly,
}

/// How far the news of a task has got.
#[apply(named)]
#[derive(Default)]
pub enum DeliveryStatus {
    /// A notice is owed, due or under way.
    Pending,
    /// The platform or the agent confirmed it.
    Delivered,
    /// Waiting for the agent.
    SessionQueued,
    /// Refused for good, or failing for longer than `escalate_after`.
    Failed,
    /// There is no route, and no open session to tell.
    ParentMissing,
    /// Nothing is to be announced.
    #[default]
    NotApplicable,
    /// An operator gave it up.
    Dismissed,
}

impl DeliveryStatus {
    /// Whether someone has yet to be told.
    pub fn is_outstanding(self) -> bool {
        matches!(
            self,
            Self::Pending | Self::SessionQueued | Self::Failed | Self::ParentMissing
        )
    }
}

/// Whose a task is.
#[apply(named)]
#[derive(Default)]
pub enum ScopeKind {
    /// A session asked for it.
    Session,
    /// Nobody asked.
    #[default]
    System,
}

/// Overrides the first step of delivery.
#[apply(named)]
pub enum Via {
    /// Straight to the chat, in full.
    Direct,
    /// To the requester's agent.
    Session,
}

/// Counts of tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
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
        Self::tally(tasks.iter().map(|task| (task.runtime, task.status(), 1)))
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
