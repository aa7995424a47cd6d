//! Signals are blocked and read, not handled, so their dispositions stay as they are.

use std::io;
use std::os::fd::{AsRawFd, RawFd};

use nix::libc;
use nix::sys::signal::Signal::SIGTSTP;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::runtime::os::facts::Arrival;

/// Takes some signals until it is dropped. Its descriptor is readable when one has arrived.
pub struct Source {
    descriptor: SignalFd,
    earlier_mask: SigSet,
}

impl Source {
    pub fn open(wanted: SigSet) -> io::Result<Self> {
        let flags = SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC;
        Ok(Self {
            descriptor: SignalFd::with_flags(&wanted, flags)?,
            earlier_mask: wanted.thread_swap_mask(SigmaskHow::SIG_BLOCK)?,
        })
    }

    /// Never waits.
    pub fn read(&self) -> io::Result<Option<Arrival>> {
        Ok(self.descriptor.read_signal()?.map(|info| Arrival {
            number: info.ssi_signo.cast_signed(),
            sender: info.ssi_pid.cast_signed(),
            is_from_terminal: info.ssi_code == libc::SI_KERNEL,
        }))
    }
}

impl AsRawFd for Source {
    fn as_raw_fd(&self) -> RawFd {
        self.descriptor.as_raw_fd()
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        // Those still queued were meant for a job that has ended.
        while let Ok(Some(_)) = self.read() {}
        let _ = self.earlier_mask.thread_set_mask();
    }
}

/// Stops this process as Ctrl-Z would, and returns once it has been continued.
pub fn suspend() {
    let stop = SigSet::from(SIGTSTP);
    let _ = nix::sys::signal::raise(SIGTSTP);
    let _ = stop.thread_unblock().and_then(|()| stop.thread_block());
}
