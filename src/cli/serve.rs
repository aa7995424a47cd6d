//! `taskbell serve`: the daemon, its log and its signals.

use std::process::ExitCode;
use std::sync::Arc;

use taskbell_adapters::Adapter;
use taskbell_adapters::console::Console;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Globals;
use crate::daemon;
use crate::runtime::app::{App, load_config};

#[derive(clap::Args)]
pub struct Args {
    /// Also chat in this terminal, as the target `console`
    #[arg(long)]
    console: bool,
    /// Run as a bot's child: take a free port, print the API's address, use no bot token from the environment, and stop when stdin closes
    #[arg(long, conflicts_with = "console")]
    child: bool,
    /// How much to log: error, warn, info, debug or trace
    #[arg(
        long,
        env = "TASKBELL_LOG",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log: LevelFilter,
}

pub async fn run(globals: &Globals, args: Args) -> anyhow::Result<ExitCode> {
    let shutdown = on_interrupt()?;
    let paths = globals.paths()?;
    let mut config = load_config(&paths)?;
    start_log(args.log);
    if args.child {
        config.suit_to_child();
        stop_with_parent(shutdown.clone());
    }
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    if config.remote.is_some() {
        tracing::warn!(
            "the daemon serves this machine's ledger; TASKBELL_URL and [remote] are for other commands"
        );
    }
    #[cfg(feature = "http")]
    crate::api::http::ensure_token(&mut config, &paths)?;
    let console = args.console.then(|| {
        config.add_console();
        Arc::new(Console::new(tokio::io::stdin(), tokio::io::stdout())) as Arc<dyn Adapter>
    });
    let app = Arc::new(App::new(paths, config));
    daemon::serve(Arc::clone(&app), console, shutdown).await?;
    app.registry.close().await?;
    Ok(ExitCode::SUCCESS)
}

/// The parent holds our stdin open, so it closes however the parent ends.
fn stop_with_parent(shutdown: CancellationToken) {
    // Not the runtime's stdin, whose read would hold up the exit after a signal.
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        shutdown.cancel();
    });
}

/// Only our own crates may log, at any level: the SDKs and their transports write tokens into theirs.
fn start_log(level: LevelFilter) {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_ansi(false);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("taskbell", level))
        .init();
}

/// A token that SIGINT or SIGTERM cancels.
pub fn on_interrupt() -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let shutdown = CancellationToken::new();
    let on_signal = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        on_signal.cancel();
    });
    Ok(shutdown)
}
