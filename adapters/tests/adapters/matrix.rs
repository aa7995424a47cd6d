//! What only Matrix does.

use taskbell_core::channel::{Request, SendError};
use taskbell_core::message::Message;
use taskbell_loopback::Platform::Matrix;
use taskbell_loopback::{Chat, Seen};

use crate::rig::{Rig, target};

async fn send(rig: &Rig, chat: &Chat) -> Result<Seen, SendError> {
    let id = rig.send(chat, &Message::plain("done")).await?.message_id;
    let mut messages = rig.server.all_messages().into_iter();
    Ok(messages.find(|seen| seen.id == id.as_str()).unwrap())
}

fn rooms_opened(rig: &Rig) -> usize {
    rig.calls()
        .iter()
        .filter(|call| call.method == "POST createRoom")
        .count()
}

#[tokio::test]
async fn an_encrypted_dm_is_answered_with_a_plain_one() {
    let rig = Rig::new(Matrix);
    let (_link, encrypted) = (rig.connect().await, rig.server.dm(0));
    rig.server.encrypt(&encrypted);
    rig.server.invite_to(&encrypted);
    let told = rig
        .server
        .wait_for_text(&encrypted, "I have invited you")
        .await;
    let plain = rig
        .server
        .wait_for_text(&encrypted, "Write to me here")
        .await
        .chat;
    assert!(told.chat == encrypted && plain != encrypted);

    rig.server.act(plain.say("AB12"));
    assert_eq!(
        rig.script.wait_for(0).await.conversation,
        target(&encrypted)
    );
    assert_eq!(send(&rig, &encrypted).await.unwrap().chat, plain);
    assert_eq!(rooms_opened(&rig), 1);
}

#[tokio::test]
async fn a_notice_opens_a_plain_dm_but_not_one_after_another() {
    let rig = Rig::new(Matrix);
    let dm = rig.server.dm(0);
    rig.server.encrypt(&dm);
    let plain = send(&rig, &dm).await.unwrap().chat;
    assert_ne!(plain, dm);
    rig.server.encrypt(&plain);
    let refused = send(&rig, &dm).await;
    assert!(
        matches!(&refused, Err(SendError::Permanent(why)) if why.contains("encrypted")),
        "{refused:?}"
    );
    assert_eq!(rooms_opened(&rig), 1);
}

#[tokio::test]
async fn an_upgraded_room_is_followed_and_its_threads_are_left_behind() {
    let rig = Rig::new(Matrix);
    let (_link, first) = (rig.connect().await, rig.server.group(0));
    let second = rig.server.upgrade(&first);
    let third = rig.server.upgrade(&second);
    assert_eq!(
        send(&rig, &first).await.unwrap_err(),
        SendError::Moved(target(&third))
    );
    let old_thread = format!("{}:thread:$Root0", third.target()).parse().unwrap();
    rig.adapter
        .send(&old_thread, &Message::plain("done"), "1")
        .await
        .unwrap();
    assert_eq!(
        (
            rig.server.messages(&third).len(),
            rig.server.message_count()
        ),
        (1, 1)
    );

    rig.server.act(third.command(""));
    assert_eq!(rig.script.wait_for(0).await.alias, Some(target(&second)));
}

#[tokio::test]
async fn an_upgraded_dm_stays_the_dm() {
    let rig = Rig::new(Matrix);
    let dm = rig.server.dm(0);
    let new = rig.server.upgrade(&dm);
    assert_eq!(send(&rig, &dm).await.unwrap().chat, new);
}

#[tokio::test]
async fn a_dead_room_gets_nothing_when_its_replacement_is_shut_or_is_another_room() {
    let rig = Rig::new(Matrix);
    let [upgraded, closed, other] = [0, 1, 2].map(|number| rig.server.group(number));
    rig.server.keep_bots_out_of(&rig.server.upgrade(&upgraded));
    rig.server.put_tombstone(&closed, &other);
    for (room, remedy) in [(upgraded, "invite the bot"), (closed, "no upgrade")] {
        let refused = send(&rig, &room).await;
        assert!(
            matches!(&refused, Err(SendError::Permanent(why)) if why.contains(remedy)),
            "{refused:?}"
        );
    }
    assert_eq!(rig.server.message_count(), 0);
}

#[tokio::test]
async fn what_a_sync_leaves_out_is_fetched_and_heard_once() {
    let rig = Rig::new(Matrix);
    let group = rig.server.group(0);
    let said = Vec::from_iter((0..350).map(|number| format!("{number:03}")));
    for text in &said {
        rig.server.act(group.say(text));
    }
    let _link = rig.connect().await;
    rig.script.wait_for(said.len() - 1).await;
    let mut heard = Vec::from_iter(rig.script.heard().into_iter().map(|it| it.request));
    heard.sort_by_key(|request| format!("{request:?}"));
    assert_eq!(heard, Vec::from_iter(said.into_iter().map(Request::Text)));
}
