//! What a job has used.

/// How many bytes `ru_maxrss` counts in.
pub const RSS_UNIT: u64 = 1;

/// macOS has no cgroups, and keeps no such count.
pub fn memory_kills() -> Option<u64> {
    None
}
