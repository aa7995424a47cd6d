//! The files that go with a result.

use axum::Json;
use axum::extract::Request;
use axum::http::header::{
    CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use taskbell_core::{Error, Task};
use tokio_util::io::ReaderStream;
use utoipa_axum::routes;

use super::context::{Reply, Routes, State};
use super::extract::{Body, Chunks, Path, arriving_within};
use super::openapi::Binary;
use super::tasks::InPath;
use crate::runtime::wire::problem::Problem;
use crate::runtime::wire::{FILE_TIME, Omissions};

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(put_file, get_file))
        .routes(routes!(leave_out))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
pub struct FileInPath {
    /// A task id, a run id, a session key or a unique prefix of an id.
    lookup: String,
    /// The file's name, with no folder.
    name: String,
}

/// Attach the body as a file, to follow the task's notice
///
/// The same name again replaces the copy, and is not sent again.
#[utoipa::path(put, path = "/v1/tasks/{lookup}/files/{name}", params(FileInPath),
    request_body(content = inline(Binary), content_type = "application/octet-stream"),
    responses((status = OK, body = Task, description = "The task")))]
async fn put_file(api: State, Path(file): Path<FileInPath>, request: Request) -> Reply<Task> {
    let bytes = Chunks::of(request).into_reader();
    let adding = api
        .registry
        .attachments()
        .add(file.lookup.as_str(), &file.name, bytes);
    Ok(Json(arriving_within(FILE_TIME, adding).await??))
}

/// Get one of a task's files
#[utoipa::path(get, path = "/v1/tasks/{lookup}/files/{name}", params(FileInPath),
    responses((status = OK, description = "Its bytes", content(
        (inline(Binary) = "application/octet-stream"), (inline(Binary) = "image/png"), (inline(Binary) = "image/jpeg"),
        (inline(Binary) = "image/gif"), (inline(Binary) = "image/webp"),
    ))))]
pub async fn get_file(api: State, Path(file): Path<FileInPath>) -> Result<Response, Problem> {
    let task = api.registry.tasks().get(file.lookup.as_str()).await?.task;
    let file = api.registry.attachments().find(&task, &file.name)?;
    let bytes = tokio::fs::File::open(&file.path).await.map_err(|error| {
        Error::not_found(format!("the copy of that file cannot be read: {error}"))
    })?;
    // A browser shows a picture, saves anything else, and runs neither.
    let disposition = if file.image.is_some() {
        "inline"
    } else {
        "attachment"
    };
    let headers = [
        (CONTENT_TYPE, file.media_type()),
        (CONTENT_DISPOSITION, disposition),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
    ];
    Ok((
        headers,
        axum::body::Body::from_stream(ReaderStream::new(bytes)),
    )
        .into_response())
}

/// Have the chat told that some files do not go with the result
#[utoipa::path(post, path = "/v1/tasks/{lookup}/left-out", params(InPath), request_body = Omissions,
    responses((status = OK, body = Task, description = "The task")))]
async fn leave_out(
    api: State,
    Path(task): Path<InPath>,
    Body(Omissions { files }): Body<Omissions>,
) -> Reply<Task> {
    Ok(Json(
        api.registry.attachments().leave_out(task, files).await?,
    ))
}
