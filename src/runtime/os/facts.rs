//! What each system tells us, in terms that they share.

use nix::unistd::{Gid, Uid};

/// What the process table has on one process.
pub struct Row {
    pub pid: i32,
    pub parent: i32,
    /// When it started, in a unit of the system's own.
    pub start: u64,
    /// It has exited, and only waits to be reaped.
    pub is_dead: bool,
}

/// A signal that has reached this process.
#[cfg(feature = "cli")]
pub struct Arrival {
    pub number: i32,
    pub sender: i32,
    /// For a signal that a key can send, whether a key did.
    pub is_from_terminal: bool,
}

/// Whose rights a thread has to files.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub user: Uid,
    pub group: Gid,
    /// Root's power to pass any folder is needed, because one of root's keeps the user from their own.
    pub keeps_power: bool,
}
