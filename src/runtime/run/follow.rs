//! `run --pid`: following a process that something else started. Only a parent learns an exit code, so all that can be
//! reported is that the process is gone.

use std::io;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use taskbell_core::task::Liveness;
use taskbell_core::{Ending, Finish, Status, phrase};

use super::{Exit, Recording};
use crate::runtime::os::{self, Event, Process, Signals};

const POLL: Duration = Duration::from_millis(250);

/// Waits for the end of `process`, and records it. A cancel or a timeout stops the process; a signal to us does not.
pub async fn follow(
    process: Process,
    recording: &Recording<'_>,
    signals: Signals,
) -> io::Result<Exit> {
    let (work, pid) = (recording.work(), process.pid);
    let (exit, finish) = tokio::select! {
        () = gone(process) => {
            let mut finish = Finish::new(Ending::Ended);
            finish.summary = Some(phrase!("stored-pid-ended", pid = pid).into());
            (Exit::Code(0), finish)
        }
        signal = told_to_leave(&signals, recording) => {
            let error = phrase!("stored-pid-left", pid = pid);
            (Exit::Signal(signal?), Finish::with_error(Ending::Cancelled, error))
        }
        () = recording.overdue() => {
            recording.stop_tree(work, Duration::ZERO).await;
            (Exit::TIMED_OUT, recording.timed_out())
        }
        _ = recording.watch(work, || None) => {
            recording.stop_tree(work, recording.head_start()).await;
            (Exit::Code(1), Finish::new(Ending::Cancelled))
        }
    };
    // The death may be seen before the cancel or the timeout that brought it about.
    Ok(match (recording.end(finish).await, exit) {
        (Some(Status::TimedOut), _) => Exit::TIMED_OUT,
        (Some(Status::Cancelled), Exit::Code(_)) => Exit::Code(1),
        _ => exit,
    })
}

async fn gone(process: Process) {
    while process.liveness() != Liveness::Gone {
        tokio::time::sleep(POLL).await;
    }
}

async fn told_to_leave(signals: &Signals, recording: &Recording<'_>) -> io::Result<i32> {
    loop {
        match signals.next().await? {
            Event::Knock(sender) => recording.knock(sender),
            Event::Key(signal) | Event::Sent(signal) => match signal {
                SIGHUP | SIGINT | SIGQUIT | SIGTERM => return Ok(signal as i32),
                SIGTSTP => os::suspend(),
                _ => {}
            },
            Event::Child | Event::Resize => {}
        }
    }
}
