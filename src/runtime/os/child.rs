//! Starting and reaping children, which get their signals and streams as this process was given them.
#![allow(
    unsafe_code,
    reason = "std has no safe way to run before `main`, start a session, reap any child or raise a signal"
)]

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;

use nix::libc::{self, c_int};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{self, Pid};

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
    system::forbid_core_dump();
    restore_default(signal);
    // SAFETY: this touches no memory.
    unsafe { libc::raise(signal) };
}

/// The file to run for another copy of this program, even after an upgrade has replaced it.
pub fn own_program() -> PathBuf {
    std::env::current_exe()
        .ok()
        .filter(|path| path.exists())
        .unwrap_or_else(system::running_program)
}

/// Lets go of stdin, stdout and stderr, so that whoever reads them sees the end.
pub fn release_stdio() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stderr(&null)?;
    Ok(unistd::dup2_stdout(&null)?)
}

/// The runtime ignores the first, and we cannot reap while the second is ignored.
const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGCHLD];
const STREAMS: [c_int; 3] = [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO];

static AT_START: OnceLock<Inherited> = OnceLock::new();

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static CONSTRUCTOR: extern "C" fn() = take_note;

/// What this process was started with. Rust's runtime changes some of it before `main`, and a job must not notice.
#[derive(Clone, Copy)]
struct Inherited {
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
    fn get() -> Option<Self> {
        AT_START.get().copied()
    }

    /// Safe to call between fork and exec.
    fn restore_signals(&self) -> io::Result<()> {
        for &signal in self.ignored.iter().flatten() {
            // SAFETY: this installs no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        Ok(self.mask.thread_set_mask()?)
    }

    /// Only call it between fork and exec.
    fn restore_streams(&self) {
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
