//! Nothing that an agent or a command line nests deeply overflows a stack.

use serde_json::json;
use taskbell_loopback::Server;

use super::acp::coder;
use crate::support::{Home, fed, on_every_platform};

on_every_platform!(deep_markdown_is_delivered);

async fn deep_markdown_is_delivered(server: Server) {
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let nested = ["> ", "- ", "[", "![", "*a **b ", "<b>"].map(|open| open.repeat(3000) + "x");
    let text = nested.join("\n\n") + &"](u)".repeat(3000) + &" b** a*".repeat(3000);
    let id = home.ok(&["send", "--markdown", "--to", &dm.target(), &text]);
    home.wait_until(&id, "deliveryStatus", "delivered");
}

/// JSON in a string in JSON, over and over, and each nearly as deep as a parser goes.
fn nested_error() -> String {
    (0..150).fold("boom".into(), |inner: String, _| {
        let inner = inner.replace('\\', r"\u005c").replace('"', r"\u0022");
        format!(
            r#"{{"error":{}"{inner}"{}}}"#,
            "[".repeat(90),
            "]".repeat(90)
        )
    })
}

#[test]
fn an_agents_error_that_nests_without_end_is_a_failure() {
    let home = Home::new(&coder("", ""));
    let data = format!("\"details\":{}", json!(nested_error()));
    std::fs::write(home.path("data"), data).unwrap();
    home.run(&["acp", "--agent", "coder", "quote"])
        .assert_refused(1, "reported an error");

    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let error = json!(nested_error());
    let event = format!(
        r#"{{"hook_event_name":"StopFailure","error_details":{error},"background_tasks":{deep}}}"#
    );
    let hook = home.command(&["hook", "--notify", "silent"]);
    assert_eq!(fed(hook, event.as_bytes()).code, Some(0));
    let tasks = home.all_tasks();
    assert!(tasks.len() == 2 && tasks.iter().all(|task| task["status"] == "failed"));
}

#[test]
fn a_command_behind_thousands_of_launchers_is_run() {
    let home = Home::new("");
    let launchers = vec!["env"; 30_000];
    let ran = home.run(&[&["run", "--", "./none/env"], &launchers[..], &["true"]].concat());
    assert_eq!(ran.code, Some(127));
    assert_eq!(home.newest_task()["status"], "failed");
}
