//! What is wrong with a job or an account is said when it is named, and not when an alert is needed.

use reqwest::Method;
use serde_json::json;

use super::reporting;
use crate::support::{Answer, Api, Home};

const TYPO: &str = "no account telegram.defualt; use one of: default";

#[tokio::test]
async fn several_schedules_are_one_however_they_are_given() {
    let (_server, home, _) = reporting("[jobs.config]\nexpect = [\"0 9 * * *\", \"0 21 * * *\"]");
    let _daemon = home.serve();
    let [a, b] = ["0 9 * * *", "0 21 * * *"];
    home.ok(&[
        "run", "--job", "run", "--expect", a, "--expect", b, "--", "true",
    ]);
    home.ok(&["jobs", "expect", "command", b, a]);
    let put = Api::of(&home).request(Method::PUT, "/v1/jobs/http");
    Answer::to(put.json(&json!({ "expect": [a, b] })))
        .await
        .ok();
    for job in ["config", "run", "command", "http"] {
        let expect = &home.json(&["jobs", "show", job])["expectation"]["expect"];
        assert_eq!(expect, "0 21 * * *; 0 9 * * *", "{job}");
    }
}

#[test]
fn a_command_refuses_a_mistyped_account_but_a_job_still_runs() {
    let (server, home, dm) = reporting("");
    let to = dm.target();
    let route = ["--to", &to, "--account", "defualt"];
    let ran = home.run(&[&["run"], &route[..], &["--", "echo", "ran"]].concat());
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(0), "ran\n"));
    assert!(ran.stderr.contains(TYPO), "{ran:?}");
    let task = home.newest_task();
    assert_eq!(task["route"]["accountId"], "defualt");

    for command in [
        &["jobs", "expect", "backup", "1d"][..],
        &["tasks", "create", "--task", "work"],
        &["send", "hello"],
        &["tasks", "flow", "create", "--goal", "ship"],
        &["tasks", "retry", task["taskId"].as_str().unwrap()],
    ] {
        home.run(&[command, &route].concat())
            .assert_refused(1, TYPO);
    }
    let in_a_key = "agent:main:telegram:defualt:direct:5";
    for flags in [["--account", "defualt"], ["--session", in_a_key]] {
        let ran = home.run(&[&["send", "hello"][..], &flags].concat());
        ran.assert_refused(1, TYPO);
    }
    assert_eq!(server.message_count(), 0);
}

#[tokio::test]
async fn the_api_refuses_a_mistyped_account() {
    let (_server, home, dm) = reporting("");
    let _daemon = home.serve();
    let api = Api::of(&home);
    let route = json!({ "to": dm.target(), "accountId": "defualt" });
    let mut task = json!({ "runtime": "cli", "task": "work", "requesterOrigin": route });
    let refused = api.post("/v1/tasks", task.clone()).await;
    refused.problem(409, "refused", TYPO);
    let put = api.request(Method::PUT, "/v1/jobs/backup").json(&route);
    Answer::to(put).await.problem(409, "refused", TYPO);

    task["allowUnknownAccount"] = true.into();
    let path = api.create(task).await;
    assert_eq!(api.get(&path).await.ok()["route"]["accountId"], "defualt");
}

#[test]
fn a_job_with_no_chat_is_warned_of_at_once_and_by_the_doctor() {
    let home = Home::new("");
    let declared = home.ok(&["jobs", "expect", "backup", "1d"]);
    assert!(declared.contains("Warning: it has no chat"), "{declared}");
    let ran = home.run(&["run", "--job", "sync", "--expect", "1h", "--", "true"]);
    assert!(
        ran.code == Some(0) && ran.stderr.contains("has no chat"),
        "{ran:?}"
    );
    let found = home.run(&["doctor"]).stdout;
    assert_eq!(found.matches("it has no chat").count(), 2, "{found}");

    home.configure("default_to = \"telegram:5\"");
    assert!(home.json(&["jobs", "show", "backup"])["warning"].is_null());
}

#[test]
fn the_doctor_and_the_daemon_find_a_configured_job_that_no_account_can_send_for() {
    let (_server, home, _) = reporting(
        "jobs.a = { to = \"telegram:5\", account = \"defualt\" }\njobs.b = { to = \"discord:user:5\" }",
    );
    let names_both = |text: &str| text.contains(TYPO) && text.contains("discord has no account");
    let found = home.run(&["doctor"]).stdout;
    assert!(names_both(&found), "{found}");
    let daemon = home.serve();
    assert!(names_both(&daemon.log()), "{}", daemon.log());

    Home::new("jobs.a = { account = \"second\" }")
        .run(&["jobs"])
        .assert_refused(1, "give `to` as well");
}
