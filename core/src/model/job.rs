//! A job: the name that some tasks are runs of, and what is expected of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clock::Timestamp;
use super::ids::{AccountId, TaskId, TokenName};
use super::macros::named_enum;
use super::origin::Origin;
use super::schedule::Schedules;
use super::states::Status;
use super::target::Target;

/// What is expected of a job. Every part is optional.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Expectation {
    /// When it runs: a cron line, or a period such as `1h`. Several are given as a list, or joined by `;`.
    #[serde(default, deserialize_with = "Schedules::read")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Schedules>))]
    pub expect: Option<String>,
    /// The zone of the cron line, like `Europe/Warsaw`; by default that of the ledger's machine.
    pub timezone: Option<String>,
    /// How long after its time a run may begin; 5 minutes unless given.
    pub grace_ms: Option<u64>,
    /// Where it reports; by default where its last run did, and else `default_to`.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub to: Option<Target>,
    /// The bot account for `to`.
    pub account_id: Option<AccountId>,
    /// How many runs in a row must fail before anyone is told.
    pub alert_after: Option<u32>,
    /// How often it is said again that it is late or failing.
    pub remind_ms: Option<u64>,
    /// How long after a start ping its end must come.
    pub timeout_ms: Option<u64>,
    /// The uuid that its pings name it by.
    pub uuid: Option<String>,
    /// The workers' and agents' tokens whose runs count for it, besides the one that made it.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<String>>))]
    pub workers: Option<Vec<TokenName>>,
}

named_enum! {
    /// Where a job stands. Of several that are true, it is the first.
    pub enum JobState as "state of a job" {
        /// Nobody is told if it is late or fails.
        Paused = "paused",
        /// No run has begun since one was due.
        Late = "late",
        /// A run is under way.
        Running = "running",
        /// Its last run failed.
        Failing = "failing",
        /// It has run.
        Up = "up",
        /// It has yet to run.
        New = "new",
    }
}

/// One run of a job. It is remembered after its task has been pruned.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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
#[non_exhaustive]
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

/// How many jobs need attention, or have been told not to ask for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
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

/// What a job says of itself by the Healthchecks protocol.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ping {
    /// What has happened.
    pub signal: Signal,
    /// Pairs a start with its end, where runs overlap.
    pub rid: Option<String>,
    /// Its output.
    pub log: Option<String>,
    /// Whether to make the job if there is none of that name.
    pub creates: bool,
}

impl Ping {
    /// A ping with nothing but its signal.
    pub fn new(signal: Signal) -> Self {
        Self {
            signal,
            rid: None,
            log: None,
            creates: false,
        }
    }
}

/// The kinds of [`Ping`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// A run has begun.
    Start,
    /// It has output.
    Log,
    /// It has failed.
    Fail,
    /// It has ended with this exit code.
    Exit(u8),
}

/// What came of a [`Ping`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pinged {
    /// The run that it was about. Output has none unless one is under way.
    pub task: Option<TaskId>,
    /// Whether it made the job.
    pub is_new_job: bool,
}
