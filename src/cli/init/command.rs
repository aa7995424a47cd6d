use std::process::ExitCode;
use std::time::Duration;

use taskbell_commands::terminal::parse_duration;
use taskbell_core::Error;
use taskbell_core::route::Target;
use url::Url;

use crate::cli::init::{self, CodingAgent, Wishes};
use crate::config::Paths;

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
        tokio::task::spawn_blocking(move || agent.connect(&paths, to.as_ref(), ask)).await??;
        return Ok(ExitCode::SUCCESS);
    }
    if ask {
        return Err(Error::Invalid(
            "--ask is for `init claude` and `init codex`; leave it out".into(),
        )
        .into());
    }
    let platform = platform.as_deref().map(init::platform_named).transpose()?;
    init::run(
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
