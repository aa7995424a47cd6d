use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use super::eventually;

/// A running `taskbell serve`. Dropping it is a `kill -9`.
pub struct Daemon {
    child: Child,
    log: NamedTempFile,
}

impl Daemon {
    /// Returns once it is serving.
    pub fn start(mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = command.stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut daemon = Self { child, log };
        eventually("the daemon to start", || {
            assert!(
                daemon.child.try_wait().unwrap().is_none(),
                "the daemon exited: {}",
                daemon.log()
            );
            daemon.log().contains("serving").then_some(())
        });
        daemon
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().try_into().unwrap())
    }

    pub fn stop_with(&mut self, signal: Signal) -> ExitStatus {
        kill(self.pid(), signal).unwrap();
        self.child.wait().unwrap()
    }

    /// Waits for it to exit by itself.
    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the daemon to exit", || self.child.try_wait().unwrap())
    }

    /// Shuts it down cleanly.
    pub fn stop(mut self) {
        assert!(self.stop_with(Signal::SIGTERM).success(), "{}", self.log());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the daemon's log:\n{}", self.log());
        }
    }
}
