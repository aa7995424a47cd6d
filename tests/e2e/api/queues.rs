//! The jobs of a queue: a worker that did not make them, further attempts, progress in numbers, and a host's buttons.

use serde_json::json;
use taskbell_loopback::{Platform, Server};

use super::{holder, start};
use crate::support::{Home, on_every_platform};

on_every_platform!(a_result_has_the_hosts_link_as_a_button_or_as_text);

#[tokio::test]
async fn a_named_worker_tries_again_and_the_chat_hears_only_the_end() {
    let server = Server::start(Platform::Telegram);
    let (home, dm) = (Home::on(&server, ""), server.dm(0));
    let (_daemon, api) = start(&home);
    let [gpu, other] = ["gpu", "other"].map(|name| holder(&home, name, &["worker"]));
    let new = json!({ "status": "queued", "worker": "gpu", "notifyPolicy": "state_changes", "requesterOrigin": { "to": dm.target() } });
    let task = api.create(new).await;
    let at = |action: &str| format!("{task}/{action}");
    other
        .signal(&at("start"))
        .await
        .problem(404, "not_found", "");
    assert_eq!(gpu.get("/v1/tasks").await.ok()["tasks"][0]["worker"], "gpu");

    assert_eq!(
        gpu.post(&at("start"), json!({ "leaseMs": 60_000 }))
            .await
            .ok()["attempt"],
        1
    );
    let figures = json!({ "done": 2, "total": 8, "unit": "frames" });
    let progress = json!({ "summary": "layer 9/10", "done": 2, "total": 8, "unit": "frames" });
    assert_eq!(
        gpu.post(&at("progress"), progress).await.ok()["progress"],
        figures
    );
    server
        .wait_for_text(&dm, "25%\n2/8 frames\nlayer 9/10")
        .await;

    let requeued = gpu
        .post(&at("requeue"), json!({ "reason": "out of memory" }))
        .await
        .ok();
    assert!(
        requeued["status"] == "queued" && requeued["progress"].is_null(),
        "{requeued}"
    );
    assert!(
        server
            .wait_for_text(&dm, "try again, attempt 2")
            .await
            .text
            .contains("out of memory")
    );
    let again = gpu.signal(&at("start")).await.ok();
    assert!(
        again["attempt"] == 2 && again["progressSummary"].is_null(),
        "{again}"
    );
    gpu.succeed(&task, "8 frames").await;
    assert!(
        server
            .wait_for_message(&dm, 1)
            .await
            .text
            .contains("attempt 2")
    );
    assert_eq!(gpu.signal(&at("requeue")).await.ok()["status"], "succeeded");
    assert_eq!(server.messages(&dm).len(), 2);
}

#[tokio::test]
async fn progress_and_buttons_that_make_no_sense_are_refused_and_the_task_goes_on() {
    let home = Home::new("");
    let (_daemon, api) = start(&home);
    let task = api.create(json!({})).await;
    for (progress, cause) in [
        (json!({}), "empty"),
        (json!({ "total": 3 }), "needs done"),
        (json!({ "done": -1 }), "negative"),
    ] {
        api.post(&format!("{task}/progress"), progress)
            .await
            .problem(400, "invalid", cause);
    }
    for (button, cause) in [
        (json!({ "label": "a" }), "either a url or an action"),
        (json!({ "label": " ", "action": "a" }), "needs a label"),
        (
            json!({ "label": "a", "url": "javascript:alert(1)" }),
            "http or https",
        ),
        (
            json!({ "label": "a", "action": "x".repeat(65) }),
            "64 bytes",
        ),
        (
            json!({ "label": "Download", "action": "tb:list" }),
            "like taskbell's own",
        ),
        (
            json!({ "label": "Download", "action": "choose 12345678 1" }),
            "reads as a /tasks command",
        ),
        (
            json!({ "label": "a", "url": format!("https://example.com/{}", api.token) }),
            "tokens",
        ),
    ] {
        let finish = json!({ "status": "succeeded", "buttons": [button] });
        api.post(&format!("{task}/finish"), finish)
            .await
            .problem(400, "invalid", cause);
    }
    let id = task.trim_start_matches("/v1/tasks/");
    home.ok(&[
        "tasks", "progress", id, "--done", "0.3333", "--total", "1", "--unit", "GB",
    ]);
    assert_eq!(home.show(id)["progressSummary"], "0.33/1 GB");
    home.ok(&["tasks", "requeue", id]);
    assert_eq!(home.show(id)["status"], "queued");
}

async fn a_result_has_the_hosts_link_as_a_button_or_as_text(server: Server) {
    let home = Home::on(&server, "");
    let (_daemon, api) = start(&home);
    // Telegram refuses a button that leads to the second.
    for (number, url) in ["https://example.com/1", "http://localhost/1"]
        .into_iter()
        .enumerate()
    {
        let dm = server.dm(number as u64);
        let task = api
            .create(json!({ "requesterOrigin": { "to": dm.target() } }))
            .await;
        let buttons =
            json!([{ "label": "Open", "url": url }, { "label": "Again", "action": "again:1" }]);
        api.post(
            &format!("{task}/finish"),
            json!({ "status": "succeeded", "buttons": buttons }),
        )
        .await
        .ok();
        let seen = server.wait_for_message(&dm, 0).await;
        let actions = Vec::from_iter(seen.buttons.iter().map(|button| button.action.as_str()));
        match (server.platform(), number) {
            (Platform::Matrix, _) | (Platform::Telegram, 1) => assert!(
                seen.text.contains(&format!("Open: {url}")) && actions.is_empty(),
                "{seen:?}"
            ),
            _ => assert_eq!(actions, [url, "again:1"]),
        }
    }
}
