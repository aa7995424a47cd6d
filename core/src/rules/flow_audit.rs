//! What is wrong with a flow, and what to do about it.

use std::time::Duration;

use crate::model::Severity::{Error, Warn};
use crate::model::{Code, Finding, Flow, FlowStatus, Severity, Subject, SyncMode, Timestamp, text};

/// What the audit needs to know of a flow's tasks.
#[derive(Clone, Copy)]
pub(crate) struct Members {
    pub any: bool,
    pub any_active: bool,
    /// Whether the task that blocks it is among them.
    pub has_blocker: bool,
}

impl Members {
    /// Those of a flow that mirrors an active task.
    pub const MIRRORED: Self = Self {
        any: true,
        any_active: true,
        has_blocker: true,
    };
}

pub(crate) const STALE_RUNNING: (Severity, Code) = (Error, Code::StaleRunning);

pub(crate) const STALE: Duration = Duration::from_mins(30);
const CANCEL_STUCK: Duration = Duration::from_mins(5);

pub(crate) fn findings(flow: &Flow, tasks: Members, now: Timestamp) -> Vec<Finding> {
    let age = now.since(flow.updated_at);
    let remedy = match flow.has_ended() {
        true => "none needed; it goes when it is pruned".into(),
        false => format!("taskbell tasks flow cancel {}", flow.flow_id.short()),
    };
    let mut findings = Vec::new();
    let mut find = |class, detail: &str, age| {
        let finding = Finding::new(
            Subject::Flow,
            flow.flow_id.as_str(),
            class,
            detail,
            remedy.clone(),
        )
        .aged(age);
        findings.push(Finding {
            status: Some(flow.status.to_string()),
            flow: Some(flow.clone()),
            ..finding
        });
    };
    let is_stale = !flow.has_ended() && age >= STALE;
    match flow.status {
        FlowStatus::Running if is_stale => {
            find(STALE_RUNNING, "it has not advanced for too long", age)
        }
        FlowStatus::Waiting if is_stale => find(
            (Warn, Code::StaleWaiting),
            "it has been waiting for too long",
            age,
        ),
        FlowStatus::Blocked if is_stale => find(
            (Warn, Code::StaleBlocked),
            "it has been blocked for too long",
            age,
        ),
        _ => {}
    }
    if let Some(since_request) = flow.cancel_requested_at.map(|at| now.since(at))
        && since_request >= CANCEL_STUCK
        && !flow.has_ended()
        && !tasks.any_active
    {
        find(
            (Warn, Code::CancelStuck),
            "it was asked to cancel, and has not ended",
            since_request,
        );
    }
    let awaits = flow.blocked_task_id.is_some() || flow.awaited().is_some();
    if flow.sync_mode == SyncMode::Managed && is_stale && !tasks.any && !awaits {
        let severity = if flow.status == FlowStatus::Running {
            Error
        } else {
            Warn
        };
        find(
            (severity, Code::MissingLinkedTasks),
            "it has no tasks and waits for nothing",
            age,
        );
    }
    if flow.blocked_task_id.is_some() && !tasks.has_blocker {
        find(
            (Warn, Code::BlockedTaskMissing),
            "the task that blocks it is not among its own",
            age,
        );
    }
    if flow.updated_at < flow.created_at || flow.ended_at.is_some_and(|end| end < flow.updated_at) {
        find(
            (Warn, Code::InconsistentTimestamps),
            "its times are out of order",
            age,
        );
    }
    findings
}

pub(crate) fn unreadable(id: &str, fault: &str) -> Finding {
    let detail = format!("its row cannot be read: {}", text::one_line(fault));
    let remedy = "correct or delete its row in flow_runs with the sqlite3 shell".into();
    Finding::new(
        Subject::Flow,
        id,
        (Error, Code::RestoreFailed),
        &detail,
        remedy,
    )
}
