//! Everything that depends on the operating system. The files here hold what is the same on any Unix; `linux` and
//! `macos` each supply the same few functions for the rest.

#[cfg(feature = "cli")]
mod child;
mod facts;
#[cfg(feature = "cli")]
mod foreground;
#[cfg(feature = "cli")]
mod inherited;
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
#[cfg(feature = "cli")]
pub mod usage;

#[cfg(feature = "cli")]
pub use child::{Child, Session, die_of, own_program, release_stdio};
#[cfg(feature = "cli")]
pub use foreground::is_in_foreground;
#[cfg(feature = "cli")]
pub use inherited::release_inherited;
#[cfg(feature = "cli")]
pub use signals::{Event, Signals};
#[cfg(feature = "acp")]
pub use system::process::short_name;
#[cfg(feature = "cli")]
pub use system::{process::adopt_orphans, signals::suspend};
pub use table::{Entry, Machine, Process, all_processes};
#[cfg(feature = "cli")]
pub use terminal::Terminal;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(target_os = "macos")]
use macos as system;
use nix::sys::signal::Signal;

/// Tells a wrapper that its task has ended and that the sender is stopping the work. Any other process ignores it.
pub const KNOCK: Signal = Signal::SIGURG;

/// The name of the network file system that `path` is on, or would be made on.
#[cfg(feature = "cli")]
pub fn network_file_system(path: &std::path::Path) -> Option<String> {
    const ON_A_NETWORK: &str = "nfs smbfs cifs afs afpfs webdav ceph ceph-fuse lustre gpfs beegfs gfs2 ocfs2 \
        glusterfs sshfs rclone s3fs gcsfuse juicefs";
    let name = system::disk::file_system(path.ancestors().find(|path| path.exists())?)?;
    ON_A_NETWORK
        .split(' ')
        .any(|known| known == name)
        .then_some(name)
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
