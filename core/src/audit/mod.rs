//! The state of the whole, and what needs an operator.

mod attention;
pub(crate) mod health;
mod rules;

use std::collections::BTreeMap;
use std::time::Duration;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::named;
use crate::channel::AccountStatus;
use crate::flow::Flow;
use crate::job::{Job, JobCounts};
use crate::notice::Depth;
use crate::registry::service;
use crate::resident::DaemonFault;
use crate::task::{Summary, Task};

pub use self::attention::{Attention, Failure};

service! {
    /// The state of the whole, and the audit.
    health -> HealthService
}

/// How serious a finding is.
#[apply(named)]
pub enum Severity {
    /// Something is wrong.
    Error,
    /// Something may be.
    Warn,
}

/// What a finding is about.
#[apply(named)]
pub enum Subject {
    /// A task.
    Task,
    /// A flow.
    #[serde(rename = "task_flow")]
    #[strum(serialize = "task_flow")]
    Flow,
    /// A job.
    Job,
    /// The daemon.
    Daemon,
}

/// What was found.
#[apply(named)]
pub enum Code {
    /// A task has been queued for too long.
    StaleQueued,
    /// A running task or flow has shown no activity for too long.
    StaleRunning,
    /// A task was lost.
    Lost,
    /// A notice was refused, or has been failing for too long.
    DeliveryFailed,
    /// An ended task has no time to be pruned at.
    MissingCleanup,
    /// Times are out of order.
    InconsistentTimestamps,
    /// A notice has been in the outbox for too long.
    OutboxStuck,
    /// A result has been waiting for the agent for too long.
    SessionStuck,
    /// A result has neither a chat nor an open session to go to.
    ParentMissing,
    /// The row of a task, or of one of its notices, cannot be read.
    Unreadable,
    /// A flow's row cannot be read.
    RestoreFailed,
    /// A flow has been waiting for too long.
    StaleWaiting,
    /// A flow has been blocked for too long.
    StaleBlocked,
    /// A flow was asked to cancel, has no active task, and has not ended.
    CancelStuck,
    /// A stale managed flow has no task and waits for nothing.
    MissingLinkedTasks,
    /// A flow is blocked on a task that is not among its own.
    BlockedTaskMissing,
    /// No run of a job has begun since one was due.
    Late,
    /// The certificate that the daemon serves has expired, or soon will.
    CertificateExpiring,
}

/// One thing that needs attention.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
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

/// What `taskbell status` shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// That of the taskbell which answers.
    #[serde(default)]
    pub version: String,
    /// Counts of all tasks.
    pub tasks: Summary,
    /// Counts of the audit's findings about tasks.
    pub task_audit: Counts,
    /// Counts of its findings about flows.
    pub flow_audit: Counts,
    /// Whether a daemon or an embedding host is up.
    pub daemon_running: bool,
    /// What is wrong with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daemon_fault: Option<DaemonFault>,
    /// The last known state of each account that has been used.
    pub accounts: Vec<AccountStatus>,
    /// What has yet to be delivered.
    pub outbox: Depth,
    /// The jobs that are not simply up.
    #[serde(default)]
    pub jobs: JobCounts,
}

/// What one alerts on, beyond the overview.
#[derive(Clone, Debug)]
pub struct Gauges {
    /// How long the oldest notice that is owed has been.
    pub oldest_notice: Duration,
    /// How many questions are open.
    pub questions: u64,
    /// The jobs of which something is expected, and a bounded number of the others, each with its last run.
    pub jobs: Vec<Job>,
}
