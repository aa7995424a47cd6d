//! What acts outside the ledger: processes, agents, wakes, the client of a remote ledger, and the operating system.

#[cfg(feature = "acp")]
pub mod acp;
#[cfg(feature = "cli")]
pub mod app;
#[cfg(feature = "cli")]
mod handover;
#[cfg(any(feature = "acp", feature = "mcp"))]
pub mod json_lines;
#[cfg(feature = "cli")]
pub mod launch;
#[cfg(feature = "cli")]
pub mod lease;
mod nudge;
pub mod os;
pub mod process;
#[cfg(feature = "http")]
pub mod remote;
pub mod resident;
#[cfg(feature = "cli")]
pub mod run;
#[cfg(feature = "cli")]
mod stderr;
#[cfg(feature = "cli")]
pub mod wake;
#[cfg(feature = "http")]
pub mod wire;

#[cfg(feature = "cli")]
pub use self::stderr::warn;

/// How long a process that is about to exit goes on starting sends: enough for the slowest pace, a Telegram group's, to
/// let one more message through.
pub const SENDING_TIME: std::time::Duration = std::time::Duration::from_secs(4);
