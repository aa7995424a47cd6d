//! Linux, by `/proc`, `signalfd` and `prctl`.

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
