//! The first page, a task, the jobs and a job, each rendered from its template.

use std::collections::BTreeSet;

use askama::Template;
use axum::response::IntoResponse;
use serde::Deserialize;
use taskbell_core::audit::{Attention, Overview};
use taskbell_core::job::{Job, JobRun};
use taskbell_core::notice::{Notice, State as Stage};
use taskbell_core::question::Question;
use taskbell_core::task::{Filter, StatusFilter};
use taskbell_core::work::TaskDetail;
use taskbell_core::{DeliveryStatus, Status, Task, text};

use super::look::{self, Look};
use super::{Shown, shown};
use crate::api::http::access::Caller;
use crate::api::http::extract::{Path, Query};

const ACTIVE: usize = 30;
const FAILURES: usize = 5;
const ENDED: u16 = 6;
const CHILDREN: usize = 30;
const JOBS: u16 = 100;
/// The plot has room for this many runs at least, so that a few do not fill it.
const FEWEST_SLOTS: usize = 20;

#[derive(Template)]
#[template(path = "overview.html")]
struct FirstPage {
    at: Look,
    overview: Overview,
    attention: Attention,
    active: Vec<Task>,
    ended: Vec<Task>,
}

impl FirstPage {
    fn needs(&self) -> usize {
        let it = &self.attention;
        it.questions.len() + it.jobs.len() + it.undelivered.len() + it.failures.len()
    }

    /// The timeline's filters for the failures that are not shown.
    fn more_failures(&self) -> BTreeSet<String> {
        let filter = |task: &Task| match task.status().is_failure() {
            true => StatusFilter::Is(task.status()),
            false => StatusFilter::Blocked,
        };
        let hidden = self.attention.failures.iter().skip(FAILURES);
        hidden.map(|task| filter(task).to_string()).collect()
    }
}

/// What needs a person, and then what is going on.
pub async fn overview(caller: Caller) -> Shown {
    let (health, tasks) = (caller.registry.health(), caller.registry.tasks());
    let newest = async |status: Status| {
        let mut filter = Filter::default();
        (filter.status, filter.limit) = (Some(StatusFilter::Is(status)), Some(ACTIVE));
        tasks.list(filter).await.map(|page| page.tasks)
    };
    let (overview, attention, mut active, queued, ended) = tokio::try_join!(
        health.overview(),
        health.attention(),
        newest(Status::Running),
        newest(Status::Queued),
        tasks.lately_ended(ENDED)
    )?;
    active.extend(queued);
    active.truncate(ACTIVE);
    shown(&FirstPage {
        at: Look::of(&caller.registry),
        overview,
        attention,
        active,
        ended,
    })
}

#[derive(Template)]
#[template(path = "task.html")]
struct TaskPage {
    at: Look,
    task: Task,
    deliveries: Vec<Notice>,
    question: Option<Question>,
    log: Option<String>,
    children: Vec<Task>,
}

impl TaskPage {
    fn is_undelivered(&self) -> bool {
        !self.task.is_active() && self.deliveries.iter().any(Notice::is_outstanding)
    }

    fn details(&self) -> Vec<(&'static str, String)> {
        let task = &self.task;
        let details = [
            ("Id", Some(task.task_id.to_string())),
            ("Started", task.started_at.map(|at| at.local())),
            ("Ended", task.ended_at().map(|at| at.local())),
            ("Exit code", task.exit_code().map(|code| code.to_string())),
            (
                "Cancelled by",
                task.end().and_then(|end| end.cancelled_by.clone()),
            ),
            (
                "Seen by",
                (task.seen.clone()).map(|it| it.by.unwrap_or("someone".into())),
            ),
            ("Runtime", Some(task.runtime.to_string())),
            ("Run id", task.run_id.clone()),
            ("Reports to", look::chat(&task.route)),
            ("Announces", Some(look::spaced(task.notify_policy.as_str()))),
            ("Session", task.owner_key.as_ref().map(ToString::to_string)),
            (
                "Asked for by",
                task.requester_user_id.as_ref().map(ToString::to_string),
            ),
            ("Token", task.made_by.as_ref().map(ToString::to_string)),
        ];
        details
            .into_iter()
            .filter_map(|(name, value)| Some((name, text::one_line(&value?))))
            .collect()
    }
}

/// Why a notice is held, unless its last attempt has said so.
fn new_obstacle(notice: &Notice) -> Option<&String> {
    let last = notice
        .failed_attempts
        .as_ref()
        .and_then(|all| all.iter().last());
    let is_new = |why: &&String| last.is_none_or(|attempt| attempt.error != **why);
    notice.last_error.as_ref().filter(is_new)
}

fn size(bytes: &u64) -> String {
    format!("{} KiB", bytes.div_ceil(1024))
}

pub async fn task(caller: Caller, Path(task): Path<String>) -> Shown {
    let tasks = caller.registry.tasks();
    let TaskDetail {
        task, deliveries, ..
    } = tasks.get(task.as_str()).await?;
    let question = match task.waiting_on() {
        Some(asked) => Some(
            caller
                .registry
                .questions()
                .get(asked.question_id.as_str())
                .await?,
        ),
        None => None,
    };
    let mut filter = Filter::default();
    (filter.parent_task_id, filter.limit) = (Some(task.task_id.to_string()), Some(CHILDREN));
    shown(&TaskPage {
        at: Look::of(&caller.registry),
        log: (tasks.log_tail(&task).await)
            .map(|log| text::inert(&log))
            .filter(|log| !log.is_empty()),
        children: tasks.list(filter).await?.tasks,
        question: question.filter(Question::is_open),
        deliveries,
        task,
    })
}

pub async fn log(caller: Caller, Path(task): Path<String>) -> Shown {
    let tasks = caller.registry.tasks();
    Ok(caller
        .registry
        .attachments()
        .whole_log(&tasks.get(task.as_str()).await?.task)
        .await
        .unwrap_or_default()
        .into_response())
}

#[derive(Deserialize)]
pub struct Part {
    #[serde(default)]
    offset: u32,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobsPage {
    at: Look,
    jobs: Vec<Job>,
    next: Option<u32>,
}

pub async fn jobs(caller: Caller, Query(Part { offset }): Query<Part>) -> Shown {
    let mut jobs = caller
        .registry
        .jobs()
        .part(offset, i32::from(JOBS) + 1)
        .await?;
    let next = (jobs.len() > JOBS.into()).then(|| offset.saturating_add(JOBS.into()));
    jobs.truncate(JOBS.into());
    shown(&JobsPage {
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
struct JobPage {
    at: Look,
    job: Job,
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

pub async fn job(caller: Caller, Query(Named { name }): Query<Named>) -> Shown {
    shown(&JobPage {
        at: Look::of(&caller.registry),
        job: caller.registry.jobs().get(&name).await?,
    })
}
