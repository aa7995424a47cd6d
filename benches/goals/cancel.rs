//! Cancelling a wide tree through the daemon, while others write.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use taskbell_core::{NewTask, Registry, RuntimeKind};

use crate::goal;
use crate::samples::Samples;
use crate::support::{Api, Home};

pub async fn measure() {
    for gathers in [false, true] {
        println!("with gather = {gathers}");
        let (mut few, mut many, mut writes) = <(Samples, Samples, Samples)>::default();
        // As much work on each side, over the same minutes, since the machine's speed drifts.
        let mut total = Duration::ZERO;
        for round in 0..10 {
            if round == 5 {
                many.add(cancel(100_000, gathers, &mut writes).await);
            }
            total += cancel(10_000, gathers, &mut writes).await;
        }
        few.add(total / 10);
        goal::ratio("100,000 children, against 10,000", &many, &few, 12.0);
        goal::at_most(
            "the slowest other write, ms",
            writes.percentile(100),
            1000.0,
        );
    }
}

/// The other writes are made in turn through the daemon, and by a process of their own.
async fn cancel(children: usize, gathers: bool, writes: &mut Samples) -> Duration {
    let home = Home::new("");
    let registry = Registry::builder(home.path("state")).build();
    let create = async |new| {
        let created = registry
            .tasks()
            .create(serde_json::from_value(new).unwrap())
            .await;
        created.unwrap().task.task_id
    };
    let origin = json!({"to": "telegram:1"});
    let root = create(
        json!({"runtime": "cli", "task": "sweep", "gather": gathers, "requesterOrigin": origin}),
    )
    .await;
    let child = json!({"runtime": "subagent", "task": "look into it", "parentTaskId": root});
    for _ in 0..children / 1000 {
        join_all((0..1000).map(|_| create(child.clone()))).await;
    }
    let (_daemon, api) = (crate::serve(&home), Api::of(&home));
    let (path, started) = (format!("/v1/tasks/{root}/cancel"), Instant::now());
    let writing = async {
        loop {
            let started = Instant::now();
            api.create(json!({"runtime": "cli"})).await;
            writes.add(started.elapsed());
            let (other, started) = (NewTask::new(RuntimeKind::Cli, "other"), Instant::now());
            registry.tasks().create(other).await.unwrap();
            writes.add(started.elapsed());
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let cancelling = api.request(reqwest::Method::POST, &path).send();
    let answer = tokio::select! {
        answer = cancelling => answer.unwrap(),
        () = writing => unreachable!(),
    };
    let time = started.elapsed();
    let cancelled: serde_json::Value = answer.json().await.unwrap();
    assert_eq!(cancelled["stops"].as_array().unwrap().len(), children + 1);
    time
}
