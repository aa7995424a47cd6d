use std::process::ExitCode;

use taskbell_core::registry::Mode;
use taskbell_core::sweep::{Maintenance, Sweep};
use taskbell_core::{Registry, Result};

use super::audit::tally;
use super::output::Format;
use super::table::Fields;
use super::{Change, Terminal};

/// The arguments of `tasks maintenance`.
#[derive(Debug, clap::Args)]
pub struct MaintenanceArgs {
    /// Do it, and not only say what would be done
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    /// Previews or runs a sweep of `registry`. Only the machine that holds a ledger can sweep it.
    pub async fn maintenance(
        &mut self,
        registry: &Registry,
        args: MaintenanceArgs,
    ) -> Result<ExitCode> {
        let report = registry
            .sweeper()
            .maintain(if args.apply {
                Mode::Apply
            } else {
                Mode::Preview
            })
            .await?;
        self.change = args.apply.then_some(Change::NoticeDue(None));
        self.out
            .answer(args.format, &report, describe)
            .map(|()| ExitCode::SUCCESS)
    }
}

fn describe(report: &Maintenance) -> String {
    let Sweep {
        tasks,
        task_flows: flows,
        sessions,
        ..
    } = &report.maintenance;
    let [before, after] =
        [&report.audit_before, &report.audit_after].map(|audit| tally(&[&audit.combined]));
    let mut fields = Fields::default();
    fields.add(
        "Tasks",
        format!(
            "{} lost or timed out · {} recovered · {} stamped for cleanup · {} pruned",
            tasks.reconciled, tasks.recovered, tasks.cleanup_stamped, tasks.pruned
        ),
    );
    fields.add(
        "Flows",
        format!("{} cancelled · {} pruned", flows.reconciled, flows.pruned),
    );
    fields.add(
        "Sessions",
        format!("{} closed · {} pruned", sessions.closed, sessions.pruned),
    );
    if let late @ 1.. = report.maintenance.late_jobs {
        fields.add("Jobs", format!("{late} found late"));
    }
    for stale in &report.diagnostics.stale_running_tasks {
        fields.add(
            "Stale",
            format!(
                "{} · {} · {}",
                stale.task_id.short(),
                stale.reason,
                stale.decision
            ),
        );
    }
    fields.add(
        "Audit",
        if before == after {
            after
        } else {
            format!("{after} (was {before})")
        },
    );
    let heading = if report.mode == Mode::Apply {
        "Applied"
    } else {
        "Preview; to do this, add --apply"
    };
    format!("{heading}\n{}", fields.finish())
}
