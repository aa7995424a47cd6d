//! Ending the children of a cron task whose notice waits for them.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use taskbell_core::notice::State;
use taskbell_core::{Finish, Registry, TaskId};

use crate::goal;
use crate::samples::Samples;
use crate::support::Home;

/// They share commits, so that the time of a sync does not hide the work.
const AT_ONCE: usize = 50;
const ROUNDS: usize = 3;

pub async fn measure() {
    let (mut few, mut many) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        let home = Home::new("");
        let registry = Registry::builder(home.path("state")).build();
        for _ in 0..10 {
            few.add(per_child(&registry, 100).await);
        }
        many.add(per_child(&registry, 10_000).await);
    }
    goal::ratio("a child of 10,000, against one of 100", &many, &few, 1.5);
}

/// This includes the last child's end, which gathers every result into the parent's notice.
async fn per_child(registry: &Registry, count: u32) -> Duration {
    let tasks = registry.tasks();
    let create = async |new| {
        let created = tasks.create(serde_json::from_value(new).unwrap()).await;
        created.unwrap().task.task_id
    };
    let finish = async |id: &TaskId| {
        tasks.finish(id, Finish::succeeded("done")).await.unwrap();
    };
    let cron = create(json!({
        "runtime": "cron", "task": "digest", "notifyPolicy": "done_only", "requesterOrigin": {"to": "telegram:1"},
    }))
    .await;
    let is_waiting = async || {
        let notices = tasks.get(&cron).await.unwrap().deliveries;
        notices
            .iter()
            .any(|notice| notice.state() == State::Draining)
    };
    let child = json!({"runtime": "subagent", "task": "look into it", "parentTaskId": cron});
    let children = join_all((0..count).map(|_| create(child.clone()))).await;
    finish(&cron).await;
    assert!(is_waiting().await);

    let started = Instant::now();
    for some in children.chunks(AT_ONCE) {
        join_all(some.iter().map(&finish)).await;
    }
    let time = started.elapsed();
    assert!(!is_waiting().await);
    time / count
}
