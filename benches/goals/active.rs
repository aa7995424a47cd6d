//! Whether the commands that sum up cost more as more tasks are active.

use std::time::Duration;

use crate::samples::Samples;
use crate::support::Home;
use crate::{goal, history};

const SIZES: [u32; 2] = [100_000, 1_000];
const RUNS: usize = 60;

pub fn measure() {
    for (condition, quiet_for, is_stale) in [
        ("active", Duration::ZERO, false),
        ("stale", Duration::from_hours(2), true),
    ] {
        let homes = SIZES.map(|rows| {
            let home = Home::new("");
            history::add_running(&home, rows, quiet_for);
            let errors =
                &home.json(&["tasks", "audit", "--limit", "1"])["summary"]["combined"]["errors"];
            assert_eq!(*errors, if is_stale { rows } else { 0 });
            home
        });
        for command in ["status", "tasks audit --limit 50"] {
            compare(&homes, command, condition);
        }
    }
    let homes = SIZES.map(|rows| {
        let home = Home::new("");
        history::add_flows(&home, rows);
        assert_eq!(
            home.json(&["tasks", "flow", "list", "--limit", "50"])["count"],
            50
        );
        home
    });
    compare(&homes, "tasks flow list", "flows");
}

fn compare(homes: &[Home; 2], command: &str, what: &str) {
    let words: Vec<_> = command.split(' ').collect();
    let [many, few] = Samples::in_turns(RUNS, homes.each_ref().map(|home| home.command(&words)));
    goal::ratio(
        &format!("{command}, 100,000 {what} against 1,000"),
        &many,
        &few,
        2.0,
    );
}
