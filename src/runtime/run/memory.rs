//! What can be said of a job that was killed outright, which is how the kernel answers a lack of memory.

use taskbell_core::{Text, phrase};

use crate::runtime::os;

/// 128 plus SIGKILL.
const KILLED: u8 = 137;
const MIB: f64 = 1024.0 * 1024.0;

/// The kernel's count of kills for memory, from before the job started.
pub struct MemoryWatch(Option<u64>);

impl MemoryWatch {
    pub fn start() -> Self {
        Self(os::memory_kills())
    }

    /// The cause of an exit with `code`, if that stands for a kill.
    pub fn explain(&self, code: u8) -> Option<Text> {
        (code == KILLED).then(|| cause(self.0.zip(os::memory_kills()), os::peak_memory()))
    }
}

/// The count is the whole cgroup's, so a rise proves nothing about this job. Nor does a steady count, since the job
/// may have run in a container.
fn cause(kills: Option<(u64, u64)>, peak_bytes: u64) -> Text {
    let peak = match peak_bytes as f64 / MIB {
        mib @ ..1024.0 => format!("{mib:.0} MiB"),
        mib => format!("{:.1} GiB", mib / 1024.0),
    };
    match kills {
        Some((before, after)) if after > before => phrase!("stored-killed-for-memory", peak = peak),
        _ => phrase!("stored-killed", peak = peak),
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kill_during_the_job_is_put_down_to_memory() {
        let blames_memory = |kills| cause(kills, 0).starts_with("Out of memory");
        assert_eq!(
            [Some((2, 3)), Some((3, 3)), None].map(blames_memory),
            [true, false, false]
        );
        assert!(cause(None, 3 << 29).ends_with("Peak memory: 1.5 GiB."));
    }
}
