use serde_json::{Value, json};
use taskbell_loopback::{Fault, Platform, Server};

use super::start;
use crate::support::Home;

fn id_in(path: &str) -> &str {
    path.trim_start_matches("/v1/tasks/")
}

#[tokio::test]
async fn a_task_goes_from_queued_to_a_notice_in_its_chat() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let (_daemon, api) = start(&home);
    let task = api
        .create(json!({ "status": "queued", "notifyPolicy": "silent", "requesterOrigin": { "to": dm.target() } }))
        .await;
    assert_eq!(
        api.signal(&format!("{task}/heartbeat")).await.ok()["status"],
        "queued"
    );
    assert_eq!(
        api.signal(&format!("{task}/start")).await.ok()["status"],
        "running"
    );
    let progressed = api
        .post(&format!("{task}/progress"), json!({ "summary": "halfway" }))
        .await
        .ok();
    assert_eq!(progressed["progressSummary"], "halfway");
    let loud = api
        .post(&format!("{task}/notify"), json!({ "policy": "done_only" }))
        .await
        .ok();
    assert_eq!(loud["notifyPolicy"], "done_only");
    assert_eq!(api.succeed(&task, "all there").await["status"], "succeeded");

    let seen = server.wait_for_text(&dm, "all there").await;
    let shown = home.wait_until(id_in(&task), "deliveryStatus", "delivered");
    assert_eq!(shown["deliveries"][0]["messageId"], seen.id);
    assert_eq!(api.get(&task).await.ok(), shown);
    api.signal(&format!("{task}/cancel"))
        .await
        .problem(409, "refused", "already ended");
}

#[tokio::test]
async fn creating_or_recording_the_same_run_again_returns_the_same_task() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let new = json!({ "runtime": "cron", "task": "backup", "runId": "monday" });
    let answers =
        futures_util::future::join_all((0..8).map(|_| api.post("/v1/tasks", new.clone()))).await;
    let mut statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [200, 200, 200, 200, 200, 200, 200, 201]);
    assert!(answers.iter().all(|answer| answer.body == answers[0].body));

    let ended = json!({ "task": { "runtime": "cron", "task": "backup", "runId": "tuesday" }, "finish": { "status": "failed" } });
    let first = api.post("/v1/results", ended.clone()).await.ok();
    assert_eq!(first["status"], "failed");
    assert_eq!(api.post("/v1/results", ended).await.ok(), first);
    assert_eq!(api.get("/v1/status").await.ok()["tasks"]["total"], 2);
}

#[tokio::test]
async fn pages_hold_each_task_once_while_more_are_created() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for number in 0..7 {
        api.create(json!({ "task": number.to_string(), "sourceId": "a job" }))
            .await;
        api.create(json!({ "task": "of no job" })).await;
    }
    let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor {
        let page = api
            .get(&format!("/v1/tasks?job=a+job&status=running&limit=3{from}"))
            .await
            .ok();
        pages.push(
            page["tasks"]
                .as_array()
                .unwrap()
                .iter()
                .map(|task| task["task"].clone())
                .collect::<Value>(),
        );
        cursor = page["nextCursor"]
            .as_str()
            .map(|next| format!("&cursor={next}"));
        api.create(json!({ "task": "newer", "sourceId": "a job" }))
            .await;
    }
    assert_eq!(
        json!(pages),
        json!([["6", "5", "4"], ["3", "2", "1"], ["0"]])
    );
}

#[tokio::test]
async fn a_wait_ends_with_the_task_or_else_with_its_time() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let task = api
        .create(json!({ "childSessionKey": "agent:main:subagent:1" }))
        .await;
    assert_eq!(
        api.get(&format!("{task}?wait=50ms")).await.ok()["status"],
        "running"
    );
    let waiting = api.start_poll("/v1/tasks/agent:main:subagent:1?wait=50s");
    let cancelled = api.signal(&format!("{task}/cancel")).await.ok();
    assert_eq!(
        (&cancelled["status"], &cancelled["stops"][0]["stopped"]),
        (&json!("cancelled"), &json!(false))
    );
    assert_eq!(waiting.answer()["status"], "cancelled");
}

#[tokio::test]
async fn an_ambiguous_lookup_lists_its_candidates_and_changes_nothing() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for id in ["twin-a", "twin-b"] {
        api.create(json!({ "taskId": id })).await;
    }
    let problem = api
        .signal("/v1/tasks/twin/cancel")
        .await
        .problem(409, "ambiguous", "twin-b");
    assert_eq!(problem["candidates"], json!(["twin-a", "twin-b"]));
    assert_eq!(api.get("/v1/status").await.ok()["tasks"]["active"], 2);
}

#[tokio::test]
async fn held_notices_are_audited_and_can_be_redirected_or_dismissed() {
    let server = Server::start(Platform::Telegram);
    let (home, gone, other) = (Home::on(&server, ""), server.dm(1), server.dm(0));
    server.inject(Fault::ChatNotFound.always().in_chat(&gone));
    let (_daemon, api) = start(&home);
    for id in ["a", "b", "c", "d"] {
        let task = api
            .create(json!({ "taskId": id, "requesterOrigin": { "to": gone.target() } }))
            .await;
        api.succeed(&task, &format!("result {id}")).await;
        home.wait_until(id, "deliveryStatus", "failed");
    }
    assert_eq!(
        api.get("/v1/audit?code=delivery_failed").await.ok()["filteredCount"],
        4
    );

    let redirect = json!({ "to": other.target() });
    api.post("/v1/tasks/a/retry", redirect.clone()).await.ok();
    server.wait_for_text(&other, "result a").await;
    api.post(
        "/v1/deliveries/retry",
        json!({ "tasks": ["b"], "redirect": redirect }),
    )
    .await
    .ok();
    server.wait_for_text(&other, "result b").await;
    assert_eq!(
        api.signal("/v1/tasks/c/dismiss").await.ok()["deliveryStatus"],
        "dismissed"
    );
    let rest = api
        .post("/v1/deliveries/dismiss", json!({ "all": true }))
        .await
        .ok();
    assert_eq!(
        (&rest["tasks"][0]["taskId"], &rest["tasks"][1]),
        (&json!("d"), &Value::Null)
    );
    assert_eq!(api.get("/v1/audit").await.ok()["count"], 0);
}

#[tokio::test]
async fn a_worker_that_vanishes_is_lost_and_its_progress_is_not_called_a_result() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(
        &server,
        "[tasks]\nlost_grace = \"200ms\"\nsweep_interval = \"100ms\"",
    );
    let (dm, (_daemon, api)) = (server.dm(0), start(&home));
    let task = api
        .create(json!({ "leaseMs": 3000, "requesterOrigin": { "to": dm.target() } }))
        .await;
    api.post(
        &format!("{task}/progress"),
        json!({ "summary": "50 of 100" }),
    )
    .await
    .ok();
    let notice = server.wait_for_message(&dm, 0).await.text;
    assert!(notice.contains("Last progress: 50 of 100"), "{notice}");
    let lost = api.get(&task).await.ok();
    assert_eq!(
        (&lost["status"], &lost["terminalSummary"]),
        (&json!("lost"), &Value::Null)
    );
}

#[tokio::test]
async fn a_lease_can_be_given_at_the_start() {
    let home = Home::new("[tasks]\nlost_grace = \"200ms\"\nsweep_interval = \"100ms\"");
    let (_daemon, api) = start(&home);
    let task = api.create(json!({ "status": "queued" })).await;
    let lease = json!({ "leaseMs": 1000 });
    api.post(&format!("{task}/start"), lease).await.ok();
    home.wait_until(id_in(&task), "status", "lost");
}
