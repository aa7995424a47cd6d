//! What each answer from a platform leads to.

use taskbell_core::channel::SendError::{BadCredentials, Permanent, Transient, Uncertain, Wait};
use taskbell_core::inbox::EventKind;
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::*;

use crate::world::*;

#[tokio::test]
async fn a_long_outage_counts_as_failed_tells_the_session_and_still_delivers_in_order() {
    let mut world = World::new();
    world.fail_chat(DM, Transient("503".into()));
    let first = world.done(job("first", DM)).await;
    world.send().await;
    let second = world.done(job("second", DM)).await;
    for _ in 0..14 {
        assert_has(&only(world.send_after(mins(1)).await).text, "first");
    }
    assert_eq!(world.delivery(&first).await, DeliveryStatus::Pending);
    world.send_after(mins(1)).await;
    assert_eq!(
        [world.delivery(&first).await, world.delivery(&second).await],
        [DeliveryStatus::Failed; 2]
    );
    assert_eq!(
        world
            .events()
            .await
            .iter()
            .map(|event| event.kind)
            .collect::<Vec<_>>(),
        [EventKind::Undelivered; 2]
    );
    world.heal();
    let sent = world.send_after(mins(1)).await;
    assert!(
        sent[0].text.contains("first") && sent[1].text.contains("second") && sent.len() == 2,
        "{sent:?}"
    );
    assert_eq!(world.delivery(&second).await, DeliveryStatus::Delivered);
    assert_none(world.events().await);
}

#[tokio::test]
async fn a_notice_two_days_late_says_when_the_task_ended() {
    let mut world = World::new();
    world.done(job("a", DM)).await;
    assert_has(
        &only(world.send_after(mins(2 * 24 * 60)).await).text,
        &START.local(),
    );
}

#[tokio::test]
async fn a_retry_after_outlives_a_restart_covers_the_whole_chat_and_costs_no_attempt() {
    let mut world = World::new();
    let id = world.done(job("a", GROUP)).await;
    world.fail_next(Wait(secs(30)));
    world.send().await;
    world.restart();
    world
        .done(job("another topic", "telegram:-100:topic:6"))
        .await;
    assert_none(world.send_for(29).await);
    assert_eq!(world.send_after(secs(1)).await.len(), 2);
    assert_eq!(
        only(world.tasks().get(&id).await.unwrap().deliveries).attempts,
        1
    );
}

#[tokio::test]
async fn only_an_uncertain_send_is_repeated_as_a_possible_repeat() {
    for (failure, is_marked) in [
        (Transient("503".into()), false),
        (Uncertain("timed out".into()), true),
    ] {
        let mut world = World::new();
        world.done(job("a", DM)).await;
        world.fail_next(failure);
        let calls = world.send_for(2).await;
        assert_eq!(
            (calls.len(), calls[1].text.contains("may be a repeat")),
            (2, is_marked)
        );
        assert!(calls[1].text.starts_with(&calls[0].text));
    }
}

#[tokio::test]
async fn within_the_nonce_window_a_repeat_is_the_same_message_and_after_it_is_marked() {
    for (gap, is_marked) in [(secs(5), false), (mins(3), true)] {
        let mut world = World::new();
        world.done(job("a", "discord:channel:9")).await;
        world.fail_next(Uncertain("timed out".into()));
        let (first, second) = (only(world.send().await), only(world.send_after(gap).await));
        assert_eq!(
            (first.nonce, first.text != second.text),
            (second.nonce, is_marked)
        );
    }
}

#[tokio::test]
async fn a_send_left_in_flight_by_a_dead_sender_is_uncertain() {
    let mut world = World::new();
    world.done(job("a", DM)).await;
    world.fail_next(Transient("503".into()));
    world.send().await;
    world
        .sql()
        .execute("UPDATE deliveries SET state = 'sending'", [])
        .unwrap();
    world.restart();
    assert_has(&only(world.send().await).text, "may be a repeat");
}

#[tokio::test]
async fn a_refused_notice_is_held_with_its_reason_until_it_is_retried() {
    let mut world = World::new();
    world.fail_chat(DM, Permanent("chat not found".into()));
    let id = world.done(job("a", DM)).await;
    only(world.send_for(5).await);
    assert_eq!(
        only(world.tasks().get(&id).await.unwrap().deliveries)
            .last_error
            .unwrap(),
        "chat not found"
    );
    world
        .inbox()
        .acknowledge(only(world.events().await).id, None)
        .await
        .unwrap();
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Failed);
    world.heal();
    only(
        world
            .outbox()
            .retry(Selection::All, Redirect::default())
            .await
            .unwrap(),
    );
    assert!(only(world.send().await).succeeded);
    assert!(matches!(
        world
            .outbox()
            .retry(Selection::These(vec![(&id).into()]), Redirect::default())
            .await,
        Err(Error::Refused(_))
    ));
}

#[tokio::test]
async fn an_agent_that_answers_in_a_dead_chat_starts_no_loop() {
    let mut world = World::new();
    world.fail_chat(DM, Permanent("blocked".into()));
    world.done(job("a", DM)).await;
    world.send().await;
    world
        .inbox()
        .acknowledge(only(world.events().await).id, Some("Sorry!".into()))
        .await
        .unwrap();
    only(world.send_for(3).await);
    assert_none(world.events().await);
}

#[tokio::test]
async fn a_refused_token_pauses_the_account_until_a_new_sender_tries_its_own() {
    let mut world = World::new();
    world.fail_next(BadCredentials("401".into()));
    let id = world.done(job("a", DM)).await;
    only(world.send().await);
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Failed);
    world.done(job("b", OTHER_DM)).await;
    assert_none(world.send_for(10).await);
    world.restart();
    assert_eq!(world.send().await.len(), 2);
}

#[tokio::test]
async fn a_telegram_group_never_gets_over_twenty_messages_a_minute() {
    let mut world = World::new();
    for topic in 2..40 {
        world
            .done(job("a", &format!("telegram:-100:topic:{topic}")))
            .await;
    }
    assert_eq!(world.send_for(60).await.len(), 20);
}

#[tokio::test]
async fn a_status_only_account_gets_no_summary_or_output() {
    let mut world = World::with(|settings| settings.accounts[0].detail = Detail::Status);
    let mut report = Finish::with_error(Ending::Failed, "private error");
    report.log_tail = Some("private output".into());
    world
        .tasks()
        .record(job("backup", DM), report)
        .await
        .unwrap();
    for shown in [only(world.send().await).text, world.board_in(DM).await] {
        assert_has(&shown, "backup");
        assert_lacks(&shown, "private");
    }
}

#[tokio::test]
async fn endless_waits_count_as_failing() {
    let mut world = World::new();
    world.fail_chat(DM, Wait(mins(5)));
    let id = world.done(job("a", DM)).await;
    for _ in 0..4 {
        only(world.send_after(mins(5)).await);
    }
    assert_eq!(
        (world.delivery(&id).await, only(world.events().await).kind),
        (DeliveryStatus::Failed, EventKind::Undelivered)
    );
}

#[tokio::test]
async fn a_refused_token_fails_every_notice_of_its_account_and_no_other() {
    let mut world = World::new();
    let mut ids = Vec::new();
    for chat in (1..15).map(|user| format!("telegram:{user}")) {
        world.fail_chat(&chat, BadCredentials("401".into()));
        ids.push(world.done(job("a", &chat)).await);
    }
    world.fail_chat("discord:user:1", Transient("503".into()));
    let on_discord = world.done(job("a", "discord:user:1")).await;
    world.send().await;
    for id in &ids {
        assert_eq!(world.delivery(id).await, DeliveryStatus::Failed);
    }
    assert_eq!(world.delivery(&on_discord).await, DeliveryStatus::Pending);
}
