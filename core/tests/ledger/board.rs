//! What each conversation is shown.

use taskbell_core::RuntimeKind::Cron;
use taskbell_core::channel::SendError;
use taskbell_core::task::Lookup;
use taskbell_core::*;

use crate::world::*;

#[tokio::test]
async fn active_tasks_come_first_then_five_rows_then_a_count() {
    let mut world = World::new();
    world.done(job("long ago", DM)).await;
    world.send().await;
    world.clock.advance(mins(61));
    let active = world.add(job("active", DM)).await;
    for number in 0..6 {
        world.clock.advance(secs(1));
        world
            .done(job(&format!("ended {number}"), DM).notifying(NotifyPolicy::Silent))
            .await;
    }
    let board = world.chats().board(world.scope_in(DM), 0).await.unwrap();
    assert_eq!(
        (
            &board.tasks[0].task_id,
            board.tasks[1].title().as_str(),
            board.more
        ),
        (&active, "ended 5", 2)
    );
    let rest = world
        .chats()
        .board(world.scope_in(DM), 5)
        .await
        .unwrap()
        .tasks;
    assert_eq!(
        rest.iter().map(Task::title).collect::<Vec<_>>(),
        ["ended 1", "ended 0"]
    );
}

#[tokio::test]
async fn a_chat_with_nothing_of_its_own_sees_only_its_agents_counts() {
    let world = World::new();
    let private = world.add(job("private", DM)).await;
    world.done(job("private", GROUP)).await;
    world.add(job("private", DM).by("agent:other:main")).await;
    for chat in [OTHER_DM, "telegram:-100", "telegram:-100:topic:6"] {
        let board = world.board_in(chat).await;
        assert_has(&board, "1 active · 2 total");
        assert_lacks(&board, "private");
        let lookup = Lookup::from(&private).within(&world.scope_in(chat));
        assert!(matches!(
            world.tasks().cancel(lookup).await,
            Err(Error::NotFound(_))
        ));
    }
}

#[tokio::test]
async fn a_slack_channel_includes_its_threads_but_a_thread_is_scoped_to_itself() {
    let world = World::new();
    let (channel, thread) = (
        "slack:channel:C01",
        "slack:channel:C01:thread:1700000000.000100",
    );
    world.add(job("in the channel", channel)).await;
    world.add(job("in the thread", thread)).await;
    assert_has(&world.board_in(channel).await, "2 active");
    assert_lacks(&world.board_in(thread).await, "in the channel");
    assert_has(&world.board_in(thread).await, "in the thread");
}

#[tokio::test]
async fn a_cron_job_has_one_row_and_an_undelivered_result_stays_however_old() {
    let mut world = World::new();
    world.fail_next(SendError::Permanent("blocked".into()));
    world.done(job("stuck", DM)).await;
    world.send().await;
    world.clock.advance(mins(600));
    for _ in 0..8 {
        world
            .done(
                task(Cron, "tick")
                    .to(DM)
                    .of_job("tick")
                    .notifying(NotifyPolicy::Silent),
            )
            .await;
    }
    let board = world.board_in(DM).await;
    assert_eq!(board.matches("tick").count(), 1);
    assert_has(&board, "result not delivered");
}

#[tokio::test]
async fn the_snapshot_shows_failures_only_when_nothing_is_active_and_hides_stale_rows() {
    let world = World::new();
    let focus = async || {
        let snapshot = world.chats().snapshot(world.scope_in(DM)).await.unwrap();
        (
            snapshot.focus.map(|task| task.title()),
            snapshot.recent_failures,
        )
    };
    let active = world.add(job("active", DM)).await;
    world
        .tasks()
        .record(job("broken", DM), Finish::new(Ending::Failed))
        .await
        .unwrap();
    assert_eq!(focus().await, (Some("active".into()), 0));
    world.succeed(&active, "ok").await;
    assert_eq!(focus().await, (Some("broken".into()), 1));
    world.clock.advance(mins(61));
    assert_eq!(focus().await, (None, 0));
}
