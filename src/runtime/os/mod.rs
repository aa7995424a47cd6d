//! Everything that depends on the operating system. The files here hold what is the same on any Unix; `linux` and
//! `macos` each supply the same few functions for the rest.

#[cfg(feature = "cli")]
mod child;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
pub mod owner;
#[cfg(feature = "cli")]
mod signals;
mod table;
#[cfg(feature = "cli")]
mod terminal;

use std::fs::File;

#[cfg(feature = "cli")]
pub use child::{Child, Session, die_of, own_program, release_inherited, release_stdio};
#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use macos as system;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::Signal;
use nix::unistd::{Gid, Uid, getpgrp, tcgetpgrp};
#[cfg(feature = "cli")]
pub use signals::{Event, Signals};
#[cfg(feature = "acp")]
pub use system::short_name;
#[cfg(feature = "cli")]
pub use system::{adopt_orphans, command_line, memory_kills, suspend};
pub use table::{Entry, Machine, Process, all_processes};
#[cfg(feature = "cli")]
pub use terminal::Terminal;

/// Tells a wrapper that its task has ended and that the sender is stopping the work. Any other process ignores it.
pub const STOPPING: Signal = Signal::SIGURG;

/// The name of the network file system that `path` is on, or would be made on.
pub fn network_file_system(path: &std::path::Path) -> Option<String> {
    const ON_A_NETWORK: &str = "nfs smbfs cifs afs afpfs webdav ceph ceph-fuse lustre gpfs beegfs gfs2 ocfs2 \
        glusterfs sshfs rclone s3fs gcsfuse juicefs";
    let name = system::file_system(path.ancestors().find(|path| path.exists())?)?;
    ON_A_NETWORK
        .split(' ')
        .any(|known| known == name)
        .then_some(name)
}

/// Fits glibc's heap to a short command. It would map one for each thread and grow that by the page, which is a fifth of
/// the command's time. Threads that are busy side by side keep their own, or they would wait for each other.
pub fn fit_heap_to_command(has_busy_threads: bool) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code, reason = "nix does not wrap it")]
    // SAFETY: each call takes two numbers, and no other thread has started.
    unsafe {
        use nix::libc::{M_ARENA_MAX, M_MXFAST, M_TOP_PAD, mallopt};
        mallopt(M_TOP_PAD, 2 << 20);
        if !has_busy_threads {
            mallopt(M_ARENA_MAX, 1);
            // Tidying its lists of small blocks touches pages that a fork has just made costly.
            mallopt(M_MXFAST, 0);
        }
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    let _ = has_busy_threads;
}

/// This machine's name.
pub fn host_name() -> Option<String> {
    Some(
        nix::unistd::gethostname()
            .ok()?
            .to_string_lossy()
            .into_owned(),
    )
}

/// What the process table has on one process.
pub struct Row {
    pid: i32,
    parent: i32,
    /// When it started, in a unit of the system's own.
    start: u64,
    /// It has exited, and only waits to be reaped.
    is_dead: bool,
}

/// A signal that has reached this process.
pub struct Arrival {
    number: i32,
    sender: i32,
    /// For a signal that a key can send, whether a key did.
    is_from_terminal: bool,
}

/// Whose rights a thread has to files.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    user: Uid,
    group: Gid,
    /// Root's power to pass any folder is needed, because one of root's keeps the user from their own.
    keeps_power: bool,
}

/// Whether our process group has the keyboard of our controlling terminal.
pub fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// The most memory, in bytes, that any one descendant held, of those that have been waited for.
pub fn peak_memory() -> u64 {
    getrusage(UsageWho::RUSAGE_CHILDREN)
        .map_or(0, |usage| usage.max_rss() as u64 * system::RSS_UNIT)
}
