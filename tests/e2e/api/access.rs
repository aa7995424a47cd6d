//! Where the API listens, who may use it, and how it describes itself.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::json;

use super::{holder, start};
use crate::support::{Answer, Api, Daemon, Home};

/// The routes in the manual's tables, each written like `` `POST /v1/tasks` ``.
fn documented_routes() -> BTreeSet<(String, String)> {
    let rows = include_str!("../../../docs/http-api.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `"));
    let routes = rows.filter_map(|row| row.split(['`', '?']).next()?.split_once(" /"));
    routes
        .map(|(method, path)| (method.to_owned(), format!("/{path}")))
        .collect()
}

#[tokio::test]
async fn the_openapi_document_and_the_manual_list_the_same_routes_and_each_needs_the_token() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let document = api.get("/openapi.json").await.ok();
    let mut described = BTreeSet::from([("GET".to_owned(), "/openapi.json".to_owned())]);
    for (path, operations) in document["paths"].as_object().unwrap() {
        described.extend(
            operations
                .as_object()
                .unwrap()
                .keys()
                .map(|method| (method.to_uppercase(), path.clone())),
        );
    }
    // The manual has one row for a ping, whatever its method.
    described.retain(|(method, path)| path != "/ping/{path}" || method == "POST");
    assert_eq!(described, documented_routes());

    for (method, path) in described
        .iter()
        .filter(|(_, path)| !["/healthz", "/ping/{path}"].contains(&path.as_str()))
    {
        let (method, path) = (
            Method::from_bytes(method.as_bytes()).unwrap(),
            path.replace(['{', '}'], ""),
        );
        let refused = Answer::to(api.anonymous(method.clone(), &path)).await;
        assert_eq!(refused.headers["www-authenticate"], "Bearer", "{path}");
        refused.problem(401, "unauthorized", "Bearer");
        if path == "/v1/events" {
            let endless = api.request(method, &path).send().await.unwrap();
            assert_eq!(endless.status(), 200);
            continue;
        }
        let answer = Answer::to(api.request(method, &path)).await;
        assert!(
            answer.status != 405 && answer.body["code"] != "no_such_route",
            "{path}: {answer:?}"
        );
    }
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(
            document.pointer(pointer).is_some(),
            "{pointer} is not defined"
        );
    }
}

#[tokio::test]
async fn a_wrong_address_or_method_is_explained_only_to_one_who_has_a_token() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    for (method, path, status) in [
        (Method::GET, "/v2/tasks", 404),
        (Method::PATCH, "/v1/tasks", 405),
        (Method::POST, "/openapi.json", 405),
    ] {
        let refused = Answer::to(api.anonymous(method.clone(), path)).await;
        refused.problem(401, "unauthorized", "Bearer");
        assert_eq!(Answer::to(api.request(method, path)).await.status, status);
    }
    let agent = holder(&home, "agent", &["agent:ops"]);
    let of_another = agent.request(Method::PATCH, "/v1/agents/other/inbox");
    assert_eq!(Answer::to(of_another).await.status, 405);
}

#[tokio::test]
async fn only_the_whole_token_is_taken_and_the_health_check_needs_none() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let token = &api.token;
    for wrong in [
        format!("Bearer {token}x"),
        format!("Bearer {}", &token[..20]),
        format!("Basic {token}"),
        "Bearer".into(),
    ] {
        let request = api
            .anonymous(Method::POST, "/v1/tasks")
            .header("authorization", wrong);
        Answer::to(request.json(&json!({ "runtime": "cli", "task": "x" })))
            .await
            .problem(401, "unauthorized", "");
    }
    let any_case = api
        .anonymous(Method::GET, "/v1/status")
        .header("authorization", format!("bearer {token}"));
    assert_eq!(Answer::to(any_case).await.ok()["tasks"]["total"], 0);
    assert_eq!(
        Answer::to(api.anonymous(Method::GET, "/healthz"))
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn the_generated_token_is_private_lasts_and_enters_no_log_or_record() {
    let home = Home::new("");
    let (daemon, api) = start(&home);
    assert_eq!(
        home.path("state/api-token")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    let leak = format!("saw {} there", api.token);
    assert_eq!(
        api.get(&api.create(json!({ "task": leak })).await)
            .await
            .ok()["task"],
        "saw [redacted] there"
    );
    assert_eq!(
        home.show(&home.create(&leak, &[]))["task"],
        "saw [redacted] there"
    );
    assert!(!daemon.log().contains(&api.token));
    daemon.stop();
    assert!(!home.path("state/api-url").exists());
    assert_eq!(start(&home).1.token, api.token);
}

#[tokio::test]
async fn a_token_in_the_environment_replaces_the_generated_one() {
    let home = Home::new("");
    let generated = start(&home).1.token;
    let mut serve = home.command(&["serve"]);
    serve.env("TASKBELL_API_TOKEN", "chosen-by-the-operator");
    let _daemon = Daemon::start(serve);
    Api::with_token(&home, "chosen-by-the-operator")
        .get("/v1/status")
        .await
        .ok();
    Api::with_token(&home, &generated)
        .get("/v1/status")
        .await
        .problem(401, "unauthorized", "");
}

#[test]
fn a_taken_default_port_is_a_warning() {
    // If this fails, the port is taken already, which does as well.
    let _taken = TcpListener::bind("127.0.0.1:7465");
    let home = Home::new("[server]");
    let daemon = home.serve();
    assert!(
        daemon.log().contains("127.0.0.1:7465 is taken"),
        "{}",
        daemon.log()
    );
    assert!(!home.path("state/api-url").exists());
    daemon.stop();
}

#[test]
fn a_configured_address_that_cannot_be_had_is_an_error() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let home = Home::new(&format!("[server]\nlisten = \"{address}\""));
    home.run(&["serve"])
        .assert_refused(1, &format!("cannot listen on {address}"));
    Home::new("[server]\nlisten = 7465")
        .run(&["serve"])
        .assert_refused(1, "line 2: listen takes an IP address");
}

#[tokio::test]
async fn shutdown_answers_long_polls_and_does_not_wait_for_a_stalled_client() {
    let home = Home::new("");
    let (daemon, api) = start(&home);
    let task = api.create(json!({})).await;
    let _stalled = api.send_head("POST /v1/tasks HTTP/1.1\r\nContent-Length: 100");
    let polls = [
        format!("{task}?wait=1h"),
        "/v1/agents/main/inbox?wait=1h".into(),
    ]
    .map(|path| api.start_poll(&path));
    daemon.stop();
    let [task, inbox] = polls.map(|poll| poll.answer());
    assert_eq!(
        (&task["status"], inbox),
        (&json!("running"), json!({ "events": [] }))
    );
}
