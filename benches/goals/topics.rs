//! Twenty topics of one Telegram group, each with a card that is always out of date.

use std::time::{Duration, Instant};

use serde_json::json;
use taskbell_loopback::{CallKind, Platform, Server};

use crate::goal;
use crate::samples::Samples;
use crate::support::{Api, Home};

const TOPICS: u64 = 20;
/// At Telegram's pace, three turns for each topic and the results between them.
const SECONDS: u64 = 270;
const RESULT_EVERY: u64 = 31;

pub async fn measure() {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "");
    let (_daemon, api) = (crate::serve(&home), Api::of(&home));
    let topics = Vec::from_iter((0..TOPICS).map(|number| server.thread(&server.group(0), number)));
    let new = |number: usize, policy| {
        let origin = json!({"to": topics[number].target()});
        json!({"runtime": "cli", "requesterOrigin": origin, "notifyPolicy": policy})
    };
    let (mut cards, mut results) = (Vec::new(), Samples::default());
    for number in 0..topics.len() {
        cards.push(api.create(new(number, "state_changes")).await);
    }
    for second in 1..=SECONDS {
        for card in &cards {
            let progress = json!({"summary": format!("{second} of {SECONDS}")});
            api.post(&format!("{card}/progress"), progress).await.ok();
        }
        if second % RESULT_EVERY == 0 {
            let number = (second % TOPICS) as usize;
            let (task, summary) = (
                api.create(new(number, "done_only")).await,
                format!("result {second}"),
            );
            let started = Instant::now();
            api.succeed(&task, &summary).await;
            results.add(server.wait_for_text(&topics[number], &summary).await.at - started);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let (calls, mut waits) = (server.calls(), Samples::default());
    for topic in &topics {
        let is_its_card = |call: &&taskbell_loopback::Call| {
            let id = server
                .messages(topic)
                .into_iter()
                .find(|it| it.text.contains("running"))
                .unwrap()
                .id;
            call.kind == CallKind::Edit && call.body["message_id"].as_i64() == id.parse().ok()
                || call.kind == CallKind::Send
                    && call.chat.as_ref() == Some(topic)
                    && call.body.to_string().contains("running")
        };
        let turns = Vec::from_iter(calls.iter().filter(is_its_card).map(|call| call.at));
        assert!(
            turns.len() > 2,
            "{} had {} turns",
            topic.target(),
            turns.len()
        );
        turns
            .windows(2)
            .for_each(|pair| waits.add(pair[1] - pair[0]));
    }
    let (shortest, longest) = (waits.percentile(1), waits.percentile(100));
    goal::at_most(
        &format!(
            "a topic's wait for its card: {longest:.0} ms at most against {shortest:.0} ms at least, ratio"
        ),
        longest / shortest,
        2.0,
    );
    goal::at_most(
        "the slowest result among them, ms",
        results.percentile(100),
        50.0,
    );
}
