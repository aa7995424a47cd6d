use std::process::ExitCode;

pub use taskbell_commands::terminal::SendArgs as Args;

use super::terminal;
use crate::app::App;

pub async fn run(app: &App, args: Args) -> anyhow::Result<ExitCode> {
    terminal::run(app, async |terminal| {
        terminal.send(args, std::io::stdin()).await
    })
    .await
}

/// Whether a coding agent runs this process as its hook. The raw arguments say so even when they do not parse.
pub fn is_hook() -> bool {
    let has = |word| {
        std::env::args_os()
            .take_while(|arg| arg != "--")
            .any(|arg| arg == word)
    };
    has("send") && has("--hook")
}
