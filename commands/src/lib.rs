//! What a person can ask of taskbell's ledger: in [`chat`], and with the `terminal` feature on a command line.

pub mod agents;
pub mod asking;
pub mod attaching;
pub mod chat;
mod ledger;
#[cfg(feature = "terminal")]
pub mod terminal;

pub use ledger::{JobChange, Ledger};
