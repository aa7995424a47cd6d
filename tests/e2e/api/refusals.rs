//! Every error is a problem document, and changes nothing.

use reqwest::Method;
use serde_json::json;

use super::start;
use crate::support::{Answer, Home};

const KIB: usize = 1024;

#[tokio::test]
async fn a_malformed_request_is_told_what_is_wrong() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for (body, cause) in [
        ("{not json", "line 1"),
        ("", "missing field `runtime`"),
        (
            r#"{"runtime":"cli","task":"x","lable":"y"}"#,
            "unknown field `lable`",
        ),
        (r#"{"runtime":"batch","task":"x"}"#, "subagent"),
        (
            r#"{"runtime":"cli","task":"x","timeoutMs":-1}"#,
            "timeoutMs",
        ),
        (r#"{"runtime":"cli","task":" "}"#, "the task is empty"),
        (
            r#"{"runtime":"cli","task":"x","requesterOrigin":{"to":"nowhere"}}"#,
            "nowhere",
        ),
    ] {
        Answer::to(api.request(Method::POST, "/v1/tasks").body(body))
            .await
            .problem(400, "invalid", cause);
    }
    for (path, cause) in [
        ("/v1/tasks?status=done", "succeeded"),
        ("/v1/tasks?cursor=x", "not a cursor"),
        ("/v1/tasks?page=2", "unknown field `page`"),
        ("/v1/tasks/x?wait=30", "like 30s"),
        ("/v1/tasks/%FF", "UTF-8"),
        ("/v1/sessions/nobody/board", "not a session key"),
    ] {
        api.get(path).await.problem(400, "invalid", cause);
    }
    api.signal("/v1/deliveries/dismiss")
        .await
        .problem(400, "invalid", "either a list of tasks");
    api.get("/v1/tasks/missing")
        .await
        .problem(404, "not_found", "missing");
    api.signal("/v1/inbox/missing/ack")
        .await
        .problem(404, "not_found", "no event");
    api.get("/v2/tasks")
        .await
        .problem(404, "no_such_route", "/openapi.json");
    for (path, allowed) in [("/v1/tasks", "POST"), ("/healthz", "GET")] {
        let answer = Answer::to(api.request(Method::PATCH, path)).await;
        assert!(answer.headers["allow"].to_str().unwrap().contains(allowed));
        answer.problem(405, "wrong_method", "");
    }
    assert_eq!(api.get("/v1/status").await.ok()["tasks"]["total"], 0);
}

#[tokio::test]
async fn each_limit_is_taken_and_one_more_is_refused_by_name() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let (label, text) = ("x".repeat(KIB), "x".repeat(256 * KIB));
    let task = api.create(json!({ "label": label, "task": text })).await;
    let (label, text) = (label + "x", text + "x");
    for (path, body, limit) in [
        (
            "/v1/tasks".into(),
            json!({ "runtime": "cli", "task": "x", "label": label }),
            "label is over the limit of 1 KiB",
        ),
        (
            "/v1/tasks".into(),
            json!({ "runtime": "cli", "task": text }),
            "256 KiB",
        ),
        (
            format!("{task}/progress"),
            json!({ "summary": text }),
            "256 KiB",
        ),
        (
            format!("{task}/finish"),
            json!({ "status": "failed", "error": text }),
            "256 KiB",
        ),
        (
            "/v1/inbox/any/ack".into(),
            json!({ "reply": text }),
            "256 KiB",
        ),
        (
            "/v1/flows".into(),
            json!({ "goal": "x", "stateJson": text }),
            "256 KiB",
        ),
        (
            "/v1/tasks".into(),
            json!({ "runtime": "cli", "task": text.repeat(20) }),
            "1 MiB",
        ),
    ] {
        api.post(&path, body).await.problem(413, "too_large", limit);
    }
    assert_eq!(api.get(&task).await.ok()["status"], "running");
}

#[tokio::test]
async fn a_huge_request_is_refused_before_its_body_is_sent() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let request = api
        .send_head("POST /v1/tasks HTTP/1.1\r\nConnection: close\r\nContent-Length: 10000000000");
    assert_eq!(request.answer()["code"], "too_large");
}
