//! A job: the name that some tasks are runs of, and what is expected of it.

mod failures;
pub(crate) mod rules;
pub(crate) mod runs;
pub(crate) mod service;
pub(crate) mod sql;
pub(crate) mod words;

use std::time::Duration;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{TaskId, Timestamp, TokenName, named};
use crate::route::Origin;
use crate::schedule::Expectation;
use crate::task::Status;

pub use self::runs::Watcher;
pub use self::service::JobService;

/// Where a job stands. Of several that are true, it is the first.
#[apply(named)]
pub enum JobState {
    /// Nobody is told if it is late or fails.
    Paused,
    /// No run has begun since one was due.
    Late,
    /// A run is under way.
    Running,
    /// Its last run failed.
    Failing,
    /// It has run.
    Up,
    /// It has yet to run.
    New,
}

/// One run of a job. It is remembered after its task has been pruned.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct JobRun {
    /// Its task.
    pub task_id: TaskId,
    /// How it stands.
    pub status: Status,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
}

impl JobRun {
    /// How long it took, once it has ended.
    pub fn duration(&self) -> Option<Duration> {
        Some(self.ended_at?.since(self.started_at))
    }
}

/// A job as it stands.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Job {
    /// The `sourceId` of its runs.
    pub name: String,
    /// Where it stands.
    pub state: JobState,
    /// Its newest run.
    pub last_run: Option<JobRun>,
    /// When a run is next due; if it is late, when one was.
    pub next_due: Option<Timestamp>,
    /// How long its successes usually take.
    pub typical_ms: Option<u64>,
    /// When its last success ended.
    pub last_success_at: Option<Timestamp>,
    /// How many of its last runs failed in a row.
    pub failures: u32,
    /// Whether it keeps failing and recovering, and has been reported for that.
    pub flapping: bool,
    /// Whether somebody has its present trouble in hand.
    #[serde(skip)]
    pub is_seen: bool,
    /// When a pause ends by itself.
    pub paused_until: Option<Timestamp>,
    /// What is expected of it.
    pub expectation: Expectation,
    /// Where it reports.
    pub route: Option<Origin>,
    /// Why its alerts would reach nobody, and what to do.
    pub warning: Option<String>,
    /// Its last runs, newest first: up to 100, or in a list of jobs 10.
    pub runs: Vec<JobRun>,
}

impl Job {
    /// Whether it is late or failing, and nobody has paused it or said that they have seen that.
    pub fn awaits_seeing(&self) -> bool {
        let is_in_trouble = self.state == JobState::Late || self.failures > 0;
        is_in_trouble && self.state != JobState::Paused && !self.is_seen
    }

    /// The last of its [`runs`](Self::runs) that failed, while it is failing.
    pub fn last_failure(&self) -> Option<&JobRun> {
        (self.runs.iter()).find(|run| self.failures > 0 && run.status.is_failure())
    }
}

/// How many jobs need attention, or have been told not to ask for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobCounts {
    /// Those that are late.
    pub late: u64,
    /// The others whose last run failed, unless they are paused.
    pub failing: u64,
    /// Those that are paused.
    pub paused: u64,
}

/// One page of the jobs that a conversation may see, those in trouble first.
#[derive(Clone, Debug)]
pub struct JobBoard {
    pub(crate) jobs: Vec<Job>,
    pub(crate) offset: usize,
    pub(crate) total: usize,
}
/// The end of a pause that has none.
const FOR_EVER: Timestamp = Timestamp::from_millis(i64::MAX);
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
    /// When its chat last heard of its present trouble, or [`FOR_EVER`] once somebody has that in hand.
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
