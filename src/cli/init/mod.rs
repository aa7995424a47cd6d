//! `taskbell init`: from a bot's token to a working config, and from there to a coding agent's settings.

mod agent;
mod ask;
pub mod command;
mod dialogue;
mod file;
mod pair;

pub use agent::CodingAgent;
use anyhow::{Context, anyhow};
pub use ask::platform_named;
use taskbell_core::Registry;
use taskbell_core::message::Message;

use self::dialogue::{Answers, Wishes, say};
use crate::config::{AccountConfig, Paths};

const TEST_MESSAGE: &str = "This is a test from taskbell init. Results will arrive here.";

pub async fn run(paths: &Paths, wishes: Wishes) -> anyhow::Result<()> {
    let path = paths.config_file.clone();
    let (answers, Wishes { to, wait, .. }) = tokio::task::spawn_blocking(move || {
        ask::everything(&path, &wishes).map(|answers| (answers, wishes))
    })
    .await??;
    let account = AccountConfig::draft(
        answers.kit.clone(),
        answers.token.clone(),
        answers.app_token.clone(),
        answers.api_url.clone(),
    );
    let adapter = account.adapter().map_err(|why| anyhow!(why))?;
    let bot = adapter.check().await.context("nothing was written")?;
    say(format_args!("The token belongs to {bot}."));
    if let Some(link) = adapter.invite_link().await {
        say(format_args!(
            "If the bot is not in a server of yours yet, add it: {link}"
        ));
    }

    let has_daemon = Registry::builder(&paths.state_dir)
        .build()
        .residency()
        .has_resident()
        .await?;
    let (default_to, owner) = match to {
        Some(target) => (target, None),
        None => {
            if has_daemon {
                say(
                    "A daemon is running. If it uses this bot, stop it now, or it may get the code in init's place.",
                );
            }
            let paired = pair::by_code(adapter.clone(), &answers.kit, &bot, wait).await?;
            say(format_args!("Paired with user {}.", paired.user));
            (paired.conversation.chat(), Some(paired.user))
        }
    };

    let nonce = format!("init-{:x}", fastrand::u64(..));
    let mut tested = adapter
        .send(&default_to, &Message::plain(TEST_MESSAGE), &nonce)
        .await;
    // Only the test can show that a typed target is right. A pairing has shown it, and is worth keeping.
    if owner.is_none() {
        tested = Ok(tested.with_context(|| {
            format!("nothing was written, since {default_to} got no test message")
        })?);
    }
    let command = answers.kit.command;
    let text = file::render(&answers, &default_to, owner.as_ref())?;
    let path = paths.config_file.clone();
    tokio::task::spawn_blocking(move || file::write(&path, &text, answers.may_replace)).await??;
    say(format_args!(
        "Wrote {}. It holds the token, so only you can read it.",
        paths.config_file.display()
    ));
    tested.context("the config is written, but the test message was not delivered")?;
    say(format_args!("Sent a test message to {default_to}."));
    say_what_is_next(paths, owner.map(|_| command), has_daemon);
    Ok(())
}

/// An account that only sends has no `command`.
fn say_what_is_next(paths: &Paths, command: Option<&str>, has_daemon: bool) {
    say("");
    say("Try it: taskbell run -- sleep 5");
    say(match (has_daemon, command) {
        (true, _) => "Restart the daemon, so that it reads the new config: taskbell serve".into(),
        (false, Some(command)) => { format!("Start the daemon, which answers {command} and retries notices: taskbell serve") }
        (false, None) => { "This account only sends. To have notices retried after an outage, start: taskbell serve".into()
        }
    });
    if paths.config_is_named {
        say("Give each command the same --config or TASKBELL_CONFIG.");
    }
}
