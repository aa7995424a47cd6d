//! The command line: its commands, the options that all of them take, and `main`.

#[cfg(feature = "http")]
mod access;
#[cfg(feature = "acp")]
mod acp;
mod ask;
mod demo;
mod doctor;
mod hook;
mod init;
mod logs;
#[cfg(feature = "mcp")]
mod mcp;
mod run;
mod serve;
mod terminal;
mod usage;

use std::cell::OnceCell;
use std::io::Write;
use std::path::PathBuf;
use std::pin::Pin;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use taskbell_commands::terminal::{
    AskArgs, ConfirmArgs, HookArgs, JobsArgs, Lazy, SendArgs, StatusArgs,
};
use taskbell_core::{Error, Registry};
use tokio::runtime::Runtime;

use self::usage::REFUSED;
use crate::config::Paths;
use crate::runtime::app::{App, load_config};
use crate::runtime::os::owner::act_as_owner_of;
use crate::runtime::{os, warn};

const FIRST_STEPS: &str = "To start: `taskbell init telegram`, then `taskbell run -- make`.";
const UNANSWERED: &str =
    "It exits 124 when --wait passes, and 125 when the task is cancelled or no chat could answer.";

/// Start work, walk away, and hear how it ended in the chat that asked
#[derive(Parser)]
#[command(name = "taskbell", version, after_help = FIRST_STEPS)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command as a task, and report how it ends
    Run(Lazy<run::Args>),
    /// Record something that has ended and announce it, in one step
    Send(Lazy<SendArgs>),
    /// Ask the chat for a yes or a no; exit 0 for yes and 1 for no
    #[command(after_help = UNANSWERED)]
    Confirm(Lazy<ConfirmArgs>),
    /// Ask the chat a question, and print the answer
    #[command(after_help = UNANSWERED)]
    Ask(Lazy<AskArgs>),
    /// Set up a bot and write the config, or connect Claude Code or Codex
    Init(Lazy<init::Args>),
    /// Run the daemon: chat commands, notices, the sweeper and the HTTP API
    Serve(Lazy<serve::Args>),
    /// See it work in this terminal, with nothing to set up
    Demo,
    /// Show task pressure, the daemon, the accounts and the outbox
    Status(Lazy<StatusArgs>),
    /// List, inspect and change tasks and flows
    Tasks(Lazy<terminal::TasksArgs>),
    /// See the jobs that should run, and say when they should
    Jobs(Lazy<JobsArgs>),
    /// Print a link that signs a browser in to the live page
    #[cfg(feature = "http")]
    Web,
    /// Check the config, the ledger, the tokens and the daemon, and say how to mend each fault
    Doctor(Lazy<doctor::Args>),
    /// Put a prompt to an ACP agent as a task
    #[cfg(feature = "acp")]
    Acp(Lazy<acp::Args>),
    /// Be the hook of Claude Code or Codex, and report the turns that you are not watching
    Hook(Lazy<HookArgs>),
    /// Serve one session's tasks to an agent, over MCP on stdio
    #[cfg(feature = "mcp")]
    Mcp(Lazy<mcp::Args>),
    /// Make, list and revoke tokens for workers, dashboards and agents
    #[cfg(feature = "http")]
    Token(Lazy<taskbell_commands::terminal::TokenArgs>),
    /// Copy the ledger to a new file, even while the daemon runs
    Backup(Lazy<terminal::BackupArgs>),
    /// Bring in another program's tasks
    #[command(subcommand)]
    Import(terminal::ImportSource),
    /// Print a completion script for a shell
    Completions {
        /// bash, zsh, fish, elvish or powershell
        shell: clap_complete::Shell,
    },
    #[cfg(feature = "acp")]
    #[command(name = crate::runtime::acp::persistent::SUBCOMMAND, hide = true)]
    AcpHost,
    #[command(name = crate::runtime::run::resender::SUBCOMMAND, hide = true)]
    Resender,
}

async fn dispatch(globals: &Globals, command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(Lazy(args)) => on_heap(|| serve::run(globals, args)).await,
        Command::Demo => on_heap(demo::run).await,
        Command::Resender => run::resender(globals).await,
        Command::Run(Lazy(args)) => on_heap(|| run::run(globals, args)).await,
        #[cfg(feature = "acp")]
        Command::Acp(Lazy(args)) => on_heap(|| acp::run(globals, args)).await,
        #[cfg(feature = "acp")]
        Command::AcpHost => acp::host(globals).await,
        Command::Send(Lazy(args)) => globals.with_app(terminal::send, args).await,
        Command::Confirm(Lazy(args)) => Ok(ask::confirm(globals, args).await),
        Command::Ask(Lazy(args)) => Ok(ask::ask(globals, args).await),
        Command::Hook(Lazy(args)) => hook::run(globals, args).await,
        Command::Status(Lazy(args)) => globals.with_app(terminal::status, args).await,
        Command::Tasks(Lazy(args)) => globals.with_app(terminal::tasks, args).await,
        #[cfg(feature = "mcp")]
        Command::Mcp(Lazy(args)) => mcp::run(globals, args).await,
        Command::Jobs(Lazy(args)) => globals.with_app(terminal::jobs, args).await,
        #[cfg(feature = "http")]
        Command::Web => globals.with_app(access::web, ()).await,
        #[cfg(feature = "http")]
        Command::Token(Lazy(args)) => globals.with_app(access::token, args).await,
        Command::Import(source) => globals.with_app(terminal::import, source).await,
        Command::Backup(Lazy(args)) => globals.with_app(terminal::backup, args).await,
        Command::Init(Lazy(args)) => init::run(&globals.paths()?, args).await,
        Command::Doctor(Lazy(args)) => doctor::run(globals.paths()?, args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "taskbell", &mut script);
            std::io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Keeps a command's large future out of [`dispatch`]'s own, each page of which every command would pay for.
#[inline(never)]
fn on_heap<F: Future>(start: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(start())
}

/// The whole of the `taskbell` binary.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage::explain(&error, Cli::command()),
    };
    take_on_owner(&cli);
    match &cli.command {
        // It would hold on to the spare room for good.
        Command::Serve(_) => {}
        Command::Tasks(Lazy(args)) => os::fit_heap_to_command(args.is_list()),
        _ => os::fit_heap_to_command(false),
    }
    let result = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let result = runtime.block_on(dispatch(&cli.globals, cli.command));
            let closed = cli.globals.close_ledger(&runtime);
            // A thread that is blocked reading stdin would otherwise hold up the exit.
            runtime.shutdown_background();
            result.and_then(|code| Ok(closed.map(|()| code)?))
        });
    result.unwrap_or_else(|error| {
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        warn(format_args!("{error:#}"));
        if matches!(error.downcast_ref(), Some(Error::Invalid(_))) {
            usage::bad_usage()
        } else {
            ExitCode::from(REFUSED)
        }
    })
}

/// Decides whose files each command writes, for when root runs it with someone else's home.
fn take_on_owner(Cli { globals, command }: &Cli) {
    let Ok(paths) = globals.paths() else { return };
    let ledger_folder = paths.state_dir.join("tasks");
    match command {
        Command::Demo => {}
        Command::Init(_) => act_as_owner_of(paths.config_file.parent().as_slice()),
        // Root may also copy a user's ledger to a place that only root can write.
        Command::Backup(Lazy(args)) => {
            let copy = std::path::absolute(&args.file).unwrap_or_default();
            act_as_owner_of(&[&ledger_folder, &copy]);
        }
        _ => act_as_owner_of(&[&ledger_folder]),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// Where the ledger and logs are kept [default: ~/.local/state/taskbell]
    #[arg(long, global = true, env = "TASKBELL_STATE_DIR", value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The config file [default: ~/.config/taskbell/config.toml]
    #[arg(long, global = true, env = "TASKBELL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// What to close once the command has returned.
    #[arg(skip)]
    in_use: OnceCell<Registry>,
}

impl Globals {
    fn paths(&self) -> anyhow::Result<Paths> {
        Paths::resolve(self.state_dir.clone(), self.config.clone())
    }

    fn app(&self) -> anyhow::Result<App> {
        let paths = self.paths()?;
        let config = load_config(&paths)?;
        Ok(App::new(paths, config))
    }

    /// Runs `command` with the config loaded, and closes the ledger after it.
    async fn with_app<A>(
        &self,
        command: impl AsyncFnOnce(&App, A) -> anyhow::Result<ExitCode>,
        args: A,
    ) -> anyhow::Result<ExitCode> {
        let app = self.app()?;
        self.close_afterwards(&app);
        command(&app, args).await
    }

    fn close_afterwards(&self, app: &App) {
        self.in_use.get_or_init(|| app.registry.clone());
    }

    /// Call it outside the runtime. A command that has only read then needs no other thread for this.
    fn close_ledger(&self, runtime: &Runtime) -> taskbell_core::Result<()> {
        self.in_use.get().map_or(Ok(()), |registry| {
            registry.close_readers();
            runtime.block_on(registry.close())
        })
    }
}
