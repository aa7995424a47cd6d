//! A host's work that waits for its turn.

use std::future::pending;
use std::time::Duration;

use serde_json::json;
use taskbell::{Error, Mode, Status};

use super::{PATIENCE, Rig, ended, task};

#[tokio::test]
async fn a_timeout_counts_from_the_beginning_and_not_from_the_queue() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let limited = || task(&bell, &rig.dm).timeout(Duration::from_millis(200));
    let queued = limited()
        .metadata(json!({ "seed": 7 }))
        .queue()
        .await
        .unwrap();
    // One that began later has run out of time by now.
    let later = limited().spawn(|_| pending()).await.unwrap();
    assert_eq!(ended(&bell, &later).await.status(), Status::TimedOut);
    bell.tasks()
        .registry()
        .sweeper()
        .sweep(Mode::Apply)
        .await
        .unwrap();
    let waiting = rig.home.show(queued.id().as_str());
    assert!(
        waiting["status"] == "queued" && waiting["metadata"]["seed"] == 7,
        "{waiting}"
    );

    let id = queued.begin().await.unwrap().spawn(|_| pending());
    let task = ended(&bell, &id).await;
    assert_eq!(task.status(), Status::TimedOut);
    assert!(task.started_at > Some(task.created_at));
}

#[tokio::test]
async fn a_task_that_is_cancelled_in_the_queue_does_not_begin() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let queued = task(&bell, &rig.dm).queue().await.unwrap();
    let cancelled = bell
        .tasks()
        .registry()
        .tasks()
        .cancel(queued.id())
        .await
        .unwrap();
    assert!(
        cancelled.stops[0].stop.stopped,
        "the queue need not let go of it first"
    );
    tokio::time::timeout(PATIENCE, queued.stopped())
        .await
        .unwrap();
    assert!(matches!(queued.begin().await, Err(Error::Refused(_))));
}

#[tokio::test]
async fn a_queued_task_is_not_left_waiting_by_a_drop_or_a_shutdown() {
    let rig = Rig::new();
    let bell = rig.start().await;
    let dropped = task(&bell, &rig.dm).queue().await.unwrap().id().clone();
    assert_eq!(ended(&bell, &dropped).await.status(), Status::Failed);
    let kept = task(&bell, &rig.dm).queue().await.unwrap();
    bell.shutdown().await.unwrap();
    assert_eq!(rig.home.show(kept.id().as_str())["status"], "failed");
    assert!(matches!(kept.begin().await, Err(Error::Refused(_))));
}
