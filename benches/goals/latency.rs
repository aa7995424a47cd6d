//! From the call that finishes a task to the request that a platform receives.

use std::time::{Duration, Instant};

use serde_json::json;
use taskbell_loopback::{Platform, Server};

use crate::history;
use crate::samples::Samples;
use crate::support::{Api, Home};

/// Just inside Telegram's pace, so that no wait for it is measured.
const GAP: Duration = Duration::from_millis(40);

pub async fn measure() {
    println!("on a quiet ledger");
    observe(0, |count, _| count < 200).await;
    println!("while the sweeper prunes 100,000 tasks");
    observe(100_000, |count, total| total > count).await;
}

/// Samples for as long as `go_on` says, given the samples taken and the tasks in the ledger.
async fn observe(expired: u32, go_on: impl Fn(u64, u64) -> bool) {
    let server = Server::start(Platform::Telegram);
    let home = Home::on(&server, "");
    history::add(&home, expired, Duration::from_hours(8 * 24));
    let _daemon = crate::serve(&home);
    let api = Api::of(&home);
    let [mut notices, mut creates, mut boards] = <[Samples; 3]>::default();
    let (mut count, mut largest_wal) = (0, 0);
    while go_on(
        count,
        api.get("/v1/status").await.ok()["tasks"]["total"]
            .as_u64()
            .unwrap(),
    ) {
        let (dm, started) = (server.dm(count), Instant::now());
        let task = api
            .create(
                json!({"runtime": "cli", "task": "make", "requesterOrigin": {"to": dm.target()}}),
            )
            .await;
        creates.add(started.elapsed());
        tokio::time::sleep(GAP).await;
        let started = Instant::now();
        let owner = api.succeed(&task, "done").await["ownerKey"].take();
        notices.add(server.wait_for_message(&dm, 0).await.at - started);
        let started = Instant::now();
        api.get(&format!("/v1/sessions/{}/board", owner.as_str().unwrap()))
            .await
            .ok();
        boards.add(started.elapsed());
        largest_wal = largest_wal.max(
            home.ledger_file()
                .with_extension("sqlite-wal")
                .metadata()
                .unwrap()
                .len(),
        );
        count += 1;
    }
    println!(
        "  finish to the platform's request: {notices}\n  create: {creates}\n  the board: {boards}"
    );
    println!("  largest WAL: {:.1} MB", largest_wal as f64 / 1e6);
}
