//! The first thing that a new user runs.

use std::process::Command;

use super::on_a_terminal::Screen;
use crate::support::{Home, Ran};

/// The demo, for a user whose own set-up it must neither use nor trip over.
fn demo(home: &Home) -> Command {
    std::fs::create_dir(home.path("tmp")).unwrap();
    let mut command = home.command(&["demo"]);
    command
        .env("TMPDIR", home.path("tmp"))
        .env("TASKBELL_URL", "not an address");
    command
}

fn assert_nothing_is_left(home: &Home) {
    assert!(home.path("tmp").read_dir().unwrap().next().is_none() && !home.path("state").exists());
    let folders = procfs::process::all_processes()
        .unwrap()
        .filter_map(|process| process.ok()?.cwd().ok());
    assert_eq!(
        folders
            .filter(|folder| folder.starts_with(home.path("")))
            .count(),
        0
    );
}

#[test]
fn without_a_terminal_it_prints_the_board_and_the_notices_and_exits() {
    let home = Home::new("not a config");
    let ran = Ran::from(demo(&home).output().unwrap());
    assert!(ran.code == Some(0) && ran.stderr.is_empty(), "{ran:?}");
    for part in [
        "3 in all",
        "✅ inventory",
        "❌ restore",
        "last-night.tar",
        "Wrote 5 checksums",
        "Delete 3 old backups?",
        "has exited 0",
    ] {
        assert!(ran.stdout.contains(part), "{part} in {}", ran.stdout);
    }
    assert_nothing_is_left(&home);
}

#[test]
fn on_a_terminal_it_starts_jobs_and_stops_them_on_leaving() {
    let (home, screen) = (Home::new(""), Screen::new());
    let mut demo = screen.start(demo(&home));
    screen.wait_for("Your turn");
    screen.press("/tasks run clock\n");
    screen.wait_for("⏳ clock");
    screen.press("\x04");
    assert!(demo.wait().unwrap().success());
    assert_nothing_is_left(&home);
}
