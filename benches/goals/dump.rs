//! Listing a whole ledger as JSON, beside the sqlite3 shell.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::samples::Samples;
use crate::support::Home;
use crate::{goal, history};

const ROWS: u32 = 100_000;
const RUNS: usize = 7;

pub fn measure() {
    let home = Home::new("");
    history::add(&home, ROWS, Duration::from_hours(2));
    let list = || home.command(&["tasks", "list", "--json"]);
    goal::at_most("its peak memory, MB", peak_megabytes(list()), 30.0);

    if Command::new("sqlite3").arg("--version").output().is_err() {
        return println!("the sqlite3 shell is not on PATH, so there is nothing to compare with");
    }
    let mut shell = Command::new("sqlite3");
    shell
        .arg("-json")
        .arg(home.ledger_file())
        .arg("SELECT * FROM task_runs");
    let [ours, shell] = Samples::in_turns(RUNS, [list(), shell]);
    goal::ratio(
        "tasks list --json, against the sqlite3 shell",
        &ours,
        &shell,
        0.35,
    );
}

fn peak_megabytes(mut command: Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let process = procfs::process::Process::new(child.id().try_into().unwrap()).unwrap();
    let mut peak_kib = 0;
    while child.try_wait().unwrap().is_none() {
        let status = process.status().ok();
        peak_kib = status.and_then(|status| status.vmhwm).unwrap_or(peak_kib);
        std::thread::sleep(Duration::from_millis(2));
    }
    peak_kib as f64 * 1024e-6
}
