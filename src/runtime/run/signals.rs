//! Passing signals on to a job that shares our process group, and stopping when it does.

use std::process::{Command, ExitStatus, Stdio};
use std::sync::Weak;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::getpgrp;

use super::Recording;
use crate::runtime::os::{self, Child, Event, Process, Terminal};
use crate::runtime::process::Work;

/// Lets out what a job prints as it stops, such as the codes that leave the alternate screen.
const LAST_WORDS: Duration = Duration::from_millis(50);

pub struct Forwarder {
    pub child: Child,
    terminals: Vec<Weak<Terminal>>,
    group_signals: GroupSignals,
    is_asked_to_stop: bool,
}

impl Forwarder {
    pub fn new(child: Child, terminals: Vec<Weak<Terminal>>, group_signals: GroupSignals) -> Self {
        Self {
            child,
            terminals,
            group_signals,
            is_asked_to_stop: false,
        }
    }

    /// Returns the command's status once it has ended.
    pub async fn handle(&mut self, event: Event, recording: &Recording<'_>) -> Option<ExitStatus> {
        match event {
            Event::Child => {}
            Event::Stopping(sender) => recording.note_canceller(sender),
            Event::Resize => self.resize(),
            Event::Key(signal) => self.pass_on(signal, true),
            Event::Sent(signal) => self.pass_on(signal, false),
        }
        let ended = match self.child.reap() {
            None => self.stop_with_child().await,
            ended => ended,
        };
        if let (Some(_), Some(idler)) = (ended, &mut self.group_signals.idler) {
            // It leaves while the result is being recorded, and is not waited for afterwards.
            idler.child.stdin = None;
        }
        ended
    }

    fn pass_on(&mut self, signal: Signal, is_from_keyboard: bool) {
        match signal {
            Signal::SIGTSTP => self.is_asked_to_stop = true,
            Signal::SIGCONT => self.is_asked_to_stop = false,
            _ => {}
        }
        let reached_group = self.group_signals.saw(signal).unwrap_or(is_from_keyboard);
        if !reached_group || !self.child.shares_our_group() {
            self.child.signal(signal);
        }
    }

    fn resize(&mut self) {
        let terminals = self.terminals.iter().filter_map(Weak::upgrade);
        if terminals.filter(|terminal| terminal.copy_size()).count() > 0 {
            // The job may have asked for the size before we had copied it.
            let _ = killpg(getpgrp(), Signal::SIGWINCH);
        }
        self.pass_on(Signal::SIGWINCH, false);
    }

    /// The shell sees only us, and would keep waiting for a job that has stopped.
    async fn stop_with_child(&mut self) -> Option<ExitStatus> {
        if !self.child.is_stopped() || !(self.is_asked_to_stop || os::is_in_foreground()) {
            return None;
        }
        tokio::time::sleep(LAST_WORDS).await;
        let ended = self.child.reap();
        if ended.is_none() && self.child.is_stopped() {
            self.is_asked_to_stop = false;
            os::suspend();
            // A stopped job hears nothing of a new size.
            for terminal in self.terminals.iter().filter_map(Weak::upgrade) {
                terminal.copy_size();
            }
        }
        ended
    }
}

/// Tells a signal that was sent to us alone from one that was sent to our whole process group, which the job has
/// got already. The signals themselves look alike, so an idle process in the group collects the second kind.
pub struct GroupSignals {
    idler: Option<Idler>,
    seen: SigSet,
}

impl GroupSignals {
    /// Call it while signals are intercepted. The idler inherits our mask, so they stay pending in it.
    pub fn new() -> Self {
        Self {
            idler: Idler::start(),
            seen: SigSet::empty(),
        }
    }

    /// Forgets what the group has got so far. The job is about to start, and so has not got that.
    pub fn cleared(self) -> Self {
        let pending = self
            .idler
            .as_ref()
            .and_then(|it| it.process.pending_signals());
        match pending.is_some_and(|signals| signals.iter().next().is_some()) {
            true => Self::new(),
            false => self,
        }
    }

    /// Whether the group got the `signal` that we have just got. `None` if there is no telling.
    fn saw(&mut self, signal: Signal) -> Option<bool> {
        if self
            .idler
            .as_ref()?
            .process
            .pending_signals()?
            .contains(signal)
        {
            // Only a new idler can see the same signal again.
            let used = std::mem::replace(&mut self.idler, Idler::start())?;
            self.seen.extend(&used.process.pending_signals()?);
        }
        let was_seen = self.seen.contains(signal);
        self.seen.remove(signal);
        Some(was_seen)
    }
}

/// It waits for the end of its input, so it cannot outlive us.
struct Idler {
    child: std::process::Child,
    process: Process,
}

impl Idler {
    fn start() -> Option<Self> {
        let child = Command::new("cat")
            // Every run pays for its start, much of which would go to loading a locale.
            .env("LC_ALL", "C")
            .env_remove(Work::MARKER_VAR)
            .env(Work::SHARED_VAR, "group-signals")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let process = Process::find(child.id().cast_signed())?;
        Some(Self { child, process })
    }
}

impl Drop for Idler {
    /// A container may have no init to reap it.
    fn drop(&mut self) {
        self.process.signal(Signal::SIGKILL);
        let _ = self.child.wait();
    }
}
