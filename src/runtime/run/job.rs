//! Running a command as if we were not there, while reading along.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use nix::sys::signal::Signal;
use taskbell_core::{Ending, Finish, Redactor, Status, Text, phrase, text};
use tokio::task::JoinSet;

use super::exit::Exit;
use super::memory::MemoryWatch;
use super::output::{Output, Stream};
use super::pump::Pump;
use super::recording::{STOPPER_HEAD_START, calls_for_stop};
use super::relay::Relay;
use super::summary;
use super::witness::Witness;
use super::words::{self, Mistake};
use super::{Recording, SummaryPicker};
use crate::runtime::os::{self, Child, Event, Session, Signals};
use crate::runtime::process::{Work, unblock};
use crate::runtime::warn;

const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// How long the result waits for a slow reader to take the last of the output.
const READER_PATIENCE: Duration = Duration::from_secs(2);

/// What the notice of a success takes from the output.
pub struct Telling {
    pub tail_lines: Option<u16>,
    /// Without one, or without a match, the summary is the last line.
    pub picker: Option<SummaryPicker>,
}

/// A command that has started.
pub struct Job {
    relay: Relay,
    output: Output,
    pumps: JoinSet<io::Result<Option<Pump>>>,
    /// Streams that are still held by what the command left running.
    held_open: Vec<Pump>,
    /// Closed to tell the pumps that the job has ended.
    alive: Option<PipeWriter>,
}

impl Job {
    /// Runs the command in `words` to its end, without the variables in `unset`, and records that.
    pub async fn run(
        words: &[OsString],
        unset: &[OsString],
        telling: Telling,
        recording: &Recording<'_>,
        signals: Signals,
    ) -> io::Result<Exit> {
        let mut command = Command::new(words.first().cloned().unwrap_or_default());
        command.args(words.iter().skip(1));
        for name in unset {
            command.env_remove(name);
        }
        recording.introduce(&mut command);
        let memory = MemoryWatch::start();
        let output =
            Output::new(Some(recording.log()), recording.redactor()).picking(telling.picker);
        let mut job = match Self::start(command, output) {
            Ok(job) => job,
            Err(error) => {
                let (exit, finish) = not_started(words, recording.redactor(), &error);
                recording.end(finish).await;
                return Ok(exit);
            }
        };
        let mut work = recording.work().clone();
        work.child = job.relay.child.process();
        let (status, was_stopped) = job.supervise(&work, recording, &signals).await?;
        let ended_at = recording.now();

        job.alive = None;
        let copied = tokio::time::timeout(READER_PATIENCE, job.finish_copying())
            .await
            .unwrap_or(Ok(()));
        let (exit, mut finish) = match (was_stopped, copied) {
            (Some(Status::TimedOut), _) => (Exit::TIMED_OUT, recording.timed_out()),
            (_, Err(error)) if status.success() => output_lost(&error),
            _ => conclude(status),
        };
        finish.cause = finish.cause.or_else(|| memory.explain(exit.code()));
        let mut tail = job.output.tail();
        if tail.is_empty() && finish.status != Ending::Succeeded {
            // The log reaches further back than memory does.
            tail = recording.logged_tail(false).await.unwrap_or_default();
        }
        if finish.status == Ending::Succeeded {
            let picked = job.output.picked();
            finish.summary = picked.or_else(|| summary::last_line(&tail)).map(Text::from);
            finish.tail_lines = telling.tail_lines;
        }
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

    fn start(mut command: Command, output: Output) -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let is_shared = is_same_file(&stdout, &stderr)?;
        let (pump, jobs_end) = Pump::to(stdout)?;
        let mut pumps = vec![pump];
        // Two streams that lead to one place share a pump, which keeps their order.
        if is_shared {
            command.stderr(jobs_end.try_clone()?);
        } else {
            let (pump, jobs_end) = Pump::to(stderr)?;
            command.stderr(jobs_end);
            pumps.push(pump);
        }
        command.stdout(jobs_end);

        let (job_alive, alive) = io::pipe()?;
        let job_alive = Arc::new(job_alive);
        os::adopt_orphans();
        let witness = Witness::new();
        let child = Child::spawn(command, Session::Shared)?;
        // If this fails, their other ends only close later.
        let _ = os::release_inherited();
        let terminals = pumps.iter().filter_map(Pump::terminal).collect();
        let mut running = JoinSet::new();
        for (pump, stream) in pumps.into_iter().zip([Stream::Stdout, Stream::Stderr]) {
            let (output, job_alive) = (output.clone(), job_alive.clone());
            running.spawn_blocking(move || pump.run(&output, stream, &job_alive));
        }
        Ok(Self {
            relay: Relay::new(child, terminals, witness),
            output,
            pumps: running,
            held_open: Vec::new(),
            alive: Some(alive),
        })
    }

    /// Waits for the command's end. Also returns why we stopped its tree, if we did.
    async fn supervise(
        &mut self,
        work: &Work,
        recording: &Recording<'_>,
        signals: &Signals,
    ) -> io::Result<(ExitStatus, Option<Status>)> {
        let mut ended_in_ledger = pin!(recording.watch(work, || self.output.progress()));
        let mut overdue = pin!(recording.overdue());
        let (mut stopping, mut reason) = (pin!(Fuse::terminated()), None);
        let status = loop {
            let (why, head_start) = tokio::select! {
                event = signals.next() => match self.relay.handle(event?, recording).await {
                    Some(status) => break status,
                    None => continue,
                },
                () = &mut overdue, if reason.is_none() => (Status::TimedOut, Duration::ZERO),
                status = &mut ended_in_ledger, if reason.is_none() => (status, recording.head_start()),
                () = &mut stopping => continue,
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

    async fn finish_copying(&mut self) -> io::Result<()> {
        while let Some(copied) = self.pumps.join_next().await {
            self.held_open.extend(copied??);
        }
        Ok(())
    }
}

/// Says why, with the exit code that a shell would give.
fn not_started(words: &[OsString], redactor: &Redactor, error: &io::Error) -> (Exit, Finish) {
    let mistake = Mistake::in_command(words);
    let is_path = words
        .first()
        .map(Path::new)
        .is_some_and(|path| path.components().count() > 1 && path.exists());
    let (code, cause) = match (&mistake, error.kind()) {
        (Some(mistake), _) => (NOT_FOUND, Text::from(mistake.cause.clone())),
        (None, ErrorKind::NotFound) if is_path => {
            (NOT_FOUND, phrase!("stored-run-no-interpreter").into())
        }
        (None, ErrorKind::NotFound) => (NOT_FOUND, phrase!("stored-run-not-found").into()),
        (None, _) => (NOT_RUNNABLE, error.to_string().into()),
    };
    let program = text::quoted(&redactor.redact(&words::program(words)));
    let error = phrase!("stored-cannot-run", program = program, why = cause);
    match mistake {
        Some(Mistake { remedy, .. }) => {
            warn(format_args!("{error}; type: taskbell run -- {remedy}"))
        }
        None => warn(&error),
    }
    let mut finish = Finish::with_error(Ending::Failed, error);
    finish.exit_code = Some(code.into());
    (Exit::Code(code), finish)
}

fn is_same_file(one: &File, other: &File) -> io::Result<bool> {
    let (one, other) = (one.metadata()?, other.metadata()?);
    Ok((one.dev(), one.ino()) == (other.dev(), other.ino()))
}

fn conclude(status: ExitStatus) -> (Exit, Finish) {
    let failed = |error| Finish::with_error(Ending::Failed, error);
    match (status.signal(), status.code().unwrap_or_default()) {
        (Some(signal), _) => {
            let name = Signal::try_from(signal)
                .map(|name| format!(" ({name})"))
                .unwrap_or_default();
            (
                Exit::Signal(signal),
                failed(phrase!(
                    "stored-exit-signal",
                    signal = format!("{signal}{name}")
                )),
            )
        }
        (None, 0) => (Exit::Code(0), Finish::new(Ending::Succeeded)),
        (None, code) => (
            Exit::Code(code as u8),
            failed(phrase!("stored-exit-code", code = code)),
        ),
    }
}

/// The command wrote to us and so saw no fault, but without us it would have.
fn output_lost(error: &io::Error) -> (Exit, Finish) {
    warn(format_args!(
        "the command's output could not be written: {error}"
    ));
    let mut finish = Finish::with_error(
        Ending::Failed,
        phrase!("stored-output-lost", error = error.to_string()),
    );
    // Nothing that the command printed explains this.
    finish.cause.clone_from(&finish.error);
    (Exit::Code(1), finish)
}
