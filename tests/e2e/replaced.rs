//! A ledger that is deleted or replaced under its daemon, and a daemon that has stopped working.

use std::fs;

use nix::sys::signal::{Signal, kill};
use reqwest::Method;
use serde_json::json;

use crate::support::{Api, Home, eventually};

type Replace = fn(&Home);

fn remove_state(home: &Home) {
    fs::remove_dir_all(home.path("state")).unwrap();
}

fn move_backup_in(home: &Home) {
    fs::rename(home.path("copy.sqlite"), home.ledger_file()).unwrap();
}

fn copy_backup_over(home: &Home) {
    fs::copy(home.path("copy.sqlite"), home.ledger_file()).unwrap();
}

fn titles(home: &Home) -> Vec<String> {
    let listed = home.json(&["tasks", "list"]);
    listed["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["task"].as_str().unwrap().into())
        .collect()
}

#[tokio::test]
async fn the_daemon_acknowledges_nothing_more_and_exits_saying_why() {
    let cases: [(Replace, &[&str]); 3] = [
        (remove_state, &["after"]),
        (move_backup_in, &["after", "backed up"]),
        (copy_backup_over, &["after", "backed up"]),
    ];
    for ((replace, expected), is_asked) in cases
        .into_iter()
        .flat_map(|case| [(case, true), (case, false)])
    {
        let home = Home::new("");
        let mut daemon = home.serve();
        let api = Api::of(&home);
        api.create(json!({ "task": "backed up" })).await;
        home.ok(&["backup", "copy.sqlite"]);
        api.create(json!({ "task": "only in the old file" })).await;
        replace(&home);
        if is_asked {
            let request = api
                .request(Method::POST, "/v1/tasks")
                .json(&json!({ "runtime": "cli", "task": "refused" }));
            // It may have gone already.
            assert!(
                request
                    .send()
                    .await
                    .ok()
                    .is_none_or(|answer| answer.status() == 503)
            );
        }
        assert_eq!(daemon.exit_status().code(), Some(1));
        assert!(
            daemon.log().contains("was deleted or replaced"),
            "{}",
            daemon.log()
        );
        home.create("after", &[]);
        assert_eq!(titles(&home), expected);
        assert!(home.run(&["doctor"]).stdout.contains("is intact"));
    }
}

#[test]
fn status_and_doctor_notice_a_daemon_that_is_stalled_or_holds_another_ledger() {
    let home = Home::new("");
    let daemon = home.serve();
    home.create("backed up", &[]);
    home.ok(&["backup", "copy.sqlite"]);
    home.create("only in the old file", &[]);
    let reports = |fault: &str, words: &str| {
        eventually(fault, || {
            (home.json(&["status"])["daemonFault"] == fault).then_some(())
        });
        assert!(home.ok(&["status"]).contains(words));
        let doctor = home.run(&["doctor"]).stdout;
        assert!(
            doctor
                .lines()
                .any(|line| line.starts_with("FAULT  daemon") && line.contains(words)),
            "{doctor}"
        );
    };
    kill(daemon.pid(), Signal::SIGSTOP).unwrap();
    reports("stalled", "stopped making progress");
    kill(daemon.pid(), Signal::SIGCONT).unwrap();
    eventually("it to recover", || {
        home.json(&["status"])["daemonFault"]
            .is_null()
            .then_some(())
    });

    kill(daemon.pid(), Signal::SIGSTOP).unwrap();
    move_backup_in(&home);
    reports("other_ledger", "still holds the old one");
    assert_eq!(titles(&home), ["backed up"]);
}
