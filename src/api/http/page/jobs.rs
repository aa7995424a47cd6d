//! The jobs, and one job with its runs.

use askama::Template;
use serde::Deserialize;
use taskbell_core::job::{Job, JobRun};
use taskbell_core::text;

use super::frame::{Shown, shown};
use super::look::{self, Look};
use crate::api::http::access::Caller;
use crate::api::http::extract::Query;

const PAGE: u16 = 100;
/// The plot has room for this many runs at least, so that a few do not fill it.
const FEWEST_SLOTS: usize = 20;

#[derive(Deserialize)]
pub struct Part {
    #[serde(default)]
    offset: u32,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct List {
    at: Look,
    jobs: Vec<Job>,
    next: Option<u32>,
}

pub async fn list(caller: Caller, Query(Part { offset }): Query<Part>) -> Shown {
    let mut jobs = caller
        .registry
        .jobs()
        .part(offset, i32::from(PAGE) + 1)
        .await?;
    let next = (jobs.len() > PAGE.into()).then(|| offset.saturating_add(PAGE.into()));
    jobs.truncate(PAGE.into());
    shown(&List {
        at: Look::of(&caller.registry),
        jobs,
        next,
    })
}

/// In the query, since a name such as `..` cannot be part of a path.
#[derive(Deserialize)]
pub struct Named {
    name: String,
}

#[derive(Template)]
#[template(path = "job.html")]
struct One {
    at: Look,
    job: Job,
}

/// Lengths in the plot are in percent.
impl One {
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

    /// Each run with its left edge and its height. The newest is on the right.
    fn bars(&self) -> Vec<(&JobRun, f64, f64)> {
        let numbered = self.job.runs.iter().zip(1..);
        numbered
            .map(|(run, age)| {
                (
                    run,
                    100.0 - self.slot() * (f64::from(age) - 0.1),
                    self.height(&self.took(run)),
                )
            })
            .collect()
    }
}

pub async fn show(caller: Caller, Query(Named { name }): Query<Named>) -> Shown {
    shown(&One {
        at: Look::of(&caller.registry),
        job: caller.registry.jobs().get(&name).await?,
    })
}
