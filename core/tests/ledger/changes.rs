//! The stream of changes.

use std::time::Duration;

use taskbell_core::work::{ChangeKind, Changes, Watch};
use taskbell_core::*;

use crate::world::*;

const PAST_RETENTION: Duration = Duration::from_hours(8 * 24);

async fn after(world: &World, seq: u64) -> Changes {
    let mut watch = Watch::default();
    watch.after = Some(seq);
    world.tasks().watch(watch).await.unwrap()
}

/// What is there now. A task that is added for the purpose marks the end.
async fn drain(world: &World, changes: &mut Changes) -> Vec<String> {
    let (end, mut read) = (world.add(task(RuntimeKind::Cli, "end")).await, Vec::new());
    loop {
        let change = changes.next().await.unwrap();
        match change.task {
            Some(task) if task.task_id == end => return read,
            Some(task) if task.title() == "end" => {}
            task => read.push(format!(
                "{} {}",
                change.kind,
                task.map(|it| it.title()).unwrap_or_default()
            )),
        }
    }
}

#[tokio::test]
async fn each_step_of_a_task_is_a_change_and_a_heartbeat_is_none() {
    let mut world = World::new();
    let (mut changes, mut queued) = (after(&world, 0).await, job("build", DM));
    queued.status = Some(Status::Queued);
    let id = world.add(queued).await;
    world.tasks().start(&id).await.unwrap();
    for step in ["1/2", "2/2"] {
        world.tasks().progress(&id, step).await.unwrap();
    }
    assert_eq!(
        drain(&world, &mut changes).await,
        ["created build", "started build", "progress build"]
    );

    world.tasks().heartbeat(&id).await.unwrap();
    world.succeed(&id, "built").await;
    world.send().await;
    assert_eq!(
        drain(&world, &mut changes).await,
        ["ended build", "delivery build"]
    );
}

#[tokio::test]
async fn a_late_result_is_another_end_and_what_else_happens_to_it_is_not() {
    let mut world = World::new();
    let id = world.add(job("build", DM)).await;
    let lost = Finish::new(Ending::Lost);
    world.tasks().finish(&id, lost).await.unwrap();
    world.send().await;
    let mut changes = world.tasks().watch(Watch::default()).await.unwrap();

    world.succeed(&id, "built after all").await;
    assert_eq!(
        drain(&world, &mut changes).await,
        ["ended build", "delivery build"]
    );
    let selection = outbox::Selection::These(vec![(&id).into()]);
    world.outbox().dismiss(selection).await.unwrap();
    assert_eq!(drain(&world, &mut changes).await, ["delivery build"]);
    world.tasks().acknowledge(&id, None).await.unwrap();
    assert_eq!(drain(&world, &mut changes).await, ["updated build"]);
}

#[tokio::test]
async fn a_reader_resumes_from_any_position_across_a_restart_and_misses_nothing() {
    let mut world = World::new();
    let mut first = after(&world, 0).await;
    for number in 0..150 {
        world.add(task(RuntimeKind::Cli, &number.to_string())).await;
    }
    for _ in 0..70 {
        first.next().await.unwrap();
    }
    world.restart();
    let rest = drain(&world, &mut after(&world, first.position()).await).await;
    assert_eq!(
        rest,
        Vec::from_iter((70..150).map(|number| format!("created {number}")))
    );
}

#[tokio::test]
async fn a_write_from_outside_taskbell_is_in_the_stream() {
    let world = World::new();
    world.add(task(RuntimeKind::Cli, "build")).await;
    let mut changes = world.tasks().watch(Watch::default()).await.unwrap();
    world
        .sql()
        .execute(
            "UPDATE task_runs SET status = 'failed', ended_at = created_at",
            [],
        )
        .unwrap();
    assert_eq!(changes.next().await.unwrap().kind, ChangeKind::Ended);
}

#[tokio::test]
async fn pruning_takes_the_changes_and_tells_only_a_reader_who_missed_them() {
    let world = World::new();
    let mut attentive = after(&world, 0).await;
    world.done(task(RuntimeKind::Cli, "old")).await;
    for _ in 0..2 {
        attentive.next().await.unwrap();
    }
    assert_eq!(world.sweep_after(PAST_RETENTION).await.tasks.pruned, 1);
    let left: i64 = world
        .sql()
        .query_row("SELECT count(*) FROM changes WHERE task <> 0", [], |row| {
            row.get(0)
        })
        .unwrap();
    assert_eq!(left, 0);

    world.add(task(RuntimeKind::Cli, "new")).await;
    assert_eq!(
        drain(&world, &mut after(&world, attentive.position()).await).await,
        ["created new"]
    );
    assert_eq!(
        drain(&world, &mut after(&world, 1).await).await,
        ["gap ", "created new"]
    );
    assert_eq!(
        after(&world, u64::MAX).await.next().await.unwrap().kind,
        ChangeKind::Gap
    );
}

#[tokio::test]
async fn the_resident_wakes_a_waiter_long_before_it_would_look_for_itself() {
    let world = World::new();
    let id = world.add(task(RuntimeKind::Cli, "build")).await;
    let ending = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        world.succeed(&id, "built").await;
    };
    tokio::select! {
        biased;
        () = world.residency().poll_for_changes() => unreachable!(),
        (waited, ()) = async { tokio::join!(world.tasks().wait(&id, mins(5)), ending) } => assert_eq!(waited.unwrap().task.status(), Status::Succeeded),
        () = tokio::time::sleep(secs(25)) => panic!("it was left to its own look"),
    }
}
