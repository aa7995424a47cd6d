//! The questions. Everything here blocks.

use std::io::{BufRead, IsTerminal, Lines, Read, Write, stderr, stdin};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use secrecy::SecretString;
use taskbell_core::route::{Platform, Target};
use taskbell_core::{Error, text};

use super::{Answers, Wishes, say};
use crate::config::{self, APP_TOKEN_VARIABLE, token_variable};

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
    let mut piped = text::decode(stdin().take(config::SECRET_LIMIT as u64)).lines();
    let token = secret("bot token", source, &token_variable(platform), &mut piped)?;
    let needs_app_token = platform == Platform::Slack && wishes.to.is_none();
    let app_token = needs_app_token.then(|| {
        secret(
            "app token",
            "xapp-, from Basic Information",
            APP_TOKEN_VARIABLE,
            &mut piped,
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
    ensure!(
        force || agrees(&question)?,
        "{name} exists and is left as it is; pass --force to replace it, or --config for another file"
    );
    Ok(true)
}

/// With nobody at a terminal, the answer is no.
pub(super) fn agrees(question: &str) -> std::io::Result<bool> {
    Ok(stdin().is_terminal() && matches!(line(question)?.to_lowercase().as_str(), "y" | "yes"))
}

fn secret(
    what: &str,
    source: &str,
    variable: &str,
    piped: &mut Lines<impl BufRead>,
) -> anyhow::Result<SecretString> {
    let in_variable = config::variable(variable);
    let (given, place) = if !text::bare(&in_variable).is_empty() {
        say(format_args!("Using the {what} in {variable}."));
        (Ok(in_variable), variable)
    } else if stdin().is_terminal() {
        let prompt = format!("Paste the {what} ({source}); it is not shown: ");
        (rpassword::prompt_password(prompt), "what was pasted")
    } else {
        let line = piped.find(|line| !line.as_deref().is_ok_and(config::is_filler));
        (line.unwrap_or(Ok(String::new())), "stdin")
    };
    let given = given.with_context(|| format!("cannot read the {what}"))?;
    if text::bare(&given).is_empty() {
        bail!(Error::Invalid(format!(
            "no {what} was given; paste it, pipe it in, or set {variable}"
        )));
    }
    Ok(config::secret_in(&given, what, place).map_err(Error::Invalid)?)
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
