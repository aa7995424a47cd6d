//! This process, and its terminal.

use std::fs::File;
use std::path::PathBuf;

use nix::sys::resource::{Resource, setrlimit};

/// Only launchd adopts orphans here, so a descendant that daemonises is found by the marker in its environment alone.
pub fn adopt_orphans() {}

pub fn forbid_core_dump() {
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
}

/// A name for this program, for when its file has gone: the one that it was called by, which leads to the upgrade.
pub fn running_program() -> PathBuf {
    std::env::args_os().next().unwrap_or_default().into()
}

/// macOS does not show that a process is waiting to read a terminal, so a job gets only keys that lie unclaimed.
pub fn has_reader(_terminal: &File) -> bool {
    false
}

/// Another name for `path`, short enough for a socket's address however deep its folder is. It holds for as long as
/// the temporary folder that is returned with it is kept.
#[cfg(feature = "acp")]
pub fn short_name(path: &std::path::Path) -> std::io::Result<(PathBuf, tempfile::TempDir)> {
    // `TMPDIR` would take half of the address.
    let holder = tempfile::tempdir_in("/tmp")?;
    let link = holder.path().join("folder");
    std::os::unix::fs::symlink(std::path::absolute(path.parent().unwrap_or(path))?, &link)?;
    Ok((link.join(path.file_name().unwrap_or_default()), holder))
}
