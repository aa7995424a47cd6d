//! A pseudo-terminal that stands in for the real one, so that a job keeps its colours and prompts while we read along.
#![allow(unsafe_code, reason = "a terminal's size is only reachable by ioctl")]

use std::fs::File;
use std::io::{self, IsTerminal, Write, stdin, stdout};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, killpg};
use nix::sys::termios::{self, LocalFlags, OutputFlags, SetArg, SpecialCharacterIndices, Termios};
use nix::unistd::{self, getpgrp, tcgetpgrp};
use tokio::sync::Notify;

use super::Child;

/// Nothing tells a running job that it has been brought to the foreground, so it has to look.
const FOREGROUND_POLL: Duration = Duration::from_millis(200);
/// Lets the echo of Ctrl-Z through before we stop.
const ECHO_DELAY: Duration = Duration::from_millis(20);

nix::ioctl_read_bad!(get_size, libc::TIOCGWINSZ, Winsize);
nix::ioctl_write_ptr_bad!(set_size, libc::TIOCSWINSZ, Winsize);

/// Dropping it gives the real terminal its settings back.
pub struct Terminal {
    master: File,
    /// The real terminal's settings, if we have taken over its keyboard.
    saved: Option<Termios>,
    suspend_key: Arc<Notify>,
}

fn is_foreground() -> bool {
    tcgetpgrp(stdin())
        .ok()
        .is_none_or(|group| group == getpgrp())
}

fn make_raw(mut settings: Termios) -> io::Result<()> {
    termios::cfmakeraw(&mut settings);
    Ok(termios::tcsetattr(stdin(), SetArg::TCSANOW, &settings)?)
}

impl Terminal {
    /// Returns it with the job's end. Fails if stdout is no terminal.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let mut settings = termios::tcgetattr(stdout())?;
        let saved = (stdin().is_terminal() && is_foreground())
            .then(|| termios::tcgetattr(stdin()))
            .transpose()?;
        if saved.is_none() {
            // The real terminal stays as it is, and so still translates newlines itself.
            settings.output_flags.remove(OutputFlags::OPOST);
        }
        let pair = openpty(None, &settings)?;
        for end in [&pair.master, &pair.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        let terminal = Self {
            master: pair.master.into(),
            saved,
            suspend_key: Arc::default(),
        };
        terminal.copy_size();
        if let Some(saved) = &terminal.saved {
            make_raw(saved.clone())?;
            let (master, suspend_key) = (
                terminal.master.try_clone()?,
                Arc::clone(&terminal.suspend_key),
            );
            std::thread::Builder::new().spawn(move || relay_keys(master, &suspend_key))?;
        }
        Ok((terminal, pair.slave))
    }

    /// Whether it carries the keyboard as well as the output.
    pub fn is_interactive(&self) -> bool {
        self.saved.is_some()
    }

    /// What the job prints.
    pub fn output(&self) -> io::Result<File> {
        self.master.try_clone()
    }

    /// Gives it the real terminal's size, which tells the job of any change.
    pub fn copy_size(&self) {
        let mut size = Winsize {
            ws_row: 0,
            ws_col: 0,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        // SAFETY: both descriptors are open, and `size` is what these requests take.
        let _ = unsafe {
            get_size(stdout().as_raw_fd(), &raw mut size)
                .and_then(|_| set_size(self.master.as_raw_fd(), &raw const size))
        };
    }

    /// Carries out Ctrl-Z, for ever. The kernel ignores it for a job that leads its session, so we stop the job, and
    /// then ourselves for our own shell to see.
    pub async fn suspend_on_request(&self, job: &Child) -> std::convert::Infallible {
        loop {
            self.suspend_key.notified().await;
            let Some(saved) = self
                .saved
                .as_ref()
                .filter(|_| tcgetpgrp(&self.master) == Ok(job.pid))
            else {
                continue;
            };
            let _ = killpg(job.pid, Signal::SIGSTOP);
            tokio::time::sleep(ECHO_DELAY).await;
            self.restore();
            let _ = killpg(getpgrp(), Signal::SIGTSTP);
            let _ = killpg(job.pid, Signal::SIGCONT);
            while !is_foreground() {
                tokio::time::sleep(FOREGROUND_POLL).await;
            }
            let _ = make_raw(saved.clone());
            self.copy_size();
        }
    }

    fn restore(&self) {
        if let Some(saved) = self.saved.as_ref().filter(|_| is_foreground()) {
            let _ = termios::tcsetattr(stdin(), SetArg::TCSANOW, saved);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.restore();
    }
}

/// Passes keys on until the job's end is closed. It reads only what is ready, so it never holds on to a key that is
/// meant for the shell.
fn relay_keys(mut master: File, suspend_key: &Notify) -> io::Result<()> {
    let (keyboard, mut keys) = (stdin(), [0; 1024]);
    loop {
        let mut ends = [
            PollFd::new(keyboard.as_fd(), PollFlags::POLLIN),
            PollFd::new(master.as_fd(), PollFlags::empty()),
        ];
        poll(&mut ends, PollTimeout::NONE)?;
        if ends[1].any() == Some(true) {
            return Ok(());
        }
        if !is_foreground() {
            std::thread::sleep(FOREGROUND_POLL);
            continue;
        }
        let count = unistd::read(&keyboard, &mut keys)?;
        if count == 0 {
            return Ok(());
        }
        master.write_all(&keys[..count])?;
        let settings = termios::tcgetattr(&master)?;
        let suspend = settings.control_chars[SpecialCharacterIndices::VSUSP as usize];
        if settings.local_flags.contains(LocalFlags::ISIG)
            && suspend != 0
            && keys[..count].contains(&suspend)
        {
            suspend_key.notify_one();
        }
    }
}
