//! Telling a signal that was sent to us alone from one that was sent to our whole process group, which the job has
//! got already. The signals themselves look alike, so an idle process in the group collects the second kind.

use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigSet, Signal};

use crate::runtime::os::Process;
use crate::runtime::process::Work;

pub struct Witness {
    idler: Option<Idler>,
    seen: SigSet,
}

impl Witness {
    /// Call it while signals are intercepted. The idler inherits our mask, so they stay pending in it.
    pub fn new() -> Self {
        Self {
            idler: Idler::start(),
            seen: SigSet::empty(),
        }
    }

    /// Whether the group got the `signal` that we have just got. `None` if there is no telling.
    pub fn saw(&mut self, signal: Signal) -> Option<bool> {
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
    child: Child,
    process: Process,
}

impl Idler {
    fn start() -> Option<Self> {
        let child = Command::new("cat")
            .env_remove(Work::MARKER_VAR)
            .env(Work::SHARED_VAR, "witness")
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
