//! The exit codes that mean the same for every command.

pub const REFUSED: u8 = 1;
pub const BAD_USAGE: u8 = 2;
