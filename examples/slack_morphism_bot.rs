//! A slack-morphism bot in Socket Mode, with a slow command of its own, `/count`, and taskbell's board as `/jobs`.
//! Add both commands in the app's settings.
//!
//! ```sh
//! SLACK_BOT_TOKEN=... SLACK_APP_TOKEN=... TASKBELL_ALLOW=<your member id> cargo run --example slack_morphism_bot
//! ```

use std::env;
use std::sync::Arc;
use std::time::Duration;

use slack_morphism::prelude::*;
use taskbell::{AccountId, AllowList, BoxError, Permission, Progress, Slack, Taskbell, UserId};

#[derive(Clone)]
struct Host {
    bell: Taskbell,
    slack: Arc<Slack>,
    allow: AllowList,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bot_token = env::var("SLACK_BOT_TOKEN").map_err(|_| "set SLACK_BOT_TOKEN")?;
    let app_token = env::var("SLACK_APP_TOKEN").map_err(|_| "set SLACK_APP_TOKEN")?;
    let allow: AllowList = env::var("TASKBELL_ALLOW")
        .map_err(|_| "set TASKBELL_ALLOW")?
        .split(',')
        .collect();

    let slack = Arc::new(Slack::new(
        AccountId::default(),
        bot_token.into(),
        None,
        "/jobs",
        None,
    )?);
    let bell = Taskbell::builder("bot-state")
        .account(slack.clone(), "/jobs")
        .access(allow.clone())
        .start()
        .await?;

    let client = Arc::new(SlackClient::new(SlackClientHyperConnector::new()?));
    let host = Host {
        bell: bell.clone(),
        slack,
        allow,
    };
    let environment =
        Arc::new(SlackClientEventsListenerEnvironment::new(client).with_user_state(host));
    let callbacks = SlackSocketModeListenerCallbacks::new()
        .with_command_events(on_command)
        .with_interaction_events(on_interaction);
    let listener = SlackClientSocketModeListener::new(
        &SlackClientSocketModeConfig::new(),
        environment,
        callbacks,
    );
    listener
        .listen_for(&SlackApiToken::new(app_token.into()))
        .await?;
    listener.start().await;
    tokio::signal::ctrl_c().await?;
    listener.shutdown().await;
    Ok(bell.shutdown().await?)
}

async fn host(state: SlackClientEventsUserState) -> Result<Host, BoxError> {
    Ok(state
        .read()
        .await
        .get_user_state::<Host>()
        .ok_or("the listener has no host")?
        .clone())
}

/// Slack wants its acknowledgement within three seconds, and gets it when this returns, so answers are spawned.
async fn on_command(
    command: SlackCommandEvent,
    _: Arc<SlackHyperClient>,
    state: SlackClientEventsUserState,
) -> Result<SlackCommandEventResponse, BoxError> {
    let Host { bell, slack, allow } = host(state).await?;
    match command.command.0.as_str() {
        "/jobs" => drop(tokio::spawn(async move {
            slack.answer_command(&bell, &command).await
        })),
        "/count" if allow.permission(&UserId::new(&command.user_id)) == Permission::Act => {
            bell.tasks()
                .create("Count to ten")
                .asked_in(slack.origin_of(&command))
                .spawn(count)
                .await?;
        }
        _ => {}
    }
    Ok(SlackCommandEventResponse::new(SlackMessageContent::new()))
}

async fn on_interaction(
    event: SlackInteractionEvent,
    _: Arc<SlackHyperClient>,
    state: SlackClientEventsUserState,
) -> Result<(), BoxError> {
    let Host { bell, slack, .. } = host(state).await?;
    tokio::spawn(async move {
        match event {
            SlackInteractionEvent::BlockActions(press) => slack.answer_button(&bell, &press).await,
            SlackInteractionEvent::ViewSubmission(form) => slack.answer_modal(&bell, &form).await,
            _ => {}
        }
    });
    Ok(())
}

async fn count(progress: Progress) -> Result<String, BoxError> {
    for number in 1..=10 {
        tokio::time::sleep(Duration::from_secs(3)).await;
        progress.report(format!("{number}/10")).await?;
    }
    Ok("Reached ten.".into())
}
