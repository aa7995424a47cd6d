//! The stream of changes: how soon it reaches many readers, and what feeding it costs a write.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;

use crate::samples::Samples;
use crate::support::{Api, Events, Home};
use crate::{goal, writes};

const READERS: usize = 100;
const CHANGES: usize = 100;
const PAIRS: usize = 31;
const UNFED: &str = "DROP TRIGGER stream_new_task; DROP TRIGGER stream_ended_task; DROP TRIGGER stream_state; DROP TRIGGER stream_details";

pub async fn measure() {
    let home = Home::new("");
    let daemon = crate::serve(&home);
    let api = Api::of(&home);
    let (mut commits, mut delays) = (Samples::default(), Samples::default());
    let mut readers = join_all((0..READERS).map(|_| Events::of(&api, None))).await;
    for _ in 0..CHANGES {
        tokio::time::sleep(Duration::from_millis(50)).await;
        let started = Instant::now();
        api.create(json!({})).await;
        commits.add(started.elapsed());
        assert!(
            join_all(readers.iter_mut().map(Events::next))
                .await
                .iter()
                .all(Option::is_some)
        );
        delays.add(started.elapsed());
    }
    goal::at_most(
        &format!("a write to the last of {READERS} readers: {delays}; the slowest, ms"),
        delays.percentile(100),
        50.0,
    );
    let slowest = commits.percentile(100);
    println!("the write itself: {commits}; the slowest, ms: {slowest:.2}");
    daemon.stop();

    cost("in process", writes::in_process).await;
    cost("over HTTP", writes::over_http).await;
}

async fn cost(way: &str, rate: impl AsyncFn(&str) -> f64) {
    let mut costs = Vec::new();
    for _ in 0..PAIRS {
        costs.push((rate(UNFED).await / rate("").await - 1.0) * 100.0);
    }
    costs.sort_by(f64::total_cmp);
    let spread = format!("{:.0} to {:.0}", costs[PAIRS / 4], costs[PAIRS * 3 / 4]);
    goal::at_most(
        &format!("what the stream adds to a write {way} (quartiles {spread}), %"),
        costs[PAIRS / 2],
        10.0,
    );
}
