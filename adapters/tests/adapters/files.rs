//! Files arrive whole, in their conversation, and pictures show as pictures.

use taskbell_core::channel::{SendError, Sent};
use taskbell_core::message::{Addressee, Block, LocalFile, Message};
use taskbell_core::{MessageId, UserId};
use taskbell_loopback::{Chat, Fault, Platform, Upload};

use crate::rig::{Rig, card, target};

on_every_platform!(
    each_file_reaches_its_own_conversation_whole,
    a_name_and_a_caption_stay_text,
    a_refusal_and_a_lost_reply_have_their_classes,
    a_copy_that_is_gone_is_refused_for_good,
);

and_through_a_host!(
    each_file_reaches_its_own_conversation_whole,
    a_name_and_a_caption_stay_text,
    a_refusal_and_a_lost_reply_have_their_classes,
    a_copy_that_is_gone_is_refused_for_good,
);

const WITH_CAPTIONS: [Platform; 3] = [Platform::Telegram, Platform::Discord, Platform::Matrix];

async fn send(rig: &Rig, chat: &Chat, name: &str, bytes: &[u8]) -> Result<Sent, SendError> {
    send_with(rig, chat, name, bytes, &Message::plain(name).quietly()).await
}

async fn send_plot(rig: &Rig, chat: &Chat, notice: &Message) -> Result<Sent, SendError> {
    send_with(rig, chat, "plot.png", &Upload::png(800, 600), notice).await
}

async fn send_with(
    rig: &Rig,
    chat: &Chat,
    name: &str,
    bytes: &[u8],
    caption: &Message,
) -> Result<Sent, SendError> {
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&copy, bytes).unwrap();
    let (file, nonce) = (
        LocalFile::new(name, copy.path()).examined(),
        fastrand::u64(..).to_string(),
    );
    rig.adapter
        .send_file(&target(chat), &file, caption, &nonce)
        .await
}

async fn each_file_reaches_its_own_conversation_whole(platform: Platform) {
    let rig = Rig::new(platform);
    let largest: Vec<u8> = (0..=250).cycle().take(10 << 20).collect();
    for (number, chat) in rig.conversations().iter().enumerate() {
        let data = &largest[..if number == 0 { largest.len() } else { 1000 }];
        send(&rig, chat, "plot.png", &Upload::png(800, 600))
            .await
            .unwrap();
        send(&rig, chat, "not-a.png", data).await.unwrap();
        let files: Vec<_> = rig
            .server
            .messages(chat)
            .into_iter()
            .flat_map(|seen| seen.file)
            .collect();
        let shown: Vec<_> = files
            .iter()
            .map(|file| (&*file.name, file.is_image))
            .collect();
        assert_eq!(shown, [("plot.png", true), ("not-a.png", false)]);
        assert!(files[1].bytes == data);
    }
}

async fn a_name_and_a_caption_stay_text(platform: Platform) {
    let rig = Rig::new(platform);
    let (group, name) = (
        rig.server.group(0),
        "@everyone <!channel> żółć & *b* 100%.txt",
    );
    send(&rig, &group, name, b"text").await.unwrap();
    let seen = rig.server.messages(&group).remove(0);
    assert_eq!(
        (&*seen.text, &*seen.file.unwrap().name, seen.pings),
        (name, name, false)
    );
}

async fn a_refusal_and_a_lost_reply_have_their_classes(platform: Platform) {
    let rig = Rig::new(platform);
    let group = rig.server.group(0);
    rig.server.inject(Fault::NotInChannel.once());
    let refused = send(&rig, &group, "a.txt", b"a").await;
    assert!(
        matches!(refused, Err(SendError::Permanent(_))),
        "{refused:?}"
    );
    rig.server.inject(Fault::DropReply.once());
    let lost = send(&rig, &group, "a.txt", b"a").await;
    assert!(matches!(lost, Err(SendError::Uncertain(_))), "{lost:?}");
}

async fn a_copy_that_is_gone_is_refused_for_good(platform: Platform) {
    let (rig, file) = (
        Rig::new(platform),
        LocalFile::new("a.txt", "/nowhere/a.txt"),
    );
    let (to, caption) = (target(&rig.server.group(0)), Message::plain("a.txt"));
    let sent = rig.adapter.send_file(&to, &file, &caption, "1").await;
    assert_eq!(sent, Err(SendError::Permanent("its copy is gone".into())));
}

#[tokio::test]
async fn a_picture_that_telegram_will_not_show_goes_as_a_document() {
    let rig = Rig::new(Platform::Telegram);
    let dm = rig.server.dm(0);
    rig.server
        .inject(Fault::Refused("IMAGE_PROCESS_FAILED").once());
    for (width, height) in [(800, 600), (100, 2100), (6000, 6000)] {
        send(&rig, &dm, "plot.png", &Upload::png(width, height))
            .await
            .unwrap();
    }
    let methods: Vec<_> = rig.calls().into_iter().map(|call| call.method).collect();
    assert_eq!(
        methods,
        ["sendphoto", "senddocument", "senddocument", "senddocument"]
    );
}

#[tokio::test]
async fn a_slack_app_without_the_scope_is_told_which_and_keeps_its_token() {
    let rig = Rig::new(Platform::Slack);
    assert!(rig.adapter.shortcomings().await.is_empty());
    rig.server.withhold_scope("files:write");
    let refused = send(&rig, &rig.server.group(0), "a.txt", b"a").await;
    assert!(
        matches!(&refused, Err(SendError::Permanent(why)) if why.contains("files:write")),
        "{refused:?}"
    );
    assert!(rig.adapter.shortcomings().await[0].contains("files:write"));
}

fn addressed(message: Message, user: &str, reply_to: Option<&str>) -> Message {
    let mut to = Addressee::default();
    (to.user, to.reply_to) = (Some(UserId::new(user)), reply_to.map(MessageId::new));
    message.addressed(to)
}

#[tokio::test]
async fn a_notice_that_fits_loses_nothing_by_going_with_its_file() {
    for platform in WITH_CAPTIONS {
        let rig = Rig::new(platform);
        let (thread, ann) = (
            rig.server.thread(&rig.server.group(0), 0),
            rig.server.user(0).id,
        );
        let asked = rig.server.message_by_a_person(&thread);
        let blocks = [
            Block::Title("Render <1>".into()),
            Block::Output("@all done".into()),
        ];
        let notice = Message::new(blocks).with_buttons(card("x").buttons()[0].clone());
        let notice = addressed(notice, &ann, Some(&asked));
        assert!(rig.adapter.fits_caption(&notice));
        rig.send(&thread, &notice).await.unwrap();
        let sent = send_plot(&rig, &thread, &notice).await.unwrap();

        let [alone, both] = &rig.server.messages(&thread)[..] else {
            panic!("{platform:?}: not one message each")
        };
        let markup = |seen: &taskbell_loopback::Seen| {
            let fields = ["text", "caption", "content", "formatted_body"];
            fields.into_iter().find_map(|it| seen.raw.get(it).cloned())
        };
        assert_eq!(
            (markup(both), &both.buttons),
            (markup(alone), &alone.buttons)
        );
        assert_eq!(
            (both.mentioned(), &both.replies_to),
            (vec![ann], &Some(asked))
        );
        assert!(both.rings() && both.file.as_ref().unwrap().is_image);
        assert_eq!(sent.message_id.as_str(), both.id);
    }
    assert!(
        !Rig::new(Platform::Slack)
            .adapter
            .fits_caption(&card("done"))
    );
}

#[tokio::test]
async fn a_file_after_its_notice_makes_no_second_sound() {
    for platform in [Platform::Telegram, Platform::Discord] {
        let rig = Rig::new(platform);
        let dm = rig.server.dm(0);
        send(&rig, &dm, "a.txt", b"a").await.unwrap();
        assert!(!rig.server.messages(&dm)[0].rings(), "{platform:?}");
    }
}

#[tokio::test]
async fn a_caption_has_working_buttons_and_keeps_its_file_through_edits() {
    for platform in WITH_CAPTIONS {
        let rig = Rig::new(platform);
        let (_link, group) = (rig.connect().await, rig.server.group(0));
        let sent = send_plot(&rig, &group, &card("done")).await.unwrap();
        let seen = rig.server.messages(&group).remove(0);
        rig.server.act(seen.press("Logs"));
        rig.server.wait_for_text(&group, "answer to (logs").await;
        rig.server.act(seen.press("Refresh"));
        assert_eq!(
            rig.server.wait_for_text(&group, "refreshed").await.id,
            seen.id
        );
        let (at, closed) = (target(&group), Message::plain("closed"));
        for _ in 0..2 {
            rig.adapter
                .edit(&at, &sent.message_id, &closed)
                .await
                .unwrap();
        }
        let seen = rig.server.messages(&group).remove(0);
        assert!(
            seen.text == "closed" && seen.buttons.is_empty() && seen.file.is_some(),
            "{seen:#?}"
        );
    }
}

#[tokio::test]
async fn telegram_takes_exactly_the_captions_that_are_said_to_fit() {
    let rig = Rig::new(Platform::Telegram);
    let group = rig.server.group(0);
    // The title, a line break and the mention's own line take 6, 1 and 3 units.
    for (length, fits) in [(1014, true), (1015, false)] {
        let blocks = [
            Block::Title("<&>😀;".into()),
            Block::Output("x".repeat(length)),
        ];
        let notice = addressed(Message::new(blocks), "700100200", None);
        assert_eq!(rig.adapter.fits_caption(&notice), fits);
        assert_eq!(send_plot(&rig, &group, &notice).await.is_ok(), fits);
    }
}

#[tokio::test]
async fn an_answer_too_long_for_telegrams_caption_is_a_new_message() {
    let rig = Rig::new(Platform::Telegram);
    let (_link, group) = (rig.connect().await, rig.server.group(0));
    send_plot(&rig, &group, &card("done")).await.unwrap();
    let seen = rig.server.messages(&group).remove(0);
    rig.server.act(seen.press_action("refresh at length"));
    assert_eq!(
        rig.server.wait_for_message(&group, 1).await.text.len(),
        1500
    );
}

#[tokio::test]
async fn a_caption_whose_markup_is_refused_goes_as_plain_text() {
    for platform in [Platform::Telegram, Platform::Discord] {
        let rig = Rig::new(platform);
        let (dm, notice) = (
            rig.server.dm(0),
            Message::new([Block::Title("done".into())]),
        );
        rig.server
            .inject(Fault::Refused("can't parse entities").once());
        send_plot(&rig, &dm, &notice).await.unwrap();
        let seen = rig.server.messages(&dm).remove(0);
        assert!(seen.text == "done" && seen.file.unwrap().is_image);
    }
}

#[tokio::test]
async fn a_slack_app_that_cannot_look_up_a_dm_loses_that_file_alone() {
    let rig = Rig::new(Platform::Slack);
    rig.server.withhold_scope("im:write");
    let refused = send(&rig, &rig.server.dm(0), "a.txt", b"a").await;
    assert!(
        matches!(&refused, Err(SendError::Permanent(why)) if why.contains("im:write")),
        "{refused:?}"
    );
    assert!(rig.adapter.shortcomings().await[0].contains("im:write"));
}
