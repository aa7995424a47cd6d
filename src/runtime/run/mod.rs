//! The wrapper: a process that does a task's work and records it, and that no fault in the ledger can stop.

pub mod detach;
mod exit;
mod follow;
mod job;
mod memory;
mod output;
mod pump;
mod recording;
mod relay;
pub mod resender;
mod summary;
mod title;
mod witness;
mod words;

pub use self::exit::Exit;
pub use self::follow::follow;
pub use self::job::{Job, Telling};
#[cfg(feature = "acp")]
pub use self::output::{Output, Stream};
pub use self::recording::Recording;
pub use self::summary::SummaryPicker;
pub use self::words::{assignments, describe};
