//! The terminal commands in process, on real SQLite and a clock that the test moves.
#![cfg(feature = "terminal")]
#![allow(
    clippy::unwrap_used,
    reason = "a test's helpers fail by panicking, as the test itself does"
)]

mod shell;
mod source;

mod import;
mod listing;
mod openclaw;
mod presses;
mod remedies;
mod roles;
