use serde_json::json;
use taskbell_loopback::{Fault, Platform, Server};

use super::words;
use crate::support::{Home, eventually};

const IMPATIENT: &str = "[tasks]\nstale_queued = \"1ms\"\nstale_running = \"1ms\"\n[delivery]\nescalate_after = \"1ms\"\n";

/// The remedy that the audit prints for its one finding, which must have this code.
fn remedy(home: &Home, code: &str) -> String {
    let audit = home.ok(&["tasks", "audit"]);
    assert!(
        audit.contains(&format!(" {code}: ")) && audit.matches("remedy: ").count() == 1,
        "{code}: {audit}"
    );
    audit.split_once("remedy: ").unwrap().1.to_owned()
}

fn follow(home: &Home, remedy: &str) {
    home.ok(&words(remedy.strip_prefix("taskbell ").unwrap()));
    assert_eq!(
        home.ok(&["tasks", "audit"]),
        "Audit: no findings",
        "after {remedy}"
    );
}

#[test]
fn the_remedy_clears_a_stale_or_lost_task() {
    let home = Home::new(IMPATIENT);
    home.create("x", &["--queued"]);
    follow(&home, &remedy(&home, "stale_queued"));
    home.create("x", &[]);
    follow(&home, &remedy(&home, "stale_running"));
    home.ok(&[
        "tasks",
        "finish",
        &home.create("x", &[]),
        "--status",
        "lost",
    ]);
    follow(&home, &remedy(&home, "lost"));
}

#[test]
fn the_remedy_delivers_a_result_that_was_stuck() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, IMPATIENT);
    for (user, code, flags) in [
        (
            0,
            "delivery_failed",
            format!("--to {}", server.dm(0).target()),
        ),
        (
            1,
            "session_stuck",
            "--session agent:main:main --notify done_only".into(),
        ),
        (2, "parent_missing", "--notify done_only".into()),
    ] {
        server.inject(Fault::ChatNotFound.always());
        home.succeed(&home.create("x", &words(&flags)), "done");
        server.clear_faults();
        let dm = server.dm(user);
        follow(&home, &remedy(&home, code).replace("TARGET", &dm.target()));
        assert_eq!(server.messages(&dm).len(), 1, "{code}");
    }
}

#[test]
fn the_daemon_is_the_remedy_for_a_notice_left_in_the_outbox() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (
        Home::new(&format!(
            "{IMPATIENT}[telegram.default]\ntoken_env = \"UNSET\""
        )),
        server.dm(0),
    );
    home.succeed(&home.create("x", &["--to", &dm.target()]), "done");
    assert_eq!(remedy(&home, "outbox_stuck"), "taskbell serve");
    home.configure(&format!(
        "{IMPATIENT}{}",
        crate::support::account(&server, "default", 0)
    ));
    let _daemon = home.serve();
    eventually("a clean audit", || {
        (home.json(&["tasks", "audit"])["count"] == 0).then_some(())
    });
    assert_eq!(server.messages(&dm).len(), 1);
}

#[test]
fn an_odd_row_is_named_while_the_others_are_listed() {
    let home = Home::new("");
    let (odd, good) = (home.create("odd", &[]), home.create("good", &[]));
    let ledger = rusqlite::Connection::open(home.ledger_file()).unwrap();
    let set_status = |status| {
        ledger.execute(
            "UPDATE task_runs SET status = ?1 WHERE task_id = ?2",
            (status, &odd),
        )
    };
    set_status("paused").unwrap();
    let list = home.json(&["tasks"]);
    assert_eq!(
        (&list["count"], &list["tasks"][0]["taskId"]),
        (&json!(1), &json!(good))
    );
    assert!(remedy(&home, "unreadable").contains("correct or delete its row"));
    assert!(home.ok(&["tasks", "audit"]).contains(&odd));
    set_status("running").unwrap();
    assert_eq!(home.ok(&["tasks", "audit"]), "Audit: no findings");
}

#[test]
fn check_fails_on_errors_alone_whatever_is_listed() {
    let home = Home::new(IMPATIENT);
    home.create("warned of", &["--queued"]);
    home.ok(&words("tasks audit --check"));
    home.create("in error", &[]);
    assert_eq!(
        home.run(&words("tasks audit --check --severity warn")).code,
        Some(1)
    );
    for (filter, code) in [
        ("--limit 1", "stale_running"),
        ("--code stale_queued", "stale_queued"),
    ] {
        let audit = home.json(&words(&format!("tasks audit {filter}")));
        assert_eq!([&audit["count"], &audit["displayed"]], [2, 1]);
        assert_eq!(audit["findings"][0]["code"], code);
    }
}
