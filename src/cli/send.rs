use std::process::ExitCode;

pub use taskbell_commands::terminal::SendArgs as Args;

use super::terminal;
use crate::runtime::app::App;

pub async fn run(app: &App, args: Args) -> anyhow::Result<ExitCode> {
    terminal::run(app, async |terminal| {
        terminal.send(args, std::io::stdin()).await
    })
    .await
}
