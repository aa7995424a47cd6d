//! Every route, with every scope.

use std::collections::{BTreeMap, BTreeSet};

use reqwest::Method;
use serde_json::json;

use super::{holder, start};
use crate::support::{Answer, Api, Home, send_checked};

/// Who may call each route besides an admin: a `w`orker, a `r`eader, the `a`gent that the path names, any `o`ther agent,
/// the `b`ot of the account that it names, or `n`obody in particular. That bot may also call what its agent may.
const ROUTES: &str = "
    GET /healthz wraon
    POST /ping/{path} wraon
    GET /openapi.json wrao
    GET /metrics r
    GET /v1/status r
    GET /v1/audit r
    GET /v1/events wrao
    POST /v1/links -
    POST /v1/chat/commands b
    PUT /v1/accounts/{channel}/{accountId} b
    DELETE /v1/accounts/{channel}/{accountId} b
    GET /v1/accounts/{channel}/{accountId}/outbox b
    POST /v1/outbox/{id}/settle b
    GET /v1/outbox/{id}/file b
    GET /v1/tasks wrao
    POST /v1/tasks wao
    POST /v1/results wao
    GET /v1/tasks/{lookup} wrao
    POST /v1/tasks/{lookup}/start wao
    POST /v1/tasks/{lookup}/requeue wao
    POST /v1/tasks/{lookup}/progress wao
    POST /v1/tasks/{lookup}/heartbeat wao
    POST /v1/tasks/{lookup}/finish wao
    POST /v1/tasks/{lookup}/cancel wao
    POST /v1/tasks/{lookup}/ack wao
    POST /v1/tasks/{lookup}/announce wao
    POST /v1/tasks/{lookup}/notify wao
    POST /v1/tasks/{lookup}/retry wao
    POST /v1/tasks/{lookup}/dismiss wao
    POST /v1/tasks/{lookup}/left-out wao
    POST /v1/tasks/{lookup}/questions wao
    GET /v1/tasks/{lookup}/files/{name} wrao
    PUT /v1/tasks/{lookup}/files/{name} wao
    POST /v1/deliveries/retry wao
    POST /v1/deliveries/dismiss wao
    GET /v1/questions/{id} wrao
    POST /v1/questions/{id}/withdraw wao
    POST /v1/questions/{id}/answer -
    GET /v1/flows wrao
    POST /v1/flows wao
    GET /v1/flows/{lookup} wrao
    POST /v1/flows/{lookup}/{action} wao
    POST /v1/flows/{lookup}/cancel wao
    GET /v1/jobs r
    GET /v1/jobs/{name} r
    PUT /v1/jobs/{name} -
    DELETE /v1/jobs/{name} -
    POST /v1/jobs/{name}/pause -
    POST /v1/jobs/{name}/resume -
    PUT /v1/sessions/{key} a
    DELETE /v1/sessions/{key} a
    POST /v1/sessions/{key}/processes -
    GET /v1/sessions/{key}/board ra
    GET /v1/sessions/{key}/status ra
    GET /v1/sessions/{key}/tasks ra
    GET /v1/sessions/{key}/tasks/{lookup} ra
    GET /v1/agents/{id}/inbox a
    POST /v1/inbox/{id}/ack ao";

#[tokio::test]
async fn each_route_in_the_openapi_document_lets_in_exactly_these_scopes() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let rows = ROUTES
        .trim()
        .lines()
        .map(|row| row.trim().rsplit_once(' ').unwrap());
    let table = BTreeMap::from_iter(rows);
    let mut described = BTreeSet::from(["GET /openapi.json".to_owned()]);
    for (path, operations) in api.get("/openapi.json").await.ok()["paths"]
        .as_object()
        .unwrap()
    {
        described.extend(
            operations
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    described.retain(|route| !route.contains("/ping/") || route.starts_with("POST"));
    assert_eq!(
        Vec::from_iter(&described),
        Vec::from_iter(table.keys().copied())
    );

    let of_the_bot = api
        .request(Method::PUT, "/v1/accounts/channel/own")
        .json(&json!({ "agent": "ops" }));
    Answer::to(of_the_bot).await.ok();
    let revoked = holder(&home, "revoked", &["admin"]);
    home.ok(&["token", "revoke", "revoked"]);
    let callers = [
        ('w', holder(&home, "w", &["worker"])),
        ('r', holder(&home, "r", &["read"])),
        ('a', holder(&home, "a", &["agent:ops"])),
        ('o', holder(&home, "o", &["agent:other"])),
        ('b', holder(&home, "b", &["bot:channel"])),
        ('n', revoked),
        (
            'n',
            Api::with_token(&home, home.read("state/ping-key").trim()),
        ),
        (
            'n',
            Api::with_token(&home, home.ok(&["web"]).split_once("code=").unwrap().1),
        ),
        ('*', holder(&home, "admin", &["admin"])),
        ('*', api),
    ];
    for (route, allowed) in table {
        let (method, path) = route.split_once(' ').unwrap();
        let path = path
            .replace("{key}", "agent%3AOps%3Amain")
            .replace("{id}", "Ops")
            .replace("{action}", "wait")
            .replace(['{', '}'], "");
        for (scope, caller) in &callers {
            let request = caller.request(method.parse().unwrap(), &path);
            let status = send_checked(request).await.status().as_u16();
            let is_its_agents = *scope == 'b' && allowed.contains('a');
            let refusal = (*scope != '*' && !allowed.contains(*scope) && !is_its_agents)
                .then_some(if *scope == 'n' { 401 } else { 403 });
            assert_eq!(
                Some(status).filter(|status| [401, 403].contains(status)),
                refusal,
                "{route} as {scope}"
            );
        }
    }
}

#[tokio::test]
async fn a_token_is_shown_once_and_kept_nowhere() {
    let home = Home::new("");
    let (daemon, api) = start(&home);
    let worker = holder(&home, "GPU-box", &["worker", "--to", "telegram:700"]);
    let task = worker
        .create(json!({ "task": format!("echo {}", worker.token) }))
        .await;
    let task = api.get(&task).await.ok();
    assert_eq!(
        (&task["task"], &task["madeBy"]),
        (&json!("echo [redacted]"), &json!("gpu-box"))
    );
    let listed = home.json(&["token", "list"]);
    assert_eq!(
        (&listed["tokens"][0]["scope"], &listed["tokens"][0]["to"]),
        (&json!("worker"), &json!(["telegram:700"]))
    );
    let log = daemon.log();
    daemon.stop();
    let ledger = String::from_utf8_lossy(&std::fs::read(home.ledger_file()).unwrap()).into_owned();
    assert!(
        [ledger, log, listed.to_string(), home.ok(&["token", "list"])]
            .iter()
            .all(|text| !text.contains(&worker.token))
    );

    for (args, code, cause) in [
        ("create gpu-box --scope read", 1, "revoke it first"),
        ("create x --scope root", 2, "worker, read, agent:ID, admin"),
        ("create x --scope agent:", 2, "is not"),
        (
            "create x --scope read --to telegram:1",
            2,
            "only a worker's",
        ),
        ("create ../x --scope read", 2, "not a name for a token"),
        ("revoke nobody", 1, "no token named nobody"),
    ] {
        home.run(&Vec::from_iter(
            ["token"].into_iter().chain(args.split(' ')),
        ))
        .assert_refused(code, cause);
    }
}

#[tokio::test]
async fn a_reader_is_not_shown_the_uuid_that_pings_a_job() {
    let home = Home::new("[jobs.old]\nuuid = \"5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278\"");
    let (_daemon, api) = start(&home);
    for (caller, is_shown) in [(holder(&home, "wall", &["read"]), false), (api, true)] {
        for path in ["/v1/jobs", "/v1/jobs/old"] {
            assert_eq!(
                caller.get(path).await.ok().to_string().contains("5bf66975"),
                is_shown
            );
        }
    }
}

#[tokio::test]
async fn an_agent_has_its_own_tasks_and_inbox_and_not_anothers() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let [ops, other] = ["ops", "other"].map(|id| holder(&home, id, &[&format!("agent:{id}")]));
    let route = json!({ "lastChannel": "telegram", "lastTo": "-100" });
    let session = "/v1/sessions/agent:other:telegram:group:-100";
    Answer::to(other.request(Method::PUT, session).json(&route))
        .await
        .ok();
    let task = api.create(json!({ "requesterSessionKey": "agent:ops:main", "via": "session", "requesterOrigin": { "to": "telegram:-100" } })).await;
    other.get(&task).await.problem(404, "not_found", "");
    assert_eq!(
        other.get(&format!("{session}/tasks")).await.ok()["tasks"],
        json!([])
    );
    let in_its_name = json!({ "runtime": "cli", "task": "x", "ownerKey": "agent:ops:main" });
    other
        .post("/v1/tasks", in_its_name)
        .await
        .problem(409, "refused", "may not use the session");

    ops.get("/v1/agents/ops/inbox").await.ok();
    ops.succeed(&task, "done").await;
    let inbox = ops.get("/v1/agents/ops/inbox?wait=30s").await.ok();
    let acknowledgement = format!(
        "/v1/inbox/{}/ack",
        inbox["events"][0]["id"].as_str().unwrap()
    );
    other
        .signal(&acknowledgement)
        .await
        .problem(404, "not_found", "");
    ops.signal(&acknowledgement).await.ok();
}
