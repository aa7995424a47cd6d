//! `run --pid`: a process that taskbell did not start.

use taskbell_loopback::{Platform, Server};

use super::*;

/// A process that fails once told to go, and its follower, whose task has been recorded.
fn followed(home: &Home, flags: &[&str]) -> (Child, Child) {
    std::fs::write(
        home.path("train.sh"),
        format!("echo >up; {UNTIL_GO}; exit 1"),
    )
    .unwrap();
    let process = home.program("sh").args(["train.sh", "K"]).spawn().unwrap();
    home.line_in("up");
    let pid = process.id().to_string();
    let follower = home
        .command(&[&["run", "--pid", &pid], flags].concat())
        .spawn()
        .unwrap();
    home.newest_task();
    (process, follower)
}

#[tokio::test]
async fn the_end_of_a_process_is_neither_a_success_nor_a_failure() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let (mut process, mut follower) = followed(&home, &["--to", &dm.target()]);
    assert_eq!(home.newest_task()["status"], "running");
    home.go();
    assert!(follower.wait().unwrap().success());
    process.wait().unwrap();
    let task = home.newest_task();
    assert_eq!(
        (&task["status"], &task["exitCode"]),
        (&"ended".into(), &Value::Null)
    );
    let notice = server.wait_for_text(&dm, "ended, outcome unknown").await;
    assert!(notice.text.starts_with('🏁'), "{}", notice.text);
    let counts = &home.json(&["status"])["tasks"];
    assert!(
        counts["failures"] == 0 && counts["byStatus"]["succeeded"] == 0,
        "{counts}"
    );
    assert_eq!(home.json(&["tasks", "audit"])["count"], 0);
    if cfg!(target_os = "linux") {
        assert_eq!(task["program"], "train.sh");
    }
}

#[test]
fn a_cancel_or_a_timeout_stops_the_process() {
    for (flags, status, code) in [
        (&[][..], "cancelled", 1),
        (&["--timeout", "1s"], "timed_out", 124),
    ] {
        let home = Home::new("");
        let (mut process, mut follower) = followed(&home, flags);
        if status == "cancelled" {
            home.ok(&["tasks", "cancel", &home.newest_id()]);
        }
        assert_eq!(process.wait().unwrap().code(), None);
        assert_eq!(follower.wait().unwrap().code(), Some(code));
        assert_eq!(home.newest_task()["status"], status);
    }
}

#[test]
fn ending_the_follower_leaves_the_process_running() {
    let home = Home::new("");
    let (mut process, mut follower) = followed(&home, &[]);
    kill(pid_of(&follower), Signal::SIGTERM).unwrap();
    follower.wait().unwrap();
    assert_eq!(home.newest_task()["status"], "cancelled");
    home.go();
    assert_eq!(process.wait().unwrap().code(), Some(1));
}

#[test]
fn a_pid_that_cannot_be_followed_records_nothing() {
    let home = Home::new("");
    home.run(&["run", "--pid", "99999999"])
        .assert_refused(1, "no process 99999999 is running");
    home.run(&["run", "--detach", "--pid", "0"])
        .assert_refused(1, "no process 0 is running");
    home.run(&["run", "--pid", "99999999", "--", "true"])
        .assert_refused(2, "cannot be used with");
    assert!(home.all_tasks().is_empty());
}
