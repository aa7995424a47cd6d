//! What wrapping a command costs, beside pueue if it is on PATH.

use std::process::{Command, Stdio};

use crate::samples::Samples;
use crate::support::{Home, eventually};

const RUNS: usize = 200;

fn time(mut command: Command) -> Samples {
    let mut samples = Samples::default();
    (0..RUNS).for_each(|_| samples.time(&mut command));
    samples
}

pub fn measure() {
    for has_daemon in [false, true] {
        let home = Home::new("");
        let _daemon = has_daemon.then(|| home.serve());
        let samples = time(home.command(&["run", "--", "true"]));
        println!(
            "run -- true, daemon {}: {samples}",
            if has_daemon { "up" } else { "down" }
        );
    }
    // Paused, pueue only queues. Otherwise its daemon also runs the jobs, beside the commands that add them.
    for mode in ["pause", "start"] {
        let home = Home::new("");
        let pueue = |program: &str, args: &[&str]| {
            let mut command = Command::new(program);
            command
                .args(args)
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap());
            command
                .env("HOME", home.path(""))
                .env("XDG_RUNTIME_DIR", home.path(""));
            command.stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let Ok(mut pueued) = pueue("pueued", &[]).spawn() else {
            return println!("pueue is not on PATH, so there is nothing to compare with");
        };
        eventually("pueued", || {
            pueue("pueue", &[mode])
                .status()
                .unwrap()
                .success()
                .then_some(())
        });
        println!(
            "pueue add -- true, after pueue {mode}: {}",
            time(pueue("pueue", &["add", "--", "true"]))
        );
        pueued.kill().unwrap();
        pueued.wait().unwrap();
    }
}
