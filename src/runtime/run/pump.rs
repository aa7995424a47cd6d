//! Copying one of a job's streams to where it would have gone without us.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::output::{Output, Stream};
use crate::runtime::os::{Session, Terminal};

const CHUNK: usize = 64 * 1024;
/// How long what the job left running may go on printing after its end.
const LINGER: Duration = Duration::from_millis(200);
/// The most that a pipe holds, and so the most that the job itself can have left unread.
const PIPE_CAPACITY: usize = 1 << 20;

pub struct Pump {
    from: File,
    to: File,
    terminal: Option<Arc<Terminal>>,
}

impl Pump {
    /// Returns it with the job's end: a terminal if `to` is one, and otherwise a pipe.
    pub fn to(to: File) -> io::Result<(Self, OwnedFd)> {
        let (from, jobs_end, terminal) = match Terminal::open(&to) {
            Ok((terminal, jobs_end)) => (terminal.output()?, jobs_end, Some(terminal)),
            Err(_) => {
                let (reader, writer) = io::pipe()?;
                (OwnedFd::from(reader).into(), writer.into(), None)
            }
        };
        Ok((Self { from, to, terminal }, jobs_end))
    }

    pub fn terminal(&self) -> Option<Weak<Terminal>> {
        self.terminal.as_ref().map(Arc::downgrade)
    }

    /// Copies until the stream ends, or the job has: `job_alive` closes then. When nobody reads any more, the job's
    /// end is closed too, so it gets the SIGPIPE that it would have got. An error means that output was lost.
    /// Returns itself if something that the job left running still holds the stream.
    pub fn run(
        mut self,
        output: &Output,
        stream: Stream,
        job_alive: &PipeReader,
    ) -> io::Result<Option<Self>> {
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
                output.append(stream, &chunk[..count]);
                // Echo has to be off by the time that a prompt for a password shows.
                self.terminal
                    .iter()
                    .for_each(|terminal| terminal.pass_on_modes());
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

    /// What the job left running goes on printing to where it would have without us.
    pub fn leave_to_cat(self) {
        let mut cat = Command::new("cat");
        Session::Detached.apply_to(&mut cat);
        let _ = cat
            .stdin(self.from)
            .stdout(self.to)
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
