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
    /// The one token, besides an admin's, whose runs can change what is expected of it and where it reports.
    pub made_by: Option<TokenName>,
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

impl JobRecord {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// The config wins, part by part. A zone goes with its schedule, and an account with its chat.
    pub fn expectation(&self) -> Expectation {
        let [first, second] =
            [&self.configured, &self.declared].map(|it| it.clone().unwrap_or_default());
        let (expect, timezone) = match first.expect {
            Some(expect) => (Some(expect), first.timezone),
            None => (second.expect, first.timezone.or(second.timezone)),
        };
        let (to, account_id) = match first.to {
            Some(to) => (Some(to), first.account_id),
            None => (second.to, second.account_id),
        };
        Expectation {
            expect,
            timezone,
            to,
            account_id,
            grace_ms: first.grace_ms.or(second.grace_ms),
            alert_after: first.alert_after.or(second.alert_after),
            remind_ms: first.remind_ms.or(second.remind_ms),
            timeout_ms: first.timeout_ms.or(second.timeout_ms),
            uuid: first.uuid.or(second.uuid),
        }
    }

    /// Its own chat, else its last run's. With neither, it reports to `default_to`.
    pub fn route(&self) -> Option<Origin> {
        self.expectation()
            .route()
            .or_else(|| self.last_route.clone())
    }
}

impl Expectation {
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
