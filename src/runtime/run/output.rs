//! A job's output: passing it on, keeping all of it in the log and its end in memory, and picking the line that sums it up.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use regex_lite::Regex;
use taskbell_core::text::Held;
use taskbell_core::{Redactor, Text, limits, text};

use crate::runtime::os::{Session, Terminal};
use crate::runtime::process::logs::LogWriter;
use crate::runtime::process::tail::{self, REACH};
use crate::runtime::warn;

/// Each is searched for secrets by itself, since the other may speak in the middle of one.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Clones share one output. The values of secret variables are taken out as it comes in, since whoever reads the log
/// later does not know them.
#[derive(Clone)]
pub struct Output(Arc<Mutex<Kept>>);

struct Kept {
    redactor: Redactor,
    held: [Held; 2],
    log: Option<LogWriter>,
    picker: Option<SummaryPicker>,
    /// The end of what came up to the last line that taskbell wrote, as text, so that such lines keep their phrases.
    earlier: Text,
    /// What came since.
    end: VecDeque<u8>,
    is_cut: bool,
    has_changed: bool,
}

impl Kept {
    fn tail(&mut self) -> Text {
        let end = tail::readable(self.end.make_contiguous(), self.is_cut, &self.redactor);
        self.after_earlier(end.into())
    }

    fn after_earlier(&self, more: Text) -> Text {
        let parts = [self.earlier.clone(), more];
        Text::join(parts.into_iter().filter(|part| !part.is_empty()), "\n")
    }
}

impl Output {
    pub fn new(log: Option<LogWriter>, redactor: &Redactor) -> Self {
        Self(Arc::new(Mutex::new(Kept {
            redactor: redactor.clone(),
            held: Default::default(),
            log,
            picker: None,
            earlier: Text::default(),
            end: VecDeque::new(),
            is_cut: false,
            has_changed: false,
        })))
    }

    pub fn picking(self, picker: Option<SummaryPicker>) -> Self {
        self.kept().picker = picker;
        self
    }

    /// What the picker has found, if there is one.
    pub fn picked(&self) -> Option<String> {
        self.settle();
        let mut kept = self.kept();
        kept.picker.take()?.finish(&kept.redactor)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For an agent whose environment is not ours.
    #[cfg(feature = "acp")]
    pub fn redact_with(&self, redactor: &Redactor) {
        self.kept().redactor = redactor.clone();
    }

    pub fn append(&self, stream: Stream, bytes: &[u8]) {
        self.take(stream, |held, redactor| held.pass(bytes, redactor));
    }

    /// Takes in what was held back, as no more of it will come.
    fn settle(&self) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            self.take(stream, Held::finish);
        }
    }

    fn take(&self, stream: Stream, release: impl FnOnce(&mut Held, &Redactor) -> Vec<u8>) {
        let mut kept = self.kept();
        let Kept { held, redactor, .. } = &mut *kept;
        let bytes = &release(&mut held[stream as usize], redactor);
        let logged = kept.log.as_mut().map_or(Ok(()), |log| log.append(bytes));
        kept.is_cut |= kept.end.len() + bytes.len() > REACH;
        kept.end.extend(&bytes[bytes.len().saturating_sub(REACH)..]);
        let excess = kept.end.len().saturating_sub(REACH);
        kept.end.drain(..excess);
        kept.has_changed = true;
        if let Some(picker) = &mut kept.picker {
            picker.read(bytes);
        }
        if let Err(error) = logged {
            drop(kept);
            self.close_log();
            warn(format_args!(
                "the rest of the output is not logged: {error}"
            ));
        }
    }

    /// Appends a line that taskbell has written.
    #[cfg(feature = "acp")]
    pub fn append_line(&self, line: &Text) {
        let before = self.tail();
        self.append(Stream::Stdout, format!("{line}\n").as_bytes());
        let mut kept = self.kept();
        let line = line.map(|it| kept.redactor.redact(it)).excerpt(LINE);
        kept.earlier = before.tail(tail::WINDOW);
        kept.earlier = kept.after_earlier(line);
        (kept.end, kept.is_cut) = (VecDeque::new(), false);
    }

    pub fn close(&self) {
        self.settle();
        self.close_log();
    }

    fn close_log(&self) {
        let log = self.kept().log.take();
        if let Some(Err(error)) = log.map(LogWriter::close) {
            warn(format_args!("the log could not be trimmed: {error}"));
        }
    }

    /// The last line, if anything was printed since the last call.
    pub fn progress(&self) -> Option<Text> {
        let mut kept = self.kept();
        std::mem::take(&mut kept.has_changed).then_some(())?;
        let (mut end, is_cut) = (Vec::from(kept.end.clone()), kept.is_cut);
        end.extend(kept.held.iter().flat_map(Held::harmless));
        let (own, redactor) = (kept.earlier.last_line(), kept.redactor.clone());
        // Drawing it takes a while, and the job must not wait for that.
        drop(kept);
        let end = tail::readable(tail::without_unfinished_token(&end), is_cut, &redactor);
        last_line(&end).map(Text::from).or(own)
    }

    /// The end of the output, redacted.
    pub fn tail(&self) -> Text {
        self.settle();
        self.kept().tail()
    }

    /// As much of that as a failure is searched for its cause.
    pub fn long_tail(&self) -> Text {
        self.settle();
        let kept = &mut *self.kept();
        let end = tail::searchable(kept.end.make_contiguous(), kept.is_cut, &kept.redactor);
        kept.after_earlier(end).last_bytes(limits::TEXT)
    }
}

const CHUNK: usize = 64 * 1024;
/// How long what the job left running may go on printing after its end.
const LINGER: Duration = Duration::from_millis(200);
/// The most that a pipe holds, and so the most that the job itself can have left unread.
const PIPE_CAPACITY: usize = 1 << 20;

/// Copies one of a job's streams to where it would have gone without us.
pub struct Copier {
    from: File,
    to: File,
    terminal: Option<Arc<Terminal>>,
}

impl Copier {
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

/// Bytes. A longer line is passed over whole, since redaction would not know a secret that was cut.
const LONGEST_LINE: usize = 64 * 1024;

/// The most [`text::weight`] in a line of progress or a summary.
const LINE: usize = 1000;

/// The last line of `tail` that says anything.
pub fn last_line(tail: &str) -> Option<String> {
    tail.lines()
        .map(text::one_line)
        .rfind(|line| !line.is_empty())
        .map(|line| text::head(&line, LINE))
}

/// Finds the last match of `--summary-from`, reading output as it comes.
pub struct SummaryPicker {
    pattern: Regex,
    unfinished: Vec<u8>,
    last_match: Option<String>,
}

impl SummaryPicker {
    /// A bad pattern is a warning, since it must not cost the job.
    pub fn new(pattern: &str) -> Option<Self> {
        let explain = |error: &regex_lite::Error| {
            warn(format_args!(
                "the summary will be the last line, since {} is not a regular expression: {error}",
                text::quoted(pattern)
            ));
        };
        Some(Self {
            pattern: Regex::new(pattern).inspect_err(explain).ok()?,
            unfinished: Vec::new(),
            last_match: None,
        })
    }

    pub fn read(&mut self, bytes: &[u8]) {
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let (ended, rest) =
            bytes.split_at(bytes.iter().rposition(is_break).map_or(0, |end| end + 1));
        if !ended.is_empty() {
            self.unfinished.extend(ended);
            let found = self
                .unfinished
                .rsplit(is_break)
                .filter(|line| (1..=LONGEST_LINE).contains(&line.len()))
                .map(|line| text::inert(&String::from_utf8_lossy(line)))
                .find(|line| self.pattern.is_match(line));
            self.last_match = found.or(self.last_match.take());
            self.unfinished.clear();
        }
        self.unfinished.extend(rest);
        self.unfinished.truncate(LONGEST_LINE + 1);
    }

    /// The line is redacted first, since a group could take a secret out of the words that mark it as one.
    pub fn finish(mut self, redactor: &Redactor) -> Option<String> {
        self.read(b"\n");
        let line = redactor.redact(&self.last_match?);
        let found = self.pattern.captures_iter(&line).last()?;
        last_line(found.get(1).or(found.get(0))?.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pick(pattern: &str, output: &str) -> Option<String> {
        let picks = [1, 7, output.len()].map(|size| {
            let mut picker = SummaryPicker::new(pattern).unwrap();
            output
                .as_bytes()
                .chunks(size)
                .for_each(|chunk| picker.read(chunk));
            picker.finish(&Redactor::default())
        });
        assert!(picks.iter().all(|pick| *pick == picks[0]), "{picks:?}");
        picks[0].clone()
    }

    #[test]
    fn the_last_match_is_picked_however_the_output_arrives() {
        let long = format!("acc=1\n{} acc=2\n", "x".repeat(LONGEST_LINE));
        for (pattern, output, wanted) in [
            (r"acc=\S+", "acc=1\nacc=2 acc=3\nbye\n", Some("acc=3")),
            (
                r"^wynik: (.+)$",
                "wynik: 1\rwynik: \x1b[1mżółć\x1b[0m",
                Some("żółć"),
            ),
            (
                r"password=(\S+)",
                "password=madeup123\n",
                Some("[redacted]"),
            ),
            (r"acc=\d", &long, Some("acc=1")),
            (r"acc", "bye\n", None),
        ] {
            assert_eq!(pick(pattern, output).as_deref(), wanted);
        }
    }
}
