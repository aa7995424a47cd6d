//! The wrapper: a process that does a task's work and records it, and that no fault in the ledger can stop.

pub mod courier;
pub mod detach;
mod exit;
mod job;
mod output;
mod pump;
mod recording;
mod relay;
mod witness;
mod words;

pub use self::job::Job;
pub use self::recording::Recording;
pub use self::words::describe;
#[cfg(feature = "acp")]
pub use self::{exit::Exit, output::Output};
