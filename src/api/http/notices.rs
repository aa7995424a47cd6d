//! Retrying and dismissing notices that have not gone.

use axum::Json;
use taskbell_core::Task;
use taskbell_core::outbox::{Redirect, Selection};
use utoipa_axum::routes;

use super::context::{Reply, Routes, State};
use super::extract::{Body, Path};
use super::tasks::InPath;
use crate::runtime::wire::problem::{Code, Problem};
use crate::runtime::wire::{BatchDismiss, BatchRetry, TaskList};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(retry_task))
        .routes(routes!(dismiss_task))
        .routes(routes!(retry_tasks))
        .routes(routes!(dismiss_tasks))
}

fn selection(tasks: Option<Vec<String>>, all: bool) -> Result<Selection, Problem> {
    match (tasks, all) {
        (Some(tasks), false) => Ok(Selection::These(
            tasks.iter().map(|task| task.as_str().into()).collect(),
        )),
        (None, true) => Ok(Selection::All),
        _ => Err(Problem::new(
            Code::Invalid,
            "give either a list of tasks or \"all\": true",
        )),
    }
}

fn the_one(mut tasks: Vec<Task>) -> Reply<Task> {
    tasks
        .pop()
        .map(Json)
        .ok_or_else(|| Problem::new(Code::NotFound, "no task matches"))
}

/// Send a task's undelivered notices again
#[utoipa::path(post, path = "/v1/tasks/{lookup}/retry", params(InPath), request_body = Option<Redirect>,
    responses((status = OK, body = Task, description = "The task")))]
async fn retry_task(
    api: State,
    Path(task): Path<InPath>,
    Body(redirect): Body<Redirect>,
) -> Reply<Task> {
    the_one(
        api.registry
            .outbox()
            .retry(Selection::These(vec![task.into()]), redirect)
            .await?,
    )
}

/// Give up on a task's undelivered notices, or take a lost task out of the audit
#[utoipa::path(post, path = "/v1/tasks/{lookup}/dismiss", params(InPath),
    responses((status = OK, body = Task, description = "The task")))]
async fn dismiss_task(api: State, Path(task): Path<InPath>) -> Reply<Task> {
    the_one(
        api.registry
            .outbox()
            .dismiss(Selection::These(vec![task.into()]))
            .await?,
    )
}

/// Retry several tasks, or all that are stuck
#[utoipa::path(post, path = "/v1/deliveries/retry", request_body = BatchRetry,
    responses((status = OK, body = TaskList, description = "The tasks that were changed")))]
async fn retry_tasks(api: State, Body(retry): Body<BatchRetry>) -> Reply<TaskList> {
    Ok(Json(TaskList {
        tasks: api
            .registry
            .outbox()
            .retry(selection(retry.tasks, retry.all)?, retry.redirect)
            .await?,
    }))
}

/// Dismiss several tasks, or all that are stuck
#[utoipa::path(post, path = "/v1/deliveries/dismiss", request_body = BatchDismiss,
    responses((status = OK, body = TaskList, description = "The tasks that were changed")))]
async fn dismiss_tasks(api: State, Body(batch): Body<BatchDismiss>) -> Reply<TaskList> {
    Ok(Json(TaskList {
        tasks: api
            .registry
            .outbox()
            .dismiss(selection(batch.tasks, batch.all)?)
            .await?,
    }))
}
