//! What counts as evidence that a job is alive.

use std::process::Command;

use serde_json::Value;
use taskbell_loopback::{Platform, Server};

use super::{TASKBELL, UNTIL_GO, is_running, kill_outright, pid_of, state_of};
use crate::support::{Home, eventually};

const NO_GRACE: &str = "[tasks]\nlost_grace = \"1ms\"\nsweep_interval = \"200ms\"";
const WORK: &str = "'$.lease.handle.work'";
const UNTIL: &str = "'$.lease.until'";

fn set_lease(home: &Home, until: &str) {
    let sql = format!("UPDATE task_runs SET backing = json_set(backing, {UNTIL}, {until})");
    home.open_ledger().execute(&sql, []).unwrap();
}

fn job() -> String {
    format!("echo $PPID >wrapper; echo $$ >job; {UNTIL_GO}")
}

/// The first sweep starts the grace, and the second ends it.
fn status_after_grace(home: &Home, id: &str) -> Value {
    home.sweep();
    home.sweep();
    home.show(id)["status"].take()
}

/// A running task whose processes are dead, and whose stored handle has been changed.
fn dead_task_with(home: &Home, change: impl FnOnce(&mut Value)) -> String {
    let id = home.detach(&[], &job());
    let ledger = home.open_ledger();
    let mut work: Value = eventually("the child to be recorded", || {
        let work = ledger.query_row(
            &format!("SELECT backing -> {WORK} FROM task_runs"),
            [],
            |row| row.get(0),
        );
        work.ok().filter(|work: &Value| work["child"].is_object())
    });
    kill_outright(home.pid_in("wrapper"));
    kill_outright(home.pid_in("job"));
    change(&mut work);
    ledger
        .execute(
            &format!("UPDATE task_runs SET backing = json_set(backing, {WORK}, json(?1))"),
            [work],
        )
        .unwrap();
    id
}

#[tokio::test]
async fn a_job_killed_with_its_wrapper_is_lost_and_announced_once() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, NO_GRACE), server.dm(0));
    let _daemon = home.serve();
    let id = home.detach(&["--to", &dm.target()], &job());
    kill_outright(home.pid_in("wrapper"));
    kill_outright(home.pid_in("job"));
    server.wait_for_text(&dm, "lost").await;
    assert_eq!(status_after_grace(&home, &id), "lost");
    assert_eq!(home.show(&id)["deliveries"].as_array().unwrap().len(), 1);
}

#[test]
fn a_quiet_job_outlasts_the_grace_with_or_without_the_daemon_or_its_wrapper() {
    let home = Home::new(NO_GRACE);
    let daemon = home.serve();
    let id = home.detach(&[], &job());
    assert_eq!(status_after_grace(&home, &id), "running");
    daemon.stop();
    assert_eq!(status_after_grace(&home, &id), "running");
    kill_outright(home.pid_in("wrapper"));
    assert_eq!(status_after_grace(&home, &id), "running");
}

#[test]
fn a_zombie_is_gone() {
    let home = Home::new(NO_GRACE);
    let mut wrapper = home.start(&[], &job());
    let job = home.pid_in("job");
    kill_outright(pid_of(&wrapper));
    kill_outright(job);
    assert_eq!(state_of(pid_of(&wrapper)), Some('Z'));
    let id = home.newest_id();
    eventually("it to be lost", || {
        (status_after_grace(&home, &id) == "lost").then_some(())
    });
    wrapper.wait().unwrap();
}

#[test]
fn a_reused_pid_is_no_evidence_and_is_never_signalled() {
    let mut stranger = Command::new("sleep").arg("300").spawn().unwrap();
    let start = procfs::process::Process::new(stranger.id().cast_signed())
        .unwrap()
        .stat()
        .unwrap()
        .starttime;
    let reuse = |work: &mut Value| {
        work["child"] = serde_json::json!({ "pid": stranger.id(), "start": start - 1 });
        work["wrapper"] = work["child"].clone();
        // The dead job's last `sleep` may still be running, and would rightly be found by its marker.
        work["marker"] = "another".into();
    };
    let home = Home::new(NO_GRACE);
    assert_eq!(
        status_after_grace(&home, &dead_task_with(&home, reuse)),
        "lost"
    );
    let home = Home::new("");
    assert!(
        home.ok(&["tasks", "cancel", &dead_task_with(&home, reuse)])
            .contains("none of its processes")
    );
    assert!(is_running(pid_of(&stranger)));
    stranger.kill().unwrap();
    stranger.wait().unwrap();
}

#[test]
fn only_an_earlier_boot_of_this_machine_is_known_to_be_gone() {
    for (changed, status) in [
        (&["boot"][..], "lost"),
        (&["boot", "id"], "running"),
        (&["namespace"], "running"),
    ] {
        let home = Home::new(NO_GRACE);
        let id = dead_task_with(&home, |work| {
            changed
                .iter()
                .for_each(|part| work["machine"][part] = "other".into())
        });
        set_lease(&home, "9000000000000");
        assert_eq!(status_after_grace(&home, &id), status, "{changed:?}");
        set_lease(&home, "0");
        assert_eq!(status_after_grace(&home, &id), "lost", "{changed:?}");
    }
}

#[test]
fn a_job_that_is_seen_alive_needs_no_lease() {
    let home = Home::new(NO_GRACE);
    let id = home.detach(&[], &job());
    kill_outright(home.pid_in("wrapper"));
    set_lease(&home, "0");
    assert_eq!(status_after_grace(&home, &id), "running");
}

#[test]
fn a_job_in_a_container_lives_by_its_lease_which_is_no_activity_and_is_lost_with_the_container() {
    let home = Home::new(NO_GRACE);
    let container = || {
        let mut unshare = home.program("unshare");
        unshare.args(["--map-root-user", "--pid", "--kill-child", "--mount-proc"]);
        unshare
    };
    if !container()
        .arg("true")
        .output()
        .is_ok_and(|tried| tried.status.success())
    {
        eprintln!("skipped: this machine allows no pid namespace");
        return;
    }
    let _daemon = home.serve();
    let mut container = container()
        .args([TASKBELL, "run", "--", "sh", "-c", &job()])
        .spawn()
        .unwrap();
    let (before, ledger) = (home.newest_task(), home.open_ledger());
    let read = |what: &str| -> i64 {
        ledger
            .query_row(&format!("SELECT {what} FROM task_runs"), [], |row| {
                row.get(0)
            })
            .unwrap()
    };
    eventually("the first lease to be outlived", || {
        (read(&format!(
            "backing ->> {UNTIL} - created_at > 2 * (backing ->> '$.lease.millis')"
        )) == 1)
            .then_some(())
    });
    let id = home.newest_id();
    assert_eq!(status_after_grace(&home, &id), "running");
    assert_eq!(home.show(&id)["lastEventAt"], before["lastEventAt"]);
    container.kill().unwrap();
    container.wait().unwrap();
    home.wait_until(&id, "status", "lost");
}
