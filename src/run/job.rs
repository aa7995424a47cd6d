//! Running a command as if we were not there, while reading along.

use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use nix::sys::signal::Signal;
use taskbell_core::{Ending, Finish, Status, text};
use tokio::task::JoinSet;

use super::Recording;
use super::output::{self, Output};
use super::pump::Pump;
use super::recording::calls_for_stop;
use crate::cli::warn;
use crate::process::logs::LogWriter;
use crate::process::os::{self, Child, Event, Session, Signals, Terminal};
use crate::process::{GRACE, Work, unblock};

const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// How long the result waits for a slow reader to take the last of the output.
const READER_PATIENCE: Duration = Duration::from_secs(2);
/// By then, whoever is stopping the tree from outside has finished, or has died trying.
const STOPPER_HEAD_START: Duration = GRACE.saturating_add(Duration::from_secs(3));

/// How the wrapper should end.
#[derive(Clone, Copy)]
pub enum Exit {
    Code(u8),
    Signal(i32),
}

impl Exit {
    pub const TIMED_OUT: Self = Self::Code(124);

    /// Dies of the signal, or returns the code to exit with.
    pub fn pass_on(self) -> ExitCode {
        if let Self::Signal(signal) = self {
            os::die_of(signal);
        }
        self.code().into()
    }

    /// As a shell reports it.
    fn code(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 | signal as u8,
        }
    }
}

/// A command that has started.
pub struct Job {
    child: Child,
    terminal: Option<Terminal>,
    output: Output,
    pumps: JoinSet<io::Result<Option<Pump>>>,
    /// Streams that are still held by what the command left running.
    held_open: Vec<Pump>,
    /// Closed to tell the pumps that the job has ended.
    alive: Option<PipeWriter>,
}

impl Job {
    /// Runs `command` to its end, and records that.
    pub async fn run(
        mut command: Command,
        recording: &Recording<'_>,
        signals: Signals,
    ) -> io::Result<Exit> {
        recording.introduce(&mut command);
        let mut job = match Self::start(command, recording.log()) {
            Ok(job) => job,
            Err(error) => {
                let (exit, fault) = match error.kind() {
                    ErrorKind::NotFound => (Exit::Code(NOT_FOUND), "command not found".into()),
                    _ => (Exit::Code(NOT_RUNNABLE), error.to_string()),
                };
                let error = format!("cannot run {}: {fault}", text::quoted(recording.program()));
                warn(&error);
                let mut finish = Finish::with_error(Ending::Failed, error);
                finish.exit_code = Some(exit.code().into());
                recording.end(finish).await;
                return Ok(exit);
            }
        };
        let mut work = recording.work().clone();
        work.child = job.child.process();
        let (status, was_stopped) = job.supervise(&work, recording, &signals).await?;
        let ended_at = recording.now();

        job.alive = None;
        let copied = tokio::time::timeout(READER_PATIENCE, job.finish_copying())
            .await
            .unwrap_or(Ok(()));
        drop(job.terminal.take());
        let (exit, mut finish) = match (was_stopped, copied) {
            (Some(Status::TimedOut), _) => (Exit::TIMED_OUT, recording.timed_out()),
            (_, Err(error)) if status.success() => output_lost(&error),
            _ => conclude(status),
        };
        let tail = job.output.tail(recording.redactor());
        finish.summary = output::last_line(&tail).filter(|_| finish.status == Ending::Succeeded);
        (finish.log_tail, finish.exit_code, finish.ended_at) =
            (Some(tail), Some(exit.code().into()), Some(ended_at));
        let recorded = recording.end(finish).await;
        let is_called_off = recorded.is_some_and(calls_for_stop);
        if was_stopped.is_none() && is_called_off {
            // The command is gone, but what it started may not be.
            recording.stop_tree(&work, STOPPER_HEAD_START).await;
        }

        drop(signals);
        // A command that was stopped may have been waiting for a reader that never comes.
        let copied = if was_stopped.is_none() && status.signal().is_none() {
            job.finish_copying().await
        } else {
            Ok(())
        };
        // Only now, and never for a job that is being stopped: a canceller would take our `cat` for one of the job's.
        let held_open = if is_called_off {
            Vec::new()
        } else {
            job.held_open
        };
        unblock(move || {
            held_open.into_iter().for_each(Pump::leave_to_cat);
            job.output.close();
        })
        .await;
        Ok(match copied {
            Err(error) if status.success() => {
                let (exit, correction) = output_lost(&error);
                recording.end(correction).await;
                exit
            }
            _ => exit,
        })
    }

    fn start(mut command: Command, log: LogWriter) -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let ((from, jobs_end), terminal) = match Terminal::open() {
            Ok((terminal, jobs_end)) => ((terminal.output()?, jobs_end), Some(terminal)),
            Err(_) => (pipe()?, None),
        };
        let mut session = Session::Shared;
        if terminal.as_ref().is_some_and(Terminal::is_interactive) {
            command.stdin(jobs_end.try_clone()?);
            session = Session::OnTerminal;
        }
        let mut pumps = Vec::new();
        // Two streams that lead to one place share a pipe, which keeps their order.
        if is_same_file(&stdout, &stderr)? {
            command.stderr(jobs_end.try_clone()?);
        } else {
            let (from, jobs_end) = pipe()?;
            command.stderr(jobs_end);
            pumps.push(Pump { from, to: stderr });
        }
        command.stdout(jobs_end);
        pumps.push(Pump { from, to: stdout });

        let (job_alive, alive) = io::pipe()?;
        let (job_alive, output) = (Arc::new(job_alive), Output::new(Some(log)));
        os::adopt_orphans();
        let child = Child::spawn(command, session)?;
        let mut running = JoinSet::new();
        for pump in pumps {
            let (output, job_alive) = (output.clone(), job_alive.clone());
            running.spawn_blocking(move || pump.run(&output, &job_alive));
        }
        Ok(Self {
            child,
            terminal,
            output,
            pumps: running,
            held_open: Vec::new(),
            alive: Some(alive),
        })
    }

    /// Waits for the command's end. Also returns why we stopped its tree, if we did.
    async fn supervise(
        &self,
        work: &Work,
        recording: &Recording<'_>,
        signals: &Signals,
    ) -> io::Result<(ExitStatus, Option<Status>)> {
        let mut ended_in_ledger =
            pin!(recording.watch(work, || self.output.progress(recording.redactor())));
        let mut overdue = pin!(recording.overdue());
        let mut suspending = pin!(async {
            match &self.terminal {
                Some(terminal) => terminal.suspend_on_request(&self.child).await,
                None => std::future::pending().await,
            }
        });
        let (mut stopping, mut reason) = (pin!(Fuse::terminated()), None);
        let status = loop {
            let (why, head_start) = tokio::select! {
                event = signals.next() => match self.handle(event?, recording) {
                    Some(status) => break status,
                    None => continue,
                },
                () = &mut overdue, if reason.is_none() => (Status::TimedOut, Duration::ZERO),
                status = &mut ended_in_ledger, if reason.is_none() => {
                    (status, if recording.was_knocked() { STOPPER_HEAD_START } else { Duration::ZERO })
                }
                () = &mut stopping => continue,
                never = &mut suspending => match never {},
            };
            stopping.set(recording.stop_tree(work, head_start).fuse());
            reason = Some(why);
        };
        // A canceller knocks before it sends TERM, but the death may be read first.
        for event in signals.queued() {
            if let Event::Knock(sender) = event {
                recording.knock(sender);
            }
        }
        if reason.is_none()
            && let Some(why) = recording.reason_for_knock().await
        {
            stopping.set(recording.stop_tree(work, STOPPER_HEAD_START).fuse());
            reason = Some(why);
        }
        if !stopping.is_terminated() {
            stopping.await;
        }
        Ok((status, reason))
    }

    /// Returns the command's status once it has ended.
    fn handle(&self, event: Event, recording: &Recording<'_>) -> Option<ExitStatus> {
        let shares_our_terminal = !self.terminal.as_ref().is_some_and(Terminal::is_interactive);
        match event {
            Event::Child => return self.child.reap(),
            Event::Knock(sender) => recording.knock(sender),
            Event::Resize => {
                self.terminal.iter().for_each(Terminal::copy_size);
                if shares_our_terminal {
                    self.child.signal(Signal::SIGWINCH);
                }
            }
            Event::Key(_) if shares_our_terminal => {}
            Event::Key(signal) | Event::Sent(signal) => self.child.signal(signal),
        }
        None
    }

    async fn finish_copying(&mut self) -> io::Result<()> {
        while let Some(copied) = self.pumps.join_next().await {
            self.held_open.extend(copied??);
        }
        Ok(())
    }
}

/// Our end, and the job's.
fn pipe() -> io::Result<(File, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), writer.into()))
}

fn is_same_file(one: &File, other: &File) -> io::Result<bool> {
    let (one, other) = (one.metadata()?, other.metadata()?);
    Ok((one.dev(), one.ino()) == (other.dev(), other.ino()))
}

fn conclude(status: ExitStatus) -> (Exit, Finish) {
    let failed = |error: String| Finish::with_error(Ending::Failed, error);
    match (status.signal(), status.code().unwrap_or_default()) {
        (Some(signal), _) => {
            let name = Signal::try_from(signal)
                .map(|name| format!(" ({name})"))
                .unwrap_or_default();
            (
                Exit::Signal(signal),
                failed(format!("It was killed by signal {signal}{name}.")),
            )
        }
        (None, 0) => (Exit::Code(0), Finish::new(Ending::Succeeded)),
        (None, code) => (
            Exit::Code(code as u8),
            failed(format!("It exited with code {code}.")),
        ),
    }
}

/// The command wrote to us and so saw no fault, but without us it would have.
fn output_lost(error: &io::Error) -> (Exit, Finish) {
    warn(format_args!(
        "the command's output could not be written: {error}"
    ));
    (
        Exit::Code(1),
        Finish::with_error(
            Ending::Failed,
            format!("Its output could not be written: {error}."),
        ),
    )
}
