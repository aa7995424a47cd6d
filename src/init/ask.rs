//! The questions. Everything here blocks.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use secrecy::SecretString;
use taskbell_core::Error;
use taskbell_core::route::{Platform, Target};

use super::{Answers, Wishes, say};
use crate::config::{APP_TOKEN_VARIABLE, token_variable};

/// The refusal does not repeat `name`, which may be a token in the wrong place.
pub fn platform_named(name: &str) -> Result<Platform, Error> {
    let platform = name
        .trim()
        .to_lowercase()
        .parse()
        .ok()
        .filter(|platform| *platform != Platform::Console);
    platform.ok_or_else(|| Error::Invalid("name a platform: telegram, discord or slack".into()))
}

pub(super) fn everything(config_file: &Path, wishes: &Wishes) -> anyhow::Result<Answers> {
    let given = given_platform(wishes)?;
    let may_replace = may_replace(config_file, wishes.force)?;
    let platform = match given {
        Some(platform) => platform,
        None if stdin().is_terminal() => {
            platform_named(&line("Platform (telegram, discord or slack): ")?)?
        }
        None => bail!(Error::Invalid(
            "name a platform, as in `taskbell init telegram`, or pass --to".into()
        )),
    };
    let source = match platform {
        Platform::Telegram => "from @BotFather",
        Platform::Discord => "from the Bot page of the Developer Portal",
        _ => "xoxb-, from OAuth & Permissions",
    };
    let token = secret("bot token", source, &token_variable(platform))?;
    let needs_app_token = platform == Platform::Slack && wishes.to.is_none();
    let app_token = needs_app_token.then(|| {
        secret(
            "app token",
            "xapp-, from Basic Information",
            APP_TOKEN_VARIABLE,
        )
    });
    Ok(Answers {
        platform,
        token,
        app_token: app_token.transpose()?,
        may_replace,
    })
}

fn given_platform(wishes: &Wishes) -> Result<Option<Platform>, Error> {
    match (wishes.platform, wishes.to.as_ref().map(Target::platform)) {
        (_, Some(Platform::Console)) => Err(Error::Invalid(
            "the console needs no set-up; run `taskbell serve --console`".into(),
        )),
        (Some(named), Some(of_target)) if named != of_target => Err(Error::Invalid(format!(
            "--to is on {of_target}, not on {named}; leave one of them out"
        ))),
        (named, of_target) => Ok(named.or(of_target)),
    }
}

fn may_replace(config_file: &Path, force: bool) -> anyhow::Result<bool> {
    let Ok(existing) = config_file.symlink_metadata() else {
        return Ok(force);
    };
    let name = config_file.display();
    ensure!(
        existing.is_file() || existing.is_symlink(),
        "{name} is not a file; name another with --config"
    );
    let question = format!("{name} exists. Replace it, and lose what it holds? [y/N] ");
    let agreed = force
        || stdin().is_terminal() && matches!(line(&question)?.to_lowercase().as_str(), "y" | "yes");
    ensure!(
        agreed,
        "{name} exists and is left as it is; pass --force to replace it, or --config for another file"
    );
    Ok(true)
}

fn secret(what: &str, source: &str, variable: &str) -> anyhow::Result<SecretString> {
    let given = match std::env::var(variable)
        .ok()
        .filter(|value| !value.trim().is_empty())
    {
        Some(value) => {
            say(format_args!("Using the {what} in {variable}."));
            Ok(value)
        }
        None if stdin().is_terminal() => {
            rpassword::prompt_password(format!("Paste the {what} ({source}); it is not shown: "))
        }
        None => line(""),
    };
    match given
        .with_context(|| format!("cannot read the {what}"))?
        .trim()
    {
        "" => bail!(Error::Invalid(format!(
            "no {what} was given; paste it, pipe it in, or set {variable}"
        ))),
        token => Ok(token.into()),
    }
}

fn line(prompt: &str) -> std::io::Result<String> {
    write!(stderr(), "{prompt}")?;
    Ok(stdin()
        .lines()
        .next()
        .transpose()?
        .unwrap_or_default()
        .trim()
        .to_owned())
}
