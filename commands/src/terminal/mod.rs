//! The commands of a terminal: their arguments, for clap, and a [`Terminal`] that carries them out.

mod ask;
mod audit;
mod cause;

mod files;
mod flags;
mod flow;
mod hook;
mod import;
mod jobs;
mod list;
mod maintenance;
mod operate;
mod output;
mod paging;
mod parent;
mod send;
mod show;
mod status;
mod table;
mod tasks;
mod tokens;
mod tree;
mod watch;
mod words;
mod work;

use std::io::Write;

use taskbell_core::TaskId;

use self::output::Output;
use crate::Ledger;

pub use ask::{AskArgs, ConfirmArgs};
pub use cause::error_in_words;
pub use files::AttachFlags;
pub use flags::TaskFlags;
pub use hook::ACP_SESSION_VAR;
pub use import::ImportArgs;
pub use jobs::{ExpectFlags, JobsArgs};
pub use list::ListArgs;
pub use maintenance::MaintenanceArgs;
pub use parent::{TASK_ID_VAR, adopting_parent};
pub use send::SendArgs;
pub use status::StatusArgs;
pub use table::Screen;
pub use taskbell_core::base::parse_duration;
pub use tasks::TasksCommand;
pub use watch::WatchArgs;
pub use {
    tokens::TokenArgs,
    tree::{add_ancestors, branches},
};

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
