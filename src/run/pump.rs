//! Copying one of a job's streams to where it would have gone without us.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::output::Output;
use crate::process::os::Session;

const CHUNK: usize = 64 * 1024;
/// How long what the job left running may go on printing after its end.
const LINGER: Duration = Duration::from_millis(200);
/// The most that a pipe holds, and so the most that the job itself can have left unread.
const PIPE_CAPACITY: usize = 1 << 20;

pub struct Pump {
    pub from: File,
    pub to: File,
}

impl Pump {
    /// Copies until the stream ends, or the job has: `job_alive` closes then. When nobody reads any more, the job's
    /// end is closed too, so it gets the SIGPIPE that it would have got. An error means that output was lost.
    /// Returns itself if something that the job left running still holds the stream.
    pub fn run(mut self, output: &Output, job_alive: &PipeReader) -> io::Result<Option<Self>> {
        let mut chunk = vec![0; CHUNK];
        let (mut deadline, mut read_since_end) = (None::<Instant>, 0);
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let mut ends = [
                PollFd::new(self.from.as_fd(), PollFlags::POLLIN),
                PollFd::new(self.to.as_fd(), PollFlags::empty()),
                PollFd::new(job_alive.as_fd(), PollFlags::POLLIN),
            ];
            wait(&mut ends[..if left.is_some() { 2 } else { 3 }], left)?;
            let [is_readable, is_unread, has_ended] = ends.map(|end| end.any() == Some(true));
            if has_ended {
                deadline = Some(Instant::now() + LINGER);
            }
            if left == Some(Duration::ZERO) && (!is_readable || read_since_end > PIPE_CAPACITY) {
                return Ok(Some(self));
            }
            if is_readable {
                // A terminal ends with an error where a pipe reads nothing.
                let Ok(count @ 1..) = self.from.read(&mut chunk) else {
                    return Ok(None);
                };
                read_since_end += if deadline.is_some() { count } else { 0 };
                output.append(&chunk[..count]);
                match self.write(&chunk[..count]) {
                    Err(error) if error.kind() == ErrorKind::BrokenPipe || is_unread => {
                        return Ok(None);
                    }
                    written => written?,
                }
            } else if is_unread {
                return Ok(None);
            }
        }
    }

    /// Like `write_all`, but whoever shares our stdout may have made it non-blocking.
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match self.to.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    wait(
                        &mut [PollFd::new(self.to.as_fd(), PollFlags::POLLOUT)],
                        None,
                    )?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// What the job left running must not die of SIGPIPE because we exit. Its output still reaches a file or a
    /// terminal, but not a pipe, whose reader would wait for it.
    pub fn leave_to_cat(self) {
        let is_safe = self.to.is_terminal() || self.to.metadata().is_ok_and(|to| to.is_file());
        let to = if is_safe {
            self.to.into()
        } else {
            Stdio::null()
        };
        let mut cat = Command::new("cat");
        Session::Detached.apply_to(&mut cat);
        let _ = cat
            .stdin(self.from)
            .stdout(to)
            .stderr(Stdio::null())
            .current_dir("/")
            .spawn();
    }
}

fn wait(ends: &mut [PollFd<'_>], patience: Option<Duration>) -> io::Result<()> {
    let timeout = patience
        .and_then(|patience| PollTimeout::try_from(patience).ok())
        .unwrap_or(PollTimeout::NONE);
    match poll(ends, timeout) {
        Ok(_) | Err(Errno::EINTR) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
