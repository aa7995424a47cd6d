//! The state of the whole: task pressure, the outbox and the accounts.

use serde::{Deserialize, Serialize};

use super::channel::Health;
use super::clock::Timestamp;
use super::finding::Counts;
use super::job::JobCounts;
use super::macros::named_enum;
use super::platform::Account;
use super::summary::Summary;

/// What `taskbell status` shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Overview {
    /// Counts of all tasks.
    pub tasks: Summary,
    /// Counts of the audit's findings about tasks.
    pub task_audit: Counts,
    /// Counts of its findings about flows.
    pub flow_audit: Counts,
    /// Whether a daemon or an embedding host is up.
    pub daemon_running: bool,
    /// What is wrong with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daemon_fault: Option<DaemonFault>,
    /// The last known state of each account that has been used.
    pub accounts: Vec<AccountStatus>,
    /// What has yet to be delivered.
    pub outbox: Depth,
    /// The jobs that are not simply up.
    #[serde(default)]
    pub jobs: JobCounts,
}

named_enum! {
    /// Why a daemon that is up is of no use.
    pub enum DaemonFault as "fault of the daemon" {
        /// The ledger was replaced, and it still has the old one.
        OtherLedger = "other_ledger",
        /// Its sender has stopped making progress.
        Stalled = "stalled",
    }
}

impl DaemonFault {
    /// The fault in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::OtherLedger => "the ledger was replaced, and it still holds the old one",
            Self::Stalled => "its sender has stopped making progress",
        }
    }
}

/// An account's health.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AccountStatus {
    /// The account.
    #[serde(flatten)]
    pub account: Account,
    /// Its state.
    #[serde(flatten)]
    pub health: Health,
    /// When it entered that state.
    pub since: Timestamp,
}

/// Counts of notices that are owed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Depth {
    /// On their way to a chat.
    pub pending: u64,
    /// Waiting for an agent.
    pub session_queued: u64,
    /// Waiting for an operator.
    pub held: u64,
}
