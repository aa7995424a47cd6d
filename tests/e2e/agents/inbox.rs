//! An agent that reads its own inbox.

use serde_json::{Value, json};

use super::{SESSION, Team};
use crate::support::Api;

const INBOX: &str = "/v1/agents/main/inbox";

/// Waits on the inbox while a subagent ends, and returns the event.
fn take_event(team: &Team, api: &Api, label: &str) -> Value {
    let reading = api.start_poll(&format!("{INBOX}?wait=55s"));
    team.finish_subagent(label, "raw notes");
    reading.answer()["events"][0].clone()
}

fn ack(event: &Value) -> String {
    format!("/v1/inbox/{}/ack", event["id"].as_str().unwrap())
}

fn task_id(event: &Value) -> &str {
    event["task"]["taskId"].as_str().unwrap()
}

#[tokio::test]
async fn the_agents_reply_is_posted_once_in_place_of_the_notice() {
    let team = Team::new("");
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    let event = take_event(&team, &api, "survey");
    assert_eq!(
        (&event["sessionKey"], &event["task"]["terminalSummary"]),
        (&json!(SESSION), &json!("raw notes"))
    );
    assert!(event["text"].as_str().unwrap().contains("survey"));
    assert_eq!(
        team.home.show(task_id(&event))["deliveryStatus"],
        "session_queued"
    );
    assert_eq!(
        api.get(INBOX).await.ok()["events"],
        json!([]),
        "a read hides the event from others"
    );

    let say = async |reply| api.post(&ack(&event), json!({ "reply": reply })).await;
    for _ in 0..2 {
        say("Here is the answer.").await.ok();
    }
    say("Something else.")
        .await
        .problem(409, "refused", "not posted");
    team.home
        .wait_until(task_id(&event), "deliveryStatus", "delivered");
    assert_eq!(team.texts(), ["Here is the answer."]);
}

#[tokio::test]
async fn an_unanswered_hand_off_gets_one_status_notice_and_a_late_reply_still_posts() {
    let team = Team::new("[delivery]\nhandoff_deadline = \"500ms\"");
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    let event = take_event(&team, &api, "survey");
    let notice = team.server.wait_for_message(&team.thread, 0).await.text;
    assert!(
        notice.contains("survey") && !notice.contains("raw notes"),
        "{notice}"
    );
    api.post(&ack(&event), json!({ "reply": "Sorry, I was slow." }))
        .await
        .ok();
    team.server.wait_for_text(&team.thread, "Sorry").await;
    assert_eq!(team.texts(), [&notice, "Sorry, I was slow."]);
}

#[tokio::test]
async fn an_event_that_was_read_but_not_acknowledged_comes_again_after_a_restart() {
    let team = Team::new("");
    let daemon = team.home.serve();
    let event = take_event(&team, &Api::of(&team.home), "survey");
    drop(daemon);
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    assert_eq!(
        api.get(&format!("{INBOX}?wait=55s")).await.ok()["events"][0]["id"],
        event["id"]
    );
}

#[tokio::test]
async fn an_acknowledgement_without_a_reply_ends_the_matter() {
    let team = Team::new("[delivery]\nhandoff_deadline = \"5s\"");
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    let silenced = take_event(&team, &api, "silenced");
    api.signal(&ack(&silenced)).await.ok();
    assert_eq!(
        team.home.show(task_id(&silenced))["deliveryStatus"],
        "delivered"
    );

    // Once a later task's fallback has gone, the first one's deadline has passed too.
    let ignored = take_event(&team, &api, "ignored");
    team.home
        .wait_until(task_id(&ignored), "deliveryStatus", "delivered");
    assert!(
        matches!(&team.texts()[..], [only] if only.contains("ignored")),
        "{:?}",
        team.texts()
    );
    assert_eq!(api.get("/v1/audit").await.ok()["count"], 0);
}

#[tokio::test]
async fn a_task_that_gathers_is_one_event_with_its_children() {
    let team = Team::new("");
    let (_daemon, api) = (team.home.serve(), Api::of(&team.home));
    let new = json!({ "runtime": "subagent", "requesterSessionKey": SESSION, "via": "session", "gather": true });
    let parent = api.create(new).await;
    let id = parent.trim_start_matches("/v1/tasks/");
    let child = api
        .create(json!({ "label": "source", "parentTaskId": id }))
        .await;
    api.succeed(&parent, "started it").await;
    let failed = json!({ "status": "failed", "error": "no data" });
    api.post(&format!("{child}/finish"), failed).await.ok();
    let events = api.get(&format!("{INBOX}?wait=55s")).await.ok()["events"].clone();
    assert_eq!(events.as_array().unwrap().len(), 1);
    let (task, results) = (&events[0]["task"], &events[0]["results"]);
    assert_eq!(
        (task_id(&events[0]), &task["terminalOutcome"]),
        (id, &json!("blocked"))
    );
    assert_eq!(results[0]["error"], "no data");
}
