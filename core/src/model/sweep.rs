//! What a sweep reports, in OpenClaw's shapes.

use serde::Serialize;

use super::clock::{Timestamp, millis};
use super::finding::ReportSummary;
use super::ids::TaskId;
use super::macros::named_enum;
use super::session_key::SessionKey;
use super::settings::Settings;
use super::states::{RuntimeKind, Status};
use super::summary::Summary;
use super::task::Task;
use super::work::Liveness;

named_enum! {
    /// Whether a sweep changes anything.
    pub enum Mode as "mode" {
        /// It only counts what it would do.
        Preview = "preview",
        /// It does it.
        Apply = "apply",
    }
}

/// What one sweep did, or would do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sweep {
    /// To tasks.
    pub tasks: TaskCounts,
    /// To flows.
    pub task_flows: FlowCounts,
    /// To sessions.
    pub sessions: SessionCounts,
    /// How many jobs it found late.
    #[serde(skip_serializing_if = "is_zero")]
    pub late_jobs: u64,
    #[serde(skip)]
    pub(crate) stale: Vec<StaleTask>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Sweep {
    pub(crate) fn new(settings: &Settings) -> Self {
        let sessions = SessionCounts {
            retention_ms: millis(settings.retention),
            ..SessionCounts::default()
        };
        Self {
            tasks: TaskCounts::default(),
            task_flows: FlowCounts::default(),
            sessions,
            late_jobs: 0,
            stale: Vec::new(),
        }
    }
}

/// What a sweep did to tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TaskCounts {
    /// Marked lost or timed out.
    pub reconciled: u64,
    /// Ended from the run history.
    pub recovered: u64,
    /// Given a time to be pruned at.
    pub cleanup_stamped: u64,
    /// Deleted.
    pub pruned: u64,
}

/// What a sweep did to flows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FlowCounts {
    /// Ended as cancelled.
    pub reconciled: u64,
    /// Deleted.
    pub pruned: u64,
}

/// What a sweep did to sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionCounts {
    /// How long a closed or routeless session is kept.
    pub retention_ms: i64,
    /// How many cron tasks are running.
    pub running_cron_jobs: u64,
    /// Finished or orphaned sessions that a runtime closed.
    pub closed: u64,
    /// Deleted.
    pub pruned: u64,
    /// OpenClaw lists its session files here. Our sessions are in the ledger, so there are none to list or skip.
    stores: [(); 0],
    skipped_stores: u8,
}

/// A running task with no recent activity, and what the sweep made of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StaleTask {
    /// The task.
    pub task_id: TaskId,
    /// Its runtime.
    pub runtime: RuntimeKind,
    /// Its status before the sweep.
    pub status: Status,
    /// `retained` or `would_reconcile`.
    pub decision: &'static str,
    /// `backing_present`, `backing_missing` or `backing_unknown`.
    pub reason: &'static str,
    /// The time since its last activity.
    pub age_ms: i64,
    /// The session that it runs in.
    pub child_session_key: Option<SessionKey>,
    /// The caller's own id for it.
    pub run_id: Option<String>,
}

impl StaleTask {
    pub(crate) fn new(task: &Task, liveness: Liveness, ends: bool, now: Timestamp) -> Self {
        Self {
            task_id: task.task_id.clone(),
            runtime: task.runtime,
            status: task.status,
            decision: if ends { "would_reconcile" } else { "retained" },
            reason: match liveness {
                Liveness::Alive => "backing_present",
                Liveness::Gone => "backing_missing",
                Liveness::Unknown => "backing_unknown",
            },
            age_ms: millis(now.since(task.last_activity())),
            child_session_key: task.child_session_key.clone(),
            run_id: task.run_id.clone(),
        }
    }
}

/// Why stale tasks were or were not ended.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Diagnostics {
    /// One entry for each.
    pub stale_running_tasks: Vec<StaleTask>,
}

/// What `tasks maintenance` reports.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Maintenance {
    /// Whether anything was changed.
    pub mode: Mode,
    /// What was, or would be.
    pub maintenance: Sweep,
    /// Counts of tasks afterwards.
    pub tasks: Summary,
    /// Why stale tasks were or were not ended.
    pub diagnostics: Diagnostics,
    /// The audit before.
    pub audit_before: ReportSummary,
    /// The audit afterwards.
    pub audit_after: ReportSummary,
}
