//! The commands that may wait for an answer from a chat: `confirm`, `ask` and `hook`.

use std::future::pending;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use taskbell_commands::terminal::{AskArgs, ConfirmArgs, TaskFlags};
use taskbell_core::Error;
use taskbell_core::base::parse_duration;
use taskbell_core::question::{NewQuestion, Question, QuestionStatus, Withdrawal};

use super::Globals;
use super::terminal::on_terminal;
use super::usage::BAD_USAGE;
use crate::runtime::app::App;
use crate::runtime::warn;

/// As with `timeout(1)`.
const TIMED_OUT: u8 = 124;
const UNANSWERABLE: u8 = 125;
const LOOK_AGAIN: Duration = Duration::from_millis(200);

pub async fn confirm(globals: &Globals, args: ConfirmArgs) -> ExitCode {
    let asking = async |app: &App, args| {
        on_terminal(app, async |terminal| {
            let question = terminal.confirm(args, wait_for_ever(app)).await?;
            Ok(match question.answer.as_deref() {
                Some(NewQuestion::YES) => ExitCode::SUCCESS,
                Some(_) => ExitCode::FAILURE,
                None => unanswered(&question),
            })
        })
        .await
    };
    globals.with_app(asking, args).await.unwrap_or_else(unasked)
}

pub async fn ask(globals: &Globals, args: AskArgs) -> ExitCode {
    let asking = async |app: &App, args| {
        on_terminal(app, async |terminal| {
            let question = terminal.ask(args, wait_for_ever(app)).await?;
            Ok(match question.answer {
                Some(_) => ExitCode::SUCCESS,
                None => unanswered(&question),
            })
        })
        .await
    };
    globals.with_app(asking, args).await.unwrap_or_else(unasked)
}

/// A signal needs no handler: the death of this process withdraws the question.
async fn wait_for_ever(app: &App) -> Withdrawal {
    app.nudge();
    pending().await
}

fn unanswered(question: &Question) -> ExitCode {
    if question.status == QuestionStatus::Expired {
        warn("nobody answered in time");
        return ExitCode::from(TIMED_OUT);
    }
    match (&question.error, question.reason) {
        (Some(why), _) => warn(format_args!("the question could not be delivered: {why}")),
        (_, Some(Withdrawal::TaskEnded)) => warn("its task ended before anyone answered"),
        _ => warn("the question was withdrawn"),
    }
    ExitCode::from(UNANSWERABLE)
}

/// Exit code 1 means "no", so no failure may use it.
fn unasked(error: anyhow::Error) -> ExitCode {
    warn(format_args!("{error:#}"));
    match error.downcast_ref() {
        Some(Error::Invalid(_) | Error::TooLarge(_)) => ExitCode::from(BAD_USAGE),
        _ => ExitCode::from(UNANSWERABLE),
    }
}

#[derive(clap::Args)]
pub struct HookArgs {
    #[command(flatten)]
    flags: TaskFlags,
    /// How long a request for permission waits for the chat, before it is left to the agent's own prompt
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1h")]
    wait: Duration,
}

pub async fn hook(app: &App, HookArgs { flags, wait }: HookArgs) -> anyhow::Result<ExitCode> {
    let give_up = async {
        app.nudge();
        while !has_agent_gone() {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        Withdrawal::AskerGone
    };
    on_terminal(app, async |terminal| {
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
