//! What the ledger keeps of a job.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clock::Timestamp;
use super::ids::{TaskId, TokenName};
use super::job::Expectation;
use super::origin::Origin;
use super::schedule::Schedule;

const DEFAULT_GRACE: Duration = Duration::from_mins(5);
/// The end of a pause that has none.
pub(crate) const FOR_EVER: Timestamp = Timestamp::from_millis(i64::MAX);
/// The `taskKind` of a run that pings report.
pub(crate) const PING: &str = "ping";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct JobRecord {
    pub name: String,
    pub configured: Option<Expectation>,
    pub declared: Option<Expectation>,
    pub made_by_ping: bool,
    /// The worker's or agent's token whose run made it.
    pub made_by: Option<TokenName>,
    /// The one token, besides an admin's, whose runs can change what is expected of it and where it reports.
    pub declared_by: Option<TokenName>,
    pub flips: Option<Flips>,
    pub last_route: Option<Origin>,
    pub next_due: Option<Timestamp>,
    /// When its grace was last started again, and how often it has been since it fell due.
    pub grace_from: Option<Timestamp>,
    pub graces: u32,
    pub late: bool,
    /// When its chat last heard of its present trouble.
    pub told_at: Option<Timestamp>,
    pub paused_until: Option<Timestamp>,
    /// How many it has ever had, which numbers them.
    pub runs: i64,
    pub last_run_at: Option<Timestamp>,
    pub last_success_at: Option<Timestamp>,
    /// Of its last runs, in a row. One of the two is zero.
    pub failures: u32,
    pub successes: u32,
    pub typical_ms: Option<i64>,
    /// A run that takes longer is slow.
    pub slow_ms: Option<i64>,
    pub watched_run: Option<WatchedRun>,
    pub flap: Option<Flap>,
    pub room: String,
    pub uuid: Option<String>,
    pub wake_at: Option<Timestamp>,
}

/// The oldest run that is under way, and has yet to be called slow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WatchedRun {
    pub task: TaskId,
    pub slow_at: Timestamp,
}

/// How often one streak of failures has ended since the job was last steady.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flap {
    pub streak: String,
    pub recoveries: u32,
    pub is_told: bool,
}

/// The schedules that a job's runs have lately replaced, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flips {
    pub replaced: Vec<Replaced>,
    /// Whether its chat has heard of all of these.
    pub is_told: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Replaced {
    pub expect: String,
    /// None for a period, which is the same in every zone.
    pub timezone: Option<String>,
    pub at: Timestamp,
}

impl JobRecord {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// The config wins.
    pub fn expectation(&self) -> Expectation {
        let configured = self.configured.clone().unwrap_or_default();
        configured.or(self.declared.clone().unwrap_or_default())
    }

    /// Whether runs that this token reports count for it.
    pub fn takes_runs_of(&self, token: &TokenName) -> bool {
        let workers = self.expectation().workers.unwrap_or_default();
        self.made_by.as_ref() == Some(token) || workers.contains(token)
    }

    /// Its own chat, else its last run's. With neither, it reports to `default_to`.
    pub fn route(&self) -> Option<Origin> {
        self.expectation()
            .route()
            .or_else(|| self.last_route.clone())
    }
}

impl Expectation {
    /// This, with `other`'s parts for those that it lacks. A zone goes with its schedule, and an account with its chat.
    pub(crate) fn or(self, other: Self) -> Self {
        let (expect, timezone) = match self.expect {
            Some(expect) => (Some(expect), self.timezone),
            None => (other.expect, self.timezone.or(other.timezone)),
        };
        let (to, account_id) = match self.to {
            Some(to) => (Some(to), self.account_id),
            None => (other.to, other.account_id),
        };
        Self {
            expect,
            timezone,
            to,
            account_id,
            grace_ms: self.grace_ms.or(other.grace_ms),
            alert_after: self.alert_after.or(other.alert_after),
            remind_ms: self.remind_ms.or(other.remind_ms),
            timeout_ms: self.timeout_ms.or(other.timeout_ms),
            uuid: self.uuid.or(other.uuid),
            workers: self.workers.or(other.workers),
        }
    }

    pub(crate) fn schedule(&self) -> Option<Schedule> {
        Schedule::new(self.expect.as_deref()?, self.timezone.as_deref()).ok()
    }

    pub(crate) fn grace(&self) -> Duration {
        self.grace_ms.map_or(DEFAULT_GRACE, Duration::from_millis)
    }

    pub(crate) fn route(&self) -> Option<Origin> {
        Some(Origin::new(self.to.as_ref()?, self.account_id.clone()))
    }
}
