//! Each SDK's own event loop, with the board under a name of the host's choosing.

use std::sync::Arc;

use taskbell::{AccountId, BoxError, Discord, Finish, Slack, Taskbell, Telegram, async_trait};
use taskbell_loopback::{Chat, Platform, Server};
use tokio::sync::mpsc;

use super::{Rig, local_client, owner};
use crate::support::Home;

/// Has a task asked for by `/index` in `chat`, the board shown by `/jobs`, and its hints name that command.
async fn see_it_through(
    server: &Server,
    chat: &Chat,
    started: &mut mpsc::UnboundedReceiver<taskbell::TaskHandle>,
) {
    server.act(chat.command_named("index", ""));
    let handle = tokio::time::timeout(super::PATIENCE, started.recv())
        .await
        .unwrap()
        .unwrap();
    server.act(chat.command_named("jobs", ""));
    server.wait_for_text(chat, "Index the docs").await;
    server.act(chat.command_named("jobs", "help"));
    let hint = match chat.target().starts_with("discord:") {
        true => "/jobs args:cancel ID",
        false => "/jobs cancel ID",
    };
    server.wait_for_text(chat, hint).await;
    handle.finish(Finish::succeeded("412 pages")).await;
    server.wait_for_text(chat, "412 pages").await;
    assert_eq!(
        server.commands(&server.bot(0)),
        [""; 0],
        "registering commands is the host's business"
    );
}

#[tokio::test]
async fn a_teloxide_dispatcher_stays_the_only_poller() {
    use teloxide::prelude::*;
    use teloxide::types::Me;

    type Started = mpsc::UnboundedSender<taskbell::TaskHandle>;

    async fn on_message(
        bell: Taskbell,
        telegram: Arc<Telegram>,
        started: Started,
        me: Me,
        message: Message,
    ) -> taskbell::Result<()> {
        match teloxide::utils::command::parse_command(message.text().unwrap(), me.username())
            .unwrap()
        {
            ("jobs", args) => {
                telegram
                    .answer_command(&bell, &message, &args.join(" "))
                    .await
            }
            _ => {
                let task = bell
                    .tasks()
                    .create("Index the docs")
                    .asked_in(telegram.origin_of(&message));
                assert!(started.send(task.start().await?).is_ok());
            }
        }
        Ok(())
    }

    /// Marks the host's polls, since taskbell never asks for a limit.
    const HOSTS_LIMIT: u8 = 77;
    let rig = Rig::new();
    let (bell, (start, mut started)) = (
        rig.start().await,
        mpsc::unbounded_channel::<taskbell::TaskHandle>(),
    );
    let polling = teloxide::update_listeners::Polling::builder(rig.bot.clone())
        .limit(HOSTS_LIMIT)
        .timeout(std::time::Duration::from_secs(30))
        .build();
    let mut dispatcher = Dispatcher::builder(
        rig.bot.clone(),
        Update::filter_message().endpoint(on_message),
    )
    .dependencies(dptree::deps![bell.clone(), rig.telegram.clone(), start])
    .build();
    let topic = rig.server.thread(&rig.server.group(0), 0);
    tokio::select! {
        () = dispatcher.dispatch_with_listener(polling, LoggingErrorHandler::new()) => panic!("the host stopped"),
        () = see_it_through(&rig.server, &topic, &mut started) => {}
    }
    bell.shutdown().await.unwrap();
    let polls: Vec<_> = rig
        .server
        .calls()
        .into_iter()
        .filter(|call| call.method == "getupdates")
        .collect();
    assert!(
        polls.len() >= 3 && polls.iter().all(|poll| poll.body["limit"] == HOSTS_LIMIT),
        "{polls:#?}"
    );
}

#[tokio::test]
async fn a_serenity_client_stays_the_only_gateway_session() {
    use serenity::all::{
        ClientBuilder, Context, EventHandler, GatewayIntents, HttpBuilder, Interaction,
    };

    struct Host(
        Taskbell,
        Arc<Discord>,
        mpsc::UnboundedSender<taskbell::TaskHandle>,
    );

    #[async_trait]
    impl EventHandler for Host {
        async fn interaction_create(&self, _: Context, interaction: Interaction) {
            let (Self(bell, discord, started), command) = (self, interaction.command().unwrap());
            if command.data.name == "jobs" {
                let args = command
                    .data
                    .options
                    .first()
                    .and_then(|option| option.value.as_str());
                return discord
                    .answer_command(bell, &command, args.unwrap_or_default())
                    .await;
            }
            let task = bell
                .tasks()
                .create("Index the docs")
                .asked_in(discord.origin_of(&command));
            assert!(started.send(task.start().await.unwrap()).is_ok());
        }
    }

    let (server, home) = (Server::start(Platform::Discord), Home::new(""));
    // With its rate limiter on, serenity would ignore the proxy.
    let http = HttpBuilder::new(server.bot(0).token)
        .client(local_client())
        .proxy(server.api_url());
    let http = http.ratelimiter_disabled(true).build();
    let discord = Arc::new(Discord::from_http(AccountId::default(), &http).unwrap());
    let builder = Taskbell::builder(home.path("state"))
        .account(discord.clone(), "/jobs")
        .access(owner(&server));
    let (start, mut started) = mpsc::unbounded_channel();
    let host = Host(builder.start().await.unwrap(), discord, start);
    let mut client = ClientBuilder::new_with_http(http, GatewayIntents::empty())
        .event_handler(host)
        .await
        .unwrap();
    assert!(
        client.ws_url.lock().await.starts_with("ws://127.0.0.1:"),
        "serenity fell back to the real gateway"
    );
    tokio::spawn(async move { client.start().await });
    server.wait_until_connected().await;
    for chat in [server.group(0), server.dm(0)] {
        see_it_through(&server, &chat, &mut started).await;
    }
    assert_eq!(server.sockets_opened(), 1);
}

#[tokio::test]
async fn a_slack_morphism_listener_keeps_the_only_socket() {
    use hyper_util::client::legacy::connect::HttpConnector;
    use slack_morphism::prelude::*;

    type Host = (
        Taskbell,
        Arc<Slack>,
        mpsc::UnboundedSender<taskbell::TaskHandle>,
    );

    async fn on_command(
        command: SlackCommandEvent,
        _: Arc<SlackClient<SlackClientHyperConnector<HttpConnector>>>,
        state: SlackClientEventsUserState,
    ) -> Result<SlackCommandEventResponse, BoxError> {
        let (bell, slack, started) = state.read().await.get_user_state::<Host>().unwrap().clone();
        if command.command.0 == "/jobs" {
            tokio::spawn(async move { slack.answer_command(&bell, &command).await });
        } else {
            let task = bell
                .tasks()
                .create("Index the docs")
                .asked_in(slack.origin_of(&command));
            assert!(started.send(task.start().await?).is_ok());
        }
        Ok(SlackCommandEventResponse::new(SlackMessageContent::new()))
    }

    let (server, home) = (Server::start(Platform::Slack), Home::new(""));
    let (bot, url) = (server.bot(0), server.api_url());
    let slack = Arc::new(
        Slack::new(
            AccountId::default(),
            bot.token.into(),
            None,
            "/jobs",
            Some(url.clone()),
        )
        .unwrap(),
    );
    let builder = Taskbell::builder(home.path("state"))
        .account(slack.clone(), "/jobs")
        .access(owner(&server));
    let (start, mut started) = mpsc::unbounded_channel();
    let host: Host = (builder.start().await.unwrap(), slack, start);
    let connector = SlackClientHyperConnector::with_connector(HttpConnector::new())
        .with_slack_api_url(url.as_str());
    let environment =
        SlackClientEventsListenerEnvironment::new(Arc::new(SlackClient::new(connector)));
    let listener = SlackClientSocketModeListener::new(
        &SlackClientSocketModeConfig::new().with_max_connections_count(1),
        Arc::new(environment.with_user_state(host)),
        SlackSocketModeListenerCallbacks::new().with_command_events(on_command),
    );
    listener
        .listen_for(&SlackApiToken::new(bot.app_token.unwrap().into()))
        .await
        .unwrap();
    listener.start().await;
    server.wait_until_connected().await;
    for chat in [server.group(0), server.dm(0)] {
        see_it_through(&server, &chat, &mut started).await;
    }
    assert_eq!(server.sockets_opened(), 1);
}

#[tokio::test]
async fn a_host_whose_state_dir_is_deleted_starts_a_new_ledger_and_goes_on_sending() {
    let rig = Rig::new();
    let bell = rig.start().await;
    std::fs::remove_dir_all(rig.home.path("state")).unwrap();
    let spawning = async {
        while super::task(&bell, &rig.dm)
            .spawn(async |_| Ok("after the loss".into()))
            .await
            .is_err()
        {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(super::PATIENCE, spawning)
        .await
        .unwrap();
    rig.server.wait_for_text(&rig.dm, "after the loss").await;
    assert_eq!(rig.home.json(&["status"])["tasks"]["total"], 1);
}
