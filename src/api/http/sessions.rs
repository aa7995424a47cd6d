use axum::Json;
use serde::Deserialize;
use taskbell_core::Registry;
use taskbell_core::chat::{Board, Snapshot};
use taskbell_core::route::SessionKey;
use taskbell_core::session::{LastRoute, Session};
use taskbell_core::task::Lookup;
use taskbell_core::work::TaskDetail;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::context::{Reply, Routes, State};
use super::extract::{Body, Path, Query};
use crate::api::view::{self, Worded};
use crate::runtime::wire::TaskList;
use crate::runtime::wire::problem::{Code, Problem};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(open_session, close_session))
        .routes(routes!(session_board))
        .routes(routes!(session_status))
        .routes(routes!(session_tasks))
        .routes(routes!(session_task))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InPath {
    /// A session key, like `agent:main:telegram:group:-100123:topic:5`.
    #[param(value_type = String)]
    pub key: SessionKey,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct BoardPage {
    /// How many rows to skip.
    #[serde(default)]
    offset: usize,
}

async fn stored(registry: &Registry, key: SessionKey) -> Reply<Session> {
    let session = registry.sessions().get(key).await?;
    session.map(Json).ok_or_else(|| {
        Problem::new(
            Code::NotFound,
            "the session has been pruned; register it again",
        )
    })
}

/// Register or reopen a session
///
/// A route that says anything replaces the stored one whole.
#[utoipa::path(put, path = "/v1/sessions/{key}", params(InPath), request_body = Option<LastRoute>,
    responses((status = OK, body = Session, description = "The session")))]
async fn open_session(
    api: State,
    Path(InPath { key }): Path<InPath>,
    Body(route): Body<LastRoute>,
) -> Reply<Session> {
    api.registry
        .sessions()
        .open(key.clone(), route.into())
        .await?;
    stored(&api.registry, key).await
}

/// Close a session
#[utoipa::path(delete, path = "/v1/sessions/{key}", params(InPath),
    responses((status = OK, body = Session, description = "The session")))]
async fn close_session(api: State, Path(InPath { key }): Path<InPath>) -> Reply<Session> {
    api.registry.sessions().close(key.clone()).await?;
    stored(&api.registry, key).await
}

/// What `/tasks` shows in this session
#[utoipa::path(get, path = "/v1/sessions/{key}/board", params(InPath, BoardPage),
    responses((status = OK, body = Worded<Board>, description = "One page of the board")))]
async fn session_board(
    api: State,
    Path(path): Path<InPath>,
    Query(page): Query<BoardPage>,
) -> Reply<Worded<Board>> {
    Ok(Json(
        view::board(&api.registry, path.key, page.offset).await?,
    ))
}

/// What `/status` shows in this session
#[utoipa::path(get, path = "/v1/sessions/{key}/status", params(InPath),
    responses((status = OK, body = Worded<Snapshot>, description = "The snapshot")))]
async fn session_status(api: State, Path(path): Path<InPath>) -> Reply<Worded<Snapshot>> {
    Ok(Json(view::status(&api.registry, path.key).await?))
}

/// The session's active, undelivered and recent tasks, in full
#[utoipa::path(get, path = "/v1/sessions/{key}/tasks", params(InPath),
    responses((status = OK, body = TaskList, description = "The tasks, in the board's order")))]
async fn session_tasks(api: State, Path(path): Path<InPath>) -> Reply<TaskList> {
    let scope = api.registry.sessions().scope(path.key).await?;
    Ok(Json(TaskList {
        tasks: api.registry.chats().visible_tasks(scope).await?,
    }))
}

/// Get a task, if this session may see it
#[utoipa::path(get, path = "/v1/sessions/{key}/tasks/{lookup}", params(InPath, super::tasks::InPath),
    responses((status = OK, body = TaskDetail, description = "The task and its notices")))]
async fn session_task(
    api: State,
    Path((key, lookup)): Path<(SessionKey, String)>,
) -> Reply<TaskDetail> {
    let scope = api.registry.sessions().scope(key).await?;
    Ok(Json(
        api.registry
            .tasks()
            .get(Lookup::from(lookup.as_str()).within(&scope))
            .await?,
    ))
}
