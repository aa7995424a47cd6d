//! The state of the whole: task pressure, the outbox and the accounts.

use crate::macros::named_enum;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::audit::{self, Counts, ReportSummary};
use crate::channel::Health;
use crate::route::Account;
use crate::store::Db;
use crate::task::Summary;
use crate::{Registry, Result, Timestamp, inbox};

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

impl Registry {
    /// The state of the whole.
    pub async fn overview(&self) -> Result<Overview> {
        let daemon_running = self.has_resident().await?;
        let daemon_fault = if daemon_running {
            self.resident_fault().await?
        } else {
            None
        };
        self.read(move |db| {
            let ReportSummary {
                tasks: task_audit,
                task_flows: flow_audit,
                ..
            } = ReportSummary::of(&audit::findings(db)?);
            let (tasks, accounts, outbox) = (Summary::load(db, None)?, accounts(db)?, depth(db)?);
            Ok(Overview {
                tasks,
                task_audit,
                flow_audit,
                daemon_running,
                daemon_fault,
                accounts,
                outbox,
            })
        })
        .await
    }

    /// What has yet to be delivered.
    pub async fn outbox_depth(&self) -> Result<Depth> {
        self.read(depth).await
    }

    /// Records an account's health.
    pub async fn report_health(&self, account: Account, health: Health) -> Result<()> {
        self.write(move |db| set_health(db, &account, &health))
            .await
    }

    /// Forgets what the last resident process knew: its accounts' health, the wakes that it had under way, and how
    /// long backings have been gone.
    pub async fn start_afresh(&self) -> Result<()> {
        self.write(|db| {
            db.execute("DELETE FROM account_health", [])?;
            inbox::end_wakes(db)?;
            let sql =
                "UPDATE task_runs SET gone_since = NULL WHERE status IN ('queued', 'running') AND gone_since NOT NULL";
            db.execute(sql, []).map(drop)
        })
        .await
    }
}

pub(crate) fn set_health(db: &Db<'_>, account: &Account, health: &Health) -> Result<()> {
    let sql = "INSERT INTO account_health VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET since = iif(state = ?3, since, ?5), state = ?3, reason = ?4
               WHERE state <> ?3 OR reason IS NOT ?4";
    let reason = health
        .reason
        .as_ref()
        .map(|reason| db.settings.redactor.redact(reason));
    db.execute(
        sql,
        params![account.platform, account.id, health.state, reason, db.now],
    )
    .map(drop)
}

fn accounts(db: &Db<'_>) -> Result<Vec<AccountStatus>> {
    db.map(
        "SELECT platform, account_id, state, reason, since FROM account_health",
        [],
        |row| {
            let (platform, id, state, reason, since) = row.try_into()?;
            Ok(AccountStatus {
                account: Account::new(platform, id),
                health: Health { state, reason },
                since,
            })
        },
    )
}

fn depth(db: &Db<'_>) -> Result<Depth> {
    let overdue = "SELECT count(*) FROM deliveries WHERE state = 'covered' AND due_at <= ?1";
    let count = |states| {
        db.count(
            &format!("SELECT count(*) FROM deliveries WHERE state IN ({states}) AND kind NOT IN ('card', 'stall')"),
            [],
        )
    };
    Ok(Depth {
        pending: count("'new', 'draining', 'pending', 'sending'")? + db.count(overdue, [db.now])?,
        session_queued: count("'session'")?,
        held: count("'held'")?,
    })
}
