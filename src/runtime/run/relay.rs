//! Passing signals on to a job that shares our process group, and stopping when it does.

use std::process::ExitStatus;
use std::sync::Weak;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::getpgrp;

use super::Recording;
use super::witness::Witness;
use crate::runtime::os::{self, Child, Event, Terminal};

/// Lets out what a job prints as it stops, such as the codes that leave the alternate screen.
const LAST_WORDS: Duration = Duration::from_millis(50);

pub struct Relay {
    pub child: Child,
    terminals: Vec<Weak<Terminal>>,
    witness: Witness,
    is_asked_to_stop: bool,
}

impl Relay {
    pub fn new(child: Child, terminals: Vec<Weak<Terminal>>, witness: Witness) -> Self {
        Self {
            child,
            terminals,
            witness,
            is_asked_to_stop: false,
        }
    }

    /// Returns the command's status once it has ended.
    pub async fn handle(&mut self, event: Event, recording: &Recording<'_>) -> Option<ExitStatus> {
        match event {
            Event::Child => {}
            Event::Knock(sender) => recording.knock(sender),
            Event::Resize => self.resize(),
            Event::Key(signal) => self.pass_on(signal, true),
            Event::Sent(signal) => self.pass_on(signal, false),
        }
        match self.child.reap() {
            None => self.stop_with_child().await,
            ended => ended,
        }
    }

    fn pass_on(&mut self, signal: Signal, is_from_keyboard: bool) {
        match signal {
            Signal::SIGTSTP => self.is_asked_to_stop = true,
            Signal::SIGCONT => self.is_asked_to_stop = false,
            _ => {}
        }
        let reached_group = self.witness.saw(signal).unwrap_or(is_from_keyboard);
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
