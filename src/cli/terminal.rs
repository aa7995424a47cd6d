//! The commands that act on the ledger and print its answer. Most of their work is [`Terminal`]'s.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use secrecy::ExposeSecret;
use taskbell_commands::terminal::{
    Change, ImportArgs, JobsArgs, Lazy, ListArgs, MaintenanceArgs, Screen, SendArgs, StatusArgs,
    TasksCommand, Terminal, WatchArgs,
};
use taskbell_core::Error;
use taskbell_core::whole_file::FileService;

use super::logs;
use crate::runtime::app::App;
use crate::runtime::{os, warn};

/// Runs `command` on this process's stdout. Then, whether or not it succeeded, sees to whatever it wrote.
pub async fn on_terminal(
    app: &App,
    command: impl AsyncFnOnce(&mut Terminal<'_>) -> taskbell_core::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    let (ledger, mut stdout) = (app.ledger()?, std::io::stdout());
    let mut terminal = Terminal::new(&ledger, &mut stdout)
        .screen(Screen::of_stdout())
        .host(os::host_name());
    let result = command(&mut terminal).await;
    match terminal.change() {
        Some(Change::NoticeDue(task)) => app.send_notices(task.as_ref()).await,
        Some(_) => app.nudge(),
        None => {}
    }
    Ok(result?)
}

#[derive(clap::Args)]
pub struct TasksArgs {
    #[command(subcommand)]
    command: Option<TasksSubcommand>,
    #[command(flatten)]
    list: ListArgs,
}

impl TasksArgs {
    pub fn is_list(&self) -> bool {
        matches!(
            self.command,
            None | Some(TasksSubcommand::Ledger(TasksCommand::List(_)))
        )
    }
}

/// The commands that any ledger can serve, and those that need this machine's.
#[derive(clap::Subcommand)]
enum TasksSubcommand {
    #[command(flatten)]
    Ledger(TasksCommand),
    /// Print a task's output
    Logs(Lazy<logs::Args>),
    /// Print each change to a task as it happens
    Watch(Lazy<WatchArgs>),
    /// Preview a sweep: recover, time out, mark lost and prune
    Maintenance(Lazy<MaintenanceArgs>),
}

pub async fn tasks(app: &App, TasksArgs { command, list }: TasksArgs) -> anyhow::Result<ExitCode> {
    if command.is_some() && list != ListArgs::default() {
        return Err(Error::Invalid(
            "put the options after the subcommand, like `tasks list --json`".into(),
        )
        .into());
    }
    match command.unwrap_or(TasksSubcommand::Ledger(TasksCommand::List(Lazy(list)))) {
        TasksSubcommand::Ledger(command) => {
            on_terminal(app, async |terminal| terminal.tasks(command).await).await
        }
        TasksSubcommand::Watch(Lazy(args)) => {
            on_terminal(app, async |terminal| terminal.watch(args, warn).await).await
        }
        TasksSubcommand::Logs(Lazy(args)) => logs::run(app, args).await,
        TasksSubcommand::Maintenance(Lazy(args)) => {
            app.require_local("tasks maintenance")?;
            on_terminal(app, async |terminal| {
                terminal.maintenance(&app.registry, args).await
            })
            .await
        }
    }
}

pub async fn send(app: &App, args: SendArgs) -> anyhow::Result<ExitCode> {
    on_terminal(app, async |terminal| {
        terminal.send(args, std::io::stdin()).await
    })
    .await
}

pub async fn status(app: &App, args: StatusArgs) -> anyhow::Result<ExitCode> {
    // A remote daemon has accounts of its own.
    let accounts = app.config.accounts.iter().filter(|_| !app.is_remote());
    let configured: Vec<_> = accounts.map(|account| account.account().clone()).collect();
    on_terminal(app, async |terminal| {
        terminal.status(args, &configured).await
    })
    .await
}

pub async fn jobs(app: &App, args: JobsArgs) -> anyhow::Result<ExitCode> {
    // A daemon goes by the config that it started with.
    if !app.is_remote() && !app.registry.residency().has_resident().await? {
        app.registry.jobs().adopt_config().await?;
    }
    let ping_address = ping_address(app).await;
    on_terminal(app, async |terminal| {
        terminal.jobs(args, ping_address).await
    })
    .await
}

async fn ping_address(app: &App) -> Option<String> {
    let key = app
        .config
        .server
        .as_ref()?
        .ping_key
        .as_ref()
        .filter(|_| !app.is_remote())?;
    Some(format!(
        "{}/ping/{}/",
        app.daemon_address().await?,
        key.expose_secret()
    ))
}

#[derive(clap::Subcommand)]
pub enum ImportSource {
    /// Copy OpenClaw's tasks, flows and routes; safe to repeat, and announces nothing
    Openclaw(ImportArgs),
}

pub async fn import(
    app: &App,
    ImportSource::Openclaw(args): ImportSource,
) -> anyhow::Result<ExitCode> {
    app.require_local("import")?;
    on_terminal(app, async |terminal| {
        terminal.import_openclaw(&app.registry, args).await
    })
    .await
}

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to create
    pub(super) file: PathBuf,
}

pub async fn backup(app: &App, BackupArgs { file }: BackupArgs) -> anyhow::Result<ExitCode> {
    app.require_local("backup")?;
    app.registry.file().backup(&file).await?;
    writeln!(std::io::stdout(), "Copied the ledger to {}", file.display())?;
    let folder = FileService::files_beside(&file);
    if tokio::fs::try_exists(&folder).await? {
        writeln!(
            std::io::stdout(),
            "Copied its tasks' files to {}",
            folder.display()
        )?;
    }
    Ok(ExitCode::SUCCESS)
}
