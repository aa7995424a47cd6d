//! macOS, by `libproc`, `sysctl` and signal handlers.

#[cfg(feature = "cli")]
pub mod disk;
pub mod owner;
#[cfg(feature = "cli")]
pub mod process;
#[cfg(feature = "cli")]
pub mod signals;
pub mod table;
#[cfg(feature = "cli")]
pub mod usage;
