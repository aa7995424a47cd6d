//! Seeing the work to its end: a command that runs as if we were not there, or a process that is only followed.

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
use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use taskbell_core::task::Liveness;
use taskbell_core::{Ending, Finish, Redactor, Status, Text, phrase, text};
use tokio::task::JoinSet;

use super::command_line::{self, Mistake};
use super::output::{Copier, Output, Stream, last_line};
use super::recording::{STOPPER_HEAD_START, calls_for_stop};
use super::signals::{Forwarder, GroupSignals};
use super::{Exit, Recording, SummaryPicker};
use crate::runtime::os::{self, Child, Event, Process, Session, Signals};
use crate::runtime::process::{Work, unblock};
use crate::runtime::warn;

const NOT_RUNNABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// How long the result waits for a slow reader to take the last of the output.
const READER_PATIENCE: Duration = Duration::from_secs(2);

/// What the notice of a success takes from the output.
pub struct SummaryOptions {
    pub tail_lines: Option<u16>,
    /// Without one, or without a match, the summary is the last line.
    pub picker: Option<SummaryPicker>,
}

/// What watches a job from before it starts.
pub struct Lookout {
    group_signals: GroupSignals,
    memory: MemoryWatch,
}

impl Lookout {
    /// Call it while signals are intercepted. It starts a process and reads files, which can overlap a wait for the ledger.
    pub fn post() -> Self {
        Self {
            group_signals: GroupSignals::new(),
            memory: MemoryWatch::start(),
        }
    }
}

/// A command that has started.
pub struct Job {
    forwarder: Forwarder,
    output: Output,
    copiers: JoinSet<io::Result<Option<Copier>>>,
    /// Streams that are still held by what the command left running.
    held_open: Vec<Copier>,
    /// Closed to tell the copiers that the job has ended.
    alive: Option<PipeWriter>,
}

impl Job {
    /// Runs the command in `words` to its end, without the variables in `unset`, and records that.
    pub async fn run(
        words: &[OsString],
        unset: &[OsString],
        summary_options: SummaryOptions,
        recording: &Recording<'_>,
        signals: Signals,
        lookout: Lookout,
    ) -> io::Result<Exit> {
        let mut command = Command::new(words.first().cloned().unwrap_or_default());
        command.args(words.iter().skip(1));
        for name in unset {
            command.env_remove(name);
        }
        recording.introduce(&mut command);
        let output = Output::new(Some(recording.log()), recording.redactor())
            .picking(summary_options.picker);
        let mut job = match Self::start(command, output, lookout.group_signals) {
            Ok(job) => job,
            Err(error) => {
                let (exit, finish) = not_started(words, recording.redactor(), &error);
                recording.end(finish).await;
                return Ok(exit);
            }
        };
        let mut work = recording.work().clone();
        work.child = job.forwarder.child.process();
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
        finish.cause = finish.cause.or_else(|| lookout.memory.explain(exit.code()));
        // What a job prints when it succeeds tells what is no cause when it fails.
        let mut tail = match finish.status {
            Ending::Failed => job.output.long_tail(),
            Ending::Succeeded if recording.is_of_a_job() => job.output.long_tail(),
            _ => job.output.tail(),
        };
        if tail.is_empty() && finish.status != Ending::Succeeded {
            // The log reaches further back than memory does.
            tail = recording.logged_tail(false).await.unwrap_or_default();
        }
        if finish.status == Ending::Succeeded {
            let picked = job.output.picked();
            finish.summary = picked.or_else(|| last_line(&tail)).map(Text::from);
            finish.tail_lines = summary_options.tail_lines;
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
            held_open.into_iter().for_each(Copier::leave_to_cat);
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

    fn start(
        mut command: Command,
        output: Output,
        group_signals: GroupSignals,
    ) -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let is_shared = is_same_file(&stdout, &stderr)?;
        let (copier, jobs_end) = Copier::to(stdout)?;
        let mut copiers = vec![copier];
        // Two streams that lead to one place share a copier, which keeps their order.
        if is_shared {
            command.stderr(jobs_end.try_clone()?);
        } else {
            let (copier, jobs_end) = Copier::to(stderr)?;
            command.stderr(jobs_end);
            copiers.push(copier);
        }
        command.stdout(jobs_end);

        let (job_alive, alive) = io::pipe()?;
        let job_alive = Arc::new(job_alive);
        os::adopt_orphans();
        let group_signals = group_signals.cleared();
        let child = Child::spawn(command, Session::Shared)?;
        // If this fails, their other ends only close later.
        let _ = os::release_inherited();
        let terminals = copiers.iter().filter_map(Copier::terminal).collect();
        let mut running = JoinSet::new();
        for (copier, stream) in copiers.into_iter().zip([Stream::Stdout, Stream::Stderr]) {
            let (output, job_alive) = (output.clone(), job_alive.clone());
            running.spawn_blocking(move || copier.run(&output, stream, &job_alive));
        }
        Ok(Self {
            forwarder: Forwarder::new(child, terminals, group_signals),
            output,
            copiers: running,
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
                event = signals.next() => match self.forwarder.handle(event?, recording).await {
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
        // A canceller signals us before it sends TERM, but the death may be read first.
        for event in signals.queued() {
            if let Event::Stopping(sender) = event {
                recording.note_canceller(sender);
            }
        }
        if reason.is_none()
            && let Some(why) = recording.cancellers_reason().await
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
        while let Some(copied) = self.copiers.join_next().await {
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
    let program = text::quoted(&redactor.redact(&command_line::program(words)));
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

const POLL: Duration = Duration::from_millis(250);

/// `run --pid`: waits for the end of a `process` that something else started, and records it. Only a parent learns an
/// exit code. A cancel or a timeout stops the process; a signal to us does not.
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
            Event::Stopping(sender) => recording.note_canceller(sender),
            Event::Key(signal) | Event::Sent(signal) => match signal {
                SIGHUP | SIGINT | SIGQUIT | SIGTERM => return Ok(signal as i32),
                SIGTSTP => os::suspend(),
                _ => {}
            },
            Event::Child | Event::Resize => {}
        }
    }
}

/// 128 plus SIGKILL.
const KILLED: u8 = 137;
const MIB: f64 = 1024.0 * 1024.0;

/// The kernel's count of kills for memory, from before the job started. The kernel answers a lack of memory by
/// killing outright.
struct MemoryWatch(Option<u64>);

impl MemoryWatch {
    fn start() -> Self {
        Self(os::memory_kills())
    }

    /// The cause of an exit with `code`, if that stands for a kill.
    fn explain(&self, code: u8) -> Option<Text> {
        (code == KILLED).then(|| kill_cause(self.0.zip(os::memory_kills()), os::peak_memory()))
    }
}

/// The count is the whole cgroup's, so a rise proves nothing about this job. Nor does a steady count, since the job
/// may have run in a container.
fn kill_cause(kills: Option<(u64, u64)>, peak_bytes: u64) -> Text {
    let peak = match peak_bytes as f64 / MIB {
        mib @ ..1024.0 => format!("{mib:.0} MiB"),
        mib => format!("{:.1} GiB", mib / 1024.0),
    };
    match kills {
        Some((before, after)) if after > before => phrase!("stored-killed-for-memory", peak = peak),
        _ => phrase!("stored-killed", peak = peak),
    }
    .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kill_during_the_job_is_put_down_to_memory() {
        let blames_memory = |kills| kill_cause(kills, 0).starts_with("Out of memory");
        assert_eq!(
            [Some((2, 3)), Some((3, 3)), None].map(blames_memory),
            [true, false, false]
        );
        assert!(kill_cause(None, 3 << 29).ends_with("Peak memory: 1.5 GiB."));
    }
}
