//! The jobs, and one job with its runs.

use askama::Template;
use axum::Extension;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use taskbell_core::job::{Job, JobRun};
use taskbell_core::{Registry, Result, Task, TaskId, text};

use super::look::{self, Look};
use super::{Shown, actions, shown};
use crate::api::http::access::{Caller, Context};
use crate::api::http::extract::Query;

const JOBS: u16 = 100;
/// The plot has room for this many runs at least, so that a few do not fill it.
const FEWEST_SLOTS: usize = 20;
const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A job in a list.
pub struct JobRow {
    pub job: Job,
    /// Its last failure, while it is failing and that is kept.
    pub failure: Option<Task>,
}

impl JobRow {
    pub async fn of(registry: &Registry, jobs: Vec<Job>) -> Result<Vec<Self>> {
        let failed = ids_of(jobs.iter().filter_map(Job::last_failure));
        let failures = registry.tasks().with_ids(failed).await?;
        let row = |job: Job| Self {
            failure: job
                .last_failure()
                .and_then(|run| task_of(run, &failures))
                .cloned(),
            job,
        };
        Ok(jobs.into_iter().map(row).collect())
    }
}

fn ids_of<'a>(runs: impl IntoIterator<Item = &'a JobRun>) -> Vec<TaskId> {
    runs.into_iter().map(|run| run.task_id.clone()).collect()
}

fn task_of<'a>(run: &JobRun, tasks: &'a [Task]) -> Option<&'a Task> {
    tasks.iter().find(|task| task.task_id == run.task_id)
}

#[derive(Deserialize)]
pub struct Place {
    #[serde(default)]
    offset: u32,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobsPage {
    at: Look,
    jobs: Vec<JobRow>,
    total: u64,
    /// How many are on this page and those before it.
    reached: u64,
}

pub async fn list(
    caller: Caller,
    Extension(at): Extension<Look>,
    Query(Place { offset }): Query<Place>,
) -> Shown {
    let registry = &caller.registry;
    let jobs = registry.jobs().part(offset, JOBS.into()).await?;
    shown(&JobsPage {
        at,
        reached: u64::from(offset) + jobs.len() as u64,
        jobs: JobRow::of(registry, jobs).await?,
        total: registry.jobs().total().await?,
    })
}

/// In the query, since a name such as `..` cannot be part of a path.
#[derive(Deserialize)]
pub struct Named {
    name: String,
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage {
    at: Look,
    job: Job,
    /// Those of its runs that have not been pruned.
    tasks: Vec<Task>,
    ping: String,
}

/// Lengths in the plot are in percent.
impl JobPage {
    fn took(&self, run: &JobRun) -> u64 {
        let took = run.ended_at.unwrap_or(self.at.now).since(run.started_at);
        took.as_millis().try_into().unwrap_or(u64::MAX)
    }

    fn longest(&self) -> u64 {
        self.job
            .runs
            .iter()
            .map(|run| self.took(run))
            .max()
            .unwrap_or(0)
            .max(1)
    }

    fn height(&self, millis: &u64) -> f64 {
        (*millis as f64 / self.longest() as f64 * 100.0).clamp(2.0, 100.0)
    }

    fn slot(&self) -> f64 {
        100.0 / self.job.runs.len().max(FEWEST_SLOTS) as f64
    }

    /// Each run with the left edge of its slot and its height. The newest is on the right.
    fn bars(&self) -> Vec<(&JobRun, f64, f64)> {
        let numbered = self.job.runs.iter().zip(1..);
        numbered
            .map(|(run, age)| {
                (
                    run,
                    100.0 - self.slot() * f64::from(age),
                    self.height(&self.took(run)),
                )
            })
            .collect()
    }
}

/// A job's uuid is preferred, since the key pings every job.
fn ping_address(daemon: &Context, job: &Job) -> String {
    let path = job.expectation.uuid.clone().unwrap_or_else(|| {
        let name = utf8_percent_encode(&job.name, NOT_IN_A_PATH);
        format!("{}/{name}", daemon.shown_ping_key.expose_secret())
    });
    format!("{}/ping/{path}", daemon.address)
}

pub async fn show(
    caller: Caller,
    Extension(at): Extension<Look>,
    Query(Named { name }): Query<Named>,
) -> Shown {
    let job = caller.registry.jobs().get(&name).await?;
    shown(&JobPage {
        at,
        tasks: caller.registry.tasks().with_ids(ids_of(&job.runs)).await?,
        ping: ping_address(&caller.daemon, &job),
        job,
    })
}
