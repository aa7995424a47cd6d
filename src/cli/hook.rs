use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use taskbell_commands::terminal::{TaskFlags, parse_duration};
use taskbell_core::question::Withdrawal;

use super::terminal;
use crate::runtime::app::App;

const LOOK_AGAIN: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: TaskFlags,
    /// How long a request for permission waits for the chat, before it is left to the agent's own prompt
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1h")]
    wait: Duration,
}

pub async fn run(app: &App, Args { flags, wait }: Args) -> anyhow::Result<ExitCode> {
    let give_up = async {
        app.nudge();
        while !has_agent_gone() {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Withdrawal::AskerGone
    };
    terminal::run(app, async |terminal| {
        terminal.hook(flags, std::io::stdin(), wait, give_up).await
    })
    .await
}

/// An agent that is killed leaves its hook running, and only the hook's stdout shows that.
fn has_agent_gone() -> bool {
    let stdout = std::io::stdout();
    let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
    let is_broken = |seen: PollFlags| seen.intersects(PollFlags::POLLHUP | PollFlags::POLLERR);
    poll(&mut watched, PollTimeout::ZERO).is_ok() && watched[0].revents().is_some_and(is_broken)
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
    // There is no such flag, but whoever passes it means to be a hook.
    command.is_some_and(|pair| pair[1] == "hook") || args.iter().any(|arg| arg == "--hook")
}
