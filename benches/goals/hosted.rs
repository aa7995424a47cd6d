//! From the call that finishes a task to the message in its host's hands.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::goal;
use crate::samples::Samples;
use crate::support::{Answer, Api, Home};

const ACCOUNT: &str = "/v1/accounts/irc/default";
/// Just inside an account's pace, so that no wait for it is measured.
const GAP: Duration = Duration::from_millis(40);

pub async fn measure() {
    let home = Home::new("");
    let (_daemon, api) = (crate::serve(&home), Api::of(&home));
    Answer::to(api.request(reqwest::Method::PUT, ACCOUNT))
        .await
        .ok();
    let (mut notices, outbox) = (Samples::default(), format!("{ACCOUNT}/outbox?wait=30s"));
    for chat in 0..200 {
        let origin = json!({ "channel": "irc", "to": format!("user:{chat}") });
        let task = api
            .create(json!({ "runtime": "cli", "requesterOrigin": origin }))
            .await;
        let fetching = async { (api.get(&outbox).await.ok(), Instant::now()) };
        let finishing = async {
            tokio::time::sleep(GAP).await;
            let started = Instant::now();
            api.succeed(&task, "done").await;
            started
        };
        let ((fetched, arrived), started) = tokio::join!(fetching, finishing);
        notices.add(arrived - started);
        let settle = format!(
            "/v1/outbox/{}/settle",
            fetched["messages"][0]["id"].as_str().unwrap()
        );
        api.post(&settle, json!({ "result": "sent" })).await.ok();
    }
    println!("  finish to the host: {notices}");
    goal::at_most("the median, ms", notices.percentile(50), 10.0);
}
