//! The live card, and the stall warning.

use taskbell_core::channel::SendError;
use taskbell_core::*;

use crate::world::*;

async fn with_card() -> (World, TaskId) {
    let mut world = World::new();
    let id = world
        .add(job("encode", DM).notifying(NotifyPolicy::StateChanges))
        .await;
    assert_has(&only(world.send().await).text, "running");
    (world, id)
}

fn is_edit(call: &Call) -> bool {
    call.nonce.is_none()
}

#[tokio::test]
async fn progress_is_coalesced_into_edits_and_the_end_is_a_new_message() {
    let (mut world, id) = with_card().await;
    for done in 1..=40 {
        world
            .tasks()
            .progress(&id, format!("{done} of 100"))
            .await
            .unwrap();
    }
    let edit = only(world.send_for(5).await);
    assert!(
        is_edit(&edit) && edit.text.contains("████░░░░░░ 40%"),
        "{edit:?}"
    );
    assert_has(
        &only(world.send_after(secs(60)).await).text,
        "running for 1m 5s",
    );
    world.succeed(&id, "done").await;
    let calls = world.send_for(120).await;
    assert_eq!(calls.iter().map(is_edit).collect::<Vec<_>>(), [false, true]);
    assert!(calls.iter().all(|call| call.text.contains("succeeded")));
}

#[tokio::test]
async fn after_a_retry_after_comes_the_final_state_and_no_stale_progress() {
    let (mut world, id) = with_card().await;
    world.tasks().progress(&id, "step 0").await.unwrap();
    world.fail_next(SendError::Wait(secs(30)));
    only(world.send_after(secs(3)).await);
    for step in 1..500 {
        world
            .tasks()
            .progress(&id, format!("step {step}"))
            .await
            .unwrap();
    }
    world.succeed(&id, "done").await;
    assert_none(world.send_for(29).await);
    let calls = world.send_for(60).await;
    assert!(
        calls.len() == 2 && calls.iter().all(|call| !call.text.contains("step")),
        "{calls:?}"
    );
}

#[tokio::test]
async fn a_deleted_card_breaks_nothing() {
    let (mut world, id) = with_card().await;
    world.fail_next(SendError::Permanent("message to edit not found".into()));
    for step in ["one", "two"] {
        world.tasks().progress(&id, step).await.unwrap();
        world.send_after(secs(5)).await;
    }
    world.succeed(&id, "done").await;
    assert!(!is_edit(&only(world.send_for(5).await)));
    assert_eq!(
        (world.delivery(&id).await, world.findings().await),
        (DeliveryStatus::Delivered, vec![])
    );
}

#[tokio::test]
async fn a_task_that_ends_before_its_card_is_posted_has_none() {
    let mut world = World::new();
    world
        .done(job("quick", DM).notifying(NotifyPolicy::StateChanges))
        .await;
    only(world.send_for(5).await);
}

#[tokio::test]
async fn a_worker_that_only_renews_its_lease_gets_one_warning_and_then_times_out() {
    let mut world = World::new();
    let leased = |new: NewTask| {
        new.with(|new| (new.lease_ms, new.timeout_ms) = (Some(900_000), Some(7_200_000)))
    };
    let id = world.add(leased(job("worker", DM))).await;
    let never_reported = world.add(job("quiet", DM)).await;
    world.tasks().progress(&id, "step 1").await.unwrap();
    let mut sent = Vec::new();
    for _ in 0..12 {
        world.tasks().heartbeat(&id).await.unwrap();
        world.sweep_after(mins(10)).await;
        sent.extend(world.send().await);
    }
    assert!(
        sent.len() == 2
            && sent[0].text.contains("may be stalled")
            && sent[1].text.contains("timed out"),
        "{sent:?}"
    );
    assert_eq!(world.task(&never_reported).await.status(), Status::Running);
}

#[tokio::test]
async fn a_warning_that_was_in_flight_when_its_task_ended_is_not_tried_again() {
    let mut world = World::new();
    let id = world.add(job("worker", DM)).await;
    world.tasks().progress(&id, "step 1").await.unwrap();
    world.sweep_after(mins(30)).await;
    world.fail_next(SendError::Transient("503".into()));
    only(world.send().await);
    world
        .sql()
        .execute("UPDATE deliveries SET state = 'sending'", [])
        .unwrap();
    world.succeed(&id, "done").await;
    world.restart();
    assert_has(&only(world.send_for(3).await).text, "succeeded");
}

#[tokio::test]
async fn a_stall_that_is_over_before_the_agent_reads_of_it_is_taken_back() {
    for resumes in [false, true] {
        let mut world = World::new();
        let id = world
            .add(task(RuntimeKind::Subagent, "worker").by("agent:main:main"))
            .await;
        world.tasks().progress(&id, "step 1").await.unwrap();
        world.sweep_after(mins(30)).await;
        if resumes {
            world.tasks().progress(&id, "step 2").await.unwrap();
            assert_none(world.events().await);
            world.sweep_after(mins(30)).await;
            assert_eq!(only(world.events().await).kind, inbox::EventKind::Stall);
        }
        world.succeed(&id, "done").await;
        world.send_after(mins(1)).await;
        assert_eq!(only(world.events().await).kind, inbox::EventKind::Result);
    }
}

#[tokio::test]
async fn on_slack_a_card_that_must_wait_holds_no_result_back() {
    let mut world = World::new();
    let id = world
        .add(job("encode", "slack:channel:C01").notifying(NotifyPolicy::StateChanges))
        .await;
    only(world.send().await);
    world.tasks().progress(&id, "step 1").await.unwrap();
    world.fail_next(SendError::Wait(secs(30)));
    assert!(is_edit(&only(world.send_after(secs(3)).await)));
    world.succeed(&id, "done").await;
    assert!(!is_edit(&only(world.send().await)));
    assert_none(world.send_for(29).await);
    assert!(is_edit(&only(world.send_for(2).await)));
}
