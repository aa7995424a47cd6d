//! The state of the whole, and what needs attention. No healthy task is read.

use super::handle::HealthService;
use super::residency;
use crate::model::{
    Account, AuditFilter, Finding, Flow, Health, Overview, Report, ReportSummary, Result, Status,
    Subject, Task, Timestamp,
};
use crate::rules::flow_audit::Members;
use crate::rules::report::Findings;
use crate::rules::{flow_audit, task_audit, vigil};
use crate::store::task_search::Quiet;
use crate::store::{Db, deliveries, flows, health, jobs, task_search, tasks};

impl HealthService<'_> {
    /// The state of the whole.
    pub async fn overview(self) -> Result<Overview> {
        let daemon_running = self.0.store().has_resident().await?;
        let daemon_fault = if daemon_running {
            residency::fault(self.0).await?
        } else {
            None
        };
        self.0
            .store()
            .read(move |db| {
                let ReportSummary {
                    tasks: task_audit,
                    task_flows: flow_audit,
                    ..
                } = summary(db)?;
                let (tasks, accounts, outbox) = (
                    tasks::summary(db, None)?,
                    health::all(db)?,
                    deliveries::depth(db)?,
                );
                Ok(Overview {
                    tasks,
                    task_audit,
                    flow_audit,
                    daemon_running,
                    daemon_fault,
                    accounts,
                    outbox,
                    jobs: jobs::counts(db)?,
                })
            })
            .await
    }

    /// Audits the ledger. The summary counts every finding, whatever the filter.
    pub async fn audit(self, filter: AuditFilter) -> Result<Report> {
        self.0
            .store()
            .read(move |db| Ok(findings(db, &filter)?.report(filter)))
            .await
    }

    /// Records when the certificate that the daemon serves expires, or that it serves none.
    pub async fn report_certificate(self, expires_at: Option<Timestamp>) -> Result<()> {
        (self.0.store())
            .write(move |db| health::set_certificate(db, expires_at))
            .await
    }

    /// Records an account's health.
    pub async fn report(self, account: Account, health: Health) -> Result<()> {
        self.0
            .store()
            .write(move |db| health::set(db, &account, &health))
            .await
    }
}

pub(super) fn summary(db: &Db<'_>) -> Result<ReportSummary> {
    Ok(findings(
        db,
        &AuditFilter {
            limit: Some(0),
            ..AuditFilter::default()
        },
    )?
    .summary())
}

/// Lists at least those that `filter` could show, and counts the rest.
fn findings(db: &Db<'_>, filter: &AuditFilter) -> Result<Findings> {
    tasks::probe(db)?;
    let mut found = Findings::default();
    for row in task_search::troubled(db)? {
        match row {
            Ok(task) => {
                found.list(about_task(db, &task)?);
                found.list(about_mirror(db, &task)?);
            }
            Err((id, fault)) => found.list([task_audit::unreadable(&id, &fault)]),
        }
    }
    let of_tasks = task_audit::staleness(db.settings)
        .map(|(status, limit, class)| (Subject::Task, status, limit, class));
    let of_mirrors = (
        Subject::Flow,
        Status::Running,
        flow_audit::STALE,
        flow_audit::STALE_RUNNING,
    );
    for (subject, status, limit, (severity, code)) in of_tasks.into_iter().chain([of_mirrors]) {
        let quiet = Quiet {
            status,
            since: db.now - limit,
            is_mirrored: subject == Subject::Flow,
        };
        let wanted = if filter.passes(severity, code) {
            filter.limit.unwrap_or(usize::MAX)
        } else {
            0
        };
        let oldest = quiet.oldest(db, wanted)?;
        found.count(
            (subject, severity, code),
            (quiet.count(db)? as usize).saturating_sub(oldest.len()),
        );
        for row in oldest {
            match (row, subject) {
                (Ok(task), Subject::Task) => found.list(about_task(db, &task)?),
                (Ok(task), Subject::Flow) => found.list(about_mirror(db, &task)?),
                (Err((id, fault)), Subject::Task) => {
                    found.list([task_audit::unreadable(&id, &fault)])
                }
                _ => {}
            }
        }
    }
    found.list(
        jobs::late(db)?
            .iter()
            .map(|job| vigil::finding(job, db.now)),
    );
    found.list(health::certificate(db)?.and_then(|end| Finding::of_certificate(end, db.now)));
    for row in flows::troubled(db)? {
        match row {
            Ok(flow) => found.list(flow_audit::findings(&flow, members(db, &flow)?, db.now)),
            Err((id, fault)) => found.list([flow_audit::unreadable(&id, &fault)]),
        }
    }
    Ok(found)
}

fn about_task(db: &Db<'_>, task: &Task) -> Result<Vec<Finding>> {
    let mut findings = task_audit::findings(task, db.settings, db.now);
    if task.is_undelivered() {
        let unreadable = deliveries::unreadable(db, &task.task_id)?;
        findings.extend(
            unreadable
                .iter()
                .map(|(id, fault)| task_audit::unreadable_notice(task, *id, fault)),
        );
    }
    Ok(findings)
}

/// A mirrored flow can only be in trouble while its task is active.
fn about_mirror(db: &Db<'_>, task: &Task) -> Result<Vec<Finding>> {
    let mirror = if task.status.is_active() && task.parent_flow_id.is_some() {
        flows::mirroring(db, task)?
    } else {
        None
    };
    Ok(mirror
        .map(|flow| flow_audit::findings(&flow, Members::MIRRORED, db.now))
        .unwrap_or_default())
}

fn members(db: &Db<'_>, flow: &Flow) -> Result<Members> {
    let any_active = tasks::flow_has(db, &flow.flow_id, true)?;
    let blocker = flow
        .blocked_task_id
        .as_ref()
        .map(|id| tasks::get(db, id))
        .transpose()?
        .flatten();
    Ok(Members {
        any: any_active || tasks::flow_has(db, &flow.flow_id, false)?,
        any_active,
        has_blocker: blocker
            .is_some_and(|task| task.parent_flow_id.as_ref() == Some(&flow.flow_id)),
    })
}
