use std::process::Stdio;

use serde_json::json;
use taskbell_loopback::{Fault, Platform, Server};

use super::words;
use crate::support::{Home, Ran};

#[test]
fn a_script_takes_a_task_from_queued_to_its_end() {
    let home = Home::new("");
    let id = home.create(
        "resize photos",
        &[
            "--queued",
            "--job",
            "photos",
            "--runtime",
            "cron",
            "--lease",
            "1h",
        ],
    );
    assert_eq!(id.len(), 36, "{id}");
    assert_eq!(home.show(&id)["status"], "queued");
    for signal in [
        &["start", &id][..],
        &["heartbeat", &id],
        &["progress", &id, "-3 left"],
    ] {
        assert_eq!(home.ok(&[&["tasks"], signal].concat()), "");
    }
    assert!(home.ok(&["tasks"]).contains("photos: -3 left"));
    assert_eq!(
        home.json(&["tasks", "notify", &id, "silent"])["notifyPolicy"],
        "silent"
    );
    home.ok(&[
        "tasks",
        "finish",
        &id,
        "--status",
        "succeeded",
        "--blocked",
        "--summary",
        "one is\ncorrupt",
    ]);

    let task = home.show(&id);
    assert_eq!(
        [&task["status"], &task["terminalOutcome"]],
        ["succeeded", "blocked"]
    );
    assert_eq!(
        task["host"],
        nix::unistd::gethostname().unwrap().to_str().unwrap()
    );
    let shown = home.ok(&["tasks", "show", &id]);
    assert!(
        shown.contains("needs follow-up") && shown.contains("one is\n            corrupt"),
        "{shown}"
    );
}

#[test]
fn filters_select_and_are_echoed() {
    let home = Home::new("");
    let cron = home.create("a", &["--runtime", "cron", "--job", "nightly"]);
    let blocked = home.create("b", &[]);
    home.ok(&[
        "tasks",
        "finish",
        &blocked,
        "--status",
        "succeeded",
        "--blocked",
    ]);
    for (filter, id) in [
        ("tasks --runtime cron", &cron),
        ("tasks list --job nightly", &cron),
        ("tasks list --status running", &cron),
        ("tasks list --status blocked", &blocked),
        ("tasks list --limit 1", &blocked),
    ] {
        let list = home.json(&words(filter));
        assert_eq!(
            (&list["count"], &list["tasks"][0]["taskId"]),
            (&json!(1), &json!(id)),
            "{filter}"
        );
    }
    let none = home.json(&words("tasks list --runtime acp --status lost"));
    assert_eq!(
        none,
        json!({ "count": 0, "runtime": "acp", "status": "lost", "tasks": [] })
    );
}

#[test]
fn a_task_is_found_by_prefix_run_id_or_session_key_unless_several_fit() {
    let (home, session) = (Home::new(""), "agent:main:main");
    let first = home.create("first", &["--run-id", "r1", "--session", session]);
    assert_eq!(
        home.create("again", &["--run-id", "r1", "--session", session]),
        first
    );
    let second = home.create("second", &["--session", session]);
    for (lookup, id) in [
        (&first[..8], &first),
        ("r1", &first),
        ("AGENT:main:main", &second),
    ] {
        assert_eq!(home.show(lookup)["taskId"], **id);
    }
    let ambiguous = home.run(&["tasks", "cancel", session]);
    ambiguous.assert_refused(1, &first);
    ambiguous.assert_refused(1, &second);
    home.succeed(&second, "done");
    assert_eq!(home.json(&["tasks", "cancel", session])["taskId"], first);
}

#[test]
fn cancel_says_what_stopped_and_a_leased_worker_learns_of_it() {
    let home = Home::new("");
    let parent = home.create("parent", &[]);
    let mut nested = home.command(&words("tasks create --task worker --lease 1h"));
    let worker = Ran::from(nested.env("TASKBELL_TASK_ID", &parent).output().unwrap())
        .stdout
        .trim_end()
        .to_owned();

    let answer = home.ok(&["tasks", "cancel", &parent]);

    assert!(
        answer.contains(&format!("{}: nothing was stopped", &parent[..8])),
        "{answer}"
    );
    assert!(
        answer.contains(&format!("{}: its worker learns", &worker[..8])),
        "{answer}"
    );
    home.run(&["tasks", "heartbeat", &worker])
        .assert_refused(1, "has ended (cancelled)");
    home.run(&["tasks", "progress", &worker, "half"])
        .assert_refused(1, "has ended (cancelled)");
    home.run(&["tasks", "cancel", &worker])
        .assert_refused(1, "already ended");
    assert!(
        home.ok(&["tasks", "finish", &worker, "--status", "succeeded"])
            .contains("nothing was changed")
    );
}

#[test]
fn wait_exits_0_only_for_a_success() {
    let home = Home::new("");
    for (status, code) in [("succeeded", 0), ("failed", 1), ("cancelled", 1)] {
        let id = home.create("work", &[]);
        let waiter = home
            .command(&["tasks", "wait", &id])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        home.run(&["tasks", "wait", &id, "--timeout", "50ms"])
            .assert_refused(1, "still running");
        home.ok(&["tasks", "finish", &id, "--status", status]);
        let waited = Ran::from(waiter.wait_with_output().unwrap());
        assert!(
            waited.code == Some(code) && waited.stdout.contains(status),
            "{waited:?}"
        );
    }
}

#[test]
fn a_held_notice_shows_its_reason_and_can_be_redirected_or_dismissed() {
    let server = Server::start(Platform::Telegram);
    let (home, gone, other) = (Home::on(&server, ""), server.dm(0), server.dm(1));
    server.inject(Fault::ChatNotFound.always().in_chat(&gone));
    let [moved, dropped] = ["moved", "dropped"].map(|name| {
        let id = home.create(name, &["--to", &gone.target()]);
        home.succeed(&id, "done");
        home.wait_until(&id, "deliveryStatus", "failed");
        id
    });
    let shown = home.ok(&["tasks", "show", &moved]);
    assert!(
        shown.contains("result: held") && shown.contains("chat not found"),
        "{shown}"
    );
    assert!(home.ok(&["status"]).contains("2 held"));

    home.ok(&["tasks", "retry", &moved, "--to", &other.target()]);
    assert_eq!(
        home.json(&["tasks", "dismiss", "--all"])["tasks"][0]["taskId"],
        dropped
    );

    assert!(server.messages(&other)[0].text.contains("moved"));
    assert_eq!(home.show(&dropped)["deliveryStatus"], "dismissed");
    assert_eq!(home.ok(&["tasks", "retry", "--all"]), "Nothing to retry");
}

#[test]
fn status_gives_pressure_then_the_daemon_accounts_and_outbox() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "");
    home.create("a", &["--queued"]);
    home.create("b", &[]);
    home.ok(&[
        "tasks",
        "finish",
        &home.create("c", &[]),
        "--status",
        "aborted",
    ]);
    assert_eq!(
        home.ok(&["status"]),
        "Tasks: 1 queued · 1 running · 1 issues (ended as failed, timed out or lost)\nDaemon: not running\n\
         Account telegram.default: configured, state unknown\n\
         Outbox: 0 pending · 0 waiting for an agent · 0 held\n\
         Audit: no findings (it looks for what is stuck, lost or undelivered, not for failures)"
    );
    let status = home.json(&["status"]);
    assert_eq!(
        [&status["tasks"]["active"], &status["tasks"]["failures"]],
        [2, 1]
    );
    assert_eq!(
        status["accounts"],
        json!([{ "channel": "telegram", "accountId": "default", "state": "unknown" }])
    );
    let _daemon = home.serve();
    assert!(home.ok(&["status"]).contains("Daemon: running"));
}

#[test]
fn maintenance_previews_what_apply_does_and_apply_sends_the_notice() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let id = home.create(
        "slow",
        &["--to", &dm.target(), "--lease", "1h", "--timeout", "1ms"],
    );
    let preview = home.json(&["tasks", "maintenance"]);
    assert_eq!(preview["maintenance"]["tasks"]["reconciled"], 1);
    assert_eq!(home.show(&id)["status"], "running");
    assert_eq!(
        home.json(&["tasks", "maintenance", "--apply"])["maintenance"],
        preview["maintenance"]
    );
    assert!(server.messages(&dm)[0].text.contains("timed out"));
}

#[test]
fn import_finds_openclaws_usual_folder() {
    let home = Home::new("");
    home.run(&["import", "openclaw"])
        .assert_refused(1, ".openclaw holds no OpenClaw ledger");
    let sessions = home.path(".openclaw/agents/main/sessions");
    std::fs::create_dir_all(&sessions).unwrap();
    let stored =
        json!({ "agent:main:main": { "lastChannel": "telegram", "lastTo": "telegram:11" } });
    std::fs::write(sessions.join("sessions.json"), stored.to_string()).unwrap();
    assert_eq!(home.json(&["import", "openclaw"])["routes"]["added"], 1);
    assert_eq!(
        home.show(&home.create("x", &["--session", "agent:main:main"]))["route"]["to"],
        "telegram:11"
    );
}
