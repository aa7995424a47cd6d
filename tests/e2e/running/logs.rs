//! What is kept of a job's output.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::UNTIL_GO;
use crate::support::{Home, eventually};

const MIB: usize = 1 << 20;

fn log_of(home: &Home, id: &str) -> std::path::PathBuf {
    home.path(format!("state/tasks/logs/{id}.log"))
}

fn run(home: &Home, script: &str) -> String {
    home.script(&[], script).output().unwrap();
    home.newest_id()
}

#[test]
fn a_large_binary_output_passes_whole_and_its_last_ten_mib_are_kept() {
    let home = Home::new("");
    let mut bytes = vec![0; 23 * MIB];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    std::fs::write(home.path("data"), &bytes).unwrap();
    let output = home
        .command(&["run", "--", "cat", "data"])
        .output()
        .unwrap();
    assert!(output.status.success() && output.stdout == bytes);

    let logged = home
        .command(&["tasks", "logs", &home.newest_id()])
        .output()
        .unwrap()
        .stdout;
    assert!(logged == bytes[13 * MIB..]);
    let files = std::fs::read_dir(home.path("state/tasks/logs"))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap());
    let sizes = files
        .inspect(|file| assert_eq!(file.permissions().mode() & 0o777, 0o600))
        .map(|file| file.len());
    assert_eq!(sizes.sum::<u64>() as usize / 1024, 10 * 1024);
    assert!(
        !home.newest_task()["terminalSummary"]
            .as_str()
            .unwrap()
            .contains(char::is_control)
    );
}

#[test]
fn no_output_makes_no_log() {
    let home = Home::new("");
    let ran = home.run(&["tasks", "logs", &run(&home, "true")]);
    assert!(
        ran.code == Some(0) && ran.stdout.is_empty() && ran.stderr.contains("no output"),
        "{ran:?}"
    );
    assert!(!home.path("state/tasks/logs").exists());
}

#[test]
fn following_prints_everything_across_a_rotation_and_ends_with_the_task() {
    let home = Home::new("");
    let id = home.detach(
        &[],
        &format!(
            "echo first; {UNTIL_GO}; head -c {} /dev/zero; echo last",
            11 * MIB
        ),
    );
    let mut follower = home
        .command(&["tasks", "logs", "-f", &id])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut printed, mut first, mut rest) = (
        BufReader::new(follower.stdout.take().unwrap()),
        String::new(),
        Vec::new(),
    );
    printed.read_line(&mut first).unwrap();
    home.go();
    printed.read_to_end(&mut rest).unwrap();
    assert!(first == "first\n" && rest.len() == 11 * MIB + 5 && rest.ends_with(b"last\n"));
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_log_goes_with_its_task() {
    let home = Home::new("[tasks]\nretention = \"1ms\"");
    let id = home.detach(&[], &format!("echo output; {UNTIL_GO}"));
    eventually("the log", || log_of(&home, &id).exists().then_some(()));
    home.go();
    eventually("the log to go", || {
        (home.sweep().is_object() && !log_of(&home, &id).exists()).then_some(())
    });
    assert!(home.all_tasks().is_empty());
}

#[test]
fn over_the_budget_the_oldest_successes_go_first() {
    let home = Home::new("");
    let ids = ["echo failed; false", "echo old", "echo new"].map(|script| run(&home, script));
    for id in &ids {
        let log = File::options().write(true).open(log_of(&home, id)).unwrap();
        let written = log.metadata().unwrap().modified().unwrap();
        log.set_len(400 * MIB as u64)
            .and_then(|()| log.set_modified(written))
            .unwrap();
    }
    let kept = || ids.each_ref().map(|id| log_of(&home, id).exists());
    home.sweep();
    assert_eq!(
        kept(),
        [true; 3],
        "a sweep trusts the running total, and lists nothing"
    );
    std::fs::remove_file(home.path("state/tasks/logs/total")).unwrap();
    home.preview_sweep();
    assert_eq!(kept(), [true; 3]);
    home.sweep();
    assert_eq!(kept(), [true, false, true]);

    let total = || {
        home.read("state/tasks/logs/total")
            .trim()
            .parse::<usize>()
            .unwrap()
    };
    assert_eq!(total(), 800 * MIB);
    run(&home, "echo 1234");
    assert_eq!(total(), 800 * MIB + 5);
}
