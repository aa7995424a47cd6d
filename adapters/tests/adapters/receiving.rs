//! Commands and buttons become requests, and replies go back where they were asked.

use std::time::Duration;

use taskbell_core::base::{Clock, SystemClock};
use taskbell_core::channel::{AccountState, Request};
use taskbell_loopback::{Fault, Platform, Seen};

use crate::rig::{Rig, Supervised, adapter, card, eager, eventually, target};

on_every_platform!(
    a_command_is_answered_where_it_was_given,
    status_is_a_form_of_tasks,
    an_event_has_its_own_id_and_time,
    each_account_hears_only_its_own_commands,
    a_button_names_its_presser_and_conversation,
    a_button_can_replace_its_message,
    a_refused_press_is_told_to_the_presser_alone,
    a_private_reply_stays_private_where_it_can,
    a_private_message_replaces_a_private_one_and_never_a_public_one,
    silence_shows_the_channel_nothing,
    unknown_events_are_skipped,
    a_blocked_handler_holds_up_no_other_command,
    a_panicking_handler_stops_nothing,
    an_answer_outlives_the_link_that_brought_its_command,
    a_reply_rides_out_a_brief_failure,
);

async fn a_command_is_answered_where_it_was_given(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    for (number, chat) in rig.conversations().iter().enumerate() {
        let args = if number == 0 { "" } else { "show <a&b>  c" };
        rig.server.act(chat.command(args));
        let reply = rig.server.wait_for_message(chat, 0).await;
        assert_eq!(
            (reply.text, reply.private, reply.buttons.len()),
            (format!("answer to ({args})"), false, 3)
        );
        let inbound = rig.script.wait_for(number).await;
        assert_eq!(&inbound.account, rig.adapter.account());
        assert_eq!(
            (inbound.conversation, inbound.alias.map(String::from)),
            (target(chat), chat.alias())
        );
        assert_eq!(
            (inbound.user.to_string(), inbound.request),
            (rig.server.user(0).id, Request::Tasks(args.into()))
        );
    }
    assert_eq!((rig.server.message_count(), rig.server.thinking()), (4, 0));
}

async fn status_is_a_form_of_tasks(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    rig.server.act(rig.server.group(0).status());
    assert_eq!(
        rig.script.wait_for(0).await.request,
        Request::Tasks("status".into())
    );
}

async fn an_event_has_its_own_id_and_time(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    let (thread, hour) = (
        rig.server.thread(&rig.server.group(0), 0),
        Duration::from_secs(3600),
    );
    let mut heard = Vec::new();
    for id in [7, 7, 8] {
        rig.server.act(thread.command("").with_id(id).aged(hour));
        heard.push(rig.script.wait_for(heard.len()).await);
    }
    assert_eq!(heard[0].event_id, heard[1].event_id);
    assert_ne!(heard[0].event_id, heard[2].event_id);
    let age = SystemClock.now().since(heard[0].sent_at.unwrap());
    assert!((hour..2 * hour).contains(&age), "{age:?}");
}

async fn each_account_hears_only_its_own_commands(platform: Platform) {
    let rig = Rig::new(platform);
    let (group, bot) = (rig.server.group(0), rig.server.bot(1));
    let second = adapter(platform, &bot, rig.server.api_url(), eager());
    let _links = (rig.connect().await, Supervised::start(&second, &rig.script));
    rig.server.act(group.command("").to(&bot));
    assert_eq!(rig.server.wait_for_message(&group, 0).await.bot, 1);
    assert_eq!(
        rig.script
            .heard()
            .iter()
            .map(|inbound| &inbound.account)
            .collect::<Vec<_>>(),
        [second.account()]
    );
}

async fn a_button_names_its_presser_and_conversation(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    for (number, chat) in rig.conversations().iter().enumerate() {
        let presser = rig.server.user(number as u64);
        let sent = rig.send(chat, &card("running")).await.unwrap();
        let press = rig
            .server
            .act(rig.server.messages(chat)[0].press("Logs").by(&presser));
        assert_eq!(
            rig.server.wait_for_message(chat, 1).await.text,
            "answer to (logs ab12)"
        );
        rig.server.wait_for_acknowledgement(&press).await;
        let inbound = rig.script.wait_for(number).await;
        assert_eq!(
            (inbound.conversation, inbound.user.to_string()),
            (target(chat), presser.id)
        );
        assert_eq!(inbound.request, Request::Button("logs ab12".into()));
        assert_eq!(inbound.pressed, Some(sent.message_id));
    }
}

async fn a_button_can_replace_its_message(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    for chat in rig.conversations() {
        rig.server.act(chat.command(""));
        let board = rig.server.wait_for_message(&chat, 0).await;
        rig.server.act(board.press("Refresh"));
        assert_eq!(
            rig.server.wait_for_text(&chat, "refreshed").await.id,
            board.id
        );
    }
}

async fn a_refused_press_is_told_to_the_presser_alone(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    let thread = rig.server.thread(&rig.server.group(0), 0);
    rig.send(&thread, &card("running")).await.unwrap();
    rig.server
        .act(rig.server.messages(&thread)[0].press("Stop"));
    let refusal = rig.server.wait_for_text(&thread, "Not for you.").await;
    assert_eq!(refusal.private, platform != Platform::Matrix);
    assert_eq!(rig.server.messages(&thread)[0].text, "running");
}

async fn a_private_reply_stays_private_where_it_can(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    for chat in &rig.conversations()[1..] {
        rig.server.act(chat.command("private"));
        let reply = rig.server.wait_for_message(chat, 0).await;
        assert_eq!(
            (reply.text.as_str(), reply.private),
            ("Not for you.", platform.has_sockets())
        );
    }
    eventually("no placeholder is left", || rig.server.thinking() == 0).await;
}

async fn a_private_message_replaces_a_private_one_and_never_a_public_one(platform: Platform) {
    let rig = Rig::new(platform);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    rig.server.promote_bot();
    rig.server.act(group.command("mine"));
    let own = rig.server.wait_for_text(&group, "yours").await;
    assert_eq!(own.private, platform != Platform::Matrix);
    if !own.private {
        return;
    }
    let again = |seen: &Seen| {
        let action = seen.buttons[0].action.replace("refresh", "mine again");
        rig.server.act(seen.press_action(&action));
    };
    again(&own);
    let edited = rig.server.wait_for_text(&group, "yours again").await;
    assert_eq!((edited.id, edited.private), (own.id, true));

    rig.send(&group, &card("running")).await.unwrap();
    again(&rig.server.wait_for_text(&group, "running").await);
    assert!(rig.server.wait_for_message(&group, 2).await.private);
    assert_eq!(rig.server.messages(&group)[1].text, "running");
}

async fn silence_shows_the_channel_nothing(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    let group = rig.server.group(0);
    let command = rig.server.act(group.command("silence"));
    rig.server.wait_for_acknowledgement(&command).await;
    rig.script.wait_for(0).await;
    if platform.has_sockets() {
        rig.server.wait_for_text(&group, "not available").await;
    }
    assert!(rig.server.all_messages().iter().all(|seen| seen.private));
    eventually("no placeholder is left", || rig.server.thinking() == 0).await;
    assert_eq!(rig.script.heard().len(), 1);
}

async fn unknown_events_are_skipped(platform: Platform) {
    let rig = Rig::new(platform);
    let link = rig.connect().await;
    let dm = rig.server.dm(0);
    rig.server.send_unknown_events();
    let command = rig.server.act(dm.command(""));
    rig.server.wait_for_message(&dm, 0).await;
    rig.server.wait_for_acknowledgement(&command).await;
    assert_eq!(
        (rig.script.heard().len(), rig.server.message_count()),
        (1, 1)
    );
    assert!(!link.health.has_changed().unwrap());
}

async fn a_blocked_handler_holds_up_no_other_command(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    let (group, dm) = (rig.server.group(0), rig.server.dm(0));
    let blocked = rig.server.act(group.command("block"));
    rig.script.wait_for(0).await;
    rig.server.act(dm.command(""));
    rig.server.wait_for_message(&dm, 0).await;
    // Discord and Slack must hear back at once; Telegram must keep the command until it has been handled.
    assert_eq!(
        rig.server.acknowledged(&blocked).is_some(),
        platform != Platform::Telegram
    );
    assert!(rig.server.messages(&group).is_empty());
    rig.script.release();
    rig.server.wait_for_text(&group, "answer to (block)").await;
    rig.server.wait_for_acknowledgement(&blocked).await;
    assert_eq!(rig.script.heard().len(), 2);
}

async fn a_panicking_handler_stops_nothing(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    let dm = rig.server.dm(0);
    rig.server.act(dm.command("panic"));
    rig.script.wait_for(0).await;
    let next = rig.server.act(dm.command("next"));
    rig.server.wait_for_text(&dm, "answer to (next)").await;
    rig.server.wait_for_acknowledgement(&next).await;
}

async fn an_answer_outlives_the_link_that_brought_its_command(platform: Platform) {
    let rig = Rig::new(platform);
    let mut link = rig.connect().await;
    let dm = rig.server.dm(0);
    rig.server.act(dm.command("block"));
    rig.script.wait_for(0).await;
    rig.server
        .inject(Fault::Unavailable.once().on("getupdates"));
    rig.server.drop_sockets();
    link.wait_for(AccountState::Degraded).await;
    rig.script.release();
    rig.server.wait_for_text(&dm, "answer to (block)").await;
    rig.server.wait_until_connected().await;
    assert_eq!(
        (rig.script.heard().len(), rig.server.message_count()),
        (1, 1)
    );
}

async fn a_reply_rides_out_a_brief_failure(platform: Platform) {
    let rig = Rig::new(platform);
    let _link = rig.connect().await;
    rig.server.wait_until_connected().await;
    let group = rig.server.group(0);
    let method = match platform {
        Platform::Telegram => "sendmessage",
        Platform::Discord => "PATCH webhooks/*/*/messages/@original",
        Platform::Slack => "chat.postMessage",
        Platform::Matrix => "PUT rooms/*/send/m.room.message/*",
    };
    rig.server.inject(Fault::Unavailable.once().on(method));
    rig.server
        .inject(Fault::RateLimited(Duration::ZERO).once().on(method));
    rig.server.act(group.command(""));
    rig.server.wait_for_message(&group, 0).await;
    assert_eq!(
        rig.server
            .calls()
            .iter()
            .filter(|call| call.method == method)
            .count(),
        3
    );
}
