//! The servers notice a careless bot. If they did not, the other tests would prove nothing.

use serde_json::{Value, json};
use taskbell_core::message::Message;
use taskbell_loopback::{Fault, Platform, Server};

use crate::rig::Rig;

/// Posts `body` to a group, without an adapter, and says whether a message appeared.
async fn posts(server: &Server, mut body: Value) -> bool {
    let (root, token, before) = (
        server.api_url(),
        server.bot(0).token,
        server.message_count(),
    );
    let target = server.group(0).target();
    let id = target.rsplit(':').next().unwrap();
    let (url, scheme) = match server.platform() {
        Platform::Telegram => (format!("{root}bot{token}/sendMessage"), ""),
        Platform::Discord => (format!("{root}api/v10/channels/{id}/messages"), "Bot"),
        Platform::Slack => (format!("{root}/chat.postMessage"), "Bearer"),
        Platform::Matrix => unreachable!("a homeserver takes any content"),
    };
    body["chat_id"] = id.into();
    body["channel"] = id.into();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client
        .post(url)
        .header("Authorization", format!("{scheme} {token}"))
        .json(&body)
        .send()
        .await
        .unwrap();
    server.message_count() > before
}

async fn assert_strict(platform: Platform, careless: Value, shown: &str, refused: &[Value]) {
    let server = Server::start(platform);
    assert!(posts(&server, careless).await);
    let seen = server.all_messages().remove(0);
    assert_eq!(
        (seen.text.as_str(), seen.pings, seen.unfurls),
        (shown, true, true)
    );
    for body in refused {
        assert!(!posts(&server, body.clone()).await, "{body}");
    }
}

#[tokio::test]
async fn telegram_is_strict() {
    let html = |text: &str| json!({ "text": text, "parse_mode": "HTML" });
    let keyboard =
        json!({ "inline_keyboard": [[{ "text": "Stop", "callback_data": "ż".repeat(33) }]] });
    let refused = [
        html("a < b"),
        html("<b>open"),
        html("<div>x</div>"),
        html(" "),
        html(&"x".repeat(4097)),
        json!({ "text": "x", "message_thread_id": 1 }),
        json!({ "text": "x", "reply_markup": keyboard }),
    ];
    assert_strict(
        Platform::Telegram,
        html("<b>@ada</b> https://a.example"),
        "@ada https://a.example",
        &refused,
    )
    .await;
}

#[tokio::test]
async fn discord_is_strict() {
    let row = |ids: &[&str]| {
        let buttons: Vec<_> = ids
            .iter()
            .map(|id| json!({ "type": 2, "label": "Stop", "custom_id": id }))
            .collect();
        json!({ "content": "x", "components": [{ "type": 1, "components": buttons }] })
    };
    let refused = [
        json!({ "content": "" }),
        json!({ "content": "x".repeat(2001) }),
        json!({ "content": "x", "nonce": "n".repeat(26) }),
        row(&["a", "a"]),
        row(&["a", "b", "c", "d", "e", "f"]),
        row(&[&"a".repeat(101)]),
    ];
    let careless = json!({ "content": "# *@everyone* https://a.example" });
    assert_strict(
        Platform::Discord,
        careless,
        "@everyone https://a.example",
        &refused,
    )
    .await;
}

#[tokio::test]
async fn slack_is_strict() {
    let section =
        |text: &str| json!({ "type": "section", "text": { "type": "plain_text", "text": text } });
    let refused = [
        json!({}),
        json!({ "blocks": [section("")] }),
        json!({ "blocks": [section(&"x".repeat(3001))] }),
        json!({ "blocks": vec![section("x"); 51] }),
        json!({ "blocks": [{ "type": "actions", "elements": [] }] }),
    ];
    let careless = json!({ "text": "*<!channel>* https://a.example" });
    assert_strict(
        Platform::Slack,
        careless,
        "!channel https://a.example",
        &refused,
    )
    .await;
}

#[tokio::test]
async fn random_faults_follow_their_seed_and_their_chat() {
    let mut runs = Vec::new();
    for _ in 0..2 {
        let rig = Rig::new(Platform::Telegram);
        let (sick, healthy, message) = (
            rig.server.group(0),
            rig.server.group(1),
            Message::plain("done"),
        );
        rig.server
            .inject(Fault::Unavailable.at_random(0.5, 7).in_chat(&sick));
        let mut outcomes = Vec::new();
        for _ in 0..20 {
            outcomes.push(
                rig.send(&rig.server.thread(&sick, 0), &message)
                    .await
                    .is_ok(),
            );
            rig.send(&healthy, &message).await.unwrap();
        }
        runs.push(outcomes);
    }
    assert_eq!(runs[0], runs[1]);
    assert!(runs[0].contains(&true) && runs[0].contains(&false));
}
