//! A host receives with its own SDK, under its own command name, and hands the events over.

use serde::Deserialize;
use taskbell_adapters::discord::Discord;
use taskbell_adapters::slack::Slack;
use taskbell_adapters::telegram::Telegram;
use taskbell_core::AccountId;
use taskbell_loopback::{Platform, Server};
use tokio::sync::mpsc;

use crate::rig::Script;

#[tokio::test]
async fn a_teloxide_host_keeps_its_own_polling() {
    use teloxide::prelude::*;
    use teloxide::types::UpdateKind;

    let server = Server::start(Platform::Telegram);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let bot = Bot::with_client(server.bot(0).token, client).set_api_url(server.api_url());
    let telegram = Telegram::from_bot(AccountId::default(), bot.clone());
    let (topic, script) = (server.thread(&server.group(0), 0), Script::new());

    server.act(topic.command_named("jobs", "all"));
    let update = bot.get_updates().await.unwrap().remove(0);
    let next = bot.get_updates().offset(update.id.as_offset());
    let UpdateKind::Message(message) = update.kind else {
        panic!("not a message")
    };
    telegram.answer_command(&*script, &message, "all").await;
    assert_eq!(server.messages(&topic)[0].text, "answer to (all)");

    server.act(server.messages(&topic)[0].press("Refresh"));
    let UpdateKind::CallbackQuery(press) = next.await.unwrap().remove(0).kind else {
        panic!("not a press")
    };
    assert!(telegram.answer_button(&*script, &press).await);
    assert_eq!(server.messages(&topic)[0].text, "refreshed");
    assert_eq!(
        server
            .calls()
            .iter()
            .filter(|call| call.method == "getupdates")
            .count(),
        2
    );
}

#[tokio::test]
async fn a_serenity_host_keeps_its_own_gateway() {
    use serenity::all::{
        ClientBuilder, Context, EventHandler, GatewayIntents, HttpBuilder, Interaction,
    };

    struct Forward(mpsc::UnboundedSender<Interaction>);

    #[async_trait::async_trait]
    impl EventHandler for Forward {
        async fn interaction_create(&self, _: Context, interaction: Interaction) {
            self.0.send(interaction).unwrap();
        }
    }

    let server = Server::start(Platform::Discord);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    // With its rate limiter on, serenity would ignore the proxy.
    let http = HttpBuilder::new(server.bot(0).token)
        .client(client)
        .proxy(server.api_url())
        .ratelimiter_disabled(true)
        .build();
    let discord = Discord::from_http(AccountId::default(), &http).unwrap();
    let (forward, mut interactions) = mpsc::unbounded_channel();
    let mut host = ClientBuilder::new_with_http(http, GatewayIntents::empty())
        .event_handler(Forward(forward))
        .await
        .unwrap();
    assert!(
        host.ws_url.lock().await.starts_with("ws://127.0.0.1:"),
        "serenity fell back to the real gateway"
    );
    tokio::spawn(async move { host.start().await });
    server.wait_until_connected().await;
    let (group, script) = (server.group(0), Script::new());

    server.act(group.command_named("jobs", "all"));
    discord
        .answer_command(
            &*script,
            &interactions.recv().await.unwrap().command().unwrap(),
            "all",
        )
        .await;
    assert_eq!(server.messages(&group)[0].text, "answer to (all)");

    server.act(server.messages(&group)[0].press("Refresh"));
    let mut press = interactions
        .recv()
        .await
        .unwrap()
        .message_component()
        .unwrap();
    discord.answer_button(&*script, &press).await;
    assert_eq!(server.messages(&group)[0].text, "refreshed");

    let calls = server.calls().len();
    press.data.custom_id = "one of the host's".into();
    discord.answer_button(&*script, &press).await;
    assert_eq!((server.calls().len(), server.sockets_opened()), (calls, 1));
}

#[tokio::test]
async fn a_slack_morphism_host_needs_no_app_token() {
    let server = Server::start(Platform::Slack);
    let slack = Slack::new(
        AccountId::default(),
        server.bot(0).token.into(),
        None,
        "/tasks",
        Some(server.api_url()),
    )
    .unwrap();
    let (group, script) = (server.group(0), Script::new());

    let command = server.act(group.command_named("jobs", "all"));
    slack
        .answer_command(
            &*script,
            &Deserialize::deserialize(&command.payload["payload"]).unwrap(),
        )
        .await;
    assert_eq!(server.messages(&group)[0].text, "answer to (all)");

    let press = server.act(server.messages(&group)[0].press("Refresh"));
    slack
        .answer_button(
            &*script,
            &Deserialize::deserialize(&press.payload["payload"]).unwrap(),
        )
        .await;
    assert_eq!(
        (
            server.messages(&group)[0].text.as_str(),
            server.sockets_opened()
        ),
        ("refreshed", 0)
    );
}
