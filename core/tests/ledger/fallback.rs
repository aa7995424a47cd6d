//! `fallback_to` hears of a chat's outage once, and of its end, and nothing of its tasks.

use taskbell_core::channel::SendError;
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::*;

use crate::world::*;

const OPS: &str = "discord:channel:9";

fn with_fallback(settings: &mut Settings) {
    settings.fallback_to = Some(OPS.parse().unwrap());
}

fn to_ops(calls: Vec<Call>) -> Vec<String> {
    calls
        .into_iter()
        .filter(|call| call.to == OPS)
        .map(|call| call.text)
        .collect()
}

#[tokio::test]
async fn an_outage_is_told_once_across_a_restart_and_again_at_its_end() {
    let mut world = World::with(with_fallback);
    for _outage in 0..2 {
        world.fail_chat(DM, SendError::Permanent("the bot was blocked".into()));
        world.done(job("payroll", DM)).await;
        let told = only(to_ops(world.send_for(5).await));
        for fact in [DM, "bot was blocked", "1 notice waits"] {
            assert_has(&told, fact);
        }
        assert_lacks(&told, "payroll");

        world.restart_with(with_fallback, None);
        world.done(job("payroll", DM)).await;
        assert_none(to_ops(world.send_for(5).await));

        world.heal();
        world
            .outbox()
            .retry(Selection::All, Redirect::default())
            .await
            .unwrap();
        assert_has(
            &only(to_ops(world.send_for(10).await)),
            "can be reached again",
        );
    }
}

#[tokio::test]
async fn a_passing_fault_is_no_outage_until_the_notice_counts_as_failed() {
    let mut world = World::with(with_fallback);
    world.fail_chat(DM, SendError::Transient("no route to host".into()));
    world.done(job("payroll", DM)).await;
    assert_none(to_ops(world.send_for(60).await));
    world.clock.advance(mins(16));
    assert_has(&only(to_ops(world.send_for(5).await)), "no route to host");
}

#[tokio::test]
async fn a_fallback_that_fails_too_is_not_told_of_itself() {
    let mut world = World::with(with_fallback);
    for chat in [DM, OPS] {
        world.fail_chat(chat, SendError::Permanent("gone".into()));
    }
    world.done(job("payroll", DM)).await;
    world.done(job("other", OPS)).await;
    assert_eq!(to_ops(world.send_for(60).await).len(), 2);
}

#[tokio::test]
async fn a_failure_after_the_last_one_was_dealt_with_is_news_and_a_stuck_file_is_not() {
    let mut world = World::with(with_fallback);
    let id = world.done(job("payroll", DM)).await;
    world.send().await;
    world
        .attachments()
        .add(&id, "a.txt", &b"a"[..])
        .await
        .unwrap();
    world.fail_chat(DM, SendError::Transient("failing".into()));
    world.send_for(5).await;
    world.clock.advance(mins(16));
    assert_none(to_ops(world.send_for(5).await));

    world.fail_chat(OTHER_DM, SendError::Permanent("gone".into()));
    for _ in 0..2 {
        world.done(job("payroll", OTHER_DM)).await;
        assert_has(&only(to_ops(world.send_for(5).await)), OTHER_DM);
        world.outbox().dismiss(Selection::All).await.unwrap();
    }
}
