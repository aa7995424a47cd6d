//! What is wrong with a task, a flow, a job or the daemon, and what to do about it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use super::{AuditFilter, Code, Counts, Finding, Report, ReportSummary, Severity, Subject, Totals};
use crate::base::Timestamp;
use crate::flow::{Flow, FlowStatus, SyncMode};
use crate::job::JobRecord;
use crate::settings::Settings;
use crate::task::{DeliveryStatus, NotifyPolicy, Status, Task};
use crate::text::{self, Text};

pub(super) fn about_task(task: &Task, settings: &Settings, now: Timestamp) -> Vec<Finding> {
    let age = task.idle_for(now);
    let run = |command: &str| format!("taskbell tasks {command} {}", task.task_id.short());
    let mut findings = Vec::new();
    let mut find = |class, detail: &str, remedy| {
        let finding =
            Finding::new(Subject::Task, task.task_id.as_str(), class, detail, remedy).aged(age);
        findings.push(Finding {
            status: Some(task.status().to_string()),
            task: Some(task.clone()),
            ..finding
        });
    };
    for (status, limit, class) in staleness(settings) {
        if task.status() == status && age >= limit {
            let detail = if status == Status::Queued {
                "queued for too long"
            } else {
                "running with no activity for too long"
            };
            find(class, detail, run("cancel"));
        }
    }
    if task.is_flagged_lost() {
        let severity = if task.end().is_some_and(|end| end.cleanup_after > Some(now)) {
            Severity::Warn
        } else {
            Severity::Error
        };
        find(
            (severity, Code::Lost),
            task.error()
                .map(Text::as_str)
                .unwrap_or("whatever ran it is gone"),
            run("dismiss"),
        );
    }
    let is_overdue = task.is_undelivered() && age >= settings.escalate_after;
    let redirect = || format!("{} --to TARGET", run("retry"));
    let resend = || {
        if task.conversation.is_some() {
            run("retry")
        } else {
            redirect()
        }
    };
    match task.delivery_status {
        DeliveryStatus::Failed if task.notify_policy != NotifyPolicy::Silent => {
            let remedy = if task.imported {
                run("dismiss")
            } else {
                resend()
            };
            find(
                (Severity::Warn, Code::DeliveryFailed),
                "its notice was not delivered; `tasks show` has the reason",
                remedy,
            );
        }
        DeliveryStatus::Pending if is_overdue => {
            find(
                (Severity::Warn, Code::OutboxStuck),
                "its notice is still in the outbox",
                "taskbell serve".into(),
            );
        }
        DeliveryStatus::SessionQueued if is_overdue => {
            find(
                (Severity::Warn, Code::SessionStuck),
                "no agent has acknowledged its result",
                resend(),
            );
        }
        DeliveryStatus::ParentMissing if task.is_undelivered() => {
            find(
                (Severity::Warn, Code::ParentMissing),
                "its result has no chat or open session to go to",
                redirect(),
            );
        }
        _ => {}
    }
    if task
        .end()
        .is_some_and(|end| end.status != Status::Lost && end.cleanup_after.is_none())
    {
        find(
            (Severity::Warn, Code::MissingCleanup),
            "it has no time to be pruned at",
            "taskbell tasks maintenance --apply".into(),
        );
    }
    if let Some(disorder) = disorder(task) {
        let remedy = if task.is_active() {
            run("cancel")
        } else {
            "none needed; it goes when it is pruned".into()
        };
        find(
            (Severity::Warn, Code::InconsistentTimestamps),
            disorder,
            remedy,
        );
    }
    findings
}

fn disorder(task: &Task) -> Option<&'static str> {
    let stray_end = task
        .active()
        .and_then(|active| active.stray.as_ref()?.ended_at);
    match (task.started_at, task.ended_at().or(stray_end)) {
        (Some(start), _) if start < task.created_at => Some("it started before it was created"),
        (Some(start), Some(end)) if end < start => Some("it ended before it started"),
        (_, Some(_)) if task.is_active() => Some("it is active but has an end"),
        _ => None,
    }
}

pub(super) fn unreadable_task(id: &str, fault: &str) -> Finding {
    let detail = format!("its row cannot be read: {}", text::one_line(fault));
    let remedy = "correct or delete its row in task_runs with the sqlite3 shell".into();
    Finding::new(
        Subject::Task,
        id,
        (Severity::Error, Code::Unreadable),
        &detail,
        remedy,
    )
}

pub(super) fn unreadable_notice(task: &Task, row: i64, fault: &str) -> Finding {
    let detail = format!(
        "its notice, row {row} of deliveries, cannot be read: {}",
        text::one_line(fault)
    );
    let remedy = format!("taskbell tasks retry {}", task.task_id.short());
    let finding = Finding::new(
        Subject::Task,
        task.task_id.as_str(),
        (Severity::Error, Code::Unreadable),
        &detail,
        remedy,
    );
    Finding {
        status: Some(task.status().to_string()),
        task: Some(task.clone()),
        ..finding
    }
}

/// A status in which a task can go stale, after how long, and what that is called.
pub(super) fn staleness(settings: &Settings) -> [(Status, Duration, (Severity, Code)); 2] {
    [
        (
            Status::Queued,
            settings.stale_queued,
            (Severity::Warn, Code::StaleQueued),
        ),
        (
            Status::Running,
            settings.stale_running,
            (Severity::Error, Code::StaleRunning),
        ),
    ]
}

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

pub(super) const STALE_RUNNING: (Severity, Code) = (Severity::Error, Code::StaleRunning);

pub(super) const STALE: Duration = Duration::from_mins(30);
const CANCEL_STUCK: Duration = Duration::from_mins(5);

pub(super) fn about_flow(flow: &Flow, tasks: Members, now: Timestamp) -> Vec<Finding> {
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
            (Severity::Warn, Code::StaleWaiting),
            "it has been waiting for too long",
            age,
        ),
        FlowStatus::Blocked if is_stale => find(
            (Severity::Warn, Code::StaleBlocked),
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
            (Severity::Warn, Code::CancelStuck),
            "it was asked to cancel, and has not ended",
            since_request,
        );
    }
    let awaits = flow.blocked_task_id.is_some() || flow.awaited().is_some();
    if flow.sync_mode == SyncMode::Managed && is_stale && !tasks.any && !awaits {
        let severity = if flow.status == FlowStatus::Running {
            Severity::Error
        } else {
            Severity::Warn
        };
        find(
            (severity, Code::MissingLinkedTasks),
            "it has no tasks and waits for nothing",
            age,
        );
    }
    if flow.blocked_task_id.is_some() && !tasks.has_blocker {
        find(
            (Severity::Warn, Code::BlockedTaskMissing),
            "the task that blocks it is not among its own",
            age,
        );
    }
    if flow.updated_at < flow.created_at || flow.ended_at.is_some_and(|end| end < flow.updated_at) {
        find(
            (Severity::Warn, Code::InconsistentTimestamps),
            "its times are out of order",
            age,
        );
    }
    findings
}

pub(super) fn unreadable_flow(id: &str, fault: &str) -> Finding {
    let detail = format!("its row cannot be read: {}", text::one_line(fault));
    let remedy = "correct or delete its row in flow_runs with the sqlite3 shell".into();
    Finding::new(
        Subject::Flow,
        id,
        (Severity::Error, Code::RestoreFailed),
        &detail,
        remedy,
    )
}

pub(super) fn about_late_job(job: &JobRecord, now: Timestamp) -> Finding {
    let detail = format!(
        "no run has begun since one was due, by {}",
        text::quoted(&job.expectation().expect.unwrap_or_default())
    );
    let remedy =
        "see to whatever starts it; or `taskbell jobs pause` or `taskbell jobs forget` it".into();
    let finding = Finding::new(
        Subject::Job,
        &job.name,
        (Severity::Error, Code::Late),
        &detail,
        remedy,
    );
    finding.aged(now.since(job.next_due.unwrap_or(now)))
}

/// Automatic renewal is due well before this, so by then it has failed.
const CERTIFICATE_WARNING: Duration = Duration::from_hours(14 * 24);

type Class = (Subject, Severity, Code);

/// What an audit has found. Of many findings of one class, most may be only counted.
#[derive(Default)]
pub(crate) struct Findings {
    listed: Vec<Finding>,
    counts: BTreeMap<Class, usize>,
}

impl Findings {
    pub fn list(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.count((finding.kind, finding.severity, finding.code), 1);
            self.listed.push(finding);
        }
    }

    pub fn count(&mut self, class: Class, more: usize) {
        *self.counts.entry(class).or_default() += more;
    }

    pub fn summary(&self) -> ReportSummary {
        ReportSummary {
            tasks: self.about(Subject::Task),
            task_flows: self.about(Subject::Flow),
            combined: self.totals(|_| true),
        }
    }

    pub fn report(self, filters: AuditFilter) -> Report {
        let (summary, filtered_count) = (
            self.summary(),
            self.sum(|(_, severity, code)| filters.passes(severity, code)),
        );
        let mut findings = self.listed;
        findings.retain(|finding| filters.passes(finding.severity, finding.code));
        findings.sort_by_key(|finding| (finding.severity, Reverse(finding.age_ms), finding.kind));
        findings.truncate(filters.limit.unwrap_or(usize::MAX));
        Report {
            count: summary.combined.total,
            filtered_count,
            displayed: findings.len(),
            filters,
            summary,
            findings,
        }
    }

    fn sum(&self, wanted: impl Fn(Class) -> bool) -> usize {
        self.counts
            .iter()
            .filter(|(class, _)| wanted(**class))
            .map(|(_, count)| count)
            .sum()
    }

    fn totals(&self, wanted: impl Fn(Subject) -> bool) -> Totals {
        let of = |level| self.sum(|(subject, severity, _)| wanted(subject) && severity == level);
        let (warnings, errors) = (of(Severity::Warn), of(Severity::Error));
        Totals {
            total: warnings + errors,
            warnings,
            errors,
        }
    }

    fn about(&self, subject: Subject) -> Counts {
        let codes = Code::ALL.iter().filter(|code| code.applies_to(subject));
        let by_code = codes.map(|&code| {
            (
                code,
                self.sum(|class| (class.0, class.2) == (subject, code)),
            )
        });
        Counts {
            by_code: by_code.collect(),
            totals: self.totals(|other| other == subject),
        }
    }
}

impl AuditFilter {
    pub(crate) fn passes(&self, severity: Severity, code: Code) -> bool {
        self.severity.is_none_or(|wanted| wanted == severity)
            && self.code.is_none_or(|wanted| wanted == code)
    }
}

impl Code {
    fn applies_to(self, subject: Subject) -> bool {
        match self {
            Self::Late => subject == Subject::Job,
            Self::CertificateExpiring => subject == Subject::Daemon,
            Self::StaleRunning | Self::InconsistentTimestamps => true,
            _ => (self >= Self::RestoreFailed) == (subject == Subject::Flow),
        }
    }
}

impl Finding {
    /// What there is to say of the daemon's certificate.
    pub fn of_certificate(expires_at: Timestamp, now: Timestamp) -> Option<Self> {
        let (severity, when) = match expires_at.since(now) {
            left if left > CERTIFICATE_WARNING => return None,
            Duration::ZERO => (
                Severity::Error,
                format!("expired {} ago", text::duration(now.since(expires_at))),
            ),
            left => (
                Severity::Warn,
                format!("expires in {}", text::duration(left)),
            ),
        };
        Some(Self::new(
            Subject::Daemon,
            "tls_cert",
            (severity, Code::CertificateExpiring),
            &format!("the certificate for HTTPS {when}"),
            "renew it; a running daemon takes up the new files by itself".into(),
        ))
    }

    pub(super) fn new(
        kind: Subject,
        id: &str,
        (severity, code): (Severity, Code),
        detail: &str,
        remedy: String,
    ) -> Self {
        let (detail, token) = (detail.to_owned(), id.to_owned());
        Self {
            kind,
            severity,
            code,
            detail,
            remedy,
            age_ms: None,
            status: None,
            token,
            task: None,
            flow: None,
        }
    }

    /// Out-of-order times give no meaningful age.
    pub(super) fn aged(self, age: Duration) -> Self {
        let age_ms = u64::try_from(age.as_millis())
            .ok()
            .filter(|_| self.code != Code::InconsistentTimestamps);
        Self { age_ms, ..self }
    }
}
