//! Everything that depends on the operating system. This is Linux's.

#[cfg(feature = "cli")]
mod child;
#[cfg(feature = "cli")]
mod inherited;
pub mod owner;
#[cfg(feature = "cli")]
mod signals;
mod table;
#[cfg(feature = "cli")]
mod terminal;

#[cfg(feature = "cli")]
pub use child::{Child, Session, adopt_orphans, die_of, own_program, release_stdio};
#[cfg(feature = "cli")]
pub use inherited::release_inherited;
#[cfg(feature = "cli")]
pub use signals::{Event, Signals, suspend};
pub use table::{Entry, Machine, Process, all_processes};
#[cfg(feature = "cli")]
pub use terminal::{Terminal, is_in_foreground};

use nix::sys::signal::Signal;

/// Tells a wrapper that its task has ended and that the sender is stopping the work. Any other process ignores it.
pub const KNOCK: Signal = Signal::SIGURG;

/// This machine's name.
pub fn host_name() -> Option<String> {
    Some(
        nix::unistd::gethostname()
            .ok()?
            .to_string_lossy()
            .into_owned(),
    )
}

/// Another name for `path`, short enough for a socket's address however deep its folder is. It holds for as long as
/// the folder that is returned with it stays open.
#[cfg(feature = "acp")]
pub fn short_name(path: &std::path::Path) -> std::io::Result<(std::path::PathBuf, std::fs::File)> {
    use std::os::fd::AsRawFd;

    let folder = std::fs::File::open(path.parent().unwrap_or(path))?;
    let name = std::path::Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string());
    Ok((name.join(path.file_name().unwrap_or_default()), folder))
}
