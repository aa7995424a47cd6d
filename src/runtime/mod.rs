//! What acts outside the ledger: processes, agents, wakes, the client of a remote ledger, and the operating system.
#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "a bot that embeds taskbell uses only a part")
)]

#[cfg(feature = "acp")]
pub mod acp;
#[cfg(feature = "cli")]
pub mod app;
#[cfg(feature = "cli")]
pub mod coding;
#[cfg(any(feature = "acp", feature = "mcp"))]
pub mod json_lines;
#[cfg(feature = "cli")]
pub mod launch;
#[cfg(feature = "cli")]
pub mod lease;
pub mod os;
pub mod process;
#[cfg(feature = "http")]
pub mod remote;
pub mod resident;
#[cfg(feature = "cli")]
pub mod run;
#[cfg(feature = "cli")]
mod sending;
#[cfg(feature = "cli")]
pub mod wake;
#[cfg(feature = "http")]
pub mod wire;

use std::fmt::Display;
use std::io::Write;

use taskbell_core::{Redactor, text};

/// How long a process that is about to exit goes on starting sends: enough for the slowest pace, a Telegram group's, to
/// let one more message through.
pub const SENDING_TIME: std::time::Duration = std::time::Duration::from_secs(4);

/// One line on stderr. Unlike `eprintln!`, it does not panic when stderr is closed.
pub fn warn(message: impl Display) {
    let line = text::one_line(&Redactor::default().redact(&message.to_string()));
    let _ = writeln!(std::io::stderr(), "taskbell: {line}");
}
