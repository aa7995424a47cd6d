//! Files arrive whole, in their conversation, and pictures show as pictures.

use taskbell_core::attachment::LocalFile;
use taskbell_core::channel::{SendError, Sent};
use taskbell_core::message::Message;
use taskbell_loopback::{Chat, Fault, Platform, Upload};

use crate::rig::{Rig, target};

on_every_platform!(
    each_file_reaches_its_own_conversation_whole,
    a_name_and_a_caption_stay_text,
    a_refusal_and_a_lost_reply_have_their_classes,
    a_copy_that_is_gone_is_refused_for_good,
);

async fn send(rig: &Rig, chat: &Chat, name: &str, bytes: &[u8]) -> Result<Sent, SendError> {
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&copy, bytes).unwrap();
    let (file, nonce) = (
        LocalFile::new(name, copy.path()).examined(),
        fastrand::u64(..).to_string(),
    );
    rig.adapter
        .send_file(&target(chat), &file, &Message::plain(name), &nonce)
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
    rig.server.withhold_file_scope();
    let refused = send(&rig, &rig.server.group(0), "a.txt", b"a").await;
    assert!(
        matches!(&refused, Err(SendError::Permanent(why)) if why.contains("files:write")),
        "{refused:?}"
    );
    assert!(rig.adapter.shortcomings().await[0].contains("files:write"));
}
