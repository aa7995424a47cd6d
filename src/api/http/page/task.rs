//! A task, its log and its files.

use askama::Template;
use axum::Extension;
use axum::response::IntoResponse;
use serde::Deserialize;
use taskbell_core::job::JobRun;
use taskbell_core::notice::{FailedAttempt, FailedAttempts, Notice, State as Stage};
use taskbell_core::question::Question;
use taskbell_core::task::{Cursor, Filter, Part, Window};
use taskbell_core::work::TaskDetail;
use taskbell_core::{DeliveryStatus, Error, Registry, Task, text};

use super::look::{self, Look};
use super::{Shown, actions, shown};
use crate::api::http::access::Caller;
use crate::api::http::extract::{Path, Query};
use crate::api::http::streams;
use crate::runtime::process::logs::{Extent, Logs};
use crate::runtime::process::{tail, unblock};

const CHILDREN: usize = 30;
const QUESTIONS: usize = 20;
const LOG_LINES: usize = 200;

#[derive(Deserialize)]
pub struct Named {
    lookup: String,
}

#[derive(Deserialize)]
pub struct Place {
    /// Among its closed questions.
    after: Option<Cursor>,
}

#[derive(Template)]
#[template(path = "task.html")]
struct TaskPage {
    at: Look,
    task: Task,
    deliveries: Vec<Notice>,
    open: Vec<Question>,
    closed: Part<Question>,
    log: Option<Log>,
    children: Vec<Task>,
    /// Unless it has been pruned.
    parent: Option<Task>,
    is_job_known: bool,
}

/// The end of a task's output.
struct Log {
    text: String,
    /// Whether more is kept than this.
    has_more: bool,
    /// Whether even what is kept lacks its start.
    is_cut: bool,
}

impl Log {
    async fn of(registry: &Registry, task: &Task) -> Option<Self> {
        let end = text::inert(&registry.tasks().log_tail(task).await?);
        let extent = extent_of(registry, task).await;
        let log = Self {
            text: text::last_lines(&end, LOG_LINES),
            has_more: end.lines().count() > LOG_LINES || extent.bytes > tail::WINDOW as u64,
            is_cut: extent.is_cut,
        };
        (!end.is_empty()).then_some(log)
    }
}

/// Of its log, or else of the output that was reported, where the ledger marks a cut.
async fn extent_of(registry: &Registry, task: &Task) -> Extent {
    let (logs, id) = (Logs::new(registry.state_dir()), task.task_id.clone());
    let reported = task.log_tail.as_deref().unwrap_or_default();
    (unblock(move || logs.extent(&id)).await).unwrap_or(Extent {
        bytes: reported.len() as u64,
        is_cut: reported.starts_with('…'),
    })
}

impl TaskPage {
    fn is_undelivered(&self) -> bool {
        !self.task.is_active() && self.deliveries.iter().any(Notice::is_outstanding)
    }

    fn details(&self) -> Vec<(&'static str, String)> {
        let (task, at) = (&self.task, &self.at);
        let details = [
            ("Id", Some(task.task_id.to_string())),
            ("Started", task.started_at.map(|time| at.exactly(&time))),
            ("Ended", task.ended_at().map(|time| at.exactly(&time))),
            ("Exit code", task.exit_code().map(|code| code.to_string())),
            (
                "Cancelled by",
                task.end().and_then(|end| end.cancelled_by.clone()),
            ),
            (
                "Seen by",
                (task.seen.clone()).map(|it| {
                    format!(
                        "{}, {}",
                        it.by.unwrap_or("someone".into()),
                        at.clock(&it.at)
                    )
                }),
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

/// Its failed attempts. Those in a row that failed alike are together.
fn attempts(notice: &Notice) -> Vec<(&FailedAttempt, usize)> {
    let all = notice
        .failed_attempts
        .as_deref()
        .map_or(&[][..], Vec::as_slice);
    let alike = all.chunk_by(|one, next| one.error == next.error);
    Vec::from_iter(alike.filter_map(|alike| Some((alike.last()?, alike.len()))))
}

fn may_have_more_attempts(notice: &Notice) -> bool {
    (notice.failed_attempts.as_ref()).is_some_and(|all| all.len() == FailedAttempts::KEPT)
}

/// What a job remembers of a run whose task is gone.
#[derive(Template)]
#[template(path = "pruned.html")]
struct PrunedPage {
    at: Look,
    job: String,
    run: JobRun,
}

pub async fn show(
    caller: Caller,
    Extension(at): Extension<Look>,
    Path(Named { lookup }): Path<Named>,
    Query(Place { after }): Query<Place>,
) -> Shown {
    let (registry, tasks) = (&caller.registry, caller.registry.tasks());
    let found = tasks.get(lookup.as_str()).await;
    if let (Err(Error::NotFound(_)), Ok(id)) = (&found, lookup.parse())
        && let Some((job, run)) = registry.jobs().run(id).await?
    {
        return shown(&PrunedPage { at, job, run });
    }
    let TaskDetail { task, deliveries } = found?;
    let window = Window {
        after,
        limit: QUESTIONS,
    };
    let (open, closed) = registry.questions().of_task(&task, window).await?;
    let mut filter = Filter::default();
    (filter.parent_task_id, filter.limit) = (Some(task.task_id.to_string()), Some(CHILDREN));
    let is_job_known = match task.job() {
        Some(job) => registry.jobs().get(job).await.is_ok(),
        None => false,
    };
    shown(&TaskPage {
        at,
        log: Log::of(registry, &task).await,
        children: tasks.list(filter).await?.tasks,
        parent: tasks
            .with_ids(Vec::from_iter(task.parent_task_id.clone()))
            .await?
            .pop(),
        is_job_known,
        open,
        closed,
        deliveries,
        task,
    })
}

pub async fn log(caller: Caller, Path(Named { lookup }): Path<Named>) -> Shown {
    let registry = &caller.registry;
    let task = registry.tasks().get(lookup.as_str()).await?.task;
    let log = registry.attachments().whole_log(&task).await;
    let log = log.ok_or_else(|| Error::not_found("none of that task's output is kept"))?;
    let note = match extent_of(registry, &task).await.is_cut {
        true => "[This log was cut: its start is not kept.]\n",
        false => "",
    };
    Ok(format!("{note}{log}").into_response())
}

#[derive(Deserialize)]
pub struct File {
    lookup: String,
    name: String,
}

pub async fn file(caller: Caller, Path(File { lookup, name }): Path<File>) -> Shown {
    streams::get_file(caller, Path((lookup, name))).await
}
