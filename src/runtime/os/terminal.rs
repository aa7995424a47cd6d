//! A pseudo-terminal that takes a job's output, so that the job keeps its colours and bars while we read along.
//!
//! The real terminal stays the job's stdin and controlling terminal, so keys, signals and job control do not pass
//! through us. Some programs also set modes or read keys through stdout or stderr, and those are passed on.
#![allow(unsafe_code, reason = "a terminal's size is only reachable by ioctl")]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::{LocalFlags, OutputFlags, SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp, ttyname};

use super::system;

/// Nothing tells us that a mode has changed or that a job has begun to read, so we look this often.
const LOOK_MILLIS: u8 = 50;
/// A key that has lain unread for this long is not awaited on the real terminal.
const UNCLAIMED: Duration = Duration::from_secs(1);

nix::ioctl_read_bad!(get_size, libc::TIOCGWINSZ, Winsize);
nix::ioctl_write_ptr_bad!(set_size, libc::TIOCSWINSZ, Winsize);

pub struct Terminal {
    real: File,
    master: File,
    /// The job's end. Holding that open would hide the end of the output from us.
    device: PathBuf,
    /// Whether it passed on whole lines at the start, as a shell leaves a terminal.
    began_linewise: bool,
    /// Its modes when they were last passed on.
    passed_on: Mutex<Termios>,
}

impl Terminal {
    /// Returns it with the job's end. Fails if `real` is no terminal.
    pub fn open(real: &File) -> io::Result<(Arc<Self>, OwnedFd)> {
        let mut modes = tcgetattr(real)?;
        // The real terminal translates newlines itself.
        modes.output_flags.remove(OutputFlags::OPOST);
        let pair = openpty(None, &modes)?;
        for end in [&pair.master, &pair.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let initial = tcgetattr(&pair.master)?;
        let terminal = Arc::new(Self {
            real: real.try_clone()?,
            master: pair.master.into(),
            began_linewise: is_linewise(&initial),
            device: ttyname(&pair.slave)?,
            passed_on: Mutex::new(initial),
        });
        terminal.copy_size();
        let (watched, keyboard) = (Arc::downgrade(&terminal), real.try_clone()?);
        std::thread::Builder::new().spawn(move || pass_keys_and_modes(&watched, keyboard))?;
        Ok((terminal, pair.slave))
    }

    /// What the job prints.
    pub fn output(&self) -> io::Result<File> {
        self.master.try_clone()
    }

    /// Gives it the real terminal's size, and says whether that is a change.
    pub fn copy_size(&self) -> bool {
        let size = size_of(&self.real);
        let is_changed = size != size_of(&self.master);
        // SAFETY: the descriptor is open, and `size` is what this request takes.
        is_changed && unsafe { set_size(self.master.as_raw_fd(), &raw const size) }.is_ok()
    }

    /// If the job has changed its modes, as curses does, gives the real terminal the same.
    pub fn pass_on_modes(&self) {
        let mut passed_on = self
            .passed_on
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Ok(mut modes) = tcgetattr(&self.master)
            && modes != *passed_on
            && !self.is_anothers()
            && let Ok(real) = tcgetattr(&self.real)
        {
            passed_on.clone_from(&modes);
            let translates = real.output_flags.contains(OutputFlags::OPOST);
            modes.output_flags.set(OutputFlags::OPOST, translates);
            let _ = tcsetattr(&self.real, SetArg::TCSANOW, &modes);
        }
    }

    /// Whether we are in the background, where reading or setting it would stop us.
    fn is_anothers(&self) -> bool {
        tcgetpgrp(&self.real).is_ok_and(|group| group != getpgrp())
    }

    /// Whether the job has asked for single keys here.
    fn is_keywise(&self) -> bool {
        self.began_linewise && tcgetattr(&self.master).is_ok_and(|modes| !is_linewise(&modes))
    }

    /// Whether the job wants keys here, as a pager does. A job that waits in `poll` cannot be seen to, so keys that
    /// `are_unclaimed` go to one that has asked for single keys, for as long as it takes them.
    fn wants_keys(&self, are_unclaimed: bool) -> bool {
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let Ok(device) = File::options()
            .read(true)
            .custom_flags(flags)
            .open(&self.device)
        else {
            return false;
        };
        system::has_reader(&device)
            || are_unclaimed && self.is_keywise() && !is_readable(&device, 0)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.pass_on_modes();
    }
}

fn is_linewise(modes: &Termios) -> bool {
    modes.local_flags.contains(LocalFlags::ICANON)
}

fn size_of(terminal: &File) -> Winsize {
    let mut size = Winsize {
        ws_row: 0,
        ws_col: 0,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the descriptor is open, and `size` is what this request takes.
    let _ = unsafe { get_size(terminal.as_raw_fd(), &raw mut size) };
    size
}

fn is_readable(terminal: &File, patience_millis: u8) -> bool {
    let mut ends = [PollFd::new(terminal.as_fd(), PollFlags::POLLIN)];
    poll(&mut ends, patience_millis).is_ok_and(|ready| ready > 0)
}

/// Until the terminal is dropped, passes modes one way, and the other way the keys that the job wants. All other keys
/// stay where they are, for the job's stdin or for the shell.
fn pass_keys_and_modes(terminal: &Weak<Terminal>, mut keyboard: File) -> io::Result<()> {
    let (mut keys, mut typed_at, mut is_passing) = ([0; 1024], None, false);
    loop {
        let has_keys = is_readable(&keyboard, LOOK_MILLIS);
        let Some(terminal) = terminal.upgrade() else {
            return Ok(());
        };
        terminal.pass_on_modes();
        is_passing = is_passing && terminal.is_keywise();
        if !has_keys {
            typed_at = None;
            continue;
        }
        let waited = typed_at.get_or_insert_with(Instant::now).elapsed();
        is_passing =
            !terminal.is_anothers() && terminal.wants_keys(is_passing || waited > UNCLAIMED);
        if is_passing && is_readable(&keyboard, 0) {
            match keyboard.read(&mut keys)? {
                0 => return Ok(()),
                count => (&terminal.master).write_all(&keys[..count])?,
            }
        } else {
            drop(terminal);
            std::thread::sleep(Duration::from_millis(LOOK_MILLIS.into()));
        }
    }
}
