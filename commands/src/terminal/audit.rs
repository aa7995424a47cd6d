use std::process::ExitCode;

use taskbell_core::audit::{AuditFilter, Code, Finding, Report, Severity, Totals};
use taskbell_core::{Result, text};

use super::output::Format;
use super::{Terminal, words};
use crate::ops::Audit;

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
        self.out.answer(args.format, &report, describe)?;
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
fn describe(report: &Report) -> String {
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
