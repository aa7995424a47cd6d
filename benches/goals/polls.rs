//! A write, while many clients wait for other tasks to end.

use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;

use crate::samples::Samples;
use crate::support::{Api, Home};
use crate::{goal, serve};

const POLLS: usize = 500;
const WRITES: usize = 300;

pub async fn measure() {
    let homes = [Home::new(""), Home::new("")];
    let _daemons = homes.each_ref().map(serve);
    let [polled, quiet] = homes.each_ref().map(Api::of);
    let add = async |api: &Api| join_all((0..POLLS).map(|_| api.create(json!({})))).await;
    add(&quiet).await;
    let awaited = add(&Api::of(&homes[0])).await;
    let polls: Vec<_> = awaited
        .iter()
        .map(|task| polled.start_poll(&format!("{task}?wait=55s")))
        .collect();

    let mut samples: [Samples; 2] = Default::default();
    for _ in 0..WRITES {
        for (api, samples) in [&polled, &quiet].into_iter().zip(&mut samples) {
            let task = api.create(json!({})).await;
            let started = Instant::now();
            api.succeed(&task, "done").await;
            samples.add(started.elapsed());
        }
    }

    // A poll that had returned early would have said `running`.
    for (task, poll) in awaited.iter().zip(polls) {
        polled.succeed(task, "done").await;
        assert_eq!(poll.answer()["status"], "succeeded");
    }
    let [polled, quiet] = &samples;
    goal::ratio(
        "a finish with 500 long-polls open, against none",
        polled,
        quiet,
        1.5,
    );
}
