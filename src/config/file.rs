//! The file's layout. config.example.toml explains each key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use taskbell_commands::chat::AllowList;
use taskbell_core::route::{DmScope, Origin, Target};
use taskbell_core::{AccountId, AgentId, Detail, Mention, Settings, TextFormat, UserId};
use toml::Spanned;
use url::Url;

use super::acp::AcpConfig;
use super::api::{RemoteTable, ServerConfig};
use super::paths::anchored;
use super::values::{CommandLine, allow_list, duration, operators};
use super::wake::WakeTable;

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
    pub telegram: Accounts,
    pub discord: Accounts,
    pub slack: Accounts,
    pub agents: BTreeMap<AgentId, AgentConfig>,
    pub jobs: BTreeMap<String, JobConfig>,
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
    #[serde(deserialize_with = "operators")]
    pub operators: Vec<UserId>,
    pub language: Option<String>,
    pub words_file: Option<PathBuf>,
    pub api_url: Option<Url>,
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
    pub command: CommandLine,
    pub cwd: Option<PathBuf>,
    #[serde(default, deserialize_with = "duration")]
    pub timeout: Option<Duration>,
    pub tail: Option<u16>,
    pub summary_from: Option<String>,
    /// Narrows who may start it from chat.
    #[serde(default, deserialize_with = "allow_list")]
    pub allow: Option<AllowList>,
}

impl File {
    pub fn anchor_paths(&mut self, folder: &Path) {
        let of_agents = self
            .agents
            .values_mut()
            .filter_map(|agent| agent.acp.as_mut()?.cwd.as_mut());
        for cwd in of_agents.chain(self.jobs.values_mut().filter_map(|job| job.cwd.as_mut())) {
            *cwd = anchored(cwd, folder);
        }
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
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
        ] {
            *setting = given.unwrap_or(*setting);
        }
        settings
    }
}

fn known_target<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Target>, D::Error> {
    let target = Target::deserialize(deserializer)?;
    let admitted = Settings::default().admit_origin(Origin::new(&target, None));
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
    Relayed(Relay),
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Relay {
    Api,
}
