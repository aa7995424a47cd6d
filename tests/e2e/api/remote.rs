//! The commands of a machine whose ledger is another machine's.

use std::process::Stdio;

use taskbell_loopback::{Fault, Platform, Server};

use super::relay::Relay;
use crate::support::{Api, Home, Ran, eventually};

/// A machine with no accounts of its own, which reaches `home`'s daemon through the relay.
pub fn worker_of(home: &Home, config: &str) -> (Home, Relay) {
    let relay = Relay::to(home);
    let worker = Home::new(&format!(
        "{config}\n[remote]\nurl = \"{}\"\ntoken_file = \"token\"",
        relay.url
    ));
    std::fs::write(worker.path("token"), Api::of(home).token).unwrap();
    (worker, relay)
}

#[tokio::test]
async fn the_task_commands_work_on_the_daemons_ledger_and_make_none_of_their_own() {
    let server = Server::start(Platform::Slack);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    let (worker, relay) = worker_of(&home, "");
    let id = worker.create(
        "render",
        &[
            "--to",
            &dm.target(),
            "--queued",
            "--lease",
            "1h",
            "--notify",
            "silent",
        ],
    );
    for command in [
        &["start", &id][..],
        &["heartbeat", &id],
        &["progress", &id, "frame 9"],
        &["notify", &id, "done_only"],
    ] {
        worker.ok(&[&["tasks"], command].concat());
    }
    assert_eq!(home.show(&id)["progressSummary"], "frame 9");
    let waiting = worker
        .command(&["tasks", "wait", &id])
        .stdout(Stdio::null())
        .spawn();
    eventually("the wait to begin", || {
        relay.sent().contains("?wait=").then_some(())
    });
    worker.succeed(&id, "rendered");
    assert!(waiting.unwrap().wait().unwrap().success());
    server.wait_for_text(&dm, "rendered").await;
    home.wait_until(&id, "deliveryStatus", "delivered");

    for view in [
        &["tasks", "show", &id][..],
        &["tasks", "list", "--status", "succeeded"],
        &["tasks", "audit"],
    ] {
        assert_eq!(worker.json(view), home.json(view), "{view:?}");
    }
    assert_eq!(
        worker.json(&["status"])["tasks"],
        home.json(&["status"])["tasks"]
    );
    assert!(!worker.ledger_file().exists());
}

#[tokio::test]
async fn held_notices_and_flows_are_managed_from_the_other_machine() {
    let server = Server::start(Platform::Telegram);
    let (home, gone, other) = (Home::on(&server, ""), server.dm(1), server.dm(0));
    server.inject(Fault::ChatNotFound.always().in_chat(&gone));
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    let [retried, dismissed] = ["first", "second"].map(|task| {
        let id = worker.create(task, &["--to", &gone.target()]);
        worker.succeed(&id, task);
        home.wait_until(&id, "deliveryStatus", "failed");
        id
    });
    worker.ok(&["tasks", "retry", &retried, "--to", &other.target()]);
    server.wait_for_text(&other, "first").await;
    worker.ok(&["tasks", "dismiss", "--all"]);
    assert_eq!(home.show(&dismissed)["deliveryStatus"], "dismissed");

    let flow = worker.ok(&["tasks", "flow", "create", "--goal", "release"]);
    assert_eq!(
        worker.ok(&["tasks", "flow", "wait", &flow, "--revision", "0"]),
        "1"
    );
    worker
        .run(&["tasks", "flow", "finish", &flow, "--revision", "0"])
        .assert_refused(1, "now at revision 1");
    worker.ok(&["tasks", "flow", "cancel", &flow]);
    assert_eq!(
        worker.json(&["tasks", "flow", "show", &flow])["status"],
        "cancelled"
    );
    assert_eq!(
        worker.json(&["tasks", "flow", "list"]),
        home.json(&["tasks", "flow", "list"])
    );
}

#[test]
fn a_run_id_of_any_characters_finds_its_task() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    for run_id in [
        "a/b?c=d#e",
        "100% ż+\\ {x}",
        "tab\tand\nline",
        ".",
        "..",
        "%2e%2e",
        "x/cancel",
    ] {
        let id = worker.create("odd", &["--run-id", run_id]);
        assert_eq!(worker.show(run_id)["taskId"], id, "{run_id:?}");
        worker.ok(&["tasks", "cancel", run_id]);
    }
}

#[test]
fn a_refusal_reads_and_exits_as_it_does_locally() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    let ended = home.create("ended", &[]);
    home.succeed(&ended, "done");
    for task in ["one", "two"] {
        home.create(task, &["--session", "agent:main:busy"]);
    }
    let long = "x".repeat(2000);
    for command in [
        &["tasks", "show", "missing"][..],
        &["tasks", "show", ""],
        &["tasks", "cancel", &ended],
        &["tasks", "cancel", "agent:main:busy"],
        &["tasks", "progress", &ended, " "],
        &["tasks", "create", "--task", "x", "--label", &long],
    ] {
        let (there, here) = (worker.run(command), home.run(command));
        assert_ne!(here.code, Some(0));
        assert_eq!((there.code, there.stderr), (here.code, here.stderr));
    }
}

#[test]
fn a_refused_token_or_an_absent_daemon_is_named_without_the_token() {
    let home = Home::new("");
    let daemon = home.serve();
    let (worker, relay) = worker_of(&home, "");
    let with = |url: &str, token: &str| -> Ran {
        let mut command = worker.command(&["tasks", "list"]);
        command
            .env("TASKBELL_URL", url)
            .env("TASKBELL_API_TOKEN", token)
            .output()
            .unwrap()
            .into()
    };
    let token = Api::of(&home).token;
    assert_eq!(with(&relay.url, &token).code, Some(0));
    let refused = with(&relay.url, "not-the-token");
    refused.assert_refused(1, "refused the token");
    assert!(!refused.stderr.contains("not-the-token"));
    with(&relay.url, "").assert_refused(1, "no token in the variable TASKBELL_API_TOKEN");
    with("nas:7465", &token).assert_refused(1, "TASKBELL_URL is not a web address");
    with(&format!("{}/wrong", relay.url), &token).assert_refused(1, "no such route");
    daemon.stop();
    worker
        .run(&["tasks", "list"])
        .assert_refused(1, &format!("the daemon at {} cannot be reached", relay.url));
    assert_eq!(
        with("", "").code,
        Some(0),
        "an empty TASKBELL_URL picks the local ledger"
    );
}

#[test]
fn commands_that_need_the_ledgers_file_say_so() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, _relay) = worker_of(&home, "");
    for command in [
        &["tasks", "maintenance"][..],
        &["backup", "copy.sqlite"],
        &["import", "openclaw", "."],
    ] {
        worker
            .run(command)
            .assert_refused(1, "does not work on a remote ledger");
    }
}

#[test]
fn a_result_whose_answer_is_lost_is_recorded_once_and_without_this_machines_secrets() {
    let home = Home::new("");
    let _daemon = home.serve();
    let (worker, relay) = worker_of(&home, "[telegram.default]\ntoken = \"known-only-here\"");
    relay.lose_next_answer();
    worker.ok(&[
        "send",
        "--to",
        "telegram:1",
        "deployed with known-only-here",
    ]);
    assert_eq!(relay.sent().matches("POST /v1/results").count(), 2);
    assert_eq!(home.json(&["status"])["tasks"]["total"], 1);
    assert!(
        relay.sent().contains("deployed with [redacted]")
            && !relay.sent().contains("known-only-here")
    );
}
