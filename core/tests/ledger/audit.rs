//! The audit on ledgers that taskbell wrote itself.

use taskbell_core::RuntimeKind::Cli;
use taskbell_core::audit::{AuditFilter, Code};
use taskbell_core::outbox::Selection;
use taskbell_core::task::Filter;
use taskbell_core::*;

use crate::world::*;

async fn with_ended_tasks(count: usize) -> World {
    let (world, mut writes) = (World::new(), tokio::task::JoinSet::new());
    for number in 0..count {
        let (registry, ending) = (
            world.registry.clone(),
            [Ending::Succeeded, Ending::Failed][number % 2],
        );
        writes.spawn(async move {
            registry
                .tasks()
                .record(task(Cli, "normal"), Finish::new(ending))
                .await
                .unwrap()
        });
    }
    writes.join_all().await;
    world
}

#[tokio::test]
async fn normal_tasks_and_a_long_job_that_makes_progress_give_no_finding() {
    let world = with_ended_tasks(1000).await;
    let long = world.add(job("long", DM)).await;
    for step in 0..9 {
        world
            .tasks()
            .progress(&long, format!("step {step}"))
            .await
            .unwrap();
        world.sweep_after(mins(20)).await;
    }
    assert_none(world.findings().await);
    let overview = world.health().overview().await.unwrap();
    assert_eq!(
        (
            overview.task_audit.totals.total,
            overview.tasks.active,
            overview.tasks.failures
        ),
        (0, 1, 500)
    );
}

#[tokio::test]
async fn one_odd_row_hides_no_other_and_is_named() {
    let world = with_ended_tasks(1000).await;
    let odd = world.done(task(Cli, "odd")).await;
    world
        .sql()
        .execute(
            "UPDATE task_runs SET status = 'paused' WHERE task_id = ?1",
            [&odd],
        )
        .unwrap();
    let everything = Filter {
        limit: Some(1000),
        ..Filter::default()
    };
    assert_eq!(
        world.tasks().list(everything).await.unwrap().tasks.len(),
        1000
    );
    let finding = only(
        world
            .health()
            .audit(AuditFilter::default())
            .await
            .unwrap()
            .findings,
    );
    assert_eq!(
        (finding.code, finding.token),
        (Code::Unreadable, odd.to_string())
    );
    assert_has(&finding.detail, "paused");
    world.sweep_after(mins(1)).await;
}

#[tokio::test]
async fn a_notice_that_no_sender_takes_is_flagged_until_one_does() {
    let mut world = World::new();
    world.done(job("a", DM)).await;
    world.clock.advance(mins(15));
    assert_eq!(world.findings().await, [Code::OutboxStuck]);
    world.send().await;
    assert_none(world.findings().await);
}

#[tokio::test]
async fn dismissing_a_lost_task_clears_its_finding_and_keeps_the_truth() {
    let mut world = World::new();
    world
        .tasks()
        .record(job("a", DM), Finish::new(Ending::Lost))
        .await
        .unwrap();
    world.send().await;
    assert_eq!(world.findings().await, [Code::Lost]);
    let task = only(world.outbox().dismiss(Selection::All).await.unwrap());
    assert_eq!(
        (task.status(), task.delivery_status),
        (Status::Lost, DeliveryStatus::Delivered)
    );
    assert_none(world.findings().await);
}
