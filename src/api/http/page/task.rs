//! One task, with all that is known of it.

use askama::Template;
use axum::response::IntoResponse;
use taskbell_core::notice::{Notice, State as Stage};
use taskbell_core::question::Question;
use taskbell_core::task::Filter;
use taskbell_core::work::TaskDetail;
use taskbell_core::{DeliveryStatus, Status, Task, text};

use super::frame::{Shown, shown};
use super::look::{self, Look};
use crate::api::http::access::Caller;
use crate::api::http::extract::Path;

const CHILDREN: usize = 30;

#[derive(Template)]
#[template(path = "task.html")]
struct View {
    at: Look,
    task: Task,
    deliveries: Vec<Notice>,
    question: Option<Question>,
    log: Option<String>,
    children: Vec<Task>,
}

impl View {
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

pub async fn show(caller: Caller, Path(task): Path<String>) -> Shown {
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
    shown(&View {
        at: Look::of(&caller.registry),
        log: tasks.log_tail(&task).await.filter(|log| !log.is_empty()),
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
