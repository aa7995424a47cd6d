//! Reading the ledger for what needs attention. No healthy task is read.

use super::rules::{self, Findings, Members};
use super::{
    AuditFilter, Finding, Gauges, HealthService, Overview, Report, ReportSummary, Subject,
};
use crate::base::{Result, Timestamp};
use crate::channel::Health;
use crate::db::Db;
use crate::flow::{self, Flow};
use crate::route::Account;
use crate::task::{self, Quiet, Status, Task};
use crate::{job, notice, question, resident, session};

impl HealthService<'_> {
    /// The state of the whole.
    pub async fn overview(self) -> Result<Overview> {
        let daemon_running = self.0.store().has_resident().await?;
        let daemon_fault = if daemon_running {
            resident::fault(self.0).await?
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
                    task::sql::summary(db, None)?,
                    session::sql::health_of_accounts(db)?,
                    notice::sql::depth(db)?,
                );
                Ok(Overview {
                    version: env!("CARGO_PKG_VERSION").into(),
                    tasks,
                    task_audit,
                    flow_audit,
                    daemon_running,
                    daemon_fault,
                    accounts,
                    outbox,
                    jobs: job::sql::counts(db)?,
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
            .write(move |db| session::sql::set_certificate(db, expires_at))
            .await
    }

    /// Records an account's health.
    pub async fn report(self, account: Account, health: Health) -> Result<()> {
        self.0
            .store()
            .write(move |db| session::sql::set_health(db, &account, &health))
            .await
    }
}

pub(crate) fn summary(db: &Db<'_>) -> Result<ReportSummary> {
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
    task::sql::probe(db)?;
    let mut found = Findings::default();
    for row in task::sql::troubled(db)? {
        match row {
            Ok(task) => {
                found.list(about_task(db, &task)?);
                found.list(about_mirror(db, &task)?);
            }
            Err((id, fault)) => found.list([rules::unreadable_task(&id, &fault)]),
        }
    }
    let of_tasks = rules::staleness(db.settings)
        .map(|(status, limit, class)| (Subject::Task, status, limit, class));
    let of_mirrors = (
        Subject::Flow,
        Status::Running,
        rules::STALE,
        rules::STALE_RUNNING,
    );
    for (subject, status, limit, (severity, code)) in of_tasks.into_iter().chain([of_mirrors]) {
        let quiet = Quiet {
            status,
            since: db.now - limit,
            is_mirrored: subject == Subject::Flow,
        };
        if !quiet.is_possible(db)? {
            continue;
        }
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
                    found.list([rules::unreadable_task(&id, &fault)])
                }
                _ => {}
            }
        }
    }
    found.list(
        job::sql::late(db)?
            .iter()
            .map(|job| rules::about_late_job(job, db.now)),
    );
    found.list(session::sql::certificate(db)?.and_then(|end| Finding::of_certificate(end, db.now)));
    for row in flow::sql::troubled(db)? {
        match row {
            Ok(flow) => found.list(rules::about_flow(&flow, members(db, &flow)?, db.now)),
            Err((id, fault)) => found.list([rules::unreadable_flow(&id, &fault)]),
        }
    }
    Ok(found)
}

fn about_task(db: &Db<'_>, task: &Task) -> Result<Vec<Finding>> {
    let mut findings = rules::about_task(task, db.settings, db.now);
    if task.is_undelivered() {
        let unreadable = notice::sql::unreadable(db, &task.task_id)?;
        findings.extend(
            unreadable
                .iter()
                .map(|(id, fault)| rules::unreadable_notice(task, *id, fault)),
        );
    }
    Ok(findings)
}

/// A mirrored flow can only be in trouble while its task is active.
fn about_mirror(db: &Db<'_>, task: &Task) -> Result<Vec<Finding>> {
    let mirror = if task.is_active() && task.parent_flow_id.is_some() {
        flow::sql::mirroring(db, task)?
    } else {
        None
    };
    Ok(mirror
        .map(|flow| rules::about_flow(&flow, Members::MIRRORED, db.now))
        .unwrap_or_default())
}

fn members(db: &Db<'_>, flow: &Flow) -> Result<Members> {
    let any_active = task::sql::flow_has(db, &flow.flow_id, true)?;
    let blocker = flow
        .blocked_task_id
        .as_ref()
        .map(|id| task::sql::get(db, id))
        .transpose()?
        .flatten();
    Ok(Members {
        any: any_active || task::sql::flow_has(db, &flow.flow_id, false)?,
        any_active,
        has_blocker: blocker
            .is_some_and(|task| task.parent_flow_id.as_ref() == Some(&flow.flow_id)),
    })
}

impl HealthService<'_> {
    /// What one alerts on, beyond [`Self::overview`].
    pub async fn gauges(self) -> Result<Gauges> {
        let read = self.0.store().read(|db| {
            Ok(Gauges {
                oldest_notice: db.now.since(notice::sql::owed_since(db)?.unwrap_or(db.now)),
                questions: question::sql::open(db)?.len() as u64,
                jobs: job::sql::measured(db)?
                    .into_iter()
                    .map(|it| job::service::view(db, it, 1))
                    .collect::<Result<_>>()?,
            })
        });
        read.await
    }
}
