//! A parent's counts of its children, and lists of a parent's or a session's tasks.

use taskbell_core::RuntimeKind::{Cli, Subagent};
use taskbell_core::task::Filter;
use taskbell_core::*;

use crate::world::*;

/// Total, active, succeeded and failed.
async fn counts(world: &World, id: &TaskId) -> Option<[u64; 4]> {
    let children = world.task(id).await.children?;
    Some([
        children.total,
        children.active,
        children.succeeded,
        children.failed,
    ])
}

/// Read two at a time, so that the cursor is tried too.
async fn titles(world: &World, mut filter: Filter) -> Vec<Text> {
    let mut titles = Vec::new();
    filter.limit = Some(2);
    loop {
        let page = world.tasks().list(filter.clone()).await.unwrap();
        titles.extend(page.tasks.iter().map(Task::title));
        filter.cursor = page.next_cursor;
        if filter.cursor.is_none() {
            return titles;
        }
    }
}

#[tokio::test]
async fn a_parent_counts_its_own_children_as_they_change() {
    let world = World::new();
    let parent = world.add(task(Cli, "parent")).await;
    assert_eq!(counts(&world, &parent).await, None);
    let running = world.add(task(Cli, "running").under(&parent)).await;
    world.add(task(Cli, "grandchild").under(&running)).await;
    let corrected = world.done(task(Cli, "corrected").under(&parent)).await;
    assert_eq!(counts(&world, &parent).await, Some([2, 1, 1, 0]));

    world.fail(&corrected, "it was not so").await;
    for ending in [
        Ending::Succeeded,
        Ending::TimedOut,
        Ending::Lost,
        Ending::Cancelled,
    ] {
        let child = world.add(task(Cli, "child").under(&parent)).await;
        world
            .tasks()
            .finish(&child, Finish::new(ending))
            .await
            .unwrap();
    }
    world.succeed(&parent, "done").await;
    assert_eq!(counts(&world, &parent).await, Some([6, 1, 1, 3]));
    assert_eq!(counts(&world, &running).await, Some([1, 1, 0, 0]));
}

#[tokio::test]
async fn children_that_came_before_their_parent_are_counted() {
    let world = World::new();
    let (child, parent) = (world.done(task(Cli, "child")).await, TaskId::random());
    let adopt = "UPDATE task_runs SET parent_task_id = ?1 WHERE task_id = ?2";
    world
        .sql()
        .execute(adopt, [parent.as_str(), child.as_str()])
        .unwrap();
    world
        .add(task(Cli, "parent").with(|new| new.task_id = Some(parent.clone())))
        .await;
    assert_eq!(counts(&world, &parent).await, Some([1, 0, 1, 0]));
}

#[tokio::test]
async fn a_list_takes_a_parent_or_a_session() {
    let world = World::new();
    let key = || GROUP_KEY.parse().ok();
    let parent = world.add(task(Cli, "parent")).await;
    for name in ["a", "b", "c"] {
        world.add(task(Cli, name).under(&parent)).await;
    }
    world.add(task(Subagent, "owns").by(GROUP_KEY)).await;
    world
        .add(task(Subagent, "runs").with(|new| new.child_session_key = key()))
        .await;
    let for_another = |new: &mut NewTask| new.owner_key = "agent:ops:main".parse().ok();
    world
        .add(task(Subagent, "asked").by(GROUP_KEY).with(for_another))
        .await;

    let filter = Filter {
        session_key: key(),
        ..Filter::default()
    };
    assert_eq!(titles(&world, filter).await, ["asked", "runs", "owns"]);
    let mut filter = Filter {
        parent_task_id: Some(parent.short().into()),
        ..Filter::default()
    };
    assert_eq!(titles(&world, filter.clone()).await, ["c", "b", "a"]);
    filter.parent_task_id = Some("nobody".into());
    assert!(matches!(
        world.tasks().list(filter).await,
        Err(Error::NotFound(_))
    ));
}

#[tokio::test]
async fn a_child_whose_outcome_is_unknown_is_done_and_has_not_failed() {
    let world = World::new();
    let parent = world.add(job("survey", DM)).await;
    for ending in [Ending::Ended, Ending::Succeeded] {
        let child = job("part", DM).under(&parent);
        world
            .tasks()
            .record(child, Finish::new(ending))
            .await
            .unwrap();
    }
    assert_eq!(
        serde_json::json!(world.task(&parent).await.children),
        serde_json::json!({ "total": 2, "active": 0, "succeeded": 1, "failed": 0, "ended": 1 })
    );
    let board = world.board_in(DM).await;
    assert_has(&board, "2/2 done");
    assert_lacks(&board, "cancelled");
}

#[tokio::test]
async fn a_child_counts_once_however_often_it_is_tried() {
    let world = World::new();
    let parent = world.add(task(Cli, "parent")).await;
    let child = world.add(task(Cli, "child").under(&parent)).await;
    for _ in 0..2 {
        world.tasks().requeue(&child, None).await.unwrap();
        assert_eq!(counts(&world, &parent).await, Some([1, 1, 0, 0]));
        world.tasks().start(&child).await.unwrap();
    }
    world.succeed(&child, "done").await;
    world.tasks().announce(&child).await.unwrap();
    assert_eq!(counts(&world, &parent).await, Some([1, 0, 1, 0]));
}

#[tokio::test]
async fn a_parents_damaged_count_does_not_keep_its_child_from_ending() {
    let world = World::new();
    let parent = world.add(task(Cli, "parent")).await;
    let child = world.add(task(Cli, "child").under(&parent)).await;
    let damage = "UPDATE task_runs SET children = '{' WHERE task_id = ?1";
    world.sql().execute(damage, [parent.as_str()]).unwrap();

    world.succeed(&child, "done").await;

    assert_eq!(world.task(&child).await.status(), Status::Succeeded);
}
