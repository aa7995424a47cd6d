//! What only Slack does.

use std::sync::Arc;

use serde_json::{Value, json};
use taskbell_adapters::{Adapter, slack};
use taskbell_core::AccountId;
use taskbell_core::channel::{AccountState, Channel, Request, SendError};
use taskbell_core::message::{Block, Message};
use taskbell_core::route::Target;
use taskbell_loopback::Fault;
use taskbell_loopback::Platform::Slack;

use crate::rig::{Rig, Supervised, adapter, card, eager, target};

#[tokio::test]
async fn a_thread_keeps_every_digit() {
    let rig = Rig::new(Slack);
    let thread = rig
        .server
        .chat("slack:channel:C01:thread:1700000000.000100");
    rig.send(&thread, &Message::plain("done")).await.unwrap();
    assert_eq!(
        rig.server.sends(&thread)[0].body["thread_ts"],
        "1700000000.000100"
    );
}

#[tokio::test]
async fn a_file_name_is_sent_only_in_forms_that_slack_does_not_link() {
    let rig = Rig::new(Slack);
    let group = rig.server.group(0);
    let blocks = [Block::Title, Block::Text, Block::Note].map(|kind| kind("build.sh".into()));
    rig.send(&group, &Message::new(blocks)).await.unwrap();
    let sent = rig.server.messages(&group).remove(0).raw;
    let kinds = [
        "/blocks/0/elements/0/elements/0/type",
        "/blocks/1/elements/0/elements/0/type",
        "/blocks/2/elements/0/type",
        "/parse",
    ];
    assert_eq!(
        kinds.map(|kind| sent.pointer(kind).unwrap()),
        ["text", "text", "plain_text", "none"]
    );
}

#[tokio::test]
async fn a_200_that_is_not_ok_is_classified_by_its_code() {
    let rig = Rig::new(Slack);
    for (code, class) in [
        ("internal_error", "Uncertain"),
        ("service_unavailable", "Transient"),
        ("ratelimited", "Wait"),
        ("token_revoked", "BadCredentials"),
        ("restricted_action_read_only_channel", "Permanent"),
    ] {
        rig.server.inject(Fault::Refused(code).once());
        let error = rig
            .send(&rig.server.group(0), &Message::plain("done"))
            .await
            .unwrap_err();
        assert!(format!("{error:?}").starts_with(class), "{code}: {error:?}");
    }
}

#[tokio::test]
async fn the_app_token_is_checked_too() {
    let rig = Rig::new(Slack);
    let mut bot = rig.server.bot(0);
    bot.app_token = Some(bot.token.clone());
    let checked = adapter(Slack, &bot, rig.server.api_url(), eager())
        .check()
        .await;
    assert!(
        matches!(&checked, Err(SendError::BadCredentials(why)) if why.contains("xapp-")),
        "{checked:?}"
    );

    bot.app_token = None;
    let send_only = adapter(Slack, &bot, rig.server.api_url(), eager());
    assert_eq!(send_only.check().await, Ok(bot.name));
    assert!(
        Supervised::start(&send_only, &rig.script)
            .wait_for(AccountState::BadCredentials)
            .await
            .contains("xapp-")
    );
}

#[tokio::test]
async fn the_command_can_have_another_name() {
    let rig = Rig::new(Slack);
    let (bot, group) = (rig.server.bot(0), rig.server.group(0));
    let (token, app_token, url) = (
        bot.token.into(),
        bot.app_token.map(Into::into),
        Some(rig.server.api_url()),
    );
    let jobs: Arc<dyn Adapter> =
        Arc::new(slack::Slack::new(AccountId::default(), token, app_token, "/jobs", url).unwrap());
    let _link = Supervised::start(&jobs, &rig.script);
    rig.server.act(group.command("ignored"));
    rig.server.act(group.command_named("jobs", "one"));
    rig.server
        .act(rig.server.thread(&group, 0).command_named("jobs", "two"));
    rig.server.wait_for_total(2).await;
    let heard: Vec<_> = rig
        .script
        .heard()
        .into_iter()
        .map(|inbound| inbound.request)
        .collect();
    assert_eq!(
        heard,
        ["one", "two"].map(|args| Request::Tasks(args.into()))
    );
}

#[tokio::test]
async fn plain_words_are_text() {
    let rig = Rig::new(Slack);
    let _link = rig.connect().await;
    for (number, chat) in rig.conversations().iter().enumerate() {
        rig.server.act(chat.say("a < b & c"));
        let inbound = rig.script.wait_for(number).await;
        assert_eq!(
            (inbound.conversation, inbound.alias.map(String::from)),
            (target(chat), chat.alias())
        );
        assert_eq!(inbound.request, Request::Text("a < b & c".into()));
    }
}

#[tokio::test]
async fn in_a_channel_without_the_bot_the_asker_gets_the_board_and_the_remedy() {
    let rig = Rig::new(Slack);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    rig.server.inject(Fault::NotInChannel.always());
    rig.server.act(group.command(""));
    rig.server.wait_for_text(&group, "/invite").await;
    let board = rig.server.messages(&group).remove(0);
    assert_eq!((board.text.as_str(), board.private), ("answer to ()", true));

    rig.server.act(board.press("Refresh"));
    assert_eq!(
        rig.server.wait_for_text(&group, "refreshed").await.id,
        board.id
    );
    let calls = rig.server.calls();
    assert!(
        calls
            .iter()
            .all(|call| call.method != "response_url" || call.bot.is_none()),
        "a response needs no token"
    );
}

#[tokio::test]
async fn a_dm_between_two_people_is_not_taken_for_the_one_with_the_bot() {
    let rig = Rig::new(Slack);
    let (_link, ours, theirs) = (
        rig.connect().await,
        rig.server.dm(0),
        rig.server.chat("slack:channel:D0THEIRS"),
    );
    rig.server
        .inject(Fault::ChatNotFound.always().in_chat(&theirs));
    rig.server.act(theirs.command(""));
    assert!(rig.server.wait_for_message(&theirs, 0).await.private);
    let inbound = rig.script.wait_for(0).await;
    assert_eq!((inbound.conversation, inbound.alias), (target(&ours), None));
}

#[tokio::test]
#[ignore = "needs the npm package emulate; .ci/slack-emulator.sh starts it and runs this"]
async fn an_independent_emulator_takes_posts_threads_and_edits() {
    let setting = |name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let (api, token) = (
        format!("{}/api", setting("SLACK_EMULATOR_URL")),
        setting("SLACK_EMULATOR_TOKEN"),
    );
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let ask = async |method: &str, body: Value| -> Value {
        client
            .post(format!("{api}/{method}"))
            .bearer_auth(&token)
            .json(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    };
    let channels = ask("conversations.list", json!({})).await;
    let channel = channels["channels"][0]["id"].as_str().unwrap().to_owned();
    let to = |thread| Target::channel(taskbell_core::route::Platform::SLACK, &channel, thread);
    let slack = slack::Slack::new(
        AccountId::default(),
        token.as_str().into(),
        None,
        "/tasks",
        api.parse().ok(),
    )
    .unwrap();

    slack.check().await.unwrap();
    let root = slack
        .send(&to(None), &Message::plain("root"), "1")
        .await
        .unwrap()
        .message_id;
    let (_, root) = root.as_str().split_once(':').unwrap();
    let reply = slack
        .send(&to(Some(root)), &card("running"), "2")
        .await
        .unwrap()
        .message_id;
    slack
        .edit(&to(Some(root)), &reply, &Message::plain("done <!here>"))
        .await
        .unwrap();

    let thread = ask(
        "conversations.replies",
        json!({ "channel": channel, "ts": root }),
    )
    .await;
    let [first, second] = &thread["messages"].as_array().unwrap()[..] else {
        panic!("{thread:#}")
    };
    assert_eq!(
        [&first["text"], &second["text"], &second["thread_ts"]],
        ["root", "done &lt;!here&gt;", root]
    );
    assert_eq!(
        second["blocks"].as_array().unwrap().len(),
        1,
        "the edit removes the buttons"
    );

    let board = crate::forms::board("render", 5, 2);
    for form in [board.clone(), board.planned("1/5 done")] {
        let channel = to(None);
        let (sent, refused) =
            taskbell_adapters::noting_refused_form(slack.send(&channel, &form, "4")).await;
        assert_eq!(refused, None);
        slack
            .edit(&channel, &sent.unwrap().message_id, &form)
            .await
            .unwrap();
    }

    let nowhere = slack
        .send(
            &"slack:channel:C0MISSING".parse().unwrap(),
            &Message::plain("lost"),
            "3",
        )
        .await;
    assert!(
        matches!(&nowhere, Err(SendError::Permanent(why)) if why.contains("channel_not_found")),
        "{nowhere:?}"
    );
}

#[tokio::test]
async fn an_edit_that_slack_cannot_make_just_now_is_tried_again() {
    let rig = Rig::new(Slack);
    let (group, message) = (rig.server.group(0), Message::plain("running"));
    let id = rig.send(&group, &message).await.unwrap().message_id;
    for code in ["update_failed", "external_channel_migrating"] {
        rig.server.inject(Fault::Refused(code).once());
        let edited = rig.adapter.edit(&target(&group), &id, &message).await;
        assert!(matches!(edited, Err(SendError::Transient(_))), "{edited:?}");
    }
}

#[tokio::test]
async fn rich_text_can_be_replaced_by_the_plain_fallback_and_by_a_lone_note() {
    let rig = Rig::new(Slack);
    let group = rig.server.group(0);
    let id = rig
        .send(&group, &Message::plain("running"))
        .await
        .unwrap()
        .message_id;
    rig.server.inject(Fault::Refused("invalid_blocks").once());
    for block in [
        Block::Title("a <b> & *c*".into()),
        Block::Note("closed".into()),
    ] {
        let message = Message::new([block]);
        rig.adapter
            .edit(&target(&group), &id, &message)
            .await
            .unwrap();
        assert_eq!(rig.server.messages(&group)[0].text, message.to_string());
    }
}

#[tokio::test]
async fn only_an_app_that_can_post_nothing_has_a_bad_token() {
    let rig = Rig::new(Slack);
    rig.server.withhold_scope("chat:write");
    let sent = rig
        .send(&rig.server.group(0), &Message::plain("done"))
        .await;
    assert!(
        matches!(sent, Err(SendError::BadCredentials(_))),
        "{sent:?}"
    );
}

#[tokio::test]
async fn a_link_that_was_given_a_label_keeps_its_address() {
    let rig = Rig::new(Slack);
    let (_link, dm) = (rig.connect().await, rig.server.dm(0));
    rig.server.alter_payloads(|event| {
        if let Some(text) = event.pointer_mut("/payload/text") {
            *text = "ask a <https://example.org/7|this> on <http://example.org|example.org>".into();
        }
    });
    rig.server.act(dm.command(""));
    assert_eq!(
        rig.script.wait_for(0).await.request,
        Request::Tasks("ask a [this](https://example.org/7) on example.org".into())
    );
}
