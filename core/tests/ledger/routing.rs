//! The right place: filling, freezing and inheriting routes.

use taskbell_core::RuntimeKind::{Cli, Subagent};
use taskbell_core::channel::SendError;
use taskbell_core::outbox::{Redirect, Selection, Sender};
use taskbell_core::route::{DmScope, Origin};
use taskbell_core::*;

use crate::world::*;

#[tokio::test]
async fn whoever_writes_next_under_a_shared_key_does_not_get_the_result() {
    let mut world = World::with(|settings| settings.dm_scope = DmScope::Main);
    let no_route_yet = world
        .add(task(Subagent, "early").by("agent:main:main"))
        .await;
    world.chats().remember(&message_from(DM)).await.unwrap();
    let no_origin = world.add(task(Subagent, "a").by("agent:main:main")).await;
    let platform_alone = world
        .add(task(Subagent, "b").by("agent:main:main").to("telegram"))
        .await;
    world
        .chats()
        .remember(&message_from(OTHER_DM))
        .await
        .unwrap();
    for id in [&no_route_yet, &no_origin, &platform_alone] {
        world.succeed(id, "private").await;
    }
    assert_eq!(
        world
            .send_for(3)
            .await
            .iter()
            .map(|call| call.to.as_str())
            .collect::<Vec<_>>(),
        [DM, DM]
    );
    assert_eq!(
        world.delivery(&no_route_yet).await,
        DeliveryStatus::SessionQueued
    );
}

#[tokio::test]
async fn a_key_of_one_conversation_is_tried_again_at_delivery() {
    let mut world = World::new();
    let id = world.add(task(Subagent, "a").by(GROUP_KEY)).await;
    world.chats().remember(&message_from(GROUP)).await.unwrap();
    world.succeed(&id, "ok").await;
    assert_eq!(only(world.send().await).to, GROUP);
}

#[tokio::test]
async fn a_child_inherits_its_parents_requester_and_route() {
    let mut world = World::new();
    let parent = world.add(job("parent", GROUP)).await;
    let child = world.done(task(Subagent, "child").under(&parent)).await;
    assert_eq!(
        world.task(&child).await.owner_key.unwrap().as_str(),
        GROUP_KEY
    );
    assert_eq!(only(world.send().await).to, GROUP);
}

#[tokio::test]
async fn an_origin_that_makes_no_sense_is_an_error() {
    let world = World::new();
    for origin in [
        r#"{"channel": "irc", "to": "1"}"#,
        r#"{"channel": "slack", "to": "telegram:1"}"#,
        r#"{"channel": "telegram", "threadId": 5}"#,
        r#"{"channel": "telegram", "to": "-100:topic:5", "threadId": 6}"#,
        r#"{"channel": "slack", "to": "C01", "threadId": 1700000000}"#,
    ] {
        let new =
            task(Cli, "a").with(|new| new.requester_origin = serde_json::from_str(origin).unwrap());
        assert!(
            matches!(world.tasks().create(new).await, Err(Error::Invalid(_))),
            "{origin}"
        );
    }
    assert!(serde_json::from_str::<Origin>(r#"{"threadId": 1700000000.0001}"#).is_err());
}

#[tokio::test]
async fn the_account_is_frozen_and_its_removal_holds_the_notice_until_it_is_back() {
    let only_account =
        |name: &'static str| move |settings: &mut Settings| settings.accounts = vec![account(name)];
    let mut world = World::with(only_account("telegram.work"));
    let id = world.done(job("a", DM)).await;
    world.restart_with(only_account("telegram.default"), None);
    assert_none(world.send().await);
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Failed);
    world.restart_with(only_account("telegram.work"), None);
    assert_eq!(only(world.send().await).account, "telegram.work");
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Delivered);
}

#[tokio::test]
async fn a_command_with_no_account_leaves_the_notice_to_a_sender_that_has_one() {
    let mut world = World::with(|settings| settings.accounts.clear());
    let id = world.done(job("a", DM)).await;
    let lock = world
        .residency()
        .try_become_sender()
        .await
        .unwrap()
        .unwrap();
    Sender::passing(&world, lock, Vec::new(), None)
        .flush(secs(0))
        .await
        .unwrap();
    assert_eq!(world.delivery(&id).await, DeliveryStatus::Pending);
    world.restart_with(
        |settings| settings.accounts = vec![account("telegram.work")],
        None,
    );
    assert_eq!(only(world.send().await).account, "telegram.work");
    assert_eq!(
        world
            .task(&id)
            .await
            .route
            .unwrap()
            .account_id
            .unwrap()
            .as_str(),
        "work"
    );
}

#[tokio::test]
async fn a_group_that_becomes_a_supergroup_takes_its_tasks_and_session_along() {
    let (old, new) = ("telegram:-5", "telegram:-1005");
    let mut world = World::new();
    world.chats().remember(&message_from(old)).await.unwrap();
    let running = world.add(job("still running", old)).await;
    world.done(job("first", old)).await;
    world.fail_chat(old, SendError::Moved(new.parse().unwrap()));
    world.send().await;
    world.done(job("made with the old id", old)).await;
    world
        .done(task(Subagent, "made with the new key").by("agent:main:telegram:group:-1005"))
        .await;
    assert_eq!(
        world
            .send_for(8)
            .await
            .iter()
            .map(|call| call.to.as_str())
            .collect::<Vec<_>>(),
        [new, new]
    );
    assert_eq!(
        world.task(&running).await.owner_key.unwrap().as_str(),
        "agent:main:telegram:group:-1005"
    );
    assert_has(&world.board_in(new).await, "still running");
    assert_eq!(world.outbox().depth().await.unwrap().pending, 0);
}

#[tokio::test]
async fn a_dm_is_keyed_by_its_user_whichever_id_names_it() {
    let world = World::new();
    let before = world.add(job("before", "discord:channel:55")).await;
    let mut inbound = message_from("discord:user:7");
    inbound.alias = "discord:channel:55".parse().ok();
    world.chats().remember(&inbound).await.unwrap();
    for id in [before, world.add(job("after", "discord:channel:55")).await] {
        assert_eq!(
            world.task(&id).await.owner_key.unwrap().as_str(),
            "agent:main:discord:direct:7"
        );
    }
}

#[tokio::test]
async fn redirecting_one_task_of_a_held_digest_reveals_no_other() {
    let mut world = World::new();
    let mut ids = Vec::new();
    for number in 0..5 {
        ids.push(world.done(job(&format!("job {number}"), DM)).await);
    }
    world.fail_chat(DM, SendError::Permanent("blocked".into()));
    assert_has(&only(world.send().await).text, "5 tasks ended");
    let elsewhere = Redirect {
        to: OTHER_DM.parse().ok(),
        ..Redirect::default()
    };
    world
        .outbox()
        .retry(Selection::These(vec![(&ids[2]).into()]), elsewhere)
        .await
        .unwrap();
    let sent = only(world.send().await);
    assert_eq!(
        (sent.to.as_str(), sent.text.matches("job ").count()),
        (OTHER_DM, 1)
    );
    assert_eq!(world.delivery(&ids[0]).await, DeliveryStatus::Failed);
}

#[tokio::test]
async fn a_child_for_another_conversations_session_is_not_sent_to_its_parents_chat() {
    let mut world = World::new();
    let parent = world.add(job("parent", DM)).await;
    world
        .done(
            task(Subagent, "for a stranger")
                .under(&parent)
                .by("agent:main:telegram:direct:800"),
        )
        .await;
    assert_eq!(only(world.send().await).to, OTHER_DM);
    world
        .done(
            task(Subagent, "for the parent's own session")
                .under(&parent)
                .by("agent:main:subagent:1"),
        )
        .await;
    assert_eq!(only(world.send().await).to, DM);
}

#[tokio::test]
async fn a_key_that_names_one_chat_is_a_route() {
    for (key, chat) in [
        ("telegram:group:-100:topic:5", GROUP),
        ("telegram:direct:700", DM),
        ("telegram:default:dm:700", DM),
        ("telegram:direct:700:thread:700:3", "telegram:700:topic:3"),
        ("discord:channel:42", "discord:channel:42"),
        ("discord:direct:42", "discord:user:42"),
        (
            "slack:channel:c01:thread:1.2",
            "slack:channel:C01:thread:1.2",
        ),
        ("slack:direct:u01", "slack:user:U01"),
    ] {
        let mut world = World::new();
        world
            .done(task(Subagent, "a").by(&format!("agent:main:{key}")))
            .await;
        assert_eq!(only(world.send().await).to, chat);
    }
    let mut world = World::new();
    for key in [
        "main",
        "direct:700",
        "subagent:1",
        "irc:group:1",
        "telegram:group:x",
        "telegram:group:-100:sender:7",
    ] {
        world
            .done(task(Subagent, "a").by(&format!("agent:main:{key}")))
            .await;
    }
    assert_none(world.send().await);
}

#[tokio::test]
async fn such_a_key_is_answered_by_the_bot_that_it_names_or_by_its_agents_own() {
    let mut world = World::with(|settings| {
        settings
            .accounts
            .extend([account("telegram.lab"), account("telegram.work")]);
        settings.accounts[3].agent = "research".parse().unwrap();
    });
    for (key, bot) in [
        ("agent:research:telegram:group:-100", "telegram.lab"),
        ("agent:main:telegram:work:direct:700", "telegram.work"),
        ("agent:main:telegram:direct:700", "telegram.default"),
    ] {
        world.done(task(Subagent, "a").by(key)).await;
        assert_eq!(only(world.send().await).account, bot);
    }
}

#[tokio::test]
async fn a_job_that_failed_in_a_group_recovers_in_its_supergroup() {
    let (old, new) = ("telegram:-5", "telegram:-1005");
    let run = || {
        job("backup", old)
            .of_job("backup")
            .notifying(NotifyPolicy::FailuresOnly)
    };
    let mut world = World::new();
    world
        .tasks()
        .record(run(), Finish::new(Ending::Failed))
        .await
        .unwrap();
    only(world.send().await);
    let mut upgrade = message_from(new);
    upgrade.alias = old.parse().ok();
    world.chats().remember(&upgrade).await.unwrap();
    world.done(run()).await;
    let recovery = only(world.send_for(4).await);
    assert!(
        recovery.to == new && recovery.text.contains("Recovered"),
        "{recovery:?}"
    );
}

#[tokio::test]
async fn each_run_of_a_job_names_its_host_alone_or_in_a_digest() {
    let mut world = World::new();
    let on = |host: &str| {
        job("backup", DM)
            .of_job("backup")
            .with(|new| new.host = Some(host.into()))
    };
    world.done(on("alpha")).await;
    assert_has(&only(world.send().await).text, "on alpha");
    for host in ["alpha", "beta", "alpha", "beta"] {
        world.done(on(host)).await;
    }
    let digest = only(world.send().await).text;
    assert_has(&digest, "on alpha · the result · 2 runs");
    assert_has(&digest, "on beta · the result · 2 runs");
}
