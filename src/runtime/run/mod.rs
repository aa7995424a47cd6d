//! The wrapper: a process that does a task's work and records it, and that no fault in the ledger can stop.

pub mod courier;
pub mod detach;
mod exit;
mod follow;
mod job;
mod memory;
mod output;
mod pump;
mod recording;
mod relay;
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
