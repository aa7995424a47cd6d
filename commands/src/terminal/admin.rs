//! The commands that need the ledger's own file: `tasks maintenance`, `import` and `token`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;
use taskbell_core::base::TokenName;
use taskbell_core::import::{Import, Skipped, Taken};
use taskbell_core::reach::{Token, TokenScope};
use taskbell_core::registry::Mode;
use taskbell_core::route::Target;
use taskbell_core::sweep::{Maintenance, Sweep};
use taskbell_core::{Error, Registry, Result, Timestamp, text};

use super::health::tally;
use super::output::{Fields, Format, cell};
use super::{Change, Screen, Terminal};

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
            .answer(args.format, &report, describe_sweep)
            .map(|()| ExitCode::SUCCESS)
    }
}

fn describe_sweep(report: &Maintenance) -> String {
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

/// The arguments of `import openclaw`.
#[derive(Debug, clap::Args)]
pub struct ImportArgs {
    /// OpenClaw's state dir [default: ~/.openclaw]
    #[arg(env = "OPENCLAW_STATE_DIR")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Terminal<'_> {
    /// Imports an OpenClaw state dir into `registry`, and says what was taken and what was not.
    pub async fn import_openclaw(
        &mut self,
        registry: &Registry,
        args: ImportArgs,
    ) -> Result<ExitCode> {
        let dir = args
            .dir
            .or_else(|| Some(std::env::home_dir()?.join(".openclaw")));
        let dir = dir.ok_or_else(|| {
            Error::Invalid("cannot find your home folder; name OpenClaw's state dir".into())
        })?;
        let import = registry.file().import_openclaw(dir).await?;
        self.change = Some(Change::Written);
        self.out
            .answer(args.format, &import, describe_import)
            .map(|()| ExitCode::SUCCESS)
    }
}

fn describe_import(import: &Import) -> String {
    let mut fields = Fields::default();
    for (label, taken) in [
        ("Tasks", import.tasks),
        ("Flows", import.flows),
        ("Routes", import.routes),
    ] {
        let Taken {
            added,
            updated,
            unchanged,
            ..
        } = taken;
        fields.add(
            label,
            format!("{added} added · {updated} updated · {unchanged} unchanged"),
        );
    }
    for Skipped {
        kind, id, reason, ..
    } in &import.skipped
    {
        fields.add(
            "Skipped",
            format!("{kind} {}: {reason}", text::one_line(id)),
        );
    }
    fields.finish()
}

/// The arguments of `token`.
#[derive(Debug, clap::Args)]
pub struct TokenArgs {
    #[command(subcommand)]
    command: TokenCommand,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum TokenCommand {
    /// Make a token and print it; it cannot be shown again
    Create {
        /// What to call it, like the machine that gets it
        name: TokenName,
        /// worker (only the tasks that it makes or is given), bot:CHANNEL[:ACCOUNT], agent:ID, read or admin
        #[arg(long)]
        scope: TokenScope,
        /// A chat that a worker may report to; the first is its default [default: any]
        #[arg(long, value_name = "TARGET")]
        to: Vec<Target>,
    },
    /// List the tokens, and the browsers that are signed in
    List,
    /// Make a token useless, or sign a browser out
    Revoke {
        /// As `token list` shows it
        name: TokenName,
    },
}

impl Terminal<'_> {
    /// Runs one of the `token` commands. A new token gets `secret`, which has this `digest`.
    pub async fn token(
        &mut self,
        registry: &Registry,
        args: TokenArgs,
        (secret, digest): (String, String),
    ) -> Result<ExitCode> {
        let (tokens, format, screen) = (registry.tokens(), Format { json: args.json }, self.screen);
        match args.command {
            TokenCommand::Create { name, scope, to } => {
                let mut created = json!(tokens.create(name, scope, to, digest).await?);
                created["token"] = json!(secret);
                self.out.answer(format, &created, |_| secret)?;
            }
            TokenCommand::List => {
                let all = tokens.list().await?;
                self.out.answer(format, &json!({ "tokens": all }), |_| {
                    token_table(&all, screen, registry.now())
                })?;
            }
            TokenCommand::Revoke { name } => {
                let token = tokens.revoke(name).await?;
                self.out.answer(format, &token, |token| {
                    format!("Token {}: revoked", token.name)
                })?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn token_table(tokens: &[Token], screen: Screen, now: Timestamp) -> String {
    if tokens.is_empty() {
        return "No tokens. `taskbell token create NAME --scope worker` makes one.".into();
    }
    let row = |token: &Token| {
        let targets = Vec::from_iter(token.targets.0.iter().map(Target::to_string)).join(" ");
        [
            cell(&token.name),
            cell(&token.scope),
            cell(text::duration(now.since(token.created_at))),
            cell(token.expires_at.map_or("-".into(), |at| {
                format!("in {}", text::duration(at.since(now)))
            })),
            cell(if targets.is_empty() { "-" } else { &targets }),
        ]
    };
    screen.table(
        ["NAME", "SCOPE", "AGE", "EXPIRES", "TO"],
        tokens.iter().map(row),
    )
}
