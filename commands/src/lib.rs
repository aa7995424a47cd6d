//! What a person can ask of taskbell's ledger: the [operations](ops), and the commands of a [`chat`] and, with the
//! `terminal` feature, of a command line.

pub mod agents;
pub mod asking;
pub mod attaching;
pub mod chat;
pub mod coding;
mod ledger;
pub mod ops;
pub mod relay;
#[cfg(feature = "terminal")]
pub mod terminal;

pub use ledger::{Ledger, Remote, Request};
