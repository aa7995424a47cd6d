//! The wrapper: a process that does a task's work and records it, and that no fault in the ledger can stop.

mod command_line;
pub mod detach;
mod job;
mod output;
mod recording;
pub mod resender;
mod signals;

use std::process::ExitCode;

pub use self::command_line::{assignments, describe};
pub use self::job::{Job, Lookout, SummaryOptions, follow};
pub use self::output::SummaryPicker;
#[cfg(feature = "acp")]
pub use self::output::{Output, Stream};
pub use self::recording::Recording;
use crate::runtime::os;

/// How the wrapper should end.
#[derive(Clone, Copy)]
pub enum Exit {
    Code(u8),
    Signal(i32),
}

impl Exit {
    pub const TIMED_OUT: Self = Self::Code(124);

    /// Dies of the signal, or returns the code to exit with.
    pub fn pass_on(self) -> ExitCode {
        if let Self::Signal(signal) = self {
            os::die_of(signal);
        }
        self.code().into()
    }

    /// As a shell reports it.
    pub fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 | signal as u8,
        }
    }
}
