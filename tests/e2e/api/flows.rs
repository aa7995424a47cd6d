use serde_json::json;

use super::start;
use crate::support::Home;

#[tokio::test]
async fn a_flow_advances_by_revision_and_a_stale_one_gets_the_current_flow() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let created = api
        .post(
            "/v1/flows",
            json!({ "goal": "release", "stateJson": { "built": false } }),
        )
        .await;
    assert_eq!(created.status, 201);
    let flow = format!("/v1/flows/{}", created.body["flowId"].as_str().unwrap());
    let steps = [
        ("wait", "waiting"),
        ("block", "blocked"),
        ("resume", "running"),
        ("finish", "succeeded"),
    ];
    for (revision, (action, status)) in steps.into_iter().enumerate() {
        let step = json!({ "expectedRevision": revision, "currentStep": action });
        let advanced = api
            .post(&format!("{flow}/{action}"), step.clone())
            .await
            .ok();
        assert_eq!(
            (&advanced["status"], &advanced["revision"]),
            (&json!(status), &json!(revision + 1))
        );
        let stale = api.post(&format!("{flow}/fail"), step).await.problem(
            409,
            "stale_revision",
            "read it again",
        );
        assert_eq!(stale["flow"], advanced);
        assert_eq!(
            api.get(&format!("/v1/flows?status={status}")).await.ok()["flows"][0]["goal"],
            "release"
        );
    }
    assert_eq!(
        api.get("/v1/flows?status=running").await.ok(),
        json!({ "flows": [] })
    );
    assert_eq!(
        api.get(&flow).await.ok()["stateJson"],
        json!({ "built": false })
    );
    api.post(&format!("{flow}/pause"), json!({ "expectedRevision": 4 }))
        .await
        .problem(400, "invalid", "resume");
}

#[tokio::test]
async fn cancelling_a_flow_cancels_its_tasks_and_refuses_new_ones() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let id = api
        .post("/v1/flows", json!({ "goal": "release" }))
        .await
        .body["flowId"]
        .clone();
    let task = api.create(json!({ "parentFlowId": id })).await;
    let cancelled = api
        .signal(&format!("/v1/flows/{}/cancel", id.as_str().unwrap()))
        .await
        .ok();
    assert_eq!(cancelled["status"], "cancelled");
    assert_eq!(api.get(&task).await.ok()["status"], "cancelled");
    let late = json!({ "runtime": "cli", "task": "x", "parentFlowId": id });
    api.post("/v1/tasks", late)
        .await
        .problem(409, "refused", "has ended");
}
