//! Signals as a stream. They are blocked and read, not handled, so a child inherits the dispositions that we were
//! given: a job under `nohup` still ignores SIGHUP.
#![allow(unsafe_code, reason = "tokio cannot know that a descriptor stays open")]

use std::io;

use nix::libc;
use nix::sys::signal::Signal::{
    self, SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
    SIGWINCH, SIGXFSZ,
};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use tokio::io::unix::AsyncFd;

use super::{KNOCK, Process};

/// What a signal means to a wrapper.
pub enum Event {
    /// A child has exited.
    Child,
    /// A [`KNOCK`], and who sent it.
    Knock(Option<Process>),
    /// The terminal has a new size.
    Resize,
    /// A key such as Ctrl-C was pressed, so the whole foreground process group has this signal already.
    Key(Signal),
    /// Someone meant this for the job.
    Sent(Signal),
}

impl Event {
    fn of(info: siginfo) -> io::Result<Self> {
        Ok(match Signal::try_from(info.ssi_signo.cast_signed())? {
            SIGCHLD => Self::Child,
            KNOCK => Self::Knock(Process::find(info.ssi_pid.cast_signed())),
            SIGWINCH => Self::Resize,
            signal @ (SIGINT | SIGQUIT | SIGTSTP) if info.ssi_code == libc::SI_KERNEL => {
                Self::Key(signal)
            }
            signal => Self::Sent(signal),
        })
    }
}

/// Until it is dropped, signals no longer end this process. Make it before any other thread starts: threads inherit the
/// mask, and one without it would take the signals.
pub struct Signals {
    source: AsyncFd<SignalFd>,
    inherited_mask: SigSet,
}

impl Signals {
    #[cfg(feature = "acp")]
    pub fn intercept() -> io::Result<Self> {
        Self::intercept_with(SigSet::empty())
    }

    /// For a wrapper that stops only when its job does, by [`suspend`].
    pub fn intercept_with_job_control() -> io::Result<Self> {
        Self::intercept_with(SIGTSTP | SIGCONT)
    }

    fn intercept_with(others: SigSet) -> io::Result<Self> {
        // If it was inherited as ignored, children would be reaped for us and their exit codes lost.
        super::child::restore_default(SIGCHLD as i32);
        let wanted = SigSet::from_iter([
            SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD, KNOCK,
        ]) | others;
        let source = SignalFd::with_flags(&wanted, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        // SAFETY: a `SignalFd` owns its descriptor, and closes it only when dropped.
        let source = unsafe { AsyncFd::register(source) }?;
        // With SIGXFSZ blocked, a log that outgrows `ulimit -f` is a failed write and not our death.
        let inherited_mask = (wanted | SIGXFSZ).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        Ok(Self {
            source,
            inherited_mask,
        })
    }

    pub async fn next(&self) -> io::Result<Event> {
        let read = |source: &SignalFd| {
            source
                .read_signal()?
                .ok_or_else(|| io::ErrorKind::WouldBlock.into())
        };
        Event::of(
            self.source
                .async_io(tokio::io::Interest::READABLE, read)
                .await?,
        )
    }

    /// Takes those that have arrived, and waits for none.
    pub fn queued(&self) -> impl Iterator<Item = Event> {
        std::iter::from_fn(|| self.source.get_ref().read_signal().ok()?).flat_map(Event::of)
    }
}

/// Stops this process as Ctrl-Z would, and returns once it has been continued.
pub fn suspend() {
    let stop = SigSet::from(SIGTSTP);
    let _ = nix::sys::signal::raise(SIGTSTP);
    let _ = stop.thread_unblock().and_then(|()| stop.thread_block());
}

impl Drop for Signals {
    fn drop(&mut self) {
        // Those still queued were meant for a job that has ended.
        self.queued().for_each(drop);
        let _ = (self.inherited_mask | SIGXFSZ).thread_set_mask();
    }
}
