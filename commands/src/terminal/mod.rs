//! The commands of a terminal: their arguments, for clap, and a [`Terminal`] that carries them out.

mod admin;
mod ask;
mod health;

mod flags;
mod flow;
mod hook;
mod jobs;
mod lazy;
mod list;
mod output;
mod send;
mod show;
mod tasks;
mod words;

use std::io::Write;

use taskbell_core::TaskId;

use self::output::Output;
use crate::Ledger;

pub use self::admin::{ImportArgs, MaintenanceArgs, TokenArgs};
pub use self::ask::{AskArgs, ConfirmArgs};
pub use self::flags::{AttachFlags, TASK_ID_VAR, TaskFlags, adopting_parent};
pub use self::health::StatusArgs;
pub use self::hook::{ACP_SESSION_VAR, Desk, HookArgs, Watch};
pub use self::jobs::{ExpectFlags, JobsArgs};
pub use self::lazy::Lazy;
pub use self::list::{ListArgs, branches};
pub use self::output::Screen;
pub use self::send::SendArgs;
pub use self::show::WatchArgs;
pub use self::tasks::TasksCommand;

/// Runs commands on a ledger, and prints their answers.
///
/// A command that returns an exit code has said all there is to say; an error is for the caller to print.
pub struct Terminal<'a> {
    ledger: &'a Ledger,
    out: Output<'a>,
    screen: Screen,
    host: Option<String>,
    change: Option<Change>,
}

/// What a command did to the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// It wrote something.
    Written,
    /// A notice may now be due: about this task, if it concerns just one.
    NoticeDue(Option<TaskId>),
}

impl<'a> Terminal<'a> {
    /// Prints to `out`, with no colour and no limit on width.
    pub fn new(ledger: &'a Ledger, out: &'a mut (dyn Write + Send)) -> Self {
        Self {
            ledger,
            out: Output::new(out),
            screen: Screen::default(),
            host: None,
            change: None,
        }
    }

    /// Fits tables to `screen`.
    #[must_use]
    pub fn screen(self, screen: Screen) -> Self {
        Self { screen, ..self }
    }

    /// Records `host` as the machine that new tasks run on.
    #[must_use]
    pub fn host(self, host: Option<String>) -> Self {
        Self { host, ..self }
    }

    /// What the last command that wrote did, even if it then failed.
    pub fn change(&self) -> Option<&Change> {
        self.change.as_ref()
    }
}
