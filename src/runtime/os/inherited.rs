//! What this process was started with. Rust's runtime changes some of it before `main`, and a job must not notice.
#![allow(
    unsafe_code,
    reason = "only a constructor runs before the runtime does"
)]

use std::fs::File;
use std::io;
use std::sync::OnceLock;

use nix::libc::{self, c_int};
use nix::sys::signal::SigSet;
use nix::unistd;

/// The runtime ignores the first, and we cannot reap while the second is ignored.
const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];
const STREAMS: [c_int; 3] = [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO];

static AT_START: OnceLock<Inherited> = OnceLock::new();

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static CONSTRUCTOR: extern "C" fn() = take_note;

#[derive(Clone, Copy)]
pub(super) struct Inherited {
    mask: SigSet,
    ignored: [Option<c_int>; 2],
    /// The runtime opens `/dev/null` for these.
    closed: [Option<c_int>; 3],
}

extern "C" fn take_note() {
    AT_START.get_or_init(|| Inherited {
        mask: SigSet::thread_get_mask().unwrap_or(SigSet::empty()),
        ignored: SIGNALS.map(|signal| is_ignored(signal).then_some(signal)),
        closed: STREAMS.map(|stream| flags_of(stream).is_none().then_some(stream)),
    });
}

impl Inherited {
    pub fn get() -> Option<Self> {
        AT_START.get().copied()
    }

    /// Safe to call between fork and exec.
    pub fn restore_signals(&self) -> io::Result<()> {
        for &signal in self.ignored.iter().flatten() {
            // SAFETY: this installs no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        Ok(self.mask.thread_set_mask()?)
    }

    /// Only call it between fork and exec.
    pub fn restore_streams(&self) {
        for &stream in self.closed.iter().flatten() {
            // SAFETY: nothing of ours uses the descriptor again.
            unsafe { libc::close(stream) };
        }
    }
}

pub(super) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub(super) fn restore_default(signal: i32) {
    // SAFETY: this installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// `None` if the descriptor is not open.
fn flags_of(descriptor: c_int) -> Option<c_int> {
    // SAFETY: this touches no memory.
    Some(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }).filter(|&flags| flags >= 0)
}

/// Lets go of every descriptor that we were started with but stderr, so that whoever is at the other end sees them
/// close when our children close them.
pub fn release_inherited() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for descriptor in open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        if !STREAMS.contains(&descriptor)
            && flags_of(descriptor).is_some_and(|flags| flags & libc::FD_CLOEXEC == 0)
        {
            // SAFETY: all that we open is closed on exec, so nothing of ours owns this one.
            unsafe { libc::close(descriptor) };
        }
    }
    Ok(())
}
