//! The process table, from `/proc`.

use std::ffi::OsStr;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::ProcError;
use procfs::process::Stat;
use serde::{Deserialize, Serialize};
use taskbell_core::runtime::Liveness;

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
        let machine_id = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
        Self {
            id: format!(
                "{}/{}",
                super::host_name().unwrap_or_default(),
                machine_id.trim()
            ),
            boot: procfs::sys::kernel::random::boot_id().unwrap_or_default(),
            namespace: std::fs::read_link("/proc/self/ns/pid")
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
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
    /// In clock ticks since boot. It comes first, so that parents sort before their children.
    pub start: u64,
    pub pid: i32,
}

fn stat(pid: i32) -> Result<Stat, ProcError> {
    procfs::process::Process::new(pid)?.stat()
}

/// A process whose first thread has exited looks like a zombie, but its other threads still run.
fn is_dead(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1
}

impl Process {
    /// The process that is running under this pid now.
    pub fn find(pid: i32) -> Option<Self> {
        stat(pid)
            .ok()
            .filter(|stat| !is_dead(stat))
            .map(|stat| Self {
                start: stat.starttime,
                pid,
            })
    }

    pub fn current() -> Option<Self> {
        Self::find(Pid::this().as_raw())
    }

    pub fn liveness(self) -> Liveness {
        match stat(self.pid) {
            Ok(stat) if stat.starttime == self.start && !is_dead(&stat) => Liveness::Alive,
            Ok(_) => Liveness::Gone,
            // `/proc` may hide other users' processes, which a signal still finds.
            Err(_) if kill(Pid::from_raw(self.pid), None) == Err(Errno::ESRCH) => Liveness::Gone,
            Err(_) => Liveness::Unknown,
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
        let mut environment =
            super::owner::as_oneself(|| procfs::process::Process::new(self.pid)?.environ()).ok()?;
        environment.remove(OsStr::new(name))?.into_string().ok()
    }

    /// The signals that it has been sent, and has blocked.
    #[cfg(feature = "cli")]
    pub fn pending_signals(self) -> Option<nix::sys::signal::SigSet> {
        let status = procfs::process::Process::new(self.pid).and_then(|process| process.status());
        let pending = status.ok().filter(|_| self.is_alive())?.shdpnd;
        Some(
            Signal::iterator()
                .filter(|&signal| pending & 1 << (signal as i32 - 1) != 0)
                .collect(),
        )
    }

    /// This process's children so far.
    #[cfg(feature = "cli")]
    pub fn own_children() -> Vec<Self> {
        let pids = procfs::process::Process::myself()
            .and_then(|process| process.task_main_thread()?.children());
        pids.into_iter()
            .flatten()
            .filter_map(|pid| Self::find(pid.cast_signed()))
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
    let stats = procfs::process::all_processes()
        .into_iter()
        .flatten()
        .filter_map(|process| process.ok()?.stat().ok());
    let entry = |stat: Stat| Entry {
        process: Process {
            start: stat.starttime,
            pid: stat.pid,
        },
        parent: stat.ppid,
    };
    stats.filter(|stat| !is_dead(stat)).map(entry).collect()
}
