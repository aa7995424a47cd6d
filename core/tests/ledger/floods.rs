//! Digests, and jobs that fail again and again.

use taskbell_core::RuntimeKind::Cron;
use taskbell_core::channel::SendError;
use taskbell_core::*;

use crate::world::*;

#[tokio::test]
async fn a_backlog_goes_as_digests_that_name_every_task_with_failures_first() {
    let mut world = World::new();
    let mut ids = Vec::new();
    for number in 0..100 {
        ids.push(world.done(job(&format!("shard-{number:03}"), GROUP)).await);
    }
    world
        .tasks()
        .record(
            job("the odd one", GROUP),
            Finish::with_error(Ending::Failed, "disk full"),
        )
        .await
        .unwrap();
    let sent: Vec<_> = world
        .send_for(10)
        .await
        .into_iter()
        .map(|call| call.text)
        .collect();
    assert!(sent.len() <= 5, "{sent:#?}");
    assert!(
        sent[0]
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("❌ the odd one"),
        "{}",
        sent[0]
    );
    for (number, id) in ids.iter().enumerate() {
        assert_eq!(
            sent.concat().matches(&format!("shard-{number:03}")).count(),
            1
        );
        assert_eq!(world.delivery(id).await, DeliveryStatus::Delivered);
    }
}

#[tokio::test]
async fn runs_of_one_job_are_one_line() {
    let mut world = World::new();
    for ending in [
        Ending::Failed,
        Ending::Failed,
        Ending::Succeeded,
        Ending::Succeeded,
    ] {
        world
            .tasks()
            .record(
                task(Cron, "sync").to(DM).of_job("sync"),
                Finish::new(ending),
            )
            .await
            .unwrap();
    }
    let digest = only(world.send().await).text;
    assert_eq!(digest.matches("sync").count(), 1);
    assert_has(&digest, "4 runs, 2 failed, the last succeeded");
}

/// One run of the job, and the notices that it leads to.
async fn run(world: &mut World, host: &str, ending: Ending) -> Vec<Call> {
    let new = task(Cron, "backup")
        .to(DM)
        .of_job("backup")
        .notifying(NotifyPolicy::FailuresOnly);
    world
        .tasks()
        .record(
            new.with(|new| new.host = Some(host.into())),
            Finish::new(ending),
        )
        .await
        .unwrap();
    world.send_after(mins(1)).await
}

#[tokio::test]
async fn a_failing_job_is_reported_once_for_each_host_and_again_when_it_recovers() {
    let mut world = World::new();
    assert_none(run(&mut world, "a", Ending::Succeeded).await);
    only(run(&mut world, "a", Ending::Failed).await);
    assert_none(run(&mut world, "a", Ending::TimedOut).await);
    only(run(&mut world, "b", Ending::Failed).await);
    assert_has(
        &only(run(&mut world, "a", Ending::Succeeded).await).text,
        "Recovered",
    );
    assert_none(run(&mut world, "a", Ending::Succeeded).await);
    only(run(&mut world, "a", Ending::Failed).await);
}

#[tokio::test]
async fn a_failure_counts_as_reported_only_once_it_is_delivered() {
    let mut world = World::new();
    world.fail_next(SendError::Permanent("blocked".into()));
    assert!(!only(run(&mut world, "a", Ending::Failed).await).succeeded);
    assert!(only(run(&mut world, "a", Ending::Failed).await).succeeded);
    assert_none(run(&mut world, "a", Ending::Failed).await);
}

#[tokio::test]
async fn a_success_that_was_announced_under_another_policy_ends_the_run_of_failures() {
    let mut world = World::new();
    only(run(&mut world, "a", Ending::Failed).await);
    world
        .done(
            job("by hand", DM)
                .of_job("backup")
                .with(|new| new.host = Some("a".into())),
        )
        .await;
    only(world.send().await);
    only(run(&mut world, "a", Ending::Failed).await);
}
