//! The questions. Everything here blocks.

use std::io::{BufRead, IsTerminal, Lines, Read, Write, stderr, stdin};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use secrecy::SecretString;
use taskbell_adapters::kit::{self, Input};
use taskbell_core::route::{Origin, Platform, Target};
use taskbell_core::{Error, text};
use url::Url;

use super::{Answers, Wishes, say};
use crate::config;

/// The refusal does not repeat `name`, which may be a token in the wrong place.
pub fn platform_named(name: &str) -> Result<Platform, Error> {
    let mut platforms = kit::all().into_iter().map(|kit| kit.platform);
    let named = platforms.find(|platform| platform.as_str().eq_ignore_ascii_case(name.trim()));
    named.ok_or_else(|| Error::invalid(format!("name a platform: {}", platforms_in_words())))
}

fn platforms_in_words() -> String {
    let mut names: Vec<_> = kit::all()
        .iter()
        .map(|kit| kit.platform.to_string())
        .collect();
    let last = names.pop().unwrap_or_default();
    format!("{} or {last}", names.join(", "))
}

pub(super) fn everything(config_file: &Path, wishes: &Wishes) -> anyhow::Result<Answers> {
    let given = given_platform(wishes)?;
    let may_replace = may_replace(config_file, wishes.force)?;
    let platform = match given {
        Some(platform) => platform,
        None if stdin().is_terminal() => {
            platform_named(&line(&format!("Platform ({}): ", platforms_in_words()))?)?
        }
        None => bail!(Error::Invalid(
            "name a platform, as in `taskbell init telegram`, or pass --to".into()
        )),
    };
    let kit = kit::of(platform).context("that platform needs no set-up")?;
    let api_url = match (&wishes.api_url, &kit.server) {
        (None, Some(input)) => Some(server(input)?),
        (given, _) => given.clone(),
    };
    let mut piped = text::decode(stdin().take(config::SECRET_LIMIT as u64)).lines();
    let token = secret(&kit.token, &mut piped)?;
    let app_token = kit.app_token.as_ref().filter(|_| wishes.to.is_none());
    let app_token = app_token.map(|input| secret(input, &mut piped));
    Ok(Answers {
        kit,
        api_url,
        token,
        app_token: app_token.transpose()?,
        may_replace,
    })
}

fn server(
    Input {
        name,
        variable,
        source,
    }: &Input,
) -> anyhow::Result<Url> {
    let mut given = text::bare(&config::variable(variable));
    if given.is_empty() && stdin().is_terminal() {
        given = line(&format!("The bot's {name} ({source}): "))?;
    }
    let scheme = if given.contains("://") {
        ""
    } else {
        "https://"
    };
    let advice = || Error::invalid(format!("name the bot's server with --{name}, {source}"));
    Ok(format!("{scheme}{given}").parse().map_err(|_| advice())?)
}

fn given_platform(wishes: &Wishes) -> Result<Option<Platform>, Error> {
    if let Some(to) = &wishes.to {
        config::with_platforms().admit_origin(Origin::new(to, None))?;
    }
    match (wishes.platform, wishes.to.as_ref().map(Target::platform)) {
        (_, Some(Platform::CONSOLE)) => Err(Error::Invalid(
            "the console needs no set-up; run `taskbell serve --console`".into(),
        )),
        (Some(named), Some(of_target)) if named != of_target => Err(Error::invalid(format!(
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

fn secret(input: &Input, piped: &mut Lines<impl BufRead>) -> anyhow::Result<SecretString> {
    let (what, source, variable) = (input.name, input.source, input.variable.as_str());
    let in_variable = config::variable(variable);
    let (given, place) = if !text::bare(&in_variable).is_empty() {
        say(format_args!("Using the {what} in {variable}."));
        (Ok(in_variable), variable)
    } else if stdin().is_terminal() {
        let prompt = format!("Paste the {what} ({source}); it is not shown: ");
        (rpassword::prompt_password(prompt), "what was pasted")
    } else {
        let line = piped.find(|line| !line.as_ref().is_ok_and(|it| it.trim().is_empty()));
        (line.unwrap_or(Ok(String::new())), "stdin")
    };
    let given = given.with_context(|| format!("cannot read the {what}"))?;
    if text::bare(&given).is_empty() {
        bail!(Error::invalid(format!(
            "no {what} was given; paste it, pipe it in, or set {variable}"
        )));
    }
    Ok(config::secret_in(&given, what, place).map_err(Error::invalid)?)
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
