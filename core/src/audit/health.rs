//! Reading the ledger for what needs attention. No healthy task is read.

use std::cmp::Reverse;
use std::time::Duration;

use super::rules::{self, Findings, Members};
use super::{
    Attention, AuditFilter, Finding, Gauges, HealthService, Overview, Report, ReportSummary,
    Subject,
};
use crate::base::{Result, Timestamp};
use crate::channel::Health;
use crate::db::Db;
use crate::flow::{self, Flow};
use crate::question::{self, Question};
use crate::route::Account;
use crate::task::{self, Filter, Quiet, Status, StatusFilter, Task};
use crate::work::TaskDetail;
use crate::{job, notice, outbox, resident, session};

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

const LISTED: usize = 20;
/// How long a failure counts as news.
const LATELY: Duration = Duration::from_hours(24);

impl HealthService<'_> {
    /// What needs a person now.
    pub async fn attention(self) -> Result<Attention> {
        let read = self.0.store().read(|db| {
            Ok(Attention {
                questions: open_questions(db)?,
                jobs: job::service::views(db, job::sql::in_trouble(db, LISTED as u32)?)?,
                undelivered: undelivered(db)?,
                failures: failures(db)?,
            })
        });
        read.await
    }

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

fn open_questions(db: &Db<'_>) -> Result<Vec<(Question, Task)>> {
    let (mut open, mut listed) = (question::sql::open(db)?, Vec::new());
    open.sort_by_key(|question| question.asked_at);
    for question in open.into_iter().take(LISTED) {
        listed.extend(task::sql::get(db, &question.task_id)?.map(|task| (question, task)));
    }
    Ok(listed)
}

fn is_stuck(db: &Db<'_>, task: &Task) -> bool {
    task.is_undelivered()
        && (outbox::rules::is_stuck(task) || task.idle_for(db.now) >= db.settings.escalate_after)
}

fn undelivered(db: &Db<'_>) -> Result<Vec<TaskDetail>> {
    let stuck = task::sql::undelivered(db, LISTED, |task| is_stuck(db, task))?;
    let detail = |task: Task| {
        Ok(TaskDetail {
            deliveries: notice::sql::of_task(db, &task.task_id)?,
            task,
        })
    };
    stuck.into_iter().map(detail).collect()
}

fn failures(db: &Db<'_>) -> Result<Vec<Task>> {
    let statuses = Status::ALL
        .iter()
        .copied()
        .filter(|status| status.is_failure());
    let mut failures = Vec::new();
    for status in statuses
        .map(StatusFilter::Is)
        .chain([StatusFilter::Blocked])
    {
        failures.extend(
            task::sql::page(
                db,
                &Filter {
                    status: Some(status),
                    ..Filter::default()
                },
            )?
            .tasks,
        );
    }
    // A job's trouble is listed as the job, for as long as it lasts.
    failures.retain(|task| {
        let is_listed_elsewhere =
            task.job().is_some() || task.alert.is_some() || is_stuck(db, task);
        task.end()
            .is_some_and(|end| end.at >= db.now - LATELY && !end.dismissed)
            && task.seen.is_none()
            && !is_listed_elsewhere
    });
    failures.sort_by_key(|task| Reverse(task.ended_at()));
    failures.truncate(LISTED);
    Ok(failures)
}
