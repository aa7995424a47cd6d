//! What only Discord does.

use std::time::Duration;

use taskbell_core::channel::{AccountState, Request, SendError};
use taskbell_core::message::{Block, Button, Message};
use taskbell_loopback::Fault;
use taskbell_loopback::Platform::Discord;

use crate::rig::{Rig, eventually, target};

#[tokio::test]
async fn commands_are_added_to_those_of_other_programs_once() {
    let rig = Rig::new(Discord);
    rig.server.add_foreign_command("deploy");
    let _link = rig.connect().await;
    rig.server.drop_sockets();
    rig.server.wait_until_connected().await;
    assert_eq!(
        rig.server.commands(&rig.server.bot(0)),
        ["deploy", "tasks", "status"]
    );
    assert_eq!(
        rig.server
            .calls()
            .iter()
            .filter(|call| call.method == "POST applications/*/commands")
            .count(),
        2
    );
}

#[tokio::test]
async fn the_commands_of_another_program_are_left_to_it() {
    let rig = Rig::new(Discord);
    rig.server.add_foreign_command("status");
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let foreign = [
        rig.server.act(group.status()),
        rig.server.act(group.command_named("deploy", "")),
    ];
    rig.server.act(group.command(""));
    rig.server.wait_for_message(&group, 0).await;
    assert_eq!(
        foreign.map(|event| rig.server.acknowledged(&event)),
        [None, None]
    );
    assert!(
        rig.server
            .calls()
            .iter()
            .all(|call| call.body["name"] != "status")
    );
}

#[tokio::test]
async fn another_programs_tasks_command_is_not_replaced() {
    let rig = Rig::new(Discord);
    rig.server.add_foreign_command("tasks");
    assert!(
        rig.supervise()
            .wait_for(AccountState::Degraded)
            .await
            .contains("receive = false")
    );
    assert!(
        rig.server
            .calls()
            .iter()
            .all(|call| call.method.starts_with("GET"))
    );
}

#[tokio::test]
async fn a_repeat_with_the_same_nonce_is_one_message() {
    let rig = Rig::new(Discord);
    let (group, message) = (rig.server.group(0), Message::plain("done"));
    rig.server.inject(Fault::DropReply.once());
    rig.adapter
        .send(&target(&group), &message, "delivery-1")
        .await
        .unwrap_err();
    let sent = rig
        .adapter
        .send(&target(&group), &message, "delivery-1")
        .await
        .unwrap();
    assert_eq!(
        rig.server
            .messages(&group)
            .iter()
            .map(|seen| &seen.id)
            .collect::<Vec<_>>(),
        [sent.message_id.as_str()]
    );
    assert!(rig.adapter.nonce_window() > Duration::ZERO);
}

#[tokio::test]
async fn a_rate_limit_keeps_its_fraction_and_its_scope() {
    let rig = Rig::new(Discord);
    let (group, message, pause) = (
        rig.server.group(0),
        Message::plain("done"),
        Duration::from_millis(1250),
    );
    rig.server.inject(Fault::RateLimited(pause).once());
    rig.server
        .inject(Fault::RateLimitedEverywhere(pause).once());
    assert_eq!(
        rig.send(&group, &message).await,
        Err(SendError::Wait(pause))
    );
    assert_eq!(
        rig.send(&group, &message).await,
        Err(SendError::WaitEverywhere(pause))
    );
}

#[tokio::test]
async fn doubt_about_opening_a_dm_is_no_doubt_about_the_message() {
    let rig = Rig::new(Discord);
    rig.server
        .inject(Fault::DropReply.once().on("POST users/@me/channels"));
    let sent = rig.send(&rig.server.dm(0), &Message::plain("done")).await;
    assert!(matches!(sent, Err(SendError::Transient(_))), "{sent:?}");
}

#[tokio::test]
async fn an_interaction_that_was_answered_does_not_run_again() {
    let rig = Rig::new(Discord);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let command = rig.server.act(group.command("first"));
    rig.server.wait_for_message(&group, 0).await;
    rig.server.repeat(&command);
    rig.server
        .wait_for_calls(2, |call| call.method.ends_with("/callback"))
        .await;
    rig.server.act(group.command("second"));
    rig.server.wait_for_text(&group, "second").await;
    assert_eq!(rig.script.heard().len(), 2);
}

#[tokio::test]
async fn the_last_logins_of_the_day_are_not_spent() {
    let rig = Rig::new(Discord);
    rig.server.set_logins_left(10);
    let mut link = rig.supervise();
    assert!(
        link.wait_for(AccountState::Degraded)
            .await
            .contains("logins")
    );
    rig.server
        .wait_for_calls(3, |call| call.method == "GET gateway/bot")
        .await;
    assert_eq!(rig.server.sockets_opened(), 0);
    rig.server.set_logins_left(1000);
    link.wait_for(AccountState::Connected).await;
}

#[tokio::test]
async fn no_gateway_is_dialled_until_the_api_names_one() {
    let rig = Rig::new(Discord);
    rig.server
        .inject(Fault::Unavailable.always().on("GET gateway/bot"));
    let mut link = rig.supervise();
    assert!(
        link.wait_for(AccountState::Degraded)
            .await
            .contains("HTTP 503")
    );
    assert_eq!(rig.server.sockets_opened(), 0);
}

#[tokio::test]
async fn a_servers_own_command_of_the_same_name_is_left_to_its_program() {
    let rig = Rig::new(Discord);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let mut foreign = rig.server.act(group.command("ours"));
    rig.server.wait_for_text(&group, "(ours)").await;
    let interaction = &mut foreign.payload["d"];
    (interaction["data"]["id"], interaction["data"]["guild_id"]) =
        ("77".into(), "600000000".into());
    rig.server.repeat(&foreign);
    rig.server.act(group.command("next"));
    rig.server.wait_for_text(&group, "(next)").await;
    let callbacks = rig
        .calls()
        .into_iter()
        .filter(|call| call.method.ends_with("/callback"));
    assert_eq!(callbacks.count(), 2);
}

#[tokio::test]
async fn a_private_reply_is_sent_while_the_original_stands_and_is_all_that_stays() {
    let rig = Rig::new(Discord);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    rig.server.act(group.command("private"));
    assert!(
        rig.server
            .wait_for_text(&group, "Not for you")
            .await
            .private
    );
    eventually("the placeholder goes", || rig.server.thinking() == 0).await;
    assert_eq!(rig.server.message_count(), 1);
}

#[tokio::test]
async fn a_links_label_shows_no_backslash_and_loses_no_sign() {
    let rig = Rig::new(Discord);
    let group = rig.server.group(0);
    for (label, shown) in [
        ("my_file.txt", "my_file.txt"),
        ("PR #7: done", "PR #7: done"),
        (r"a \* b", "a * b (https://example.org/7)"),
        (r"\_\_init\_\_", "__init__ (https://example.org/7)"),
        ("@everyone", "@everyone (https://example.org/7)"),
    ] {
        let link = Block::Markdown(format!("[{label}](https://example.org/7)"));
        rig.send(&group, &Message::new([link])).await.unwrap();
        assert_eq!(rig.server.messages(&group).pop().unwrap().text, shown);
    }
}

#[tokio::test]
async fn a_form_has_its_input_under_a_label() {
    let rig = Rig::new(Discord);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    let question = Message::plain("Which?").with_buttons([Button::new("Write", Button::REPLY)]);
    let to = rig.send(&group, &question).await.unwrap().message_id;
    rig.server
        .act(rig.server.messages(&group)[0].press("Write"));
    rig.server
        .act(rig.server.wait_for_form(0).await.submit("main"));
    let text = "main".into();
    assert_eq!(
        rig.script.wait_for(0).await.request,
        Request::Reply { to, text }
    );
    let opening = rig.calls().into_iter().find(|call| call.body["type"] == 9);
    assert_eq!(opening.unwrap().body["data"]["components"][0]["type"], 18);
}
