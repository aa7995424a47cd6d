use axum::Json;
use axum::http::StatusCode;
use taskbell_core::task::{Filter, Page};
use taskbell_core::work::{Cancellation, TaskDetail};
use taskbell_core::{Finish, NewTask, Task};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::context::{Reply, Routes, State, despite_hang_up};
use super::extract::{Body, Path, Query};
use crate::runtime::wire::problem::Problem;
use crate::runtime::wire::{EndedTask, PolicyChange, Progress, Start, Wait};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(create_task, list_tasks))
        .routes(routes!(record_result))
        .routes(routes!(get_task))
        .routes(routes!(start_task))
        .routes(routes!(report_progress))
        .routes(routes!(heartbeat))
        .routes(routes!(finish_task))
        .routes(routes!(cancel_task))
        .routes(routes!(set_policy))
}

#[derive(serde::Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InPath {
    /// A task id, a run id, a session key or a unique prefix of an id.
    pub lookup: String,
}

impl From<InPath> for taskbell_core::task::Lookup {
    fn from(path: InPath) -> Self {
        path.lookup.as_str().into()
    }
}

/// Record a task
#[utoipa::path(post, path = "/v1/tasks", request_body = NewTask, responses(
    (status = CREATED, body = Task, description = "The new task"),
    (status = OK, body = Task, description = "The task was there already"),
))]
async fn create_task(
    api: State,
    Body(new): Body<NewTask>,
) -> Result<(StatusCode, Json<Task>), Problem> {
    let created = api.registry.tasks().create(new).await?;
    Ok((
        if created.is_new {
            StatusCode::CREATED
        } else {
            StatusCode::OK
        },
        Json(created.task),
    ))
}

/// List tasks, newest first
#[utoipa::path(get, path = "/v1/tasks", params(Filter), responses((status = OK, body = Page, description = "One page")))]
async fn list_tasks(api: State, Query(filter): Query<Filter>) -> Reply<Page> {
    Ok(Json(api.registry.tasks().list(filter).await?))
}

/// Record a task and its end, both or neither
///
/// With a `taskId` or `runId` it is safe to repeat.
#[utoipa::path(post, path = "/v1/results", request_body = EndedTask,
    responses((status = OK, body = Task, description = "The task")))]
async fn record_result(api: State, Body(ended): Body<EndedTask>) -> Reply<Task> {
    Ok(Json(
        api.registry
            .tasks()
            .record(ended.task, ended.finish)
            .await?,
    ))
}

/// Get a task, optionally waiting for its end
#[utoipa::path(get, path = "/v1/tasks/{lookup}", params(InPath, Wait),
    responses((status = OK, body = TaskDetail, description = "The task, ended or not, and its notices")))]
async fn get_task(
    api: State,
    Path(InPath { lookup }): Path<InPath>,
    Query(wait): Query<Wait>,
) -> Reply<TaskDetail> {
    let waiting = api.registry.tasks().wait(lookup.as_str(), wait.patience()?);
    Ok(Json(
        match api.daemon.shutdown.run_until_cancelled(waiting).await {
            Some(waited) => waited?,
            None => api.registry.tasks().get(lookup.as_str()).await?,
        },
    ))
}

/// Move a queued task to running
#[utoipa::path(post, path = "/v1/tasks/{lookup}/start", params(InPath), request_body = Option<Start>,
    responses((status = OK, body = Task, description = "The task")))]
async fn start_task(api: State, Path(task): Path<InPath>, Body(start): Body<Start>) -> Reply<Task> {
    Ok(Json(
        api.registry
            .tasks()
            .start_with_lease(task, start.lease_ms)
            .await?,
    ))
}

/// Report progress, which also renews a lease
#[utoipa::path(post, path = "/v1/tasks/{lookup}/progress", params(InPath), request_body = Progress,
    responses((status = OK, body = Task, description = "The task; stop work if it has ended")))]
async fn report_progress(
    api: State,
    Path(task): Path<InPath>,
    Body(progress): Body<Progress>,
) -> Reply<Task> {
    Ok(Json(
        api.registry
            .tasks()
            .progress(task, progress.summary)
            .await?,
    ))
}

/// Renew a lease
#[utoipa::path(post, path = "/v1/tasks/{lookup}/heartbeat", params(InPath),
    responses((status = OK, body = Task, description = "The task; stop work if it has ended")))]
async fn heartbeat(api: State, Path(task): Path<InPath>) -> Reply<Task> {
    Ok(Json(api.registry.tasks().heartbeat(task).await?))
}

/// Report how a task ended
#[utoipa::path(post, path = "/v1/tasks/{lookup}/finish", params(InPath), request_body = Finish,
    responses((status = OK, body = Task, description = "The task")))]
async fn finish_task(
    api: State,
    Path(task): Path<InPath>,
    Body(report): Body<Finish>,
) -> Reply<Task> {
    Ok(Json(api.registry.tasks().finish(task, report).await?))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct Canceller {
    /// Who asks for it, for the notice to name.
    by: Option<String>,
}

/// Cancel a task and its descendants
#[utoipa::path(post, path = "/v1/tasks/{lookup}/cancel", params(InPath, Canceller),
    responses((status = OK, body = Cancellation, description = "The task, and what really stopped")))]
async fn cancel_task(
    api: State,
    Path(task): Path<InPath>,
    Query(Canceller { by }): Query<Canceller>,
) -> Reply<Cancellation> {
    let registry = api.registry.clone();
    Ok(Json(
        despite_hang_up(async move { registry.tasks().cancel_by(task, by.as_deref()).await })
            .await?,
    ))
}

/// Change what is announced about an active task
#[utoipa::path(post, path = "/v1/tasks/{lookup}/notify", params(InPath), request_body = PolicyChange,
    responses((status = OK, body = Task, description = "The task")))]
async fn set_policy(
    api: State,
    Path(task): Path<InPath>,
    Body(change): Body<PolicyChange>,
) -> Reply<Task> {
    Ok(Json(
        api.registry.tasks().set_policy(task, change.policy).await?,
    ))
}
