//! The process table.

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use taskbell_core::task::Liveness;

use super::{Row, system};

/// Where a pid has its meaning. A part that cannot be read is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// Cloned machines share a machine id and strangers may share a name, so this holds both.
    id: String,
    boot: String,
    namespace: String,
}

impl Machine {
    pub fn current() -> Self {
        let host = super::host_name().unwrap_or_default();
        Self {
            id: format!("{host}/{}", system::machine_id()),
            boot: system::boot_id(),
            namespace: system::pid_namespace(),
        }
    }

    /// What holds for all of its processes, or `None` if they are in our own process table to be looked up.
    pub fn verdict(&self) -> Option<Liveness> {
        let here = Self::current();
        if self.boot.is_empty() || here.boot.is_empty() {
            return Some(Liveness::Unknown);
        }
        if self.boot != here.boot {
            return Some(if self.id == here.id {
                Liveness::Gone
            } else {
                Liveness::Unknown
            });
        }
        (self.namespace != here.namespace).then_some(Liveness::Unknown)
    }
}

/// One process. Its start time tells it from any other that is given its pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    /// It comes first, so that parents sort before their children.
    pub start: u64,
    pub pid: i32,
}

impl Process {
    /// `None` if it has exited.
    fn of(row: &Row) -> Option<Self> {
        (!row.is_dead).then_some(Self {
            start: row.start,
            pid: row.pid,
        })
    }

    /// The process that is running under this pid now.
    pub fn find(pid: i32) -> Option<Self> {
        Self::of(&system::row(pid)?)
    }

    pub fn current() -> Option<Self> {
        Self::find(Pid::this().as_raw())
    }

    /// Its parent, then that one's, and so on.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        let parent = |process: &Self| Self::find(system::row(process.pid)?.parent);
        std::iter::successors(parent(&self), parent)
    }

    pub fn liveness(self) -> Liveness {
        match system::row(self.pid) {
            Some(row) if Self::of(&row) == Some(self) => Liveness::Alive,
            Some(_) => Liveness::Gone,
            // The table may hide other users' processes, which a signal still finds.
            None if kill(Pid::from_raw(self.pid), None) == Err(Errno::ESRCH) => Liveness::Gone,
            None => Liveness::Unknown,
        }
    }

    pub fn is_alive(self) -> bool {
        self.liveness() == Liveness::Alive
    }

    /// Does nothing if the pid has passed to another process. Whether it had an effect shows in [`Self::liveness`].
    pub fn signal(self, signal: Signal) {
        if self.is_alive() {
            let _ = kill(Pid::from_raw(self.pid), signal);
        }
    }

    /// The value of a variable that it was started with.
    pub fn variable(self, name: &str) -> Option<String> {
        super::owner::as_oneself(|| system::variable(self.pid, name))
    }

    /// The signals that it has been sent, and has blocked. `None` if there is no telling.
    pub fn pending_signals(self) -> Option<nix::sys::signal::SigSet> {
        system::pending_signals(self.pid).filter(|_| self.is_alive())
    }

    /// This process's children so far.
    pub fn own_children() -> Vec<Self> {
        system::own_children()
            .into_iter()
            .filter_map(Self::find)
            .collect()
    }
}

/// A row of the process table.
pub struct Entry {
    pub process: Process,
    pub parent: i32,
}

/// Every process that is running.
pub fn all_processes() -> Vec<Entry> {
    let entry = |row: Row| {
        Some(Entry {
            process: Process::of(&row)?,
            parent: row.parent,
        })
    };
    system::rows().filter_map(entry).collect()
}
