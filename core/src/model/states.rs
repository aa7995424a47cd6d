//! The states that a task can be in, and the choices that are made for it.

use super::macros::named_enum;

named_enum! {
    /// What kind of work a task is.
    pub enum RuntimeKind as "runtime" {
        /// A prompt on an ACP agent.
        Acp = "acp",
        /// An agent's child.
        Subagent = "subagent",
        /// A run of a scheduled job.
        Cron = "cron",
        /// A command.
        Cli = "cli",
    }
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

named_enum! {
    /// Where a task stands.
    pub enum Status as "status" {
        /// Waiting to start.
        Queued = "queued",
        /// Started.
        Running = "running",
        /// Ended well. Its runtime may still correct this.
        Succeeded = "succeeded",
        /// Ended badly.
        Failed = "failed",
        /// Ran out of time, or was aborted.
        TimedOut = "timed_out",
        /// Stopped on request.
        Cancelled = "cancelled",
        /// Whatever ran it has been gone for longer than the grace.
        Lost = "lost",
        /// Seen to end, with no way to learn how. It is neither a success nor a failure.
        Ended = "ended",
    }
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

named_enum! {
    /// How a runtime says that its work ended.
    pub enum Ending as "final status" {
        /// See [`Status::Succeeded`].
        Succeeded = "succeeded",
        /// See [`Status::Failed`].
        Failed = "failed",
        /// See [`Status::TimedOut`].
        TimedOut = "timed_out",
        /// Recorded as timed out.
        Aborted = "aborted",
        /// See [`Status::Cancelled`].
        Cancelled = "cancelled",
        /// See [`Status::Lost`].
        Lost = "lost",
        /// See [`Status::Ended`].
        Ended = "ended",
    }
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

named_enum! {
    /// What a success amounts to.
    pub enum Outcome as "outcome" {
        /// The work is done.
        Succeeded = "succeeded",
        /// The work ended, but needs follow-up.
        Blocked = "blocked",
    }
}

named_enum! {
    /// What is announced about a task.
    pub enum NotifyPolicy as "notify policy" {
        /// Its end.
        DoneOnly = "done_only",
        /// Its end, and a live card until then.
        StateChanges = "state_changes",
        /// Nothing.
        Silent = "silent",
        /// An end that needs attention, and a failing job's recovery.
        FailuresOnly = "failures_only",
    }
}

named_enum! {
    /// How far the news of a task has got.
    pub enum DeliveryStatus as "delivery status" {
        /// A notice is owed, due or under way.
        Pending = "pending",
        /// The platform or the agent confirmed it.
        Delivered = "delivered",
        /// Waiting for the agent.
        SessionQueued = "session_queued",
        /// Refused for good, or failing for longer than `escalate_after`.
        Failed = "failed",
        /// There is no route, and no open session to tell.
        ParentMissing = "parent_missing",
        /// Nothing is to be announced.
        NotApplicable = "not_applicable",
        /// An operator gave it up.
        Dismissed = "dismissed",
    }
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

named_enum! {
    /// Whose a task is.
    pub enum ScopeKind as "scope" {
        /// A session asked for it.
        Session = "session",
        /// Nobody asked.
        System = "system",
    }
}

named_enum! {
    /// Overrides the first step of delivery.
    pub enum Via as "via" {
        /// Straight to the chat, in full.
        Direct = "direct",
        /// To the requester's agent.
        Session = "session",
    }
}
