//! `run` on a machine whose ledger is another machine's.

use std::io::Read;
use std::process::{Child, Stdio};

use taskbell_loopback::{Platform, Server};

use super::holder;
use super::remote::worker_of;
use crate::support::{Home, Ran, eventually};

/// Starts a job that prints a line, waits for its stdin to close and exits 3. Returns once `home` has that line.
fn start_job(worker: &Home, home: &Home, flags: &[&str]) -> (Child, String) {
    (spawn_job(worker, flags), first_with_progress(home))
}

fn spawn_job(worker: &Home, flags: &[&str]) -> Child {
    worker
        .command(&[&["run"], flags, &["--", "sh", "-c", "echo $$; cat; exit 3"]].concat())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn first_with_progress(home: &Home) -> String {
    let task = eventually("its progress", || {
        Some(home.json(&["tasks", "list"])["tasks"][0].clone())
            .filter(|task| task["progressSummary"].is_string())
    });
    task["taskId"].as_str().unwrap().to_owned()
}

fn resenders(worker: &Home) -> usize {
    let is_resender = |process: &procfs::process::Process| {
        let state_dir = worker.path("state").into_os_string();
        process
            .cmdline()
            .is_ok_and(|words| words.last().is_some_and(|word| word == "deliver-receipts"))
            && process
                .environ()
                .is_ok_and(|variables| variables.values().any(|value| *value == state_dir))
    };
    procfs::process::all_processes()
        .unwrap()
        .flatten()
        .filter(is_resender)
        .count()
}

#[tokio::test]
async fn a_result_that_cannot_be_reported_is_kept_until_it_can() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    let (job, id) = start_job(
        &worker,
        &home,
        &["--to", &dm.target(), "--label", "begun earlier"],
    );
    daemon.stop();
    let begun_earlier = Ran::from(job.wait_with_output().unwrap());
    let never_recorded = worker.run(&[
        "run",
        "--to",
        &dm.target(),
        "--label",
        "never recorded",
        "--",
        "false",
    ]);
    for (ran, code) in [(begun_earlier, 3), (never_recorded, 1)] {
        assert!(
            ran.code == Some(code) && ran.stderr.contains("kept in a receipt"),
            "{ran:?}"
        );
    }
    assert_eq!(home.show(&id)["status"], "running");
    eventually("one resender", || (resenders(&worker) == 1).then_some(()));

    let _daemon = home.serve();
    for label in ["begun earlier", "never recorded"] {
        server.wait_for_text(&dm, label).await;
    }
    assert_eq!(home.show(&id)["exitCode"], 3);
    assert_eq!(home.json(&["status"])["tasks"]["total"], 2);
    eventually("the resender to leave", || {
        (resenders(&worker) == 0).then_some(())
    });
    assert!(!worker.ledger_file().exists());
}

#[tokio::test]
async fn a_result_that_the_token_may_not_record_holds_up_no_other_and_waits_for_a_better_token() {
    let server = Server::start(Platform::Telegram);
    let (home, allowed, other) = (Home::on(&server, ""), server.dm(0), server.dm(1));
    let daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    let give = |name, flags: &[&str]| {
        std::fs::write(worker.path("token"), holder(&home, name, flags).token).unwrap();
    };
    give("narrow", &["worker", "--to", &allowed.target()]);
    daemon.stop();
    for (label, chat) in [("first", &other), ("second", &allowed)] {
        worker.ok(&[
            "run",
            "--label",
            label,
            "--to",
            &chat.target(),
            "--",
            "true",
        ]);
    }

    let _daemon = home.serve();
    server.wait_for_text(&allowed, "second").await;
    let next = worker.run(&["run", "--", "true"]);
    assert!(next.stderr.contains("may report only to"), "{next:?}");
    assert!(worker.ok(&["doctor"]).contains("only in a receipt: 1"));

    give("wide", &["worker"]);
    home.ok(&["token", "revoke", "narrow"]);
    server.wait_for_text(&other, "first").await;
    eventually("the resender to leave", || {
        (resenders(&worker) == 0).then_some(())
    });
}

#[test]
fn a_schedule_that_is_refused_only_once_the_daemon_is_back_keeps_no_run_out_of_sight() {
    let home = Home::new("");
    let daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    std::fs::write(
        worker.path("token"),
        holder(&home, "gpu", &["worker"]).token,
    )
    .unwrap();
    home.ok(&["jobs", "expect", "theirs", "1d", "--worker", "gpu"]);
    daemon.stop();
    let mut job = spawn_job(&worker, &["--job", "theirs", "--expect", "1h"]);
    job.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

    let _daemon = home.serve();
    assert_eq!(home.show(&first_with_progress(&home))["status"], "running");
    let ran = Ran::from(job.wait_with_output().unwrap());
    assert_eq!(
        ran.stderr.matches("its schedule is not set").count(),
        1,
        "{ran:?}"
    );
    assert_eq!(home.show("theirs")["status"], "failed");
}

#[test]
fn a_running_command_takes_up_the_token_that_replaced_its_own() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    let give = || {
        std::fs::write(
            worker.path("token"),
            holder(&home, "gpu", &["worker"]).token,
        )
    };
    give().unwrap();
    let (job, id) = start_job(&worker, &home, &[]);
    home.ok(&["token", "revoke", "gpu"]);
    give().unwrap();

    let ran = Ran::from(job.wait_with_output().unwrap());
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(3), ""));
    assert_eq!(home.show(&id)["status"], "failed");
}

#[test]
fn a_token_for_another_daemon_is_not_shown_to_the_one_that_refused_the_last() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, relay) = worker_of(&home, "");
    std::fs::write(
        worker.path("token"),
        holder(&home, "gpu", &["worker"]).token,
    )
    .unwrap();
    let (job, _) = start_job(&worker, &home, &[]);
    let config = worker.read("config.toml");
    let moved = config.replace(&relay.url, &format!("{}/elsewhere", relay.url));
    std::fs::write(worker.path("config.toml"), moved).unwrap();
    std::fs::write(worker.path("token"), "meant-for-elsewhere").unwrap();
    home.ok(&["token", "revoke", "gpu"]);

    let ran = Ran::from(job.wait_with_output().unwrap());
    assert!(ran.stderr.contains("refused the token"), "{ran:?}");
    assert!(!relay.sent().contains("meant-for-elsewhere"));
}

#[test]
fn a_cancel_reaches_the_job_by_its_next_heartbeat() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    let (mut job, id) = start_job(&worker, &home, &[]);
    let shell = format!(
        "/proc/{}",
        home.show(&id)["progressSummary"].as_str().unwrap()
    );
    assert!(std::fs::exists(&shell).unwrap());
    assert!(
        home.ok(&["tasks", "cancel", &id])
            .contains("next checks in")
    );
    assert!(!eventually("run to exit", || job.try_wait().unwrap()).success());
    assert!(!std::fs::exists(&shell).unwrap());
    assert_eq!(home.show(&id)["status"], "cancelled");
}

#[test]
fn a_cancel_from_a_worker_names_its_user_and_one_from_inside_a_task_nobody() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    for (variable, wanted) in [("USER", Some("a&b c")), ("TASKBELL_TASK_ID", None)] {
        let id = home.create("survey", &[]);
        let mut cancel = worker.command(&["tasks", "cancel", &id]);
        assert!(
            cancel
                .env(variable, "a&b c")
                .output()
                .unwrap()
                .status
                .success()
        );
        let task = home.show(&id);
        let user = task["cancelledBy"]
            .as_str()
            .and_then(|who| who.split('@').next());
        assert_eq!((task["status"].as_str(), user), (Some("cancelled"), wanted));
    }
}

#[test]
fn a_worker_keeps_its_own_logs_within_the_budget() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    worker.ok(&["run", "--", "echo", "old"]);
    let id = home.json(&["tasks", "list"])["tasks"][0]["taskId"].take();
    let log = worker.path(format!("state/tasks/logs/{}.log", id.as_str().unwrap()));
    std::fs::File::options()
        .write(true)
        .open(&log)
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    std::fs::remove_file(worker.path("state/tasks/logs/total")).unwrap();
    worker.ok(&["run", "--", "true"]);
    assert!(!log.exists());
}
