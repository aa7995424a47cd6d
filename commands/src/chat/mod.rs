//! `/tasks`, `/status` and their buttons, the same on every platform.

mod access;
mod answers;
mod command;
mod handler;
mod launch;
mod pausing;
mod presses;
mod questions;
mod receipts;
mod turns;

pub use access::{Access, Action, AllowList, AllowLists, Permission};
pub use handler::ChatCommands;
pub use launch::{Launch, Launcher, Work};
