//! Only a handler learns who sent a signal here. `exec` resets a handled signal, so one that we were given as ignored
//! gets no handler, and stays ignored for the job.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use nix::libc::c_int;
use nix::sys::signal::{SigSet, Signal, raise};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::runtime::os::facts::Arrival;
use crate::runtime::os::foreground::is_in_foreground;
use crate::runtime::os::inherited::{is_ignored, restore_default};

/// Takes some signals until it is dropped. Its descriptor is readable when one has arrived.
pub struct Source {
    delivery: Mutex<SignalDelivery<UnixStream, WithRawSiginfo>>,
    descriptor: RawFd,
    handled: Vec<c_int>,
}

impl Source {
    pub fn open(wanted: SigSet) -> io::Result<Self> {
        let numbers = wanted.iter().map(|signal| signal as c_int);
        let handled: Vec<_> = numbers.filter(|&number| !is_ignored(number)).collect();
        let (reader, writer) = UnixStream::pair()?;
        let descriptor = reader.as_raw_fd();
        let delivery = SignalDelivery::with_pipe(reader, writer, WithRawSiginfo, &handled)?;
        wanted.thread_unblock()?;
        Ok(Self {
            delivery: delivery.into(),
            descriptor,
            handled,
        })
    }

    /// Never waits.
    pub fn read(&self) -> io::Result<Option<Arrival>> {
        let mut delivery = self.delivery.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(delivery.pending().next().map(|info| Arrival {
            number: info.si_signo,
            sender: info.si_pid,
            // macOS does not mark a signal as the terminal's. With the keyboard ours, a key is the likely cause.
            is_from_terminal: is_in_foreground(),
        }))
    }
}

impl AsRawFd for Source {
    fn as_raw_fd(&self) -> RawFd {
        self.descriptor
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.handled.iter().copied().for_each(restore_default);
    }
}

/// Stops this process, and returns once it has been continued. Our own handler would take a SIGTSTP.
pub fn suspend() {
    let _ = raise(Signal::SIGSTOP);
}
