//! The config that `init` writes.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::Context;
use secrecy::ExposeSecret;
use serde::Serialize;
use taskbell_core::route::{Platform, Target};
use taskbell_core::{AccountId, UserId};
use tempfile::NamedTempFile;
use url::Url;

use super::Answers;
use crate::runtime::process::private_folder;

#[derive(Serialize)]
struct File<'a> {
    default_to: &'a Target,
    #[serde(flatten)]
    accounts: BTreeMap<Platform, BTreeMap<AccountId, Account<'a>>>,
}

#[derive(Serialize)]
struct Account<'a> {
    token: &'a str,
    app_token: Option<&'a str>,
    allow: Option<[&'a UserId; 1]>,
    receive: Option<bool>,
    /// Its server, under the platform's key for that.
    #[serde(flatten)]
    server: BTreeMap<&'a str, &'a Url>,
}

/// With no `owner`, the account only sends.
pub(super) fn render(
    answers: &Answers,
    default_to: &Target,
    owner: Option<&UserId>,
) -> anyhow::Result<String> {
    let key = (answers.kit.server.as_ref()).map_or("api_url", |server| server.name);
    let account = Account {
        token: answers.token.expose_secret(),
        app_token: answers.app_token.as_ref().map(ExposeSecret::expose_secret),
        allow: owner.map(|owner| [owner]),
        receive: owner.is_none().then_some(false),
        server: answers.api_url.iter().map(|url| (key, url)).collect(),
    };
    let accounts = [(
        answers.kit.platform,
        [(AccountId::default(), account)].into(),
    )]
    .into();
    Ok(toml::to_string(&File {
        default_to,
        accounts,
    })?)
}

/// A temporary file is private from its first byte, and takes the config's place whole or not at all.
pub(super) fn write(path: &Path, text: &str, may_replace: bool) -> anyhow::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let attempt = || -> std::io::Result<_> {
        private_folder(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        Ok(if may_replace {
            file.persist(path)
        } else {
            file.persist_noclobber(path)
        }?)
    };
    attempt()
        .map(drop)
        .with_context(|| format!("cannot write {}", path.display()))
}
