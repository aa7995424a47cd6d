//! The commands that wait for an answer from a chat: `confirm` and `ask`.

use std::future::pending;
use std::process::ExitCode;

use taskbell_commands::terminal::{AskArgs, ConfirmArgs};
use taskbell_core::Error;
use taskbell_core::question::{NewQuestion, Question, QuestionStatus, Withdrawal};

use super::Globals;
use super::terminal::on_terminal;
use super::usage::BAD_USAGE;
use crate::runtime::app::App;
use crate::runtime::warn;

/// As with `timeout(1)`.
const TIMED_OUT: u8 = 124;
const UNANSWERABLE: u8 = 125;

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
