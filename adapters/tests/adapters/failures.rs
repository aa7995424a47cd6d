//! Each failure gets the class that tells the outbox what to do, and no error holds a token.

use std::time::Duration;

use taskbell_adapters::SetupError;
use taskbell_adapters::discord::Discord;
use taskbell_adapters::slack::Slack;
use taskbell_adapters::telegram::Telegram;
use taskbell_core::AccountId;
use taskbell_core::channel::SendError;
use taskbell_core::message::Message;
use taskbell_loopback::{Fault, Platform};

use crate::hosted::IS_HOSTED;
use crate::rig::{Rig, adapter, eager, impatient, target};

on_every_platform!(
    each_fault_has_its_class_on_send_and_edit,
    a_rate_limit_gives_its_pause,
    a_stall_is_uncertain,
    a_lost_reply_is_uncertain,
    a_refused_connection_is_transient,
    a_refusal_names_its_remedy,
    a_refusal_that_echoes_the_token_is_scrubbed,
    a_wrong_token_fails_the_check,
);

and_through_a_host!(
    each_fault_has_its_class_on_send_and_edit,
    a_rate_limit_gives_its_pause,
    a_stall_is_uncertain,
    a_lost_reply_is_uncertain,
    a_refused_connection_is_transient,
    a_refusal_names_its_remedy,
    a_refusal_that_echoes_the_token_is_scrubbed,
);

fn class(error: &SendError) -> String {
    let shown = format!("{error:?}");
    assert!(!shown.contains("loopback-secret"), "a token in {shown}");
    shown.split('(').next().unwrap().to_owned()
}

async fn each_fault_has_its_class_on_send_and_edit(platform: Platform) {
    let rig = Rig::new(platform);
    let (group, message) = (rig.server.group(0), Message::plain("done"));
    let id = rig
        .send(&group, &Message::plain("running"))
        .await
        .unwrap()
        .message_id;
    // A host keeps its token, and mends it by itself.
    let bad_token = if IS_HOSTED.get() {
        "Transient"
    } else {
        "BadCredentials"
    };
    for (fault, expected) in [
        (Fault::Unavailable, "Transient"),
        (Fault::ServerError, "Transient"),
        (Fault::HtmlError, "Uncertain"),
        (Fault::HtmlOk, "Uncertain"),
        (Fault::Refused("never_heard_of_this"), "Permanent"),
        (Fault::ChatNotFound, "Permanent"),
        (Fault::NotInChannel, "Permanent"),
        (Fault::BadToken, bad_token),
    ] {
        let before = rig.calls().len();
        rig.server.inject(fault.times(2));
        assert_eq!(
            class(&rig.send(&group, &message).await.unwrap_err()),
            expected,
            "{fault:?}"
        );
        assert_eq!(
            class(
                &rig.adapter
                    .edit(&target(&group), &id, &message)
                    .await
                    .unwrap_err()
            ),
            expected,
            "{fault:?}"
        );
        assert_eq!(
            rig.calls().len() - before,
            2,
            "retrying belongs to the outbox"
        );
    }
    assert_eq!(rig.server.message_count(), 1);
}

async fn a_rate_limit_gives_its_pause(platform: Platform) {
    let rig = Rig::new(platform);
    let pause = Duration::from_secs(30);
    rig.server.inject(Fault::RateLimited(pause).once());
    assert_eq!(
        rig.send(&rig.server.dm(0), &Message::plain("done")).await,
        Err(match platform {
            Platform::Matrix => SendError::WaitEverywhere(pause),
            _ => SendError::Wait(pause),
        })
    );
}

async fn a_stall_is_uncertain(platform: Platform) {
    let rig = Rig::with_timing(platform, impatient());
    rig.server.inject(Fault::Stall.once());
    assert_eq!(
        class(
            &rig.send(&rig.server.group(0), &Message::plain("done"))
                .await
                .unwrap_err()
        ),
        "Uncertain"
    );
}

async fn a_lost_reply_is_uncertain(platform: Platform) {
    let rig = Rig::new(platform);
    rig.server.inject(Fault::DropReply.once());
    assert_eq!(
        class(
            &rig.send(&rig.server.group(0), &Message::plain("done"))
                .await
                .unwrap_err()
        ),
        "Uncertain"
    );
    assert_eq!(rig.server.message_count(), 1);
}

async fn a_refused_connection_is_transient(platform: Platform) {
    let rig = Rig::new(platform);
    // Bound but not listening: the port is ours, and refuses.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for scheme in ["http", "https"] {
        let url = format!("{scheme}://{}", closed.local_addr().unwrap())
            .parse()
            .unwrap();
        let cut_off = adapter(platform, &rig.server.bot(0), url, eager());
        let error = cut_off
            .send(&target(&rig.server.group(0)), &Message::plain("done"), "1")
            .await
            .unwrap_err();
        assert_eq!(class(&error), "Transient");
        assert!(error.to_string().contains("refused"), "{error}");
    }
}

async fn a_refusal_names_its_remedy(platform: Platform) {
    let rig = Rig::new(platform);
    let remedies = match platform {
        Platform::Telegram => ["check the chat id", "add the bot", "@BotFather"],
        Platform::Discord => ["check the channel id", "invite the bot", "Developer Portal"],
        Platform::Slack => ["check the channel id", "/invite", "OAuth & Permissions"],
        Platform::Matrix => [
            "check the room id",
            "invite the bot",
            "log the bot in again",
        ],
    };
    for (fault, remedy) in [Fault::ChatNotFound, Fault::NotInChannel, Fault::BadToken]
        .into_iter()
        .zip(remedies)
    {
        rig.server.inject(fault.once());
        let error = rig
            .send(&rig.server.group(0), &Message::plain("done"))
            .await
            .unwrap_err();
        assert!(error.to_string().contains(remedy), "{error}");
    }
}

async fn a_refusal_that_echoes_the_token_is_scrubbed(platform: Platform) {
    let rig = Rig::new(platform);
    rig.server
        .inject(Fault::Refused(format!("\x1b[2Jno\n{}", rig.server.bot(0).token).leak()).once());
    let error = rig
        .send(&rig.server.group(0), &Message::plain("done"))
        .await
        .unwrap_err();
    assert_eq!(class(&error), "Permanent");
    assert!(
        error.to_string().contains("[token]") && !error.to_string().contains(char::is_control),
        "{error:?}"
    );
}

async fn a_wrong_token_fails_the_check(platform: Platform) {
    let rig = Rig::new(platform);
    let mut bot = rig.server.bot(0);
    bot.token += "-revoked";
    let error = adapter(platform, &bot, rig.server.api_url(), eager())
        .check()
        .await
        .unwrap_err();
    assert_eq!(class(&error), "BadCredentials");
}

#[test]
fn unusable_settings_are_refused_at_once() {
    let id = AccountId::default;
    let slack = |command| Slack::new(id(), "xoxb-1".into(), None, command, None).err();
    assert_eq!(
        Telegram::new(id(), " ".into(), None).err(),
        Some(SetupError::Token("Telegram bot token"))
    );
    assert_eq!(
        Discord::new(id(), "a\nb".into(), None).err(),
        Some(SetupError::Token("Discord bot token"))
    );
    assert_eq!(
        Telegram::new(id(), "1:a".into(), "localhost:8081".parse().ok()).err(),
        Some(SetupError::ApiUrl)
    );
    assert_eq!(
        [slack("/"), slack("my tasks")],
        [Some(SetupError::Command), Some(SetupError::Command)]
    );
    assert_eq!([slack("/jobs"), slack("jobs")], [None, None]);
}
