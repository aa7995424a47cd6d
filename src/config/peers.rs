//! The other programs that taskbell talks to: the HTTP API's clients, another machine's daemon, and agents to wake.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use taskbell_core::text;
use toml::Spanned;
use url::Url;

use super::Fault;
use super::file::CommandLine;
use super::secret::{Secret, Sources, secret_in_file, secret_in_variable, variable};

/// Names another machine's daemon. Set but empty, it picks the local ledger despite `[remote]`.
pub const URL_VAR: &str = "TASKBELL_URL";
pub const TOKEN_VAR: &str = "TASKBELL_API_TOKEN";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(
    not(feature = "http"),
    allow(dead_code, reason = "every build reads the same config")
)]
pub struct ServerConfig {
    /// `None` is the default address, which the daemon can do without.
    #[serde(deserialize_with = "address")]
    pub listen: Option<SocketAddr>,
    /// `None` until the first daemon has generated one.
    #[serde(skip)]
    pub token: Option<SecretString>,
    /// Likewise, unless it is configured.
    #[serde(deserialize_with = "ping_key")]
    pub ping_key: Option<SecretString>,
    #[serde(deserialize_with = "watchdog_url")]
    pub watchdog_url: Option<Url>,
    #[serde(deserialize_with = "public_url")]
    pub public_url: Option<Url>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
}

fn ping_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SecretString>, D::Error> {
    let key = String::deserialize(deserializer)?;
    let is_plain = key
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    // It is taken out of all text as a secret, and so must be no ordinary word.
    let sound = (is_plain && key.len() >= 8).then(|| Some(key.into()));
    sound.ok_or_else(|| Error::custom("ping_key takes 8 or more letters, digits, - and _"))
}

fn watchdog_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let url = http_url("watchdog_url", &String::deserialize(deserializer)?);
    url.map(Some).map_err(Error::custom)
}

fn public_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    let url = http_url("public_url", &String::deserialize(deserializer)?).map_err(Error::custom)?;
    let at_the_root = (url.path() == "/").then_some(Some(url));
    at_the_root
        .ok_or_else(|| Error::custom("public_url takes no path, since the page is served at /"))
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    let malformed =
        |_| Error::custom("listen takes an IP address and a port, like \"127.0.0.1:7465\"");
    SocketAddr::deserialize(deserializer)
        .map(Some)
        .map_err(malformed)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RemoteTable {
    url: String,
    token: Option<SecretString>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
}

/// Another machine's daemon. What the environment gets wrong is kept for later, since `run` must start its job anyway.
#[cfg_attr(
    not(feature = "http"),
    allow(dead_code, reason = "every build reads the same config")
)]
pub struct RemoteConfig {
    pub url: Result<Url, String>,
    pub token: Secret,
}

/// The environment wins over the table, and the table's token is not lent to another address.
pub(super) fn remote(
    table: Option<Spanned<RemoteTable>>,
    folder: &Path,
) -> Result<Option<RemoteConfig>, Fault> {
    let configured = table.map(|table| {
        let at = Some(table.span().start);
        from_table(table.into_inner(), folder).map_err(|fault| Fault(at, fault))
    });
    let configured = configured.transpose()?;
    let Some(url) = std::env::var_os(URL_VAR) else {
        return Ok(configured);
    };
    let url = text::bare(&url.to_string_lossy());
    Ok((!url.is_empty()).then(|| RemoteConfig {
        url: http_url(URL_VAR, &url),
        token: secret_in_variable(TOKEN_VAR, "token"),
    }))
}

fn from_table(table: RemoteTable, folder: &Path) -> Result<RemoteConfig, String> {
    let token = Sources {
        key: "token",
        value: table.token,
        env: table.token_env,
        file: table.token_file,
    };
    Ok(RemoteConfig {
        url: Ok(http_url("url", &table.url)?),
        token: token.resolve(TOKEN_VAR, folder)?,
    })
}

/// The fault does not repeat `text`, which may hold a password.
fn http_url(name: &str, text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("{name} is not a web address; start it with http:// or https://"))
}

pub(super) fn token_in_environment() -> Option<Secret> {
    let is_set = !text::bare(&variable(TOKEN_VAR)).is_empty();
    is_set.then(|| secret_in_variable(TOKEN_VAR, "token"))
}

pub(super) fn token_in_file(file: &Path) -> Option<Secret> {
    file.exists().then(|| secret_in_file(file, "token"))
}

/// `agents.<id>.wake`: how the daemon calls an agent that has an event.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table, like { command = [\"my-agent\"] }"
)]
pub(super) struct WakeTable {
    command: Option<CommandLine>,
    url: Option<String>,
    secret: Option<SecretString>,
    secret_env: Option<String>,
    secret_file: Option<PathBuf>,
    #[serde(default)]
    pub batch: bool,
}

#[cfg_attr(
    not(feature = "http"),
    allow(dead_code, reason = "every build reads the same config")
)]
pub enum WakeConfig {
    Command(CommandLine),
    Webhook { url: Url, secret: Secret },
}

impl WakeTable {
    pub fn resolve(self, folder: &Path) -> Result<WakeConfig, String> {
        let is_signed =
            self.secret.is_some() || self.secret_env.is_some() || self.secret_file.is_some();
        let secret = Sources {
            key: "secret",
            value: self.secret,
            env: self.secret_env,
            file: self.secret_file,
        };
        match (self.command, self.url) {
            (Some(command), None) if !is_signed => Ok(WakeConfig::Command(command)),
            (None, Some(url)) if is_signed => Ok(WakeConfig::Webhook {
                url: http_url("url", &url)?,
                secret: secret.resolve("", folder)?,
            }),
            _ => Err(
                "wake takes either command, or url with one of secret, secret_env and secret_file"
                    .into(),
            ),
        }
    }
}
