use serde_json::{Value, json};
use taskbell_loopback::{Platform, Server};

use super::{blocks, fed, shell, words};
use crate::support::Home;

#[test]
fn the_scripts_in_the_reference_run() {
    let home = Home::new("");
    let scripts = blocks(include_str!("../../../docs/cli.md"), "sh");
    assert_eq!(scripts.len(), 2);
    for script in scripts {
        let ran = fed(shell(&home, script), b"");
        assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""), "{script}");
    }
    assert_eq!(
        home.json(&words("tasks list --status succeeded"))["count"],
        2
    );
    let flow = &home.json(&words("tasks flow list --status succeeded"))["flows"][0];
    assert_eq!(
        (&flow["currentStep"], &flow["taskSummary"]["total"]),
        (&json!("publish"), &json!(1))
    );
}

#[test]
fn a_stale_revision_is_a_conflict_that_gives_the_current_record() {
    let home = Home::new("");
    let flow = home.ok(&words(
        r#"tasks flow create --goal Release --state {"n":1}"#,
    ));
    assert_eq!(
        home.ok(&words(&format!(
            "tasks flow wait {flow} --revision 0 --for approval"
        ))),
        "1"
    );
    assert!(
        home.ok(&words("tasks flow list"))
            .contains("Release: approval")
    );

    let stale = format!("tasks flow finish {flow} --revision 0");
    home.run(&words(&stale))
        .assert_refused(1, "now at revision 1");
    let ran = home.run(&words(&format!("{stale} --json")));

    let current: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        (ran.code, &current["revision"], &current["status"]),
        (Some(1), &json!(1), &json!("waiting"))
    );
    assert_eq!(current["stateJson"], json!({ "n": 1 }));
}

#[test]
fn a_flow_is_blocked_on_its_task_and_then_fails() {
    let home = Home::new("");
    let flow = home.ok(&words("tasks flow create --goal Release"));
    let task = home.create("sign", &["--flow", &flow]);
    home.ok(&[
        "tasks",
        "flow",
        "block",
        &flow,
        "--revision",
        "0",
        "--task",
        &task,
        "--reason",
        "no key",
    ]);
    let shown = home.ok(&["tasks", "flow", "show", &flow[..8]]);
    assert!(
        ["blocked", "no key", &task, "sign"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    let failed = home.json(&[
        "tasks",
        "flow",
        "fail",
        &flow,
        "--revision",
        "1",
        "--reason",
        "gave up",
    ]);
    assert_eq!(
        [&failed["status"], &failed["blockedSummary"]],
        ["failed", "gave up"]
    );
}

#[test]
fn cancel_ends_its_tasks_tells_their_chat_and_refuses_new_ones() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let flow = home.ok(&[
        "tasks",
        "flow",
        "create",
        "--goal",
        "Release",
        "--to",
        &dm.target(),
    ]);
    let task = home.create("build", &["--flow", &flow, "--notify", "done_only"]);
    let answer = home.ok(&["tasks", "flow", "cancel", &flow]);
    assert!(
        answer.contains("(Release): cancelled") && answer.contains(&task[..8]),
        "{answer}"
    );
    assert!(server.messages(&dm)[0].text.contains("cancelled"));
    home.run(&["tasks", "create", "--task", "late", "--flow", &flow])
        .assert_refused(1, "has ended (cancelled)");
}
