//! What the audit finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::flow::Flow;
use super::macros::named_enum;
use super::task::Task;

named_enum! {
    /// How serious a finding is.
    pub enum Severity as "severity" {
        /// Something is wrong.
        Error = "error",
        /// Something may be.
        Warn = "warn",
    }
}

named_enum! {
    /// What a finding is about.
    pub enum Subject as "subject" {
        /// A task.
        Task = "task",
        /// A flow.
        Flow = "task_flow",
        /// A job.
        Job = "job",
        /// The daemon.
        Daemon = "daemon",
    }
}

named_enum! {
    /// What was found.
    pub enum Code as "audit code" {
        /// A task has been queued for too long.
        StaleQueued = "stale_queued",
        /// A running task or flow has shown no activity for too long.
        StaleRunning = "stale_running",
        /// A task was lost.
        Lost = "lost",
        /// A notice was refused, or has been failing for too long.
        DeliveryFailed = "delivery_failed",
        /// An ended task has no time to be pruned at.
        MissingCleanup = "missing_cleanup",
        /// Times are out of order.
        InconsistentTimestamps = "inconsistent_timestamps",
        /// A notice has been in the outbox for too long.
        OutboxStuck = "outbox_stuck",
        /// A result has been waiting for the agent for too long.
        SessionStuck = "session_stuck",
        /// A result has neither a chat nor an open session to go to.
        ParentMissing = "parent_missing",
        /// The row of a task, or of one of its notices, cannot be read.
        Unreadable = "unreadable",
        /// A flow's row cannot be read.
        RestoreFailed = "restore_failed",
        /// A flow has been waiting for too long.
        StaleWaiting = "stale_waiting",
        /// A flow has been blocked for too long.
        StaleBlocked = "stale_blocked",
        /// A flow was asked to cancel, has no active task, and has not ended.
        CancelStuck = "cancel_stuck",
        /// A stale managed flow has no task and waits for nothing.
        MissingLinkedTasks = "missing_linked_tasks",
        /// A flow is blocked on a task that is not among its own.
        BlockedTaskMissing = "blocked_task_missing",
        /// No run of a job has begun since one was due.
        Late = "late",
        /// The certificate that the daemon serves has expired, or soon will.
        CertificateExpiring = "certificate_expiring",
    }
}

/// One thing that needs attention.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: Subject,
    /// How serious it is.
    pub severity: Severity,
    /// What was found.
    pub code: Code,
    /// The same in words.
    pub detail: String,
    /// What clears it.
    pub remedy: String,
    /// The time since the subject's last activity.
    pub age_ms: Option<u64>,
    /// The subject's status.
    pub status: Option<String>,
    /// The subject's id.
    pub token: String,
    /// The task.
    pub task: Option<Task>,
    /// The flow.
    pub flow: Option<Flow>,
}

/// Which findings to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AuditFilter {
    /// Only this severity.
    pub severity: Option<Severity>,
    /// Only this code.
    pub code: Option<Code>,
    /// No more than this many.
    pub limit: Option<usize>,
}

/// Counts of findings by severity.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Totals {
    /// All of them.
    pub total: usize,
    /// The warnings.
    pub warnings: usize,
    /// The errors.
    pub errors: usize,
}

/// Counts of the findings about tasks, or about flows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Counts {
    /// By severity.
    #[serde(flatten)]
    pub totals: Totals,
    /// For every code that applies.
    pub by_code: BTreeMap<Code, usize>,
}

/// Counts of all findings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReportSummary {
    /// About tasks.
    #[serde(flatten)]
    pub tasks: Counts,
    /// About flows.
    pub task_flows: Counts,
    /// Those together, with the jobs that are late and the daemon's certificate.
    pub combined: Totals,
}

/// The result of an audit. Its JSON is OpenClaw's, with remedies and some codes added.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// How many findings there are.
    pub count: usize,
    /// How many pass the filter's severity and code.
    pub filtered_count: usize,
    /// How many are listed.
    pub displayed: usize,
    /// The filter.
    pub filters: AuditFilter,
    /// Counts of all of them.
    pub summary: ReportSummary,
    /// Errors first, then the oldest.
    pub findings: Vec<Finding>,
}
