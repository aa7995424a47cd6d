//! What the kernel can say about a job.

use nix::sys::resource::{UsageWho, getrusage};

use super::system::usage::RSS_UNIT;
pub use super::system::{table::command_line, usage::memory_kills};

/// The most memory, in bytes, that any one descendant held, of those that have been waited for.
pub fn peak_memory() -> u64 {
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or(0, |usage| usage.max_rss() as u64 * RSS_UNIT)
}
