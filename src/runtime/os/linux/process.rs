//! This process, and its terminal.

use std::fs::File;
use std::path::PathBuf;

use nix::errno::Errno;
use nix::sys::prctl;

/// Makes descendants that daemonise become our children, so that they can still be found. Where this is refused,
/// the marker in their environment finds most of them.
pub fn adopt_orphans() {
    let _ = prctl::set_child_subreaper(true);
}

pub fn forbid_core_dump() {
    let _ = prctl::set_dumpable(false);
}

/// A name for this program, for when its file has gone.
pub fn running_program() -> PathBuf {
    "/proc/self/exe".into()
}

/// Whether another process is waiting to read `terminal`, which must not block. Even an empty read is refused then.
pub fn has_reader(terminal: &File) -> bool {
    nix::unistd::read(terminal, &mut []) == Err(Errno::EAGAIN)
}

/// Another name for `path`, short enough for a socket's address however deep its folder is. It holds for as long as
/// the folder that is returned with it stays open.
#[cfg(feature = "acp")]
pub fn short_name(path: &std::path::Path) -> std::io::Result<(PathBuf, File)> {
    use std::os::fd::AsRawFd;

    let folder = File::open(path.parent().unwrap_or(path))?;
    let name = std::path::Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
    Ok((name.join(path.file_name().unwrap_or_default()), folder))
}
