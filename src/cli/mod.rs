//! The command line: a file for each command, and here what they share.

#[cfg(feature = "acp")]
mod acp;
mod ask;
mod backup;
mod demo;
mod doctor;
mod exit_code;
mod globals;
mod hook;
mod import;
mod init;
mod jobs;
mod logs;
#[cfg(feature = "mcp")]
mod mcp;
mod near_miss;
mod run;
mod send;
mod serve;
mod status;
mod tasks;
mod terminal;
#[cfg(feature = "http")]
mod token;
#[cfg(feature = "http")]
mod web;

use std::io::Write;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use taskbell_core::Error;

use self::exit_code::{BAD_USAGE, REFUSED};
use self::globals::Globals;
use crate::runtime::os::owner::act_as_owner_of;
use crate::runtime::warn;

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
    Run(run::Args),
    /// Record something that has ended and announce it, in one step
    Send(send::Args),
    /// Ask the chat for a yes or a no; exit 0 for yes and 1 for no
    #[command(after_help = UNANSWERED)]
    Confirm(ask::ConfirmArgs),
    /// Ask the chat a question, and print the answer
    #[command(after_help = UNANSWERED)]
    Ask(ask::AskArgs),
    /// Set up a bot and write the config, or connect Claude Code or Codex
    Init(init::command::Args),
    /// Run the daemon: chat commands, notices, the sweeper and the HTTP API
    Serve(serve::Args),
    /// See it work in this terminal, with nothing to set up
    Demo,
    /// Show task pressure, the daemon, the accounts and the outbox
    Status(status::Args),
    /// List, inspect and change tasks and flows
    Tasks(tasks::Args),
    /// See the jobs that should run, and say when they should
    Jobs(jobs::Args),
    /// Print a link that signs a browser in to the live page
    #[cfg(feature = "http")]
    Web,
    /// Check the config, the ledger, the tokens and the daemon, and say how to mend each fault
    Doctor,
    /// Put a prompt to an ACP agent as a task
    #[cfg(feature = "acp")]
    Acp(acp::Args),
    /// Be the hook of Claude Code or Codex, and report how each turn ends
    Hook(hook::Args),
    /// Serve one session's tasks to an agent, over MCP on stdio
    #[cfg(feature = "mcp")]
    Mcp(mcp::Args),
    /// Make, list and revoke tokens for workers, dashboards and agents
    #[cfg(feature = "http")]
    Token(token::Args),
    /// Copy the ledger to a new file, even while the daemon runs
    Backup(backup::Args),
    /// Bring in another program's tasks
    #[command(subcommand)]
    Import(import::Source),
    /// Print a completion script for a shell
    Completions {
        /// bash, zsh, fish, elvish or powershell
        shell: clap_complete::Shell,
    },
    #[cfg(feature = "acp")]
    #[command(name = crate::runtime::acp::host::SUBCOMMAND, hide = true)]
    AcpHost,
    #[command(name = crate::runtime::run::resender::SUBCOMMAND, hide = true)]
    Resender,
}

async fn dispatch(Cli { globals, command }: Cli) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(args) => serve::run(&globals, args).await,
        Command::Demo => demo::run().await,
        Command::Resender => run::resender(&globals).await,
        Command::Run(args) => run::run(&globals, args).await,
        #[cfg(feature = "acp")]
        Command::Acp(args) => acp::run(&globals, args).await,
        #[cfg(feature = "acp")]
        Command::AcpHost => acp::host(&globals).await,
        Command::Send(args) => {
            globals
                .with_app(async |app| send::run(app, args).await)
                .await
        }
        Command::Confirm(args) => Ok(ask::confirm(&globals, args).await),
        Command::Ask(args) => Ok(ask::ask(&globals, args).await),
        Command::Hook(args) => {
            globals
                .with_app(async |app| hook::run(app, args).await)
                .await
        }
        Command::Status(args) => {
            globals
                .with_app(async |app| status::run(app, args).await)
                .await
        }
        Command::Tasks(args) => {
            globals
                .with_app(async |app| tasks::run(app, args).await)
                .await
        }
        #[cfg(feature = "mcp")]
        Command::Mcp(args) => mcp::run(&globals, args).await,
        Command::Jobs(args) => {
            globals
                .with_app(async |app| jobs::run(app, args).await)
                .await
        }
        #[cfg(feature = "http")]
        Command::Web => globals.with_app(web::run).await,
        #[cfg(feature = "http")]
        Command::Token(args) => {
            globals
                .with_app(async |app| token::run(app, args).await)
                .await
        }
        Command::Import(source) => {
            globals
                .with_app(async |app| import::run(app, source).await)
                .await
        }
        Command::Backup(args) => {
            globals
                .with_app(async |app| backup::run(app, args).await)
                .await
        }
        Command::Init(args) => init::command::run(&globals.paths()?, args).await,
        Command::Doctor => doctor::command::run(globals.paths()?).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "taskbell", &mut script);
            std::io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// The whole of the `taskbell` binary.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return explain_usage(&error),
    };
    take_on_owner(&cli);
    let result = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let result = runtime.block_on(dispatch(cli));
            // A thread that is blocked reading stdin would otherwise hold up the exit.
            runtime.shutdown_background();
            result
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
            bad_usage()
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
        Command::Backup(args) => {
            let copy = std::path::absolute(&args.file).unwrap_or_default();
            act_as_owner_of(&[&ledger_folder, &copy]);
        }
        _ => act_as_owner_of(&[&ledger_folder]),
    }
}

/// Help is printed whole; a mistake gets one line.
fn explain_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    if let Some(advice) = near_miss::advice(error, Cli::command()) {
        warn(advice);
        return bad_usage();
    }
    let rendered = error.to_string();
    let paragraphs = rendered.trim_start_matches("error: ").split("\n\n");
    let mistake: Vec<_> = paragraphs
        .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"))
        .collect();
    warn(format_args!("{}; see --help", mistake.join(";")));
    bad_usage()
}

/// To a coding agent, a hook's exit code 2 means "do not stop", so a mistake in a hook would keep it going for ever.
fn bad_usage() -> ExitCode {
    ExitCode::from(if hook::is_running() {
        REFUSED
    } else {
        BAD_USAGE
    })
}
