//! A worker's token reaches its own tasks, by every way that there is to name one.

use reqwest::Method;
use serde_json::{Value, json};
use taskbell_loopback::{Fault, Platform, Server};

use super::{holder, start, worker_of};
use crate::support::{Answer, Events, Home, eventually};

const CHILD: &str = "agent:main:subagent:7";

fn new_task(field: &str, value: impl Into<Value>) -> Value {
    json!({ "runtime": "subagent", "task": "mine", "sourceId": "own", field: value.into() })
}

#[tokio::test]
async fn a_worker_cannot_reach_anothers_task() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "");
    let (_daemon, admin) = start(&home);
    let [owner, worker] = ["owner", "worker"].map(|name| holder(&home, name, &["worker"]));
    let mut events = Events::of(&worker, Some(0)).await;
    let flow = owner
        .post(
            "/v1/flows",
            json!({ "goal": "theirs", "ownerKey": "agent:main:main" }),
        )
        .await
        .body;
    let flow = flow["flowId"].as_str().unwrap();
    let theirs = json!({ "task": "theirs", "runId": "run-1", "sourceId": "nightly", "ownerKey": "agent:main:main", "parentFlowId": flow,
        "childSessionKey": CHILD, "requesterOrigin": { "to": server.dm(0).target() } });
    let path = owner.create(theirs).await;
    let id = path.rsplit('/').next().unwrap();
    let question = owner
        .post(&format!("{path}/questions"), json!({ "text": "Go?" }))
        .await
        .body;
    Answer::to(
        owner
            .request(Method::PUT, &format!("{path}/files/a.txt"))
            .body("a"),
    )
    .await
    .ok();
    let before = admin.get(&path).await.ok();

    for lookup in [id, &id[..8], "run-1", "nightly", CHILD, "agent:main:main"] {
        owner.get(&format!("/v1/tasks/{lookup}")).await.ok();
        for path in [
            "tasks/@",
            "tasks/@/files/a.txt",
            "tasks?parentTaskId=@",
            "questions/@",
            "events?task=@",
        ] {
            worker
                .get(&format!("/v1/{}", path.replace('@', lookup)))
                .await
                .problem(404, "not_found", "");
        }
        for (action, body) in [
            ("start", json!({})),
            ("heartbeat", json!({})),
            ("cancel", json!({})),
            ("retry", json!({})),
            ("dismiss", json!({})),
            ("progress", json!({ "summary": "x" })),
            ("finish", json!({ "status": "failed" })),
            ("notify", json!({ "policy": "silent" })),
            ("left-out", json!({ "files": [] })),
            ("questions", json!({ "text": "x" })),
        ] {
            worker
                .post(&format!("/v1/tasks/{lookup}/{action}"), body)
                .await
                .problem(404, "not_found", "");
        }
        worker
            .post("/v1/tasks", new_task("parentTaskId", lookup))
            .await
            .problem(404, "not_found", "");
    }
    let question = format!("/v1/questions/{}", question["questionId"].as_str().unwrap());
    for refused in [
        worker.get(&question).await,
        worker.signal(&format!("{question}/withdraw")).await,
        Answer::to(
            worker
                .request(Method::PUT, &format!("{path}/files/b.txt"))
                .body("b"),
        )
        .await,
        worker.get(&format!("/v1/flows/{flow}")).await,
        worker.get("/v1/flows/agent:main:main").await,
        worker.signal(&format!("/v1/flows/{flow}/cancel")).await,
        worker
            .post(
                &format!("/v1/flows/{flow}/finish"),
                json!({ "expectedRevision": 0 }),
            )
            .await,
        worker
            .post("/v1/tasks", new_task("parentFlowId", flow))
            .await,
    ] {
        refused.problem(404, "not_found", "");
    }
    for list in [
        "tasks",
        "tasks?job=nightly",
        "tasks?sessionKey=agent:main:main",
        "flows",
    ] {
        assert!(
            !worker
                .get(&format!("/v1/{list}"))
                .await
                .ok()
                .to_string()
                .contains("theirs"),
            "{list}"
        );
    }
    for (field, value) in [
        ("taskId", id),
        ("childSessionKey", CHILD),
        ("childSessionKey", "agent:ops:main"),
    ] {
        worker
            .post("/v1/tasks", new_task(field, value))
            .await
            .problem(409, "refused", "");
    }

    // The same run id makes a task of its own, and a session adopts none across tokens.
    let mine = json!({ "task": "mine", "runId": "run-1", "ownerKey": "agent:main:main", "requesterSessionKey": CHILD });
    assert_eq!(
        worker.get(&worker.create(mine).await).await.ok()["parentTaskId"],
        Value::Null
    );
    assert_eq!(events.said().await, "created mine");
    let after = owner.get("/v1/tasks/run-1").await.ok();
    for field in [
        "taskId",
        "status",
        "lastEventAt",
        "waitingOn",
        "files",
        "children",
        "notifyPolicy",
    ] {
        assert_eq!(after[field], before[field], "{field}");
    }
    let admins = admin.create(json!({ "runId": "run-1" })).await;
    assert!(
        admins.ends_with(
            admin.get("/v1/tasks/run-1").await.ok()["taskId"]
                .as_str()
                .unwrap()
        )
    );
}

#[tokio::test]
async fn a_worker_that_is_held_to_a_chat_reports_there_and_nowhere_else() {
    let server = Server::start(Platform::Telegram);
    let (group, elsewhere) = (server.group(0), server.dm(0).target());
    let home = Home::on(&server, "");
    let (_daemon, admin) = start(&home);
    let worker = holder(&home, "gpu", &["worker", "--to", &group.target()]);
    let session = admin
        .get(
            &admin
                .create(json!({ "requesterOrigin": { "to": elsewhere } }))
                .await,
        )
        .await
        .ok()["ownerKey"]
        .clone();
    for (field, value) in [
        ("requesterOrigin", json!({ "to": elsewhere })),
        ("requesterSessionKey", session.clone()),
        ("ownerKey", session),
        ("expectation", json!({ "to": elsewhere })),
    ] {
        worker
            .post("/v1/tasks", new_task(field, value))
            .await
            .problem(409, "refused", "the token gpu may");
    }
    let flow = json!({ "goal": "x", "requesterOrigin": { "to": elsewhere } });
    worker
        .post("/v1/flows", flow)
        .await
        .problem(409, "refused", "may report only to");

    let thread = server.thread(&group, 0);
    worker
        .succeed(
            &worker
                .create(json!({ "requesterOrigin": { "to": thread.target() } }))
                .await,
            "in a thread",
        )
        .await;
    server.wait_for_text(&thread, "in a thread").await;
    server.inject(Fault::ChatNotFound.always());
    let task = worker.create(json!({})).await;
    worker.succeed(&task, "by default").await;
    let held = home.wait_until(task.rsplit('/').next().unwrap(), "deliveryStatus", "failed");
    assert_eq!(held["deliveries"][0]["target"], group.target());
    worker
        .post(&format!("{task}/retry"), json!({ "to": elsewhere }))
        .await
        .problem(409, "refused", "may report only to");
    let stranger = holder(&home, "stranger", &["worker"]);
    assert_eq!(
        stranger
            .post("/v1/deliveries/dismiss", json!({ "all": true }))
            .await
            .ok()["tasks"],
        json!([])
    );
}

#[tokio::test]
async fn run_works_with_a_workers_token_and_hears_of_a_cancel_by_the_stream() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let _daemon = home.serve();
    let (worker, relay) = worker_of(&home, "");
    std::fs::write(
        worker.path("token"),
        holder(&home, "gpu", &["worker", "--to", &dm.target()]).token,
    )
    .unwrap();
    worker.ok(&["run", "--", "sh", "-c", "echo trained"]);
    server.wait_for_text(&dm, "trained").await;
    worker
        .run(&["run", "--to", &server.dm(1).target(), "--", "true"])
        .assert_refused(1, "may report only to");
    worker.run(&["status"]).assert_refused(1, "scope worker");
    assert!(worker.ok(&["doctor"]).contains("takes the token"));

    home.ok(&["jobs", "expect", "theirs", "1d"]);
    let ran = worker.run(&["run", "--job", "theirs", "--expect", "1h", "--", "false"]);
    assert!(
        ran.code == Some(1) && ran.stderr.matches("counts for no job").count() == 1,
        "{ran:?}"
    );
    assert_eq!(home.json(&["jobs", "show", "theirs"])["state"], "new");
    let task = home.newest_task();
    assert!(
        task["label"] == "theirs" && task["status"] == "failed",
        "{task}"
    );

    home.ok(&["jobs", "expect", "theirs", "1d", "--worker", "gpu"]);
    let ran = worker.run(&["run", "--job", "theirs", "--expect", "1h", "--", "true"]);
    assert!(
        ran.code == Some(0) && ran.stderr.matches("its schedule is not set").count() == 1,
        "{ran:?}"
    );
    assert_eq!(home.show("theirs")["status"], "succeeded");

    let mut running = worker
        .command(&["run", "--label", "long", "--", "sleep", "600"])
        .spawn()
        .unwrap();
    eventually("the stream", || {
        relay
            .sent()
            .contains("GET /v1/events?after=0&task=")
            .then_some(())
    });
    let id = home.json(&["tasks", "list", "--status", "running"])["tasks"][0]["taskId"].clone();
    home.ok(&["tasks", "cancel", id.as_str().unwrap()]);
    assert!(!running.wait().unwrap().success());
}
