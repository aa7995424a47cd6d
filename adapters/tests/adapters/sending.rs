//! Messages reach the right place, from the right bot, and can be edited.

use taskbell_core::channel::SendError;
use taskbell_core::message::Message;
use taskbell_core::route::Target;
use taskbell_loopback::{CallKind, Platform};

use crate::rig::{Rig, adapter, card, eager, target};

on_every_platform!(
    each_message_reaches_its_own_conversation,
    each_account_uses_its_own_token,
    a_dm_reveals_its_other_name,
    an_edit_replaces_text_and_buttons,
    an_edit_that_changes_nothing_succeeds,
    an_edit_of_a_deleted_message_is_refused_for_good,
    a_target_on_another_platform_is_refused_unsent,
    sending_polls_nothing_and_registers_nothing,
    the_api_may_sit_under_a_path,
);

and_through_a_host!(
    each_message_reaches_its_own_conversation,
    each_account_uses_its_own_token,
    a_dm_reveals_its_other_name,
    an_edit_replaces_text_and_buttons,
    an_edit_that_changes_nothing_succeeds,
    an_edit_of_a_deleted_message_is_refused_for_good,
    sending_polls_nothing_and_registers_nothing,
);

async fn each_message_reaches_its_own_conversation(platform: Platform) {
    let rig = Rig::new(platform);
    for (number, chat) in rig.conversations().iter().enumerate() {
        let sent = rig
            .send(chat, &Message::plain(format!("result {number}")))
            .await
            .unwrap();
        let seen: Vec<_> = rig
            .server
            .messages(chat)
            .into_iter()
            .map(|seen| (seen.id, seen.text))
            .collect();
        assert_eq!(
            seen,
            [(sent.message_id.to_string(), format!("result {number}"))]
        );
    }
    assert_eq!(rig.server.message_count(), 4);
}

async fn each_account_uses_its_own_token(platform: Platform) {
    let rig = Rig::new(platform);
    let (dm, bot) = (rig.server.dm(0), rig.server.bot(1));
    let second = adapter(platform, &bot, rig.server.api_url(), eager());
    assert_eq!(
        second.account().to_string(),
        format!("{}.{}", platform.name(), bot.name)
    );
    assert!(second.check().await.unwrap().contains(&bot.name));
    second
        .send(&target(&dm), &Message::plain("done"), "1")
        .await
        .unwrap();
    assert_eq!(rig.server.messages(&dm)[0].bot, 1);
    assert!(rig.server.calls().iter().all(|call| call.bot == Some(1)));
}

async fn a_dm_reveals_its_other_name(platform: Platform) {
    let rig = Rig::new(platform);
    for chat in rig.conversations() {
        let sent = rig.send(&chat, &Message::plain("done")).await.unwrap();
        assert_eq!(sent.alias.map(String::from), chat.alias());
    }
}

async fn an_edit_replaces_text_and_buttons(platform: Platform) {
    let rig = Rig::new(platform);
    // A restarted daemon edits with nothing but the stored id.
    let restarted = adapter(platform, &rig.server.bot(0), rig.server.api_url(), eager());
    for chat in rig.conversations() {
        let id = rig.send(&chat, &card("running")).await.unwrap().message_id;
        let labels: Vec<_> = rig
            .server
            .messages(&chat)
            .remove(0)
            .buttons
            .into_iter()
            .map(|button| button.label)
            .collect();
        assert_eq!(labels, ["Refresh", "Logs", "Stop"]);
        restarted
            .edit(&target(&chat), &id, &Message::plain("done"))
            .await
            .unwrap();
        let [seen] = &rig.server.messages(&chat)[..] else {
            panic!("an edit must not post")
        };
        assert_eq!(
            (seen.text.as_str(), &seen.earlier[..], seen.buttons.len()),
            ("done", &["running".to_owned()][..], 0)
        );
    }
}

async fn an_edit_that_changes_nothing_succeeds(platform: Platform) {
    let rig = Rig::new(platform);
    let dm = rig.server.dm(0);
    let id = rig.send(&dm, &card("running")).await.unwrap().message_id;
    assert_eq!(
        rig.adapter.edit(&target(&dm), &id, &card("running")).await,
        Ok(())
    );
}

async fn an_edit_of_a_deleted_message_is_refused_for_good(platform: Platform) {
    let rig = Rig::new(platform);
    let dm = rig.server.dm(0);
    let id = rig.send(&dm, &card("running")).await.unwrap().message_id;
    rig.server.delete(&rig.server.messages(&dm)[0]);
    let edited = rig.adapter.edit(&target(&dm), &id, &card("done")).await;
    assert!(matches!(edited, Err(SendError::Permanent(_))), "{edited:?}");
}

async fn a_target_on_another_platform_is_refused_unsent(platform: Platform) {
    let rig = Rig::new(platform);
    let sent = rig
        .adapter
        .send(&Target::Console, &Message::plain("done"), "1")
        .await;
    assert!(matches!(sent, Err(SendError::Permanent(_))), "{sent:?}");
    assert!(rig.server.calls().is_empty());
}

async fn sending_polls_nothing_and_registers_nothing(platform: Platform) {
    let rig = Rig::new(platform);
    rig.send(&rig.server.group(0), &Message::plain("done"))
        .await
        .unwrap();
    assert_eq!(
        rig.calls().iter().map(|call| call.kind).collect::<Vec<_>>(),
        [CallKind::Send]
    );
}

async fn the_api_may_sit_under_a_path(platform: Platform) {
    let rig = Rig::new(platform);
    let dm = rig.server.dm(0);
    let proxied = adapter(
        platform,
        &rig.server.bot(0),
        rig.server.proxied_api_url(),
        eager(),
    );
    proxied
        .send(&target(&dm), &Message::plain("done"), "1")
        .await
        .unwrap();
    assert_eq!(rig.server.messages(&dm)[0].text, "done");
}
