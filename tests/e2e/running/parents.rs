//! Work under another task.

use super::{TASKBELL, UNTIL_GO, is_running};
use crate::support::{Home, Ran};

#[test]
fn nothing_starts_under_a_cancelled_parent() {
    let home = Home::new("[agents.coder]\nacp = { command = [\"touch\", \"ran\"], cwd = \".\" }");
    let parent = home.create("parent", &[]);
    home.ok(&["tasks", "cancel", &parent]);
    let wrappers: [&[&str]; 3] = [
        &["run", "--", "touch", "ran"],
        &["run", "--detach", "--", "touch", "ran"],
        &["acp", "--agent", "coder", "hello"],
    ];
    for words in wrappers {
        let by_flag = home.run(&[&words[..1], &["--parent", &parent], &words[1..]].concat());
        let inside = home
            .command(words)
            .env("TASKBELL_TASK_ID", &parent)
            .output();
        for ran in [by_flag, Ran::from(inside.unwrap())] {
            ran.assert_refused(1, "nothing was started");
        }
    }
    let tasks = home.all_tasks();
    assert!(tasks.len() == 7 && tasks.iter().all(|task| task["status"] == "cancelled"));
    assert!(!home.path("ran").exists());
}

#[test]
fn nothing_starts_under_what_was_cancelled_while_the_ledger_is_locked() {
    let home = Home::new("");
    let root = home.create("root", &[]);
    let middle = home.create("middle", &["--parent", &root]);
    home.succeed(&middle, "done");
    home.ok(&["tasks", "cancel", &root]);
    let flow = home.ok(&["tasks", "flow", "create", "--goal", "ship"]);
    home.ok(&["tasks", "flow", "cancel", &flow]);
    let lock = home.open_ledger();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    for flags in [
        ["--parent", &root],
        ["--parent", &middle],
        ["--flow", &flow],
    ] {
        let ran = Ran::from(home.script(&flags, "touch ran").output().unwrap());
        assert!(
            ran.code == Some(1) && ran.stderr.contains("nothing was started"),
            "{ran:?}"
        );
    }
    drop(lock);
    assert!(!home.path("ran").exists());
    assert_eq!(home.sweep()["tasks"]["recovered"], 3);
    assert_eq!(home.newest_task()["status"], "cancelled");
}

#[test]
fn a_timeout_cancels_the_tasks_under_it_however_their_commands_take_it() {
    let home = Home::new("");
    let mut script = String::from("echo working; ");
    for (name, trap) in [("dies", "-"), ("succeeds", "exit"), ("ignores", "")] {
        script += &format!(
            "{TASKBELL} run -- sh -c 'trap \"{trap}\" TERM; echo $$ >{name}; {UNTIL_GO}' & "
        );
    }
    let ran = home
        .script(&["--timeout", "5s"], &(script + "wait"))
        .output()
        .unwrap();
    assert_eq!(ran.status.code(), Some(124));
    let mut tasks = home.all_tasks();
    let parent = tasks.pop().unwrap();
    assert!(
        parent["status"] == "timed_out"
            && parent["exitCode"] == 124
            && parent["logTail"] == "working",
        "{parent}"
    );
    assert!(
        tasks.len() == 3 && tasks.iter().all(|task| task["status"] == "cancelled"),
        "{tasks:?}"
    );
    assert!(
        !["dies", "succeeds", "ignores"]
            .iter()
            .any(|name| is_running(home.pid_in(name)))
    );
}

#[test]
fn a_timeout_stops_a_child_that_runs_outside_its_processes() {
    let home = Home::new("");
    let parent = home.detach(&["--timeout", "5s"], UNTIL_GO);
    assert!(
        !home
            .script(&["--parent", &parent], UNTIL_GO)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(home.newest_task()["status"], "cancelled");
}

#[test]
fn every_command_passes_over_an_enclosing_task_that_cannot_be_a_parent() {
    let home = Home::new("");
    let root = home.create("root", &[]);
    let deepest = (1..taskbell_core::limits::DEPTH).fold(root.clone(), |parent, _| {
        home.create("link", &["--parent", &parent])
    });
    let commands: [&[&str]; 3] = [
        &["run", "--", "true"],
        &["tasks", "create", "--task", "inner"],
        &["send", "--notify", "silent", "note"],
    ];
    for (inside, parent) in [(&*root, Some(&*root)), (&deepest, None), ("unknown", None)] {
        for words in commands {
            let ran = home.command(words).env("TASKBELL_TASK_ID", inside).output();
            assert_eq!(Ran::from(ran.unwrap()).code, Some(0), "{words:?}");
            assert_eq!(
                home.all_tasks()[0]["parentTaskId"].as_str(),
                parent,
                "{words:?}"
            );
        }
    }
}

#[test]
fn a_run_that_its_session_will_not_hear_of_says_so() {
    let home = Home::new("");
    let parent = home.create("parent", &[]);
    for (flags, warns) in [
        (&[][..], true),
        (&["--notify", "silent"], false),
        (&["--parent", &parent], false),
    ] {
        let session = ["run", "--session", "agent:main:ann"];
        let ran = home.run(&[&session[..], flags, &["--", "true"]].concat());
        assert_eq!(ran.stderr.contains("announces nothing"), warns, "{ran:?}");
    }
}
