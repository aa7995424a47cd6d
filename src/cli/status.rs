use std::process::ExitCode;

pub use taskbell_commands::terminal::StatusArgs as Args;

use super::terminal;
use crate::runtime::app::App;

pub async fn run(app: &App, args: Args) -> anyhow::Result<ExitCode> {
    // A remote daemon has accounts of its own.
    let accounts = app.config.accounts.iter().filter(|_| !app.is_remote());
    let configured: Vec<_> = accounts.map(|account| account.account().clone()).collect();
    terminal::run(app, async |terminal| {
        terminal.status(args, &configured).await
    })
    .await
}
