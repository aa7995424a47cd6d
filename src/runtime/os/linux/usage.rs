//! What a job has used.

use std::path::Path;

/// How many bytes `ru_maxrss` counts in.
pub const RSS_UNIT: u64 = 1024;

/// How many processes in our cgroup the kernel has killed for memory so far.
pub fn memory_kills() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    memory_kills_in(Path::new("/sys/fs/cgroup"), &groups)
}

fn memory_kills_in(root: &Path, groups: &str) -> Option<u64> {
    groups.lines().find_map(|line| {
        let file = match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => root.join(group).join("memory.events"),
            ("memory", group) => root.join("memory").join(group).join("memory.oom_control"),
            _ => return None,
        };
        let counts = std::fs::read_to_string(file).ok()?;
        counts
            .lines()
            .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kills_are_read_from_either_version_of_cgroups() {
        let root = tempfile::tempdir().unwrap();
        for (file, counts) in [
            (
                "a/b/memory.events",
                "max 9\noom 4\noom_kill 2\noom_group_kill 0\n",
            ),
            (
                "memory/c/memory.oom_control",
                "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n",
            ),
        ] {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, counts).unwrap();
        }
        let kills = ["0::/a/b\n", "8:pids:/\n4:memory:/c\n0::/\n", "0::/\n"];
        assert_eq!(
            kills.map(|groups| memory_kills_in(root.path(), groups)),
            [Some(2), Some(3), None]
        );
    }
}
