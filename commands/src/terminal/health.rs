//! `status` and `tasks audit`: how the whole stands, and what needs attention.

use std::process::ExitCode;

use serde_json::json;
use taskbell_core::audit::{AuditFilter, Code, Finding, Overview, Report, Severity, Totals};
use taskbell_core::channel::AccountStatus;
use taskbell_core::job::JobCounts;
use taskbell_core::notice::Depth;
use taskbell_core::route::Account;
use taskbell_core::{Result, Status, Timestamp, text};

use super::output::Format;
use super::{Terminal, words};
use crate::ops::{Audit, GetStatus};

/// The arguments of `status`.
#[derive(Debug, clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    /// Prints the state of the whole. An account that is `configured` shows even if the ledger knows nothing of it.
    pub async fn status(&mut self, args: StatusArgs, configured: &[Account]) -> Result<ExitCode> {
        let overview = self.ledger.call::<GetStatus>((), ()).await?;
        let is_unknown = |account: &&Account| {
            overview
                .accounts
                .iter()
                .all(|known| known.account != **account)
        };
        let unknown: Vec<_> = configured.iter().filter(is_unknown).collect();
        if args.format.json {
            let known = overview.accounts.iter().map(|account| json!(account));
            let unknown = unknown.iter().map(
                |it| json!({ "channel": it.platform, "accountId": it.id, "state": "unknown" }),
            );
            let mut status = json!(overview);
            status["accounts"] = known.chain(unknown).collect();
            self.out.json(&status)?;
        } else {
            self.out
                .line(describe_status(&overview, &unknown, self.ledger.now()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn describe_status(overview: &Overview, unknown: &[&Account], now: Timestamp) -> String {
    let Overview {
        tasks,
        daemon_running,
        outbox:
            Depth {
                pending,
                session_queued,
                held,
                ..
            },
        ..
    } = overview;
    let (queued, running) = (tasks.count(Status::Queued), tasks.count(Status::Running));
    let mut lines = vec![
        format!(
            "Tasks: {queued} queued · {running} running · {} issues{}",
            tasks.failures,
            if tasks.failures > 0 {
                " (ended as failed, timed out or lost)"
            } else {
                ""
            }
        ),
        format!(
            "Daemon: {}",
            match (overview.daemon_fault, daemon_running) {
                (Some(fault), _) => format!("running, but {}; restart it", fault.describe()),
                (None, true) => "running".into(),
                (None, false) => "not running".into(),
            }
        ),
    ];
    lines.extend(overview.accounts.iter().map(
        |AccountStatus {
             account,
             health,
             since,
             ..
         }| {
            let reason = health
                .reason
                .as_ref()
                .map(|reason| format!(" · {}", text::one_line(reason)))
                .unwrap_or_default();
            // With no daemon, nothing keeps a recorded state true.
            let tense = if *daemon_running {
                ""
            } else {
                "last known to be "
            };
            format!(
                "Account {account}: {tense}{} since {}{reason}",
                health.state,
                words::moment(*since, now)
            )
        },
    ));
    lines.extend(
        unknown
            .iter()
            .map(|account| format!("Account {account}: configured, state unknown")),
    );
    if overview.accounts.is_empty() && unknown.is_empty() {
        lines.push("Accounts: none; `taskbell init` adds one".into());
    }
    let JobCounts {
        late,
        failing,
        paused,
        ..
    } = overview.jobs;
    if late + failing + paused > 0 {
        lines.push(format!(
            "Jobs: {late} late · {failing} failing · {paused} paused"
        ));
    }
    // Each late job is an error of the audit.
    let mut of_tasks_and_jobs = overview.task_audit.totals.clone();
    of_tasks_and_jobs.errors += late as usize;
    lines.push(format!(
        "Outbox: {pending} pending · {session_queued} waiting for an agent · {held} held"
    ));
    lines.push(format!(
        "Audit: {}{}",
        tally(&[&of_tasks_and_jobs, &overview.flow_audit.totals]),
        if tasks.failures > 0 {
            " (it looks for what is stuck, lost or undelivered, not for failures)"
        } else {
            ""
        }
    ));
    lines.join("\n")
}

#[derive(Debug, clap::Args)]
pub struct AuditArgs {
    /// Only this severity: error or warn
    #[arg(long)]
    severity: Option<Severity>,
    /// Only this code, like stale_running or delivery_failed
    #[arg(long)]
    code: Option<Code>,
    /// No more than this many findings
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Exit 1 if there is any error, whether or not it is listed
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    pub(super) async fn audit(&mut self, args: AuditArgs) -> Result<ExitCode> {
        let mut filter = AuditFilter::default();
        (filter.severity, filter.code, filter.limit) = (args.severity, args.code, args.limit);
        let report = self.ledger.call::<Audit>((), filter).await?;
        self.out.answer(args.format, &report, describe_audit)?;
        Ok(if args.check && report.summary.combined.errors > 0 {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

/// `no findings`, or like `1 error · 2 warnings`.
pub(super) fn tally(totals: &[&Totals]) -> String {
    match totals.iter().fold((0, 0), |(errors, warnings), more| {
        (errors + more.errors, warnings + more.warnings)
    }) {
        (0, 0) => "no findings".into(),
        (errors, warnings) => format!(
            "{} · {}",
            words::counted(errors, "error"),
            words::counted(warnings, "warning")
        ),
    }
}

/// Not a table, because a remedy that is cut cannot be run.
fn describe_audit(report: &Report) -> String {
    let shown = if report.displayed < report.count {
        format!(" ({} shown)", report.displayed)
    } else {
        String::new()
    };
    let heading = format!("Audit: {}{shown}", tally(&[&report.summary.combined]));
    std::iter::once(heading)
        .chain(report.findings.iter().map(finding))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn finding(
    Finding {
        severity,
        code,
        detail,
        remedy,
        age_ms,
        token,
        task,
        flow,
        ..
    }: &Finding,
) -> String {
    let subject = match (task, flow) {
        (Some(task), _) => format!("task {}", words::name(task)),
        (_, Some(flow)) => format!(
            "flow {} ({})",
            flow.flow_id.short(),
            words::excerpt(&flow.goal)
        ),
        _ if *code == Code::Late => format!("job {}", words::excerpt(token)),
        _ => text::one_line(token),
    };
    let age = age_ms
        .map(|age| format!(" · {}", words::length(age)))
        .unwrap_or_default();
    format!(
        "{severity} {code}: {subject}{age}\n  {}\n  remedy: {}",
        words::excerpt(detail),
        text::one_line(remedy)
    )
}
