use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use reqwest::Method;
use serde_json::{Value, json};
use taskbell_loopback::{Platform, Server};

use super::start;
use crate::support::{Answer, Api, Home, account, eventually};

async fn register(api: &Api, key: &str, route: Value) -> Value {
    Answer::to(
        api.request(Method::PUT, &format!("/v1/sessions/{key}"))
            .json(&route),
    )
    .await
    .ok()
}

#[tokio::test]
async fn a_registered_route_fills_the_sessions_tasks() {
    let server = Server::start(Platform::Telegram);
    let (home, topic) = (
        Home::on(&server, ""),
        server.chat("telegram:-100123:topic:5"),
    );
    let (_daemon, api) = start(&home);
    let route = json!({ "lastChannel": "telegram", "lastTo": "-100123", "lastThreadId": 5 });
    assert_eq!(
        register(&api, "agent:main:main", route).await["route"]["threadId"],
        5
    );
    let task = api
        .create(json!({ "requesterSessionKey": "agent:main:main", "label": "survey" }))
        .await;
    api.succeed(&task, "done").await;
    server.wait_for_text(&topic, "survey").await;
}

#[tokio::test]
async fn closing_a_child_session_loses_its_task() {
    let home = Home::new("[tasks]\nlost_grace = \"100ms\"\nsweep_interval = \"100ms\"");
    let (_daemon, api) = start(&home);
    let task = api
        .create(json!({ "childSessionKey": "agent:main:subagent:a/b c" }))
        .await;
    let closed =
        Answer::to(api.request(Method::DELETE, "/v1/sessions/agent:main:subagent:a%2Fb%20c"))
            .await
            .ok();
    assert_eq!(closed["closed"], true);
    assert_eq!(
        api.get(&format!("{task}?wait=55s")).await.ok()["status"],
        "lost"
    );
}

#[tokio::test]
async fn a_sessions_views_hold_its_own_tasks_and_only_counts_of_the_rest() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for number in 0..6 {
        api.create(json!({ "taskId": format!("own-{number}"), "label": "ours", "ownerKey": "agent:main:ann" })).await;
    }
    api.create(json!({ "taskId": "other", "label": "theirs", "ownerKey": "agent:main:bob" }))
        .await;

    let board = api.get("/v1/sessions/agent:main:ann/board").await.ok();
    assert_eq!((&board["active"], &board["more"]), (&json!(6), &json!(1)));
    assert!(
        board["text"]
            .as_str()
            .unwrap()
            .starts_with("Tasks: 6 active"),
        "{board}"
    );
    assert_eq!(
        api.get("/v1/sessions/agent:main:ann/board?offset=5")
            .await
            .ok()["tasks"][0]["taskId"],
        "own-0"
    );
    assert_eq!(
        api.get("/v1/sessions/agent:main:ann/status").await.ok()["focus"]["taskId"],
        "own-5"
    );
    assert_eq!(
        api.get("/v1/sessions/agent:main:ann/tasks").await.ok()["tasks"]
            .as_array()
            .unwrap()
            .len(),
        6
    );
    assert_eq!(
        api.get("/v1/sessions/agent:main:ann/tasks/own-3")
            .await
            .ok()["label"],
        "ours"
    );
    api.get("/v1/sessions/agent:main:ann/tasks/other")
        .await
        .problem(404, "not_found", "");

    let stranger = api.get("/v1/sessions/agent:main:cat/board").await.ok();
    assert_eq!(
        (&stranger["tasks"], &stranger["agent"]),
        (&json!([]), &json!({ "active": 7, "total": 7 }))
    );
}

#[tokio::test]
async fn a_status_only_account_gets_no_output_in_text_or_data() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(
        &server,
        &(account(&server, "discreet", 1) + "detail = \"status\""),
    );
    let (_daemon, api) = start(&home);
    // With no stored route the session may be either account's, so the stricter counts.
    for (user, account, is_shown) in [
        (1, json!("default"), true),
        (2, json!("discreet"), false),
        (3, Value::Null, false),
    ] {
        let key = format!("agent:main:telegram:direct:{user}");
        if !account.is_null() {
            let route = json!({ "lastChannel": "telegram", "lastTo": user.to_string(), "lastAccountId": account });
            register(&api, &key, route).await;
        }
        let task = api
            .create(json!({ "label": "payroll", "ownerKey": key }))
            .await;
        api.post(
            &format!("{task}/progress"),
            json!({ "summary": "salaries" }),
        )
        .await
        .ok();
        for view in ["board", "status"] {
            let view = api.get(&format!("/v1/sessions/{key}/{view}")).await.ok();
            assert!(view["text"].as_str().unwrap().contains("payroll"));
            assert_eq!(
                view.to_string().matches("salaries").count(),
                if is_shown { 2 } else { 0 },
                "{view}"
            );
        }
    }
}

#[tokio::test]
async fn a_tracked_process_is_stopped_when_its_sessions_task_ends() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    // Each lives until its stdin closes, so none outlasts the test.
    let [mut browser, mut bystander] =
        [(); 2].map(|()| Command::new("cat").stdin(Stdio::piped()).spawn().unwrap());
    let task = api
        .create(json!({ "childSessionKey": "agent:main:subagent:1" }))
        .await;
    let processes = "/v1/sessions/agent:main:subagent:1/processes";
    api.post(processes, json!({ "pid": browser.id() }))
        .await
        .ok();
    api.post(
        "/v1/sessions/agent:main:subagent:2/processes",
        json!({ "pid": bystander.id() }),
    )
    .await
    .ok();
    let proxied = api
        .request(Method::POST, processes)
        .header("x-forwarded-for", "192.0.2.7");
    Answer::to(proxied.json(&json!({ "pid": bystander.id() })))
        .await
        .problem(403, "forbidden", "loopback");
    api.post(processes, json!({ "pid": u32::MAX }))
        .await
        .problem(404, "not_found", "no process");

    api.succeed(&task, "done").await;
    let stopped = eventually("the browser to be stopped", || browser.try_wait().unwrap());
    assert_eq!(stopped.signal(), Some(Signal::SIGTERM as i32));
    assert!(bystander.wait().unwrap().success());
}
