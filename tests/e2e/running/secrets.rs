//! The values of variables that are named like secrets reach no record, log or chat.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use taskbell_loopback::{Platform, Server};

use super::acp::coder;
use super::acp_sessions::Hosting;
use super::{TASKBELL, UNTIL_GO, kill_outright};
use crate::api::worker_of;
use crate::support::{Daemon, Home, Ran, eventually};

const SECRET: &str = "tulip-orbit";

#[track_caller]
fn assert_nowhere_in(path: &Path) {
    if let Ok(entries) = path.read_dir() {
        return entries.for_each(|entry| assert_nowhere_in(&entry.unwrap().path()));
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    assert!(
        !String::from_utf8_lossy(&bytes).contains(SECRET),
        "{path:?}"
    );
}

#[tokio::test]
async fn what_a_job_prints_of_one_is_hidden_everywhere_but_in_its_own_output() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    let script = format!(
        "printf 'trying tulip'; printf . >&2; sleep 0.2; echo '-orbit now'; {UNTIL_GO}; \
         {TASKBELL} send \"sent $DB_PASSWORD\"; echo \"error: $DB_PASSWORD was refused\"; exit 1"
    );
    let mut command = home.script(&["--to", &dm.target()], &script);
    let piped = std::process::Stdio::piped;
    let command = command
        .env("DB_PASSWORD", SECRET)
        .stdout(piped())
        .stderr(piped());
    let job = command.spawn().unwrap();
    let id = home.newest_id();
    eventually("progress", || {
        let progress = home.show(&id)["progressSummary"].to_string();
        progress.contains("[redacted] now").then_some(())
    });
    home.go();
    let ran = Ran::from(job.wait_with_output().unwrap());
    assert!(ran.stdout.contains("trying tulip-orbit now"), "{ran:?}");
    server.wait_for_text(&dm, "sent [redacted]").await;
    server
        .wait_for_text(&dm, "error: [redacted] was refused")
        .await;
    server.act(dm.command(&format!("logs {id}")));
    let logs = server.wait_for_text(&dm, "Output of").await;
    assert!(logs.text.contains("[redacted] now"), "{}", logs.text);
    assert_nowhere_in(&home.path("state"));
}

#[tokio::test]
async fn a_job_from_chat_keeps_the_variable_and_the_chat_does_not_see_it() {
    let server = Server::start(Platform::Telegram);
    let job = "[jobs.orbit]\ncommand = ['sh', '-c', 'echo it is $DB_PASSWORD']";
    let (home, dm) = (Home::on(&server, job), server.dm(0));
    let mut serve = home.command(&["serve", "--log", "trace"]);
    serve.env("DB_PASSWORD", SECRET);
    let _daemon = Daemon::start(serve);
    server.act(dm.command("run orbit"));
    server.wait_for_text(&dm, "it is [redacted]").await;
    assert_nowhere_in(&home.path("state"));
}

#[test]
fn one_that_the_command_line_sets_does_not_travel_to_a_remote_ledger() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, relay) = worker_of(&home, "");
    let set = format!("API_TOKEN={SECRET}");
    worker.ok(&[
        "run",
        "--",
        "env",
        &set,
        "sh",
        "-c",
        "echo using $API_TOKEN",
    ]);
    assert_eq!(home.newest_task()["terminalSummary"], "using [redacted]");
    assert!(!relay.sent().contains(SECRET));
    assert_nowhere_in(&worker.path("state"));
}

#[test]
fn an_attached_file_loses_one_before_it_is_kept_or_travels() {
    let home = Home::new("");
    let daemon = home.serve();
    let (worker, relay) = worker_of(&home, "");
    let attach_on = |machine: &Home| {
        let mut command = machine.script(&["--attach", "report"], "echo tried $DB_PW >report");
        assert!(command.env("DB_PW", SECRET).status().unwrap().success());
    };
    for machine in [&home, &worker] {
        attach_on(machine);
        let copy = format!("state/tasks/files/{}/report", home.newest_id());
        assert_eq!(home.read(&copy).trim(), "tried [redacted]");
    }
    assert!(!relay.sent().contains(SECRET));

    drop(daemon);
    attach_on(&worker);
    let mut receipts = worker.path("state/tasks/receipts").read_dir().unwrap();
    assert!(receipts.any(|it| it.unwrap().path().join("report").exists()));
    assert_nowhere_in(&worker.path("state"));
}

#[test]
fn a_receipt_is_its_wrappers_while_that_lives_and_names_no_file_that_holds_one() {
    let home = Home::new("");
    let script = format!("echo $PPID >wrapper; {UNTIL_GO}; echo tried $DB_PW >report");
    let mut command = home.script(&["--detach", "--attach", "report"], &script);
    assert!(command.env("DB_PW", SECRET).status().unwrap().success());
    let (wrapper, id) = (home.pid_in("wrapper"), home.newest_id());
    let lock = home.open_ledger();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.go();
    let receipt = home.path(format!("state/tasks/receipts/{id}.json"));
    eventually("a receipt", || receipt.exists().then_some(()));
    kill(wrapper, Signal::SIGSTOP).unwrap();
    drop(lock);
    assert_eq!(home.sweep()["tasks"]["recovered"], 0);

    kill_outright(wrapper);
    assert_eq!(home.sweep()["tasks"]["recovered"], 1);
    let copy = format!("state/tasks/files/{id}/report");
    assert_eq!(home.read(&copy).trim(), "tried [redacted]");
}

#[test]
fn a_job_keeps_its_name_though_that_is_a_password_too() {
    let home = Home::new("");
    let mut command = home.script(&["--job", "postgres-dump"], "true");
    command
        .env("POSTGRES_PASSWORD", "postgres")
        .status()
        .unwrap();
    assert_eq!(home.newest_task()["sourceId"], "postgres-dump");
}

#[test]
fn an_agents_are_hidden_even_from_a_later_asker_who_lacks_them() {
    let Hosting(home) = &Hosting(Home::new(&coder("", "")));
    for (flags, has_it) in [
        (&[][..], true),
        (&["--persistent"], true),
        (&["--persistent"], false),
    ] {
        let mut command = home.command(&[&["acp", "--agent", "coder", "blab"], flags].concat());
        command.envs(has_it.then_some(("DB_PASSWORD", SECRET)));
        assert!(command.output().unwrap().status.success());
        assert_eq!(
            home.newest_task()["terminalSummary"],
            "It is [redacted], I see."
        );
    }
    assert_nowhere_in(&home.path("state"));
}
