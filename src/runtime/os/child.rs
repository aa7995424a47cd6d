//! Starting and reaping children.
#![allow(
    unsafe_code,
    reason = "std has no safe way to start a session, reap any child or raise a signal"
)]

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{self, Pid};

use super::inherited::{Inherited, restore_default};
use super::system;

/// Which session a child runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Session {
    /// Ours, and our process group, as if we were not there.
    Shared,
    /// A new one, out of reach of our terminal.
    Detached,
}

impl Session {
    /// Has `command` start in this session, and with signals as we were given them.
    pub fn apply_to(self, command: &mut Command) {
        super::owner::start_as_oneself(command);
        let inherited = Inherited::get();
        let enter = move || {
            inherited.iter().try_for_each(Inherited::restore_signals)?;
            match self {
                Self::Shared => inherited.iter().for_each(Inherited::restore_streams),
                Self::Detached => drop(unistd::setsid()?),
            }
            Ok(())
        };
        // SAFETY: the closure only makes system calls, which is safe between fork and exec.
        unsafe { command.pre_exec(enter) };
    }
}

/// The one child that a wrapper is there for.
pub struct Child {
    pid: Pid,
    is_stopped: Cell<bool>,
}

impl Child {
    /// Consumes `command`, so that our copies of the child's ends of its pipes are closed.
    pub fn spawn(mut command: Command, session: Session) -> io::Result<Self> {
        session.apply_to(&mut command);
        Ok(Self {
            pid: Pid::from_raw(command.spawn()?.id().cast_signed()),
            is_stopped: Cell::new(false),
        })
    }

    pub fn process(&self) -> Option<super::Process> {
        super::Process::find(self.pid.as_raw())
    }

    /// Only call it before [`Self::reap`] has returned the status, while the pid is still the child's.
    pub fn signal(&self, signal: Signal) {
        let _ = kill(self.pid, signal);
    }

    pub fn shares_our_group(&self) -> bool {
        unistd::getpgid(Some(self.pid)) == Ok(unistd::getpgrp())
    }

    /// As of the last [`Self::reap`].
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.get()
    }

    /// Reaps whatever has exited, adopted orphans too, and returns this child's status if it is among them.
    pub fn reap(&self) -> Option<ExitStatus> {
        let (mut own, changes) = (None, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED);
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call. nix's wrapper would lose a death by a real-time signal.
            match unsafe { libc::waitpid(-1, &raw mut status, changes) } {
                ..=0 => return own,
                pid if pid == self.pid.as_raw() => {
                    self.is_stopped.set(libc::WIFSTOPPED(status));
                    let has_ended = libc::WIFEXITED(status) || libc::WIFSIGNALED(status);
                    own = has_ended.then(|| ExitStatus::from_raw(status));
                }
                _ => {}
            }
        }
    }
}

/// Ends this process by `signal`, since a shell treats that differently from any exit code. Returns if it cannot.
pub fn die_of(signal: i32) {
    // Our core dump would be of no use, and could overwrite the job's.
    system::process::forbid_core_dump();
    restore_default(signal);
    // SAFETY: this touches no memory.
    unsafe { libc::raise(signal) };
}

/// The file to run for another copy of this program, even after an upgrade has replaced it.
pub fn own_program() -> PathBuf {
    std::env::current_exe()
        .ok()
        .filter(|path| path.exists())
        .unwrap_or_else(system::process::running_program)
}

/// Lets go of stdin, stdout and stderr, so that whoever reads them sees the end.
pub fn release_stdio() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stderr(&null)?;
    Ok(unistd::dup2_stdout(&null)?)
}
