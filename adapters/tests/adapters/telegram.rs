//! What only Telegram does.

use std::time::Duration;

use serde_json::json;
use taskbell_core::channel::{AccountState, Request, SendError};
use taskbell_core::message::{Block, Message};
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
        ("/start", Request::Tasks("help".into())),
        ("/start AB12", Request::Tasks("help AB12".into())),
        ("/help@bell0_bot", Request::Tasks("help".into())),
        ("/help@other_bot", text("/help@other_bot")),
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

#[tokio::test]
async fn a_reply_that_hangs_keeps_its_command_but_holds_up_no_other_chat() {
    let mut patient = eager();
    patient.call = Duration::from_secs(600);
    let rig = Rig::with_timing(Telegram, patient);
    let (_link, slow, busy) = (rig.connect().await, rig.server.group(0), rig.server.dm(0));
    rig.server.inject(Fault::Stall.always().in_chat(&slow));
    let hanging = rig.server.act(slow.command(""));
    rig.server.act(busy.command(""));
    rig.server.wait_for_message(&busy, 0).await;
    assert_eq!(rig.server.acknowledged(&hanging), None);

    // More than one poll can return.
    for _ in 0..150 {
        rig.server.act(busy.command(""));
    }
    rig.server.wait_for_message(&busy, 150).await;
    assert_eq!(rig.script.heard().len(), 152);
}

#[tokio::test]
async fn a_new_link_repeats_only_the_command_that_was_cut_short() {
    let rig = Rig::new(Telegram);
    let (link, slow, quick) = (rig.connect().await, rig.server.group(0), rig.server.dm(0));
    rig.server.act(slow.command("block"));
    rig.server.act(quick.command("silence"));
    rig.script.wait_for(1).await;
    drop(link);

    let restarted = Script::new();
    restarted.release();
    let _link = Supervised::start(&rig.adapter, &restarted);
    rig.server.wait_for_text(&slow, "answer to (block)").await;
    assert_eq!(restarted.heard().len(), 1);
}

#[tokio::test]
async fn what_only_looks_like_an_address_is_set_in_code() {
    let rig = Rig::new(Telegram);
    let dm = rig.server.dm(0);
    for (number, (title, html)) in [
        ("build.sh", "<code>build.sh</code>"),
        (
            "run (train.py) now",
            "<b>run </b><code>(train.py)</code><b> now</b>",
        ),
        ("отчёт.рф", "<code>отчёт.рф</code>"),
        ("10.0.0.7:22", "<code>10.0.0.7:22</code>"),
        ("tg://settings", "<code>tg://settings</code>"),
        (
            "v1.2.3 took 4.5s, i.e. less.",
            "<b>v1.2.3 took 4.5s, i.e. less.</b>",
        ),
        (
            "https://example.com/a.sh",
            "<b>https://example.com/a.sh</b>",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        rig.send(&dm, &Message::new([Block::Title(title.into())]))
            .await
            .unwrap();
        assert_eq!(rig.server.messages(&dm)[number].raw["text"], html);
    }
}

#[tokio::test]
async fn a_slow_command_does_not_hide_the_next_from_the_poll() {
    let rig = Rig::new(Telegram);
    let (_link, slow, quick) = (rig.connect().await, rig.server.group(0), rig.server.dm(0));
    rig.server.act(slow.command("block"));
    rig.script.wait_for(0).await;
    for number in 0..2 {
        rig.server.act(quick.command(""));
        rig.server.wait_for_message(&quick, number).await;
    }
    assert!(rig.server.messages(&slow).is_empty());
}

#[tokio::test]
async fn a_caption_is_heard_as_text_is() {
    let rig = Rig::new(Telegram);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let to = rig
        .send(&group, &Message::plain("Which?"))
        .await
        .unwrap()
        .message_id;
    let photo = json!({ "text": null, "caption": "this one", "photo": [] });
    rig.server
        .act(rig.server.messages(&group)[0].reply("").with_fields(photo));
    let text = "this one".into();
    assert_eq!(
        rig.script.wait_for(0).await.request,
        Request::Reply { to, text }
    );
}

#[tokio::test]
async fn each_persons_direct_messages_to_a_channel_are_a_conversation() {
    let rig = Rig::new(Telegram);
    let _link = rig.connect().await;
    // A user's id may need more than 32 bits.
    let topic = rig.server.direct_topic(&rig.server.user(7_000_000_000));
    rig.server.act(topic.command(""));
    rig.server
        .act(rig.server.wait_for_message(&topic, 0).await.press("Logs"));
    rig.server.wait_for_text(&topic, "answer to (logs").await;
    assert!(
        rig.script
            .heard()
            .iter()
            .all(|it| it.conversation == target(&topic))
    );

    let refused = rig
        .adapter
        .send(&target(&topic).chat(), &Message::plain("done"), "1")
        .await;
    assert!(
        matches!(&refused, Err(SendError::Permanent(why)) if why.contains(":direct-topic:")),
        "{refused:?}"
    );
}

#[tokio::test]
async fn text_for_a_post_in_a_channel_is_asked_for_in_a_dm() {
    let rig = Rig::new(Telegram);
    let (_link, channel, group) = (
        rig.connect().await,
        rig.server.channel(),
        rig.server.group(0),
    );
    let hint = Block::Note("Reply to this.".into());
    let question =
        Message::new([Block::Text("Which?".into()), hint.clone()]).awaiting_reply(hint, "Write");
    rig.send(&group, &question).await.unwrap();
    assert!(rig.server.messages(&group)[0].buttons.is_empty());
    let to = rig.send(&channel, &question).await.unwrap().message_id;
    let post = rig.server.messages(&channel).remove(0);
    assert_eq!(post.text, "Which?");

    rig.server.act(post.press("Write"));
    rig.server.wait_for_text(&channel, "press Start").await;
    let dm = rig.server.dm(0);
    rig.server.act(post.press("Write"));
    rig.server
        .act(rig.server.wait_for_text(&dm, "Which?").await.reply("main"));
    let heard = rig.script.wait_for(0).await;
    assert_eq!(
        (heard.conversation, heard.user.as_str()),
        (target(&channel), &*rig.server.user(0).id)
    );
    let text = "main".into();
    assert_eq!(heard.request, Request::Reply { to, text });
}

#[tokio::test]
async fn whoever_writes_in_the_name_of_a_chat_is_nobody() {
    let rig = Rig::new(Telegram);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let fields = json!({ "sender_chat": { "id": -1_001_000_000_007_i64, "type": "channel" } });
    rig.server.act(group.command("").with_fields(fields));
    let heard = rig.script.wait_for(0).await;
    assert!(heard.account.platform.is_nobody(&heard.user));
}

#[tokio::test]
async fn a_bot_that_may_not_whisper_offers_a_button_whose_press_it_may_answer_so() {
    let rig = Rig::new(Telegram);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let member = rig.server.user(3);
    rig.server.act(group.command("mine").by(&member));
    let offer = rig.server.wait_for_message(&group, 0).await;
    assert!(!offer.private && !offer.text.contains("yours"), "{offer:?}");
    rig.server.act(offer.press("Show me").by(&member));
    let own = rig.server.wait_for_text(&group, "yours").await;
    let to = &own.raw["ephemeral_message_parameters"]["receiver_user_id"];
    assert_eq!((own.private, to.to_string()), (true, member.id));
}
