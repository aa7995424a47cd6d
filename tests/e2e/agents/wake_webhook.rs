//! An agent behind a webhook.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use serde_json::{Value, json};

use super::Team;
use super::hook::{Hook, SECRET};
use crate::support::Api;

#[test]
fn a_wake_is_signed_and_a_reply_in_its_answer_is_posted() {
    let hook = Hook::open();
    let team = Team::new(&hook.config(SECRET));
    let _daemon = team.home.serve();
    let id = team.finish_subagent("survey", "raw notes");
    let wake = hook.next();
    let event: Value = serde_json::from_str(&wake.body).unwrap();
    assert_eq!(
        (&event["id"], &event["task"]["taskId"]),
        (&json!(wake.headers["webhook-id"]), &json!(id))
    );

    let signed = format!(
        "{}.{}.{}",
        wake.headers["webhook-id"], wake.headers["webhook-timestamp"], wake.body
    );
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"signing-key-of-the-tests")
        .unwrap()
        .chain_update(signed);
    assert_eq!(
        wake.headers["webhook-signature"],
        format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
    );

    wake.answer("200 OK", r#"{"reply": "In my own words."}"#);
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(team.texts(), ["In my own words."]);
}

#[test]
fn a_reply_that_was_cut_inside_an_emoji_is_posted() {
    let hook = Hook::open();
    let team = Team::new(&hook.config(SECRET));
    let _daemon = team.home.serve();
    let id = team.finish_subagent("survey", "raw notes");
    hook.next().answer("200 OK", r#"{"reply": "Done \ud83d"}"#);
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(team.texts(), ["Done \u{fffd}"]);
}

#[tokio::test]
async fn the_same_event_comes_at_each_heartbeat_until_it_is_acknowledged() {
    let hook = Hook::open();
    let team = Team::new(&hook.config(SECRET));
    let daemon = team.home.serve();
    let id = team.finish_subagent("survey", "raw notes");
    let mut wake = hook.next();
    let event = wake.headers["webhook-id"].clone();
    for (status, body) in [
        ("500 Broken", r#"{"reply": "An error page."}"#),
        ("307 Moved\r\nLocation: /elsewhere", ""),
        ("202 Accepted", ""),
        ("200 OK", r#"{"ok": true}"#),
    ] {
        wake.answer(status, body);
        wake = hook.next();
        assert_eq!(
            (wake.path.as_str(), &wake.headers["webhook-id"]),
            ("/wake", &event)
        );
    }
    assert_eq!(team.home.show(&id)["deliveryStatus"], "session_queued");
    wake.answer("204 No Content", "");
    Api::of(&team.home)
        .post(
            &format!("/v1/inbox/{event}/ack"),
            json!({ "reply": "At last." }),
        )
        .await
        .ok();
    team.home.wait_until(&id, "deliveryStatus", "delivered");
    assert_eq!(team.texts(), ["At last."]);
    assert!(daemon.log().contains("its webhook answered 500") && !daemon.log().contains(SECRET));
}

#[test]
fn a_wake_that_the_daemon_died_in_comes_again_after_a_restart() {
    let hook = Hook::open();
    let team = Team::new(&hook.config(SECRET));
    let daemon = team.home.serve();
    team.finish_subagent("survey", "raw notes");
    let unanswered = hook.next();
    drop(daemon);
    let _daemon = team.home.serve();
    assert_eq!(
        hook.next().headers["webhook-id"],
        unanswered.headers["webhook-id"]
    );
}

#[tokio::test]
async fn with_an_unusable_secret_the_daemon_says_so_and_tells_the_thread_itself() {
    let hook = Hook::open();
    let team = Team::new(&hook.config("not base64!"));
    let daemon = team.home.serve();
    assert!(
        daemon
            .log()
            .contains("agent main cannot be woken: its secret")
            && !daemon.log().contains("not base64!")
    );
    team.finish_subagent("survey", "raw notes");
    team.server.wait_for_text(&team.thread, "survey").await;
}
