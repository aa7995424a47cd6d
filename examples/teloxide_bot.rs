//! A teloxide bot with a slow command of its own, `/count`, and taskbell's board as `/jobs`.
//!
//! ```sh
//! TELEGRAM_BOT_TOKEN=... TASKBELL_ALLOW=<your user id> cargo run --example teloxide_bot
//! ```

use std::env;
use std::sync::Arc;
use std::time::Duration;

use taskbell::{AccountId, AllowList, BoxError, Permission, Progress, Taskbell, Telegram, UserId};
use teloxide::prelude::*;
use teloxide::types::Me;
use teloxide::utils::command::parse_command;

#[derive(Clone)]
struct Host {
    bell: Taskbell,
    telegram: Arc<Telegram>,
    allow: AllowList,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let bot = Bot::new(env::var("TELEGRAM_BOT_TOKEN").map_err(|_| "set TELEGRAM_BOT_TOKEN")?);
    let allow: AllowList = env::var("TASKBELL_ALLOW")
        .map_err(|_| "set TASKBELL_ALLOW")?
        .split(',')
        .collect();

    let telegram = Arc::new(Telegram::from_bot(AccountId::default(), bot.clone()));
    let bell = Taskbell::builder("bot-state")
        .account(telegram.clone(), "/jobs")
        .access(allow.clone())
        .start()
        .await?;

    let handler = dptree::entry()
        .branch(Update::filter_message().endpoint(on_message))
        .branch(Update::filter_callback_query().endpoint(on_press));
    let host = Host {
        bell: bell.clone(),
        telegram,
        allow,
    };
    let mut dispatcher = Dispatcher::builder(bot, handler)
        .dependencies(dptree::deps![host])
        .build();
    tokio::select! {
        () = dispatcher.dispatch() => {}
        interrupted = tokio::signal::ctrl_c() => interrupted?,
    }
    Ok(bell.shutdown().await?)
}

async fn on_message(
    Host {
        bell,
        telegram,
        allow,
    }: Host,
    me: Me,
    message: Message,
) -> taskbell::Result<()> {
    // An anonymous admin and a channel have a made-up user, which is the same in every group.
    let may_act = (message.from.as_ref())
        .filter(|_| message.sender_chat.is_none())
        .is_some_and(|user| allow.permission(&UserId::new(user.id)) == Permission::Act);
    match message
        .text()
        .and_then(|text| parse_command(text, me.username()))
    {
        Some(("jobs", _)) => {
            // As it was written, since a prompt has lines.
            let args = message
                .text()
                .and_then(|it| it.split_once(char::is_whitespace));
            let args = args.map_or("", |(_, args)| args);
            telegram.answer_command(&bell, &message, args).await
        }
        Some(("count", _)) if may_act => {
            bell.tasks()
                .create("Count to ten")
                .asked_in(telegram.origin_of(&message))
                .spawn(count)
                .await?;
        }
        // This is how taskbell hears the answer to a question, and that a group has become a supergroup.
        _ if message.reply_to_message().is_some() || message.chat_migration().is_some() => {
            telegram.answer_message(&bell, &message).await
        }
        _ => {}
    }
    Ok(())
}

async fn on_press(host: Host, press: CallbackQuery) -> taskbell::Result<()> {
    host.telegram.answer_button(&host.bell, &press).await;
    Ok(())
}

async fn count(progress: Progress) -> Result<String, BoxError> {
    for number in 1..=10 {
        tokio::time::sleep(Duration::from_secs(3)).await;
        progress.report(format!("{number}/10")).await?;
    }
    Ok("Reached ten.".into())
}
