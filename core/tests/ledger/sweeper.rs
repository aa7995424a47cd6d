//! Evidence of life, cleanup and pruning.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use taskbell_core::RuntimeKind::{Cli, Subagent};
use taskbell_core::channel::SendError;
use taskbell_core::outbox::Selection;
use taskbell_core::registry::Runtime;
use taskbell_core::route::SessionKey;
use taskbell_core::task::{Handle, Liveness, Stop};
use taskbell_core::*;

use crate::world::*;

/// A runtime whose work is all gone, and which cannot stop any.
#[derive(Default)]
struct Derelict {
    asked_to_stop: Mutex<Vec<Value>>,
}

#[async_trait]
impl Runtime for Derelict {
    fn name(&self) -> &str {
        "derelict"
    }

    async fn probe(&self, _: &Value) -> Liveness {
        Liveness::Gone
    }

    async fn stop(&self, work: &Value) -> Stop {
        self.asked_to_stop.lock().unwrap().push(work.clone());
        Stop::not_done("it would not stop")
    }
}

fn leased() -> NewTask {
    job("worker", DM).with(|new| new.lease_ms = Some(60_000))
}

fn child_session() -> SessionKey {
    "agent:main:subagent:1".parse().unwrap()
}

fn in_child_session(new: NewTask) -> NewTask {
    new.with(|new| new.child_session_key = Some(child_session()))
}

#[tokio::test]
async fn a_worker_that_disappears_is_lost_after_the_grace_and_its_progress_is_not_its_result() {
    let mut world = World::new();
    let id = world.add(in_child_session(leased())).await;
    world.tasks().progress(&id, "50 of 100").await.unwrap();
    world.sweep_after(mins(20)).await;
    assert_eq!(world.sweep_after(secs(299)).await.tasks.reconciled, 0);
    assert_eq!(world.sweep_after(secs(1)).await.tasks.reconciled, 1);
    assert_eq!(world.task(&id).await.status(), Status::Lost);
    assert_has(&only(world.send().await).text, "Last progress: 50 of 100");
}

#[tokio::test]
async fn the_grace_starts_again_after_a_heartbeat_a_sleep_a_step_back_or_a_daemon_start() {
    for disturbance in ["heartbeat", "sleep", "step back", "daemon start"] {
        let world = World::new();
        let id = world.add(leased()).await;
        world.sweep_after(mins(10)).await;
        world.clock.advance(mins(4));
        match disturbance {
            "heartbeat" => drop(world.tasks().heartbeat(&id).await.unwrap()),
            "sleep" => world.clock.jump_to(world.now() + mins(120)),
            "step back" => world.clock.jump_to(world.now() - mins(1)),
            _ => world.residency().start_afresh().await.unwrap(),
        }
        world.sweep_after(mins(2)).await;
        world.sweep_after(mins(4)).await;
        assert_eq!(
            world.task(&id).await.status(),
            Status::Running,
            "{disturbance}"
        );
        world.sweep_after(mins(1)).await;
        assert_eq!(
            world.task(&id).await.status(),
            Status::Lost,
            "{disturbance}"
        );
    }
}

#[tokio::test]
async fn only_a_backing_that_is_seen_gone_loses_its_task() {
    let mut world = World::new();
    let unbacked = world.add(job("a", DM)).await;
    let in_session = world.add(in_child_session(task(Subagent, "b"))).await;
    let embedded = world
        .add(job("c", DM).with(|new| new.handle = Some(Handle::new("derelict", json!(1)))))
        .await;
    let statuses = async |world: &World| {
        world.sweep_after(mins(60)).await;
        world.sweep_after(mins(60)).await;
        [
            world.task(&unbacked).await.status(),
            world.task(&in_session).await.status(),
            world.task(&embedded).await.status(),
        ]
    };
    assert_eq!(statuses(&world).await, [Status::Running; 3]);
    world.sessions().close(child_session()).await.unwrap();
    world.restart_with(|_| {}, Some(Arc::new(Derelict::default())));
    assert_eq!(
        statuses(&world).await,
        [Status::Running, Status::Lost, Status::Lost]
    );
}

#[tokio::test]
async fn what_is_tracked_for_a_session_is_closed_once_and_a_failure_changes_no_outcome() {
    let (mut world, runtime) = (World::new(), Arc::new(Derelict::default()));
    world.restart_with(|_| {}, Some(runtime.clone()));
    let id = world.add(in_child_session(task(Subagent, "browse"))).await;
    world
        .sessions()
        .track(child_session(), Handle::new("derelict", json!("browser")))
        .await
        .unwrap();
    world.sweep_after(mins(1)).await;
    assert!(runtime.asked_to_stop.lock().unwrap().is_empty());
    world.succeed(&id, "ok").await;
    world.sweep_after(mins(1)).await;
    world.sweep_after(mins(1)).await;
    assert_eq!(*runtime.asked_to_stop.lock().unwrap(), [json!("browser")]);
    assert_eq!(world.task(&id).await.status(), Status::Succeeded);
}

#[tokio::test]
async fn after_the_retention_a_delivered_task_goes_whole_and_an_undelivered_one_waits_to_be_dismissed()
 {
    let mut world = World::new();
    world.fail_chat(OTHER_DM, SendError::Permanent("blocked".into()));
    let delivered = world
        .done(in_child_session(task(Subagent, "a").to(DM)))
        .await;
    let undelivered = world.done(job("b", OTHER_DM)).await;
    world.send().await;
    assert_eq!(world.sweep_after(mins(6 * 24 * 60)).await.tasks.pruned, 0);
    assert_eq!(world.sweep_after(mins(2 * 24 * 60)).await.tasks.pruned, 1);
    assert!(
        world.tasks().get(&delivered).await.is_err()
            && world.tasks().get(&undelivered).await.is_ok()
    );
    assert_eq!(
        only(world.outbox().dismiss(Selection::All).await.unwrap()).delivery_status,
        DeliveryStatus::Dismissed
    );
    world.sweep_after(mins(1)).await;
    for table in [
        "task_runs",
        "deliveries",
        "inbox_events",
        "flow_runs",
        "sessions",
    ] {
        assert!(
            !world
                .sql()
                .prepare(&format!("SELECT 1 FROM {table}"))
                .unwrap()
                .exists([])
                .unwrap(),
            "{table}"
        );
    }
    assert_eq!(world.health().overview().await.unwrap().tasks.total, 0);
}

#[tokio::test]
async fn a_task_with_no_cleanup_time_is_stamped_from_its_end() {
    let world = World::new();
    let id = world.done(task(Cli, "a")).await;
    world
        .sql()
        .execute("UPDATE task_runs SET cleanup_after = NULL", [])
        .unwrap();
    assert_eq!(world.findings().await, [audit::Code::MissingCleanup]);
    assert_eq!(
        world
            .sweep_after(mins(8 * 24 * 60))
            .await
            .tasks
            .cleanup_stamped,
        1
    );
    assert_eq!(
        world.task(&id).await.end().unwrap().cleanup_after,
        Some(START + mins(7 * 24 * 60))
    );
}

#[tokio::test]
async fn pruning_a_hundred_thousand_tasks_lets_others_in_and_keeps_the_wal_small() {
    let world = World::new();
    world.file().prepare().await.unwrap();
    let expired = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 100000)
        INSERT INTO task_runs (task_id, runtime, scope_kind, task, status, delivery_status, notify_policy, created_at,
            ended_at, cleanup_after)
        SELECT hex(randomblob(16)), 'cli', 'system', 'old', 'succeeded', 'not_applicable', 'silent', n, n, n FROM numbers";
    world.sql().execute(expired, []).unwrap();
    world.file().truncate_wal().await.unwrap();
    let registry = world.registry.clone();
    let sweeping = tokio::spawn(async move {
        registry
            .sweeper()
            .sweep(registry::Mode::Apply)
            .await
            .unwrap()
    });
    let (mut served_meanwhile, mut largest_wal) = (0, 0);
    while !sweeping.is_finished() {
        world
            .done(job("fresh", DM).notifying(NotifyPolicy::Silent))
            .await;
        assert_has(&world.board_in(DM).await, "fresh");
        largest_wal = largest_wal.max(
            world
                .dir
                .path()
                .join("tasks/runs.sqlite-wal")
                .metadata()
                .unwrap()
                .len(),
        );
        served_meanwhile += 1;
    }
    assert_eq!(sweeping.await.unwrap().tasks.pruned, 100_000);
    assert!(
        served_meanwhile > 10 && largest_wal < 64 << 20,
        "{served_meanwhile} served, {largest_wal} bytes of WAL"
    );
}

#[tokio::test]
async fn a_result_that_was_in_time_but_could_not_be_reported_is_a_late_result() {
    for (ended_after, notices) in [(secs(4), 1), (secs(6), 0)] {
        let mut world = World::new();
        let id = world
            .add(leased().with(|new| new.timeout_ms = Some(5000)))
            .await;
        world.sweep_after(mins(1)).await;
        assert_has(&only(world.send().await).text, "timed out");
        let mut report = Finish::succeeded("the result");
        report.ended_at = Some(START + ended_after);
        assert_eq!(
            world.tasks().finish(&id, report).await.unwrap().status(),
            Status::TimedOut
        );
        let sent = world.send().await;
        assert!(
            sent.len() == notices && sent.iter().all(|call| call.text.contains("the result")),
            "{sent:?}"
        );
    }
}

#[tokio::test]
async fn cancelling_a_task_leaves_its_session_open_for_a_sibling() {
    let world = World::new();
    let first = world.add(in_child_session(task(Subagent, "a"))).await;
    let second = world.add(in_child_session(task(Subagent, "b"))).await;
    for (id, closes) in [(first, false), (second, true)] {
        world.tasks().cancel(&id).await.unwrap();
        assert_eq!(
            world
                .sessions()
                .get(child_session())
                .await
                .unwrap()
                .unwrap()
                .closed,
            closes
        );
    }
}

/// A runtime that says the same of all work.
struct Witness(Liveness);

#[async_trait]
impl Runtime for Witness {
    fn name(&self) -> &str {
        "witness"
    }

    async fn probe(&self, _: &Value) -> Liveness {
        self.0
    }

    async fn stop(&self, _: &Value) -> Stop {
        Stop::not_done("it only watches")
    }
}

#[tokio::test]
async fn a_lease_decides_only_where_the_runtime_cannot_tell() {
    for (seen, renews, status) in [
        (Liveness::Alive, false, Status::Running),
        (Liveness::Unknown, true, Status::Running),
        (Liveness::Unknown, false, Status::Lost),
    ] {
        let mut world = World::new();
        world.restart_with(|_| {}, Some(Arc::new(Witness(seen))));
        let handle = || Handle::new("witness", json!(1));
        let id = world
            .add(leased().with(|new| new.handle = Some(handle())))
            .await;
        world.tasks().attach(&id, handle()).await.unwrap();
        for _ in 0..16 {
            if renews {
                world.tasks().heartbeat(&id).await.unwrap();
            }
            world.sweep_after(secs(30)).await;
        }
        assert_eq!(world.task(&id).await.status(), status);
    }
}

#[tokio::test]
async fn a_lease_runs_only_once_its_task_does() {
    for (at_creation, at_start) in [
        (Some(60_000), None),
        (None, Some(60_000)),
        (Some(9_000_000), Some(60_000)),
    ] {
        let world = World::new();
        let queued =
            |new: &mut NewTask| (new.status, new.lease_ms) = (Some(Status::Queued), at_creation);
        let id = world.add(job("render", DM).with(queued)).await;
        let after_a_while = async || {
            world.sweep_after(mins(2)).await;
            world.sweep_after(mins(6)).await;
            world.task(&id).await.status()
        };
        assert_eq!(after_a_while().await, Status::Queued);
        world.tasks().start_with_lease(&id, at_start).await.unwrap();
        assert_eq!(after_a_while().await, Status::Lost);
    }
}
