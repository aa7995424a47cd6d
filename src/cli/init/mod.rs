//! `taskbell init`: from a bot's token to a working config, and from there to a coding agent's settings.

mod agent;
mod ask;
mod file;
mod pair;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use secrecy::SecretString;
use taskbell_adapters::kit::Kit;
use taskbell_commands::coding::CodingAgent;
use taskbell_core::base::parse_duration;
use taskbell_core::message::Message;
use taskbell_core::route::{Platform, Target};
use taskbell_core::{Error, Registry, text};
use url::Url;

use self::ask::platform_named;
use crate::config::{AccountConfig, Paths};

const TEST_MESSAGE: &str = "This is a test from taskbell init. Results will arrive here.";

#[derive(clap::Args)]
#[command(
    after_help = "The token is read from TELEGRAM_BOT_TOKEN, DISCORD_BOT_TOKEN, SLACK_BOT_TOKEN (with \
                  SLACK_APP_TOKEN) or MATRIX_ACCESS_TOKEN if that is set, and otherwise from the terminal or from stdin, one token to a line."
)]
pub struct Args {
    /// telegram, discord, slack or matrix, which is asked for if it is left out; or claude or codex, to add the hooks and the
    /// MCP server to that agent's settings
    // Both are plain text, because clap's refusal would repeat a token that was given here by mistake.
    platform: Option<String>,
    #[arg(hide = true)]
    surplus: Vec<String>,
    /// Skip pairing, and make an account that only sends, by default to this conversation. For an agent, where it
    /// reports
    #[arg(long, value_name = "TARGET")]
    to: Option<Target>,
    /// For an agent: also put its requests for permission, and its questions, to the chat
    #[arg(long)]
    ask: bool,
    /// Reach the platform's API at this address, such as a proxy's. Matrix needs it
    #[arg(long, visible_alias = "homeserver", value_name = "URL")]
    api_url: Option<Url>,
    /// How long to wait for the pairing code
    #[arg(long, value_name = "DUR", default_value = "10m", value_parser = parse_duration, conflicts_with = "to")]
    wait: Duration,
    /// Replace the config file if there is one
    #[arg(long)]
    force: bool,
}

pub async fn run(paths: &Paths, args: Args) -> anyhow::Result<ExitCode> {
    let Args {
        platform,
        surplus,
        to,
        ask,
        api_url,
        wait,
        force,
    } = args;
    if !surplus.is_empty() {
        let why = "init takes no token as an argument, where others could see it; leave it out and init asks for it";
        return Err(Error::Invalid(why.into()).into());
    }
    if let Some(agent) = platform.as_deref().and_then(CodingAgent::named) {
        if api_url.is_some() {
            return Err(
                Error::Invalid("--api-url is for setting up a bot; leave it out".into()).into(),
            );
        }
        let paths = paths.clone();
        tokio::task::spawn_blocking(move || agent::connect(agent, &paths, to.as_ref(), ask))
            .await??;
        return Ok(ExitCode::SUCCESS);
    }
    if ask {
        return Err(Error::Invalid(
            "--ask is for `init claude` and `init codex`; leave it out".into(),
        )
        .into());
    }
    let platform = platform.as_deref().map(platform_named).transpose()?;
    set_up_bot(
        paths,
        Wishes {
            platform,
            to,
            api_url,
            wait,
            force,
        },
    )
    .await?;
    Ok(ExitCode::SUCCESS)
}

/// What the command line says.
struct Wishes {
    platform: Option<Platform>,
    to: Option<Target>,
    api_url: Option<Url>,
    wait: Duration,
    force: bool,
}

/// What the person or the script has told us.
struct Answers {
    kit: Kit,
    api_url: Option<Url>,
    token: SecretString,
    app_token: Option<SecretString>,
    may_replace: bool,
}

/// One line on stdout. A reader that has gone away must not end the set-up half done.
fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", text::one_line(&line.to_string()));
}

async fn set_up_bot(paths: &Paths, wishes: Wishes) -> anyhow::Result<()> {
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
    say_what_is_next(paths, &default_to, owner.map(|_| command), has_daemon);
    Ok(())
}

/// An account that only sends has no `command`.
fn say_what_is_next(paths: &Paths, to: &Target, command: Option<&str>, has_daemon: bool) {
    say("");
    say("Try it: taskbell run -- sleep 5");
    let to = to.to_string();
    let to = shlex::try_quote(&to).unwrap_or_default();
    say(format_args!(
        "Prove edits, files and buttons too, in a minute: taskbell doctor --live {to}"
    ));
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
