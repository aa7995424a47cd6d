//! The file's layout, and the values that need checking while their line is still known. config.example.toml explains
//! each key.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use taskbell_adapters::kit;
use taskbell_commands::chat::AllowList;
use taskbell_core::base::TokenName;
use taskbell_core::base::parse_duration;
use taskbell_core::route::{DmScope, Origin, Platform, Target};
use taskbell_core::schedule::{Expectation, Schedules};
use taskbell_core::{AccountId, AgentId, Detail, Mention, Settings, TextFormat, UserId, text};
use toml::Spanned;
use url::Url;

use super::peers::{RemoteTable, ServerConfig, WakeTable};
use super::{Fault, anchored};

pub(super) type Accounts = BTreeMap<AccountId, Spanned<AccountTable>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    #[serde(deserialize_with = "known_target")]
    default_to: Option<Target>,
    dm_scope: Option<DmScope>,
    pub server: ServerConfig,
    pub remote: Option<Spanned<RemoteTable>>,
    tasks: Tasks,
    delivery: Delivery,
    /// The tables that are named after platforms, which [`super::syntax`] takes out first.
    #[serde(skip)]
    pub accounts: BTreeMap<Platform, Accounts>,
    pub agents: BTreeMap<AgentId, AgentConfig>,
    pub jobs: BTreeMap<String, Spanned<JobConfig>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tasks {
    #[serde(deserialize_with = "duration")]
    retention: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    lost_grace: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    sweep_interval: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    stale_queued: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    stale_running: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    recent: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Delivery {
    #[serde(deserialize_with = "duration")]
    escalate_after: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    handoff_deadline: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    drain_deadline: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    host_deadline: Option<Duration>,
    #[serde(deserialize_with = "known_target")]
    fallback_to: Option<Target>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table for each account, like [telegram.default]"
)]
pub(super) struct AccountTable {
    pub token: Option<SecretString>,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    pub app_token: Option<SecretString>,
    pub app_token_env: Option<String>,
    pub app_token_file: Option<PathBuf>,
    pub command: Option<String>,
    #[serde(deserialize_with = "allow_list")]
    pub allow: Option<AllowList>,
    pub agent: AgentId,
    pub receive: Option<Receive>,
    pub mention: Option<Mention>,
    pub detail: Option<Detail>,
    pub quiet: Option<String>,
    pub timezone: Option<String>,
    #[serde(deserialize_with = "operators")]
    pub operators: Vec<UserId>,
    pub language: Option<String>,
    pub words_file: Option<PathBuf>,
    pub api_url: Option<Url>,
    pub homeserver: Option<Url>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    #[serde(deserialize_with = "duration")]
    pub heartbeat: Option<Duration>,
    /// Moved into [`super::Config::wakes`] once its secret is read.
    pub(super) wake: Option<Spanned<WakeTable>>,
    /// `wake.batch`.
    #[serde(skip)]
    pub takes_batches: bool,
    pub acp: Option<AcpConfig>,
    /// How it writes its replies.
    format: Option<TextFormat>,
    /// Narrows who may ask it from chat.
    #[serde(deserialize_with = "allow_list")]
    pub allow: Option<AllowList>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobConfig {
    /// Without one, it cannot be started from chat.
    pub command: Option<CommandLine>,
    #[serde(default, deserialize_with = "Schedules::read")]
    expect: Option<String>,
    timezone: Option<String>,
    #[serde(default, deserialize_with = "duration")]
    grace: Option<Duration>,
    #[serde(default, deserialize_with = "known_target")]
    to: Option<Target>,
    account: Option<AccountId>,
    alert_after: Option<u32>,
    #[serde(default, deserialize_with = "duration")]
    remind: Option<Duration>,
    uuid: Option<String>,
    workers: Option<Vec<TokenName>>,
    pub cwd: Option<PathBuf>,
    #[serde(default, deserialize_with = "duration")]
    pub timeout: Option<Duration>,
    pub tail: Option<u16>,
    pub summary_from: Option<String>,
    /// Paths and globs, from where the job runs.
    #[serde(default)]
    pub attach: Vec<PathBuf>,
    /// Narrows who may start it from chat.
    #[serde(default, deserialize_with = "allow_list")]
    pub allow: Option<AllowList>,
}

impl JobConfig {
    fn expectation(&self) -> Expectation {
        let millis =
            |duration: Option<Duration>| Some(duration?.as_millis().try_into().unwrap_or(u64::MAX));
        let mut it = Expectation::default();
        (it.expect, it.timezone, it.uuid) = (
            self.expect.clone(),
            self.timezone.clone(),
            self.uuid.clone(),
        );
        (it.to, it.account_id, it.alert_after) =
            (self.to.clone(), self.account.clone(), self.alert_after);
        (it.grace_ms, it.remind_ms, it.timeout_ms) = (
            millis(self.grace),
            millis(self.remind),
            millis(self.timeout),
        );
        it.workers.clone_from(&self.workers);
        it
    }
}

impl File {
    /// Of each job of which anything is expected.
    pub fn expectations(&self) -> Result<BTreeMap<String, Expectation>, Fault> {
        let (mut all, mut uuids) = (BTreeMap::new(), BTreeSet::new());
        for (name, job) in &self.jobs {
            let expectation = job.get_ref().expectation();
            let fault = |why: &dyn std::fmt::Display| {
                Fault(Some(job.span().start), format!("in [jobs.{name}], {why}"))
            };
            expectation.check().map_err(|error| fault(&error))?;
            if (expectation.uuid.as_ref()).is_some_and(|uuid| !uuids.insert(uuid.to_lowercase())) {
                return Err(fault(&"the uuid is another job's too"));
            }
            if expectation != Expectation::default() {
                all.insert(name.clone(), expectation);
            }
        }
        Ok(all)
    }

    pub fn anchor_paths(&mut self, folder: &Path) {
        let of_agents = self
            .agents
            .values_mut()
            .filter_map(|agent| agent.acp.as_mut()?.cwd.as_mut());
        let of_jobs = self
            .jobs
            .values_mut()
            .filter_map(|job| job.get_mut().cwd.as_mut());
        for path in of_agents
            .chain(of_jobs)
            .chain(&mut self.server.tls_cert)
            .chain(&mut self.server.tls_key)
        {
            *path = anchored(path, folder);
        }
    }

    pub fn settings(&self) -> Settings {
        let mut settings = with_platforms();
        settings.fallback_to.clone_from(&self.delivery.fallback_to);
        settings.default_to.clone_from(&self.default_to);
        settings.dm_scope = self.dm_scope.unwrap_or(settings.dm_scope);
        let formats = self
            .agents
            .iter()
            .filter_map(|(id, agent)| Some((id.clone(), agent.format?)));
        settings.reply_formats = formats.collect();
        for (setting, given) in [
            (&mut settings.retention, self.tasks.retention),
            (&mut settings.lost_grace, self.tasks.lost_grace),
            (&mut settings.sweep_interval, self.tasks.sweep_interval),
            (&mut settings.stale_queued, self.tasks.stale_queued),
            (&mut settings.stale_running, self.tasks.stale_running),
            (&mut settings.recent, self.tasks.recent),
            (&mut settings.escalate_after, self.delivery.escalate_after),
            (
                &mut settings.handoff_deadline,
                self.delivery.handoff_deadline,
            ),
            (&mut settings.drain_deadline, self.delivery.drain_deadline),
            (&mut settings.host_deadline, self.delivery.host_deadline),
        ] {
            *setting = given.unwrap_or(*setting);
        }
        settings
    }
}

/// The default settings, which know every platform's addresses.
pub fn with_platforms() -> Settings {
    let mut settings = Settings::default();
    settings.platforms = kit::all()
        .into_iter()
        .filter_map(|kit| kit.syntax)
        .collect();
    settings
}

fn known_target<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Target>, D::Error> {
    let target = Target::deserialize(deserializer)?;
    let admitted = with_platforms().admit_origin(Origin::new(&target, None));
    admitted
        .map(|_| Some(target))
        .map_err(serde::de::Error::custom)
}

/// Who takes an account's events from its platform.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(untagged, expecting = "receive is true, false or \"api\"")]
pub(super) enum Receive {
    Ourselves(bool),
    /// Another program, which passes them on.
    Through(Intermediary),
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Intermediary {
    Api,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(
    not(feature = "acp"),
    allow(dead_code, reason = "every build reads the same config")
)]
pub struct AcpConfig {
    pub command: CommandLine,
    pub cwd: Option<PathBuf>,
    #[serde(default)]
    pub permissions: Permissions,
    /// How long a question of the agent's stays open.
    #[serde(default, deserialize_with = "duration")]
    pub answer_wait: Option<Duration>,
    /// The agent's id for the mode that it is to work in.
    pub mode: Option<String>,
    /// The agent's id for the way that it is to sign in, if it demands that.
    pub auth_method: Option<String>,
    /// How long a result waits for work that outlives its turn.
    #[serde(default, deserialize_with = "duration")]
    pub background_wait: Option<Duration>,
    /// Whether prompts from one chat share a session.
    #[serde(default)]
    pub persistent: bool,
}

/// What becomes of an agent's requests for permission.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Permissions {
    Ask,
    #[default]
    Deny,
    Grant,
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    parse_duration(&text).map(Some).map_err(Error::custom)
}

/// Whether `entry` can match a user.
pub(super) fn is_user_id(entry: &str) -> bool {
    entry == "*"
        || taskbell_adapters::kit::all()
            .iter()
            .any(|kit| (kit.is_user_id)(entry))
}

fn allow_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<AllowList>, D::Error> {
    let expected = "allow takes user ids, like [\"700100200\"] or [\"@ann:example.org\"], or \"*\"; names and chat ids do not work";
    let ids = user_ids(toml::Value::deserialize(deserializer)?);
    ids.map(|ids| Some(ids.into_iter().collect()))
        .ok_or_else(|| Error::custom(expected))
}

fn operators<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<UserId>, D::Error> {
    let expected = "operators takes user ids, like [\"700100200\"]; names and \"*\" do not work";
    let ids = user_ids(toml::Value::deserialize(deserializer)?)
        .filter(|ids| ids.iter().all(|id| id != "*"));
    ids.map(|ids| ids.into_iter().map(UserId::new).collect())
        .ok_or_else(|| Error::custom(expected))
}

/// One id or a list, each a string or a number.
fn user_ids(value: toml::Value) -> Option<Vec<String>> {
    let entries = match value {
        toml::Value::Array(entries) => entries,
        entry => vec![entry],
    };
    let id = |entry| match entry {
        toml::Value::String(id) => Some(text::bare(&id)).filter(|id| is_user_id(id)),
        toml::Value::Integer(id) if id > 0 => Some(id.to_string()),
        _ => None,
    };
    entries.into_iter().map(id).collect()
}

/// A program and its arguments. It is never given to a shell.
#[derive(Clone, Debug)]
pub struct CommandLine {
    pub program: String,
    pub args: Vec<String>,
}

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut words = Vec::<String>::deserialize(deserializer)
            .unwrap_or_default()
            .into_iter();
        let malformed = || {
            Error::custom("a command is a list of strings, like [\"restic\", \"backup\", \"/srv\"]")
        };
        Ok(Self {
            program: words.next().ok_or_else(malformed)?,
            args: words.collect(),
        })
    }
}
