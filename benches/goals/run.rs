//! What wrapping a command costs, beside pueue.

use std::process::{Child, Command, Stdio};

use crate::samples::Samples;
use crate::support::{Home, eventually};
use crate::{goal, serve};

const RUNS: usize = 200;

pub fn measure() {
    let (served, alone) = (Home::new(""), Home::new(""));
    let _daemon = serve(&served);
    let run = |home: &Home| home.command(&["run", "--", "true"]);
    let [up, down, version] = Samples::in_turns(
        RUNS,
        [run(&served), run(&alone), alone.command(&["--version"])],
    );
    println!("run -- true, daemon up: {up}\nwith no daemon: {down}\n--version: {version}");

    let Some(pueue) = Pueue::start() else {
        return println!("pueue is not on PATH, so there is nothing to compare with");
    };
    let [ours, theirs] =
        Samples::in_turns(RUNS, [run(&served), pueue.client(&["add", "--", "true"])]);
    goal::ratio("run -- true, against pueue add", &ours, &theirs, 1.0);
}

/// A pueue daemon that is paused: it only queues, so its jobs take no time from either side.
struct Pueue {
    daemon: Child,
    home: Home,
}

impl Pueue {
    fn start() -> Option<Self> {
        let home = Home::new("");
        let daemon = Self::command(&home, "pueued").spawn().ok()?;
        let pueue = Self { daemon, home };
        eventually("pueued", || {
            pueue
                .client(&["pause"])
                .status()
                .unwrap()
                .success()
                .then_some(())
        });
        Some(pueue)
    }

    fn client(&self, args: &[&str]) -> Command {
        let mut command = Self::command(&self.home, "pueue");
        command.args(args);
        command
    }

    fn command(home: &Home, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", home.path(""))
            .env("XDG_RUNTIME_DIR", home.path(""))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }
}

impl Drop for Pueue {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}
