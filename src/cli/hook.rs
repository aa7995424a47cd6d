use std::process::ExitCode;

pub use taskbell_commands::terminal::TaskFlags as Args;

use super::terminal;
use crate::runtime::app::App;

pub async fn run(app: &App, flags: Args) -> anyhow::Result<ExitCode> {
    terminal::run(app, async |terminal| {
        terminal.hook(flags, std::io::stdin()).await
    })
    .await
}

/// Whether a coding agent runs this process as its hook. The raw arguments say so even when they do not parse.
pub fn is_running() -> bool {
    let args: Vec<_> = std::env::args_os().take_while(|arg| arg != "--").collect();
    // Before the command come only the global options, each of which has a value.
    let is_option = |arg: &std::ffi::OsStr| arg.as_encoded_bytes().starts_with(b"-");
    let wants_value =
        |arg: &std::ffi::OsStr| is_option(arg) && !arg.as_encoded_bytes().contains(&b'=');
    let command = args
        .windows(2)
        .find(|pair| !wants_value(&pair[0]) && !is_option(&pair[1]));
    command.is_some_and(|pair| {
        pair[1] == "hook" || pair[1] == "send" && args.iter().any(|arg| arg == "--hook")
    })
}
