//! Cancel stops everything that a job started, and says so.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};

use super::{TASKBELL, UNTIL_GO, is_running, kill_outright, state_of, wait_for_exit};
use crate::support::{Home, eventually};

#[test]
fn members_that_daemonised_dropped_their_environment_or_ignore_term_are_stopped() {
    let home = Home::new("");
    let script = "(setsid env -i sh -c 'echo $$ >daemon; exec sleep 300' &)
                  sh -c 'trap \"\" TERM; echo $$ >stubborn; exec sleep 300' &
                  echo $PPID >wrapper; echo $$ >job; wait";
    let id = home.detach(&[], script);
    let members = ["daemon", "stubborn", "job"].map(|file| home.pid_in(file));
    let answer = home.ok(&["tasks", "cancel", &id]);
    assert!(
        answer.contains("stopped 3 processes; 1 ignored the request"),
        "{answer}"
    );
    assert!(!members.into_iter().any(is_running));
    wait_for_exit(home.pid_in("wrapper"));
    assert_eq!(home.show(&id)["status"], "cancelled");
}

#[test]
fn the_tree_is_found_when_the_wrapper_is_dead() {
    let home = Home::new("");
    let _daemon = home.serve();
    let id = home.detach(
        &[],
        "(setsid sleep 300 & echo $! >daemon); echo $PPID >wrapper; echo $$ >job; exec sleep 300",
    );
    let members = ["daemon", "job"].map(|file| home.pid_in(file));
    kill_outright(home.pid_in("wrapper"));
    assert!(
        home.ok(&["tasks", "cancel", &id])
            .contains("stopped 2 processes")
    );
    assert!(!members.into_iter().any(is_running));
}

#[test]
fn what_a_job_starts_in_order_to_clean_up_is_not_counted_as_stopped() {
    let home = Home::new("");
    let script = "trap 'sleep 0.5; exit' TERM; sleep 300 & echo $$ >job; wait";
    let id = home.detach(&[], script);
    home.pid_in("job");
    let answer = home.ok(&["tasks", "cancel", &id]);
    assert!(answer.contains("stopped 2 processes"), "{answer}");
}

#[test]
fn a_job_gets_one_term_and_time_to_clean_up() {
    let home = Home::new("");
    let id = home.detach(
        &[],
        &format!(
            "trap 'echo term >>trapped; sleep 2 && echo >clean; exit' TERM; echo >up; {UNTIL_GO}"
        ),
    );
    home.line_in("up");
    assert!(!home.ok(&["tasks", "cancel", &id]).contains("killed"));
    assert_eq!(
        (home.read("trapped"), home.read("clean")),
        ("term\n".into(), "\n".into())
    );
}

#[test]
fn a_wrapper_that_sees_the_death_before_the_cancel_adds_no_process_and_logs_the_cleaning_up() {
    let home = Home::new("");
    let script = "(trap 'sleep 2; echo cleaned up; exec sleep 300' TERM; sh -c 'echo >up; exec sleep 300' & wait) &
                  echo $PPID >wrapper; echo $$ >job; wait";
    let id = home.detach(&[], script);
    let [wrapper, job] = ["wrapper", "job"].map(|file| home.pid_in(file));
    home.line_in("up");
    // Paused in the middle of a write, the wrapper would keep the cancel out of the ledger.
    let ledger = home.open_ledger();
    ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
    kill(wrapper, Signal::SIGSTOP).unwrap();
    eventually("the wrapper to pause", || {
        state_of(wrapper).filter(|&state| state == 'T')
    });
    drop(ledger);
    let cancel = home
        .command(&["tasks", "cancel", &id])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_for_exit(job);
    kill(wrapper, Signal::SIGCONT).unwrap();
    let answer = String::from_utf8(cancel.wait_with_output().unwrap().stdout).unwrap();
    assert!(answer.contains("; 1 ignored the request"), "{answer}");
    wait_for_exit(wrapper);
    assert!(home.ok(&["tasks", "logs", &id]).contains("cleaned up"));
}

#[test]
fn descendant_tasks_are_cancelled_and_stopped_and_others_are_not() {
    let home = Home::new("");
    let other = home.detach(&[], &format!("echo $$ >other; {UNTIL_GO}"));
    let nested = format!(
        "{TASKBELL} run --detach -- sh -c 'echo $$ >inner; exec sleep 300' >id; {UNTIL_GO}"
    );
    let parent = home.detach(&[], &nested);
    let adopted = home.detach(&["--parent", &parent], "echo $$ >adopted; exec sleep 300");
    let descendants = ["inner", "adopted"].map(|file| home.pid_in(file));
    let inner = home.line_in("id");
    home.ok(&["tasks", "cancel", &parent]);
    assert!(!descendants.into_iter().any(is_running) && is_running(home.pid_in("other")));
    assert_eq!(
        [inner, adopted, other].map(|id| home.show(&id)["status"].take()),
        ["cancelled", "cancelled", "running"]
    );
}

#[test]
fn a_job_that_cancels_itself_hears_the_answer() {
    let home = Home::new("");
    let script =
        format!("trap '' TERM; {TASKBELL} tasks cancel $TASKBELL_TASK_ID >answer; exec sleep 300");
    home.detach(&[], &script);
    assert!(home.line_in("answer").contains("stopped 1 process"));
}

#[test]
fn the_wrapper_stops_a_job_whose_record_was_ended_by_someone_who_stopped_nothing() {
    for (status, code) in [("cancelled", None), ("timed_out", Some(124))] {
        let home = Home::new("");
        let mut wrapper = home.start(&[], "echo $TASKBELL_TASK_ID >id; exec sleep 300");
        home.ok(&["tasks", "finish", &home.line_in("id"), "--status", status]);
        assert_eq!(wrapper.wait().unwrap().code(), code);
    }
}

#[test]
fn a_process_that_the_wrapper_inherited_from_its_shell_is_not_the_jobs_to_stop() {
    let home = Home::new("");
    let sidecar = format!("({UNTIL_GO}) >/dev/null 2>&1 & echo $! >sidecar");
    let entrypoint = format!("{sidecar}; exec {TASKBELL} run --timeout 1s -- sleep 60");
    assert_eq!(
        home.script(&[], &entrypoint).status().unwrap().code(),
        Some(124)
    );
    assert!(is_running(home.pid_in("sidecar")));
}
