//! The processes behind a task: whether they live, and how they are stopped. Every call here blocks.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use taskbell_core::phrase;
use taskbell_core::task::{Handle, Liveness, Stop};

use crate::runtime::os::{self, Entry, Machine, Process};

pub(super) const NAME: &str = "process";
/// How long a process has between TERM and KILL.
pub(crate) const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(40);
/// A process that survives KILL for this long is another user's, or stuck in the kernel.
const KILL_PATIENCE: Duration = Duration::from_secs(2);
/// A wrapper with no job yet is about to start it, or about to exit.
const START_PATIENCE: Duration = Duration::from_secs(1);
/// A wrapper gives an agent one grace to answer a cancel, and its processes another to exit.
const WIND_DOWN: Duration = GRACE
    .saturating_mul(2)
    .saturating_add(Duration::from_secs(4));

/// What a task's [`Handle`] holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    machine: Machine,
    /// Our own process, which reports the end. It is evidence of life, and is left to exit by itself.
    wrapper: Option<Process>,
    pub child: Option<Process>,
    /// The value of [`Work::MARKER_VAR`] in the wrapper's tree, by which members are found once it is dead.
    /// A wrapper without one has no tree of its own.
    marker: Option<String>,
    /// Children that the wrapper had before its job, from a shell that became it by `exec`. They are not the job's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    bystanders: Vec<Process>,
    /// The wrapper can end the work more gently than a signal would, so it is given the time to.
    pub winds_down: bool,
    /// Whoever is cancelling, which may be a member of the tree.
    #[serde(skip)]
    pub canceller: Option<Process>,
}

impl Work {
    pub const MARKER_VAR: &str = "TASKBELL_TREE";
    /// Marks a process that belongs to no task that started it. In a persistent session, it holds that one's marker.
    pub const SHARED_VAR: &str = "TASKBELL_SHARED_TREE";

    pub(super) fn of_process(process: Process) -> Self {
        Self {
            machine: Machine::current(),
            wrapper: None,
            child: Some(process),
            marker: None,
            bystanders: Vec::new(),
            winds_down: false,
            canceller: None,
        }
    }

    /// This process as a wrapper.
    pub fn of_wrapper(marker: Option<String>) -> Self {
        Self {
            machine: Machine::current(),
            wrapper: Process::current(),
            child: None,
            marker,
            bystanders: Process::own_children(),
            winds_down: false,
            canceller: None,
        }
    }

    pub fn handle(&self) -> Handle {
        Handle::new(NAME, serde_json::json!(self))
    }

    pub fn liveness(&self) -> Liveness {
        if let Some(verdict) = self.machine.verdict() {
            return verdict;
        }
        let known: Vec<_> = self
            .wrapper
            .iter()
            .chain(&self.child)
            .map(|process| process.liveness())
            .collect();
        if known.contains(&Liveness::Alive) {
            Liveness::Alive
        } else if known.is_empty() || known.contains(&Liveness::Unknown) {
            Liveness::Unknown
        } else if self.child.is_none() && !self.members(&BTreeSet::new()).is_empty() {
            // The wrapper died before it could record its child.
            Liveness::Alive
        } else {
            Liveness::Gone
        }
    }

    /// Stops the work from outside its wrapper.
    pub fn stop(&self) -> Stop {
        match self.machine.verdict() {
            None => {}
            Some(Liveness::Gone) => {
                return Stop::not_done(phrase!("stored-stop-restarted"));
            }
            Some(_) => {
                return Stop::not_done(phrase!("stored-stop-out-of-reach"));
            }
        }
        let Some(wrapper) = self.wrapper.filter(|wrapper| wrapper.is_alive()) else {
            return self.stop_tree(Duration::ZERO);
        };
        wrapper.signal(os::STOPPING);
        if self.winds_down {
            if wait_until(WIND_DOWN, || !wrapper.is_alive())
                && self.members(&BTreeSet::new()).is_empty()
            {
                return Stop::done(phrase!("stored-stop-agent"));
            }
        } else if self.child.is_none() {
            wait_until(START_PATIENCE, || {
                !self.members(&BTreeSet::new()).is_empty() || !wrapper.is_alive()
            });
        }
        self.stop_tree(Duration::ZERO)
    }

    /// Whether part of the tree may be another task's, under a wrapper of its own.
    pub fn holds_other_tasks(&self) -> bool {
        let members = self.members(&BTreeSet::new());
        members
            .iter()
            .any(|member| member.variable(Self::MARKER_VAR) != self.marker)
    }

    pub fn wrapper_liveness(&self) -> Liveness {
        self.machine
            .verdict()
            .or_else(|| self.wrapper.map(Process::liveness))
            .unwrap_or(Liveness::Unknown)
    }

    /// Has the wrapper stop its tree and exit, and stops whatever it leaves.
    pub fn stop_with_wrapper(&self) {
        if self.machine.verdict().is_some() {
            return;
        }
        // Until a session's host has started, the wrapper on record is the treeless one that asked for it.
        if let Some(wrapper) = self.wrapper.filter(|_| self.marker.is_some()) {
            wrapper.signal(Signal::SIGTERM);
            wait_until(WIND_DOWN, || !wrapper.is_alive());
        }
        self.stop_tree(Duration::ZERO);
    }

    /// Gives the tree `head_start` to go by itself, then sends TERM, and after the grace KILL.
    pub fn stop_tree(&self, head_start: Duration) -> Stop {
        let mut members = self.members(&BTreeSet::new());
        if members.is_empty() {
            return Stop::not_done(phrase!("stored-stop-none-left"));
        }
        // What comes and goes during the grace is not counted. Even another's process looks like ours as it exits.
        let mut stopped = members.clone();
        let is_gone = |members: &mut BTreeSet<Process>| {
            *members = self.members(members);
            members.is_empty()
        };
        wait_until(head_start, || is_gone(&mut members));
        // Only these get TERM: what starts during the grace is their own cleaning up. CONT wakes any that are stopped.
        for signal in [Signal::SIGTERM, Signal::SIGCONT] {
            members.iter().for_each(|member| member.signal(signal));
        }
        stopped.extend(&members);
        wait_until(GRACE, || is_gone(&mut members));
        stopped.extend(&members);
        let killed = members.len();
        wait_until(KILL_PATIENCE, || {
            members
                .iter()
                .for_each(|member| member.signal(Signal::SIGKILL));
            members.is_empty() || is_gone(&mut members)
        });
        report(stopped.len(), killed, members.len())
    }

    /// The tree as it is now, without the wrapper, the canceller and this process. Those `known` to be in it stay in
    /// it, even when the death of a parent has cut their last tie to it.
    fn members(&self, known: &BTreeSet<Process>) -> BTreeSet<Process> {
        let is_root = |process: Process| {
            let is_wrappers = |(wrapper, marker): (Process, &String)| {
                process == wrapper
                    || process.start >= wrapper.start
                        && process.variable(Self::MARKER_VAR).as_ref() == Some(marker)
            };
            Some(process) == self.child
                || known.contains(&process)
                || self
                    .wrapper
                    .zip(self.marker.as_ref())
                    .is_some_and(is_wrappers)
        };
        let (mut tree, mut rest): (Vec<Entry>, Vec<Entry>) = os::all_processes()
            .into_iter()
            .partition(|entry| is_root(entry.process));
        let is_anothers = |process: Process| {
            self.bystanders.contains(&process)
                || self.marker.is_some()
                    && process
                        .variable(Self::SHARED_VAR)
                        .is_some_and(|shared| Some(shared) != self.marker)
        };
        let mut next = 0;
        while let Some(parent) = tree.get(next).map(|entry| entry.process.pid) {
            tree.extend(rest.extract_if(.., |entry| {
                entry.parent == parent && !is_anothers(entry.process)
            }));
            next += 1;
        }
        let spared = [self.wrapper, self.canceller, Process::current()];
        tree.into_iter()
            .map(|entry| entry.process)
            .filter(|&process| !spared.contains(&Some(process)))
            .collect()
    }
}

/// Whether `condition` came true within `patience`. The last try starts after that has passed, since on a busy machine
/// what one try saw can be seconds old by the time it returns.
fn wait_until(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let (started, mut tried_after) = (Instant::now(), Duration::ZERO);
    while !condition() {
        if tried_after >= patience {
            return false;
        }
        std::thread::sleep(POLL);
        tried_after = started.elapsed();
    }
    true
}

fn report(count: usize, killed: usize, left: usize) -> Stop {
    match (killed, left) {
        (0, 0) => Stop::done(phrase!("stored-stopped", count = count)),
        (_, 0) => Stop::done(phrase!(
            "stored-stopped-by-force",
            count = count,
            killed = killed
        )),
        _ => Stop::not_done(phrase!(
            "stored-not-all-stopped",
            count = count,
            left = left
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_that_outlasts_the_patience_is_not_the_last() {
        let mut answers = [false, true].into_iter();
        assert!(wait_until(POLL, || {
            std::thread::sleep(POLL);
            answers.next().unwrap()
        }));
    }
}
