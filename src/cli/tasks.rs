use std::process::ExitCode;

use taskbell_commands::terminal::{ListArgs, MaintenanceArgs, TasksCommand, WatchArgs};
use taskbell_core::Error;

use super::{logs, terminal};
use crate::runtime::app::App;
use crate::runtime::warn;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: ListArgs,
}

/// The commands that any ledger can serve, and those that need this machine's.
#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Ledger(TasksCommand),
    /// Print a task's output
    Logs(logs::Args),
    /// Print each change to a task as it happens
    Watch(WatchArgs),
    /// Preview a sweep: recover, time out, mark lost and prune
    Maintenance(MaintenanceArgs),
}

pub async fn run(app: &App, Args { command, list }: Args) -> anyhow::Result<ExitCode> {
    if command.is_some() && list != ListArgs::default() {
        return Err(Error::Invalid(
            "put the options after the subcommand, like `tasks list --json`".into(),
        )
        .into());
    }
    match command.unwrap_or(Command::Ledger(TasksCommand::List(list))) {
        Command::Ledger(command) => {
            terminal::run(app, async |terminal| terminal.tasks(command).await).await
        }
        Command::Watch(args) => {
            terminal::run(app, async |terminal| terminal.watch(args, warn).await).await
        }
        Command::Logs(args) => logs::run(app, args).await,
        Command::Maintenance(args) => {
            app.require_local("tasks maintenance")?;
            terminal::run(app, async |terminal| {
                terminal.maintenance(&app.registry, args).await
            })
            .await
        }
    }
}
