//! Signals as a stream. A child inherits the dispositions that we were given: a job under `nohup` still
//! ignores SIGHUP.
#![allow(unsafe_code, reason = "tokio cannot know that a descriptor stays open")]

use std::io;

use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{
    self, SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
    SIGWINCH, SIGXFSZ,
};
use tokio::io::unix::AsyncFd;

use super::system::Source;
use super::{Arrival, Process, STOPPING};

/// What a signal means to a wrapper.
pub enum Event {
    /// A child has exited.
    Child,
    /// A [`STOPPING`], and who sent it.
    Stopping(Option<Process>),
    /// The terminal has a new size.
    Resize,
    /// A key such as Ctrl-C was pressed, so the whole foreground process group has this signal already.
    Key(Signal),
    /// Someone meant this for the job.
    Sent(Signal),
}

impl Event {
    fn of(arrival: Arrival) -> io::Result<Self> {
        Ok(match Signal::try_from(arrival.number)? {
            SIGCHLD => Self::Child,
            STOPPING => Self::Stopping(Process::find(arrival.sender)),
            SIGWINCH => Self::Resize,
            signal @ (SIGINT | SIGQUIT | SIGTSTP) if arrival.is_from_terminal => Self::Key(signal),
            signal => Self::Sent(signal),
        })
    }
}

/// Until it is dropped, signals no longer end this process. Make it before any other thread starts: threads inherit the
/// mask, and one without it would take the signals.
pub struct Signals {
    source: AsyncFd<Source>,
}

impl Signals {
    #[cfg(feature = "acp")]
    pub fn intercept() -> io::Result<Self> {
        Self::intercept_with(SigSet::empty())
    }

    /// For a wrapper that stops only when its job does, by [`suspend`](super::suspend).
    pub fn intercept_with_job_control() -> io::Result<Self> {
        Self::intercept_with(SIGTSTP | SIGCONT)
    }

    fn intercept_with(others: SigSet) -> io::Result<Self> {
        // If it was inherited as ignored, children would be reaped for us and their exit codes lost.
        super::child::restore_default(SIGCHLD as i32);
        let wanted = SigSet::from_iter([
            SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD,
            STOPPING,
        ]) | others;
        // With this blocked, a log that outgrows `ulimit -f` is a failed write and not our death.
        SigSet::from(SIGXFSZ).thread_block()?;
        // SAFETY: a `Source` owns its descriptor, and closes it only when dropped.
        let source = unsafe { AsyncFd::register(Source::open(wanted)?) }?;
        Ok(Self { source })
    }

    pub async fn next(&self) -> io::Result<Event> {
        let read = |source: &Source| {
            source
                .read()?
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
        std::iter::from_fn(|| self.source.get_ref().read().ok()?).flat_map(Event::of)
    }
}
