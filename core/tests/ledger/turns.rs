//! A group's one pace, shared among its topics, results, files and cards.

use std::sync::Arc;

use async_trait::async_trait;
use taskbell_core::channel::{Channel, SendError, Sent};
use taskbell_core::message::Message;
use taskbell_core::outbox::Sender;
use taskbell_core::route::{Account, Target};
use taskbell_core::*;

use crate::world::*;

fn topic(number: usize) -> String {
    format!("telegram:-100:topic:{}", number + 2)
}

async fn with_card(world: &World, label: &str, chat: &str) -> TaskId {
    let new = job(label, chat).notifying(NotifyPolicy::StateChanges);
    world.add(new).await
}

/// Each task reports progress every second.
async fn busy_for(world: &mut World, tasks: &[TaskId], seconds: u64) -> Vec<Call> {
    let mut calls = Vec::new();
    for _ in 0..seconds {
        for id in tasks {
            let step = format!("step {}", world.now().as_millis());
            world.tasks().progress(id, step).await.unwrap();
        }
        calls.extend(world.send_after(secs(1)).await);
    }
    calls
}

async fn attach(world: &World, id: &TaskId, name: &str) {
    let added = world.attachments().add(id, name, name.as_bytes());
    added.await.unwrap();
}

#[tokio::test]
async fn topics_take_equal_turns_however_many_cards_each_has() {
    let mut world = World::new();
    let mut tasks = Vec::new();
    for _ in 0..3 {
        tasks.push(with_card(&world, "busy", &topic(0)).await);
    }
    busy_for(&mut world, &tasks, 20).await;
    for number in [1, 2] {
        tasks.push(with_card(&world, "new", &topic(number)).await);
    }
    let calls = busy_for(&mut world, &tasks, 60).await;
    let first_cards = calls.iter().take_while(|call| call.nonce.is_some());
    assert_eq!(first_cards.count(), 2, "{calls:#?}");
    for round in calls[2..].windows(3) {
        let has_a_turn = |number| round.iter().any(|call| call.to == topic(number));
        assert!((0..3).all(has_a_turn), "{calls:#?}");
    }
}

#[tokio::test]
async fn a_backlog_of_results_in_one_topic_does_not_keep_another_waiting() {
    let mut world = World::new();
    for user in 0..10 {
        let pinged = |new: &mut NewTask| {
            (new.requester_user_id, new.mention) = (Some(UserId::new(user)), Some(Mention::Always))
        };
        world.done(job("many", &topic(0)).with(pinged)).await;
    }
    world.send_for(5).await;
    world.done(job("one", &topic(1))).await;
    let calls = world.send_for(8).await;
    assert!(calls.iter().any(|call| call.to == topic(1)), "{calls:#?}");
}

#[tokio::test]
async fn among_busy_cards_a_result_comes_at_once_with_its_picture_and_its_card_closes_next() {
    let mut world = World::new();
    world.allow_captions();
    let mut tasks = Vec::new();
    for number in 0..4 {
        tasks.push(with_card(&world, "render", &topic(number)).await);
    }
    busy_for(&mut world, &tasks, 30).await;
    let id = tasks.pop().unwrap();
    attach(&world, &id, "out.png").await;
    world.succeed(&id, "100 frames").await;
    let result = only(world.send().await);
    assert_has(&result.text, "100 frames");
    assert_eq!(result.file.unwrap().0, "out.png");
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Delivered);
    let next = &busy_for(&mut world, &tasks, 10).await[0];
    assert!(next.nonce.is_none() && next.text.contains("succeeded"));
}

#[tokio::test]
async fn several_files_follow_their_notice_before_any_edit() {
    let mut world = World::new();
    world.allow_captions();
    let other = [with_card(&world, "other", &topic(0)).await];
    busy_for(&mut world, &other, 5).await;
    let id = world.add(job("render", &topic(1))).await;
    for name in ["a.png", "b.png", "c.png"] {
        attach(&world, &id, name).await;
    }
    world.succeed(&id, "done").await;
    let calls = busy_for(&mut world, &other, 20).await;
    let files = calls.iter().map(|call| call.file.as_ref().map(|it| &*it.0));
    let expected = [None, Some("a.png"), Some("b.png"), Some("c.png"), None];
    assert_eq!(Vec::from_iter(files.take(5)), expected);
}

#[tokio::test]
async fn a_caption_that_fails_once_goes_alone_and_its_file_follows() {
    let too_large = SendError::Permanent("too large".into());
    for error in [too_large, SendError::Uncertain("504".into())] {
        let mut world = World::new();
        world.allow_captions();
        let id = world.add(job("render", DM)).await;
        attach(&world, &id, "out.png").await;
        world.succeed(&id, "100 frames").await;
        world.fail_next(error);
        let calls = world.send_for(5).await;
        let shape = |call: &Call| (call.text.contains("100 frames"), call.file.is_some());
        let expected = [(true, true), (true, false), (false, true)];
        assert_eq!(Vec::from_iter(calls.iter().map(shape)), expected);
        assert_eq!(world.delivery(&id).await, DeliveryStatus::Delivered);
    }
}

#[tokio::test]
async fn a_file_that_always_fails_is_passed_and_the_chat_is_told_once() {
    let mut world = World::new();
    world.fail_file("huge.bin", SendError::Uncertain("504".into()));
    let mut ids = Vec::new();
    for name in ["huge.bin", "small.txt"] {
        let id = world.done(job(name, DM)).await;
        attach(&world, &id, name).await;
        ids.push(id);
    }
    world.send_for(5).await;
    let mut calls = Vec::new();
    for _ in 0..40 {
        calls.extend(world.send_after(mins(1)).await);
    }
    calls.retain(|call| call.succeeded);
    let [passed, told] = &calls[..] else {
        panic!("{calls:#?}")
    };
    assert_eq!(passed.file.as_ref().unwrap().0, "small.txt");
    assert_has(&told.text, "still being tried: huge.bin (504)");
    assert_eq!(world.delivery(&ids[0]).await, DeliveryStatus::Failed);
    assert_eq!(world.delivery(&ids[1]).await, DeliveryStatus::Delivered);

    world.heal();
    assert!(only(world.send_after(mins(1)).await).file.is_some());
    assert_eq!(world.delivery(&ids[0]).await, DeliveryStatus::Delivered);
}

#[tokio::test]
async fn a_task_whose_agent_tells_its_end_has_a_card_all_the_same() {
    let mut world = World::new();
    let new = job("render", GROUP).notifying(NotifyPolicy::StateChanges);
    let via_session = |new: &mut NewTask| new.via = Some(Via::Session);
    world.add(new.with(via_session)).await;
    assert_has(&only(world.send().await).text, "running");
}

/// Never returns from a message that has "poison" in it.
struct Fragile(Arc<dyn Channel>);

#[async_trait]
impl Channel for Fragile {
    fn account(&self) -> &Account {
        self.0.account()
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        assert!(!message.to_string().contains("poison"));
        self.0.send(to, message, nonce).await
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        self.0.edit(at, id, message).await
    }
}

#[tokio::test]
async fn a_notice_that_kills_its_sender_twice_is_held_and_the_next_one_goes() {
    let mut world = World::new();
    let poison = world.done(job("poison", DM)).await;
    world.done(job("sound", DM)).await;
    for _ in 0..2 {
        let lock = world.residency().try_become_sender().await.unwrap();
        let channel = Arc::new(Fragile(world.channels().remove(0)));
        let mut sender = Sender::resident(&world, lock.unwrap(), vec![channel]);
        let attempts = async || world.tasks().get(&poison).await.unwrap().deliveries[0].attempts;
        let before = attempts().await;
        while attempts().await == before {
            world.clock.advance(secs(1));
            sender.flush(secs(0)).await.unwrap();
        }
    }
    assert_has(&only(world.send_for(5).await).text, "sound");
    let held = world.tasks().get(&poison).await.unwrap();
    assert_eq!(held.task.delivery_status, DeliveryStatus::Failed);
    assert_has(held.deliveries[0].last_error.as_ref().unwrap(), "crashed");
}
