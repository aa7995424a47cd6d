//! What only Telegram does.

use taskbell_core::channel::{AccountState, Request, SendError};
use taskbell_core::message::Message;
use taskbell_loopback::Fault;
use taskbell_loopback::Platform::Telegram;

use crate::rig::{Rig, Script, Supervised, adapter, eager, target};

#[tokio::test]
async fn commands_are_added_to_those_of_other_programs() {
    let rig = Rig::new(Telegram);
    rig.server.add_foreign_command("deploy");
    rig.server.add_foreign_command("status");
    let _link = rig.connect().await;
    assert_eq!(
        rig.server.commands(&rig.server.bot(0)),
        ["deploy", "status", "tasks"]
    );
}

#[tokio::test]
async fn a_bot_that_another_program_receives_for_is_left_as_it_is() {
    for (fault, cause) in [
        (Fault::WebhookSet, "webhook"),
        (Fault::Conflict, "polls this bot"),
    ] {
        let rig = Rig::new(Telegram);
        rig.server.inject(fault.always());
        let mut link = rig.supervise();
        let reason = link.wait_for(AccountState::Degraded).await;
        assert!(
            reason.contains(cause) && reason.contains("receive = false"),
            "{reason}"
        );
        rig.server
            .wait_for_calls(3, |call| call.method == "getupdates")
            .await;
        assert!(
            rig.server
                .calls()
                .iter()
                .all(|call| call.method.starts_with("get"))
        );
    }
}

#[tokio::test]
async fn a_second_poller_is_reported() {
    let rig = Rig::new(Telegram);
    let mut first = rig.connect().await;
    rig.server.wait_until_connected().await;
    let _second = Supervised::start(
        &adapter(Telegram, &rig.server.bot(0), rig.server.api_url(), eager()),
        &rig.script,
    );
    assert!(
        first
            .wait_for(AccountState::Degraded)
            .await
            .contains("another program polls")
    );
}

#[tokio::test]
async fn a_command_cut_short_by_a_shutdown_is_taken_again() {
    let rig = Rig::new(Telegram);
    let (link, dm) = (rig.connect().await, rig.server.dm(0));
    rig.server.act(dm.command("block"));
    let first = rig.script.wait_for(0).await;
    let polls = rig
        .server
        .calls()
        .iter()
        .filter(|call| call.method == "getupdates")
        .count();
    rig.server
        .wait_for_calls(polls + 1, |call| call.method == "getupdates")
        .await;
    drop(link);

    let restarted = Script::new();
    restarted.release();
    let _link = Supervised::start(&rig.adapter, &restarted);
    rig.server.wait_for_text(&dm, "answer to (block)").await;
    assert_eq!(restarted.heard(), [first]);
}

#[tokio::test]
async fn only_our_own_commands_are_commands() {
    let rig = Rig::new(Telegram);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let text = |text: &str| Request::Text(text.into());
    for (number, (typed, request)) in [
        ("/tasks", Request::Tasks(String::new())),
        (
            "/Tasks@BELL0_bot\ncancel ab12",
            Request::Tasks("cancel ab12".into()),
        ),
        ("/tasks@other_bot", text("/tasks@other_bot")),
        ("/tasksmith", text("/tasksmith")),
        ("483920", text("483920")),
    ]
    .into_iter()
    .enumerate()
    {
        rig.server.act(group.say(typed));
        assert_eq!(rig.script.wait_for(number).await.request, request);
    }
}

#[tokio::test]
async fn a_topic_in_a_dm_is_a_conversation_of_its_own() {
    let rig = Rig::new(Telegram);
    let (_link, topic) = (rig.connect().await, rig.server.thread(&rig.server.dm(0), 0));
    rig.server.act(topic.command(""));
    rig.server.wait_for_message(&topic, 0).await;
    assert_eq!(
        rig.script.heard()[0].conversation.to_string(),
        "telegram:700100200:topic:42"
    );
}

#[tokio::test]
async fn the_general_topic_is_the_group_and_a_missing_topic_is_refused() {
    let rig = Rig::new(Telegram);
    let (group, message) = (rig.server.group(0), Message::plain("done"));
    let topic = |id: i32| format!("{}:topic:{id}", group.target()).parse().unwrap();
    rig.adapter.send(&topic(1), &message, "1").await.unwrap();
    let missing = rig.adapter.send(&topic(9), &message, "2").await;
    assert!(
        matches!(&missing, Err(SendError::Permanent(why)) if why.contains("topic is gone")),
        "{missing:?}"
    );
    assert_eq!(rig.server.messages(&group).len(), 1);
}

#[tokio::test]
async fn a_group_that_becomes_a_supergroup_says_so_both_ways() {
    let rig = Rig::new(Telegram);
    let (_link, group) = (rig.connect().await, rig.server.chat("telegram:-4001"));
    let supergroup = target(&rig.server.migrate(&group));
    assert_eq!(
        rig.send(&group, &Message::plain("done")).await,
        Err(SendError::Moved(supergroup.clone()))
    );
    for number in 0..2 {
        let inbound = rig.script.wait_for(number).await;
        assert_eq!(
            (&inbound.conversation, inbound.alias),
            (&supergroup, Some(target(&group)))
        );
    }
}
