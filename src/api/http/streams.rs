//! The routes whose body is a stream: files, and the changes to tasks as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::Request;
use axum::http::HeaderMap;
use axum::http::header::{
    CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use taskbell_commands::ops::Scope;
use taskbell_core::message::LocalFile;
use taskbell_core::work::{Change, Changes, Watch};
use taskbell_core::{Error, Task};
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use utoipa_axum::routes;

use super::access::Caller;
use super::connections::Line;
use super::extract::{Chunks, Path, Query, arriving_within};
use super::routes::Routes;
use crate::runtime::wire::{FILE_TIME, Problem, STREAM_BEAT};

/// How long a reader may take nothing, once its socket is full.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn add_to(routes: &mut Routes) {
    routes.add(Scope::WORKING, || routes!(put_file));
    routes.add(Scope::ANY, || routes!(get_file));
    routes.add(&[Scope::Bot], || routes!(outbox_file));
    routes.add(Scope::ANY, || routes!(follow));
}

/// A body that is a file's own bytes.
#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
struct Binary(());

/// Attach the body as a file, to follow the task's notice
///
/// The same name again replaces the copy, and is not sent again.
#[utoipa::path(put, path = "/v1/tasks/{lookup}/files/{name}",
    request_body(content = inline(Binary), content_type = "application/octet-stream"),
    responses((status = OK, body = Task, description = "The task")))]
async fn put_file(
    caller: Caller,
    Path((task, name)): Path<(String, String)>,
    request: Request,
) -> Result<Json<Task>, Problem> {
    let bytes = Chunks::of(request).into_reader();
    let adding = caller
        .registry
        .attachments()
        .add(task.as_str(), &name, bytes);
    Ok(Json(arriving_within(FILE_TIME, adding).await??))
}

/// Get one of a task's files
#[utoipa::path(get, path = "/v1/tasks/{lookup}/files/{name}",
    responses((status = OK, description = "Its bytes", content(
        (inline(Binary) = "application/octet-stream"), (inline(Binary) = "image/png"), (inline(Binary) = "image/jpeg"),
        (inline(Binary) = "image/gif"), (inline(Binary) = "image/webp"),
    ))))]
pub async fn get_file(
    caller: Caller,
    Path((task, name)): Path<(String, String)>,
) -> Result<Response, Problem> {
    let task = caller.registry.tasks().get(task.as_str()).await?.task;
    bytes_of(caller.registry.attachments().find(&task, &name)?).await
}

/// Get the file of a message from the outbox, until that is settled
#[utoipa::path(get, path = "/v1/outbox/{id}/file",
    responses((status = OK, body = inline(Binary), content_type = "application/octet-stream", description = "Its bytes")))]
async fn outbox_file(caller: Caller, Path(id): Path<String>) -> Result<Response, Problem> {
    let file = caller.registry.outbox().file_of(&id)?;
    bytes_of(LocalFile::new(file.name, file.path)).await
}

async fn bytes_of(file: LocalFile) -> Result<Response, Problem> {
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

/// Follow the changes to tasks
///
/// Each event's data is a change, and its id the change's `seq`. An event with an id and no data only moves the place
/// to resume from.
#[utoipa::path(get, path = "/v1/events",
    params(Watch, ("Last-Event-ID" = Option<u64>, Header, description = "As `after`, which it overrides")),
    responses((status = OK, body = Change, content_type = "text/event-stream", description = "The stream")))]
pub async fn follow(
    caller: Caller,
    Extension(line): Extension<Line>,
    headers: HeaderMap,
    Query(mut watch): Query<Watch>,
) -> Result<Response, Problem> {
    if let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let seq = id.to_str().ok().and_then(|id| id.parse().ok());
        watch.after =
            Some(seq.ok_or_else(|| Problem::malformed("Last-Event-ID takes the seq of an event"))?);
    }
    let (changes, (reader, mut events)) = (
        caller.registry.tasks().watch(watch).await?,
        mpsc::channel(1),
    );
    tokio::spawn(async move {
        tokio::select! {
            fed = feed(&caller, changes, &reader) => if let Err(error) = fed {
                tracing::warn!("dropped a reader of the events: {error}");
                line.hang_up();
            },
            () = reader.closed() => {}
            () = caller.daemon.shutdown.cancelled() => {}
        }
    });
    let events = futures_util::stream::poll_fn(move |cx| {
        events
            .poll_recv(cx)
            .map(|event| event.map(Ok::<_, Infallible>))
    });
    // nginx would otherwise hold events back.
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}

async fn feed(
    caller: &Caller,
    mut changes: Changes,
    reader: &mpsc::Sender<Event>,
) -> anyhow::Result<()> {
    let beat = |changes: &Changes| Event::default().id(changes.position().to_string());
    let mut event = beat(&changes).retry(Duration::from_secs(1));
    loop {
        if let Err(SendTimeoutError::Timeout(_)) = reader.send_timeout(event, PATIENCE).await {
            anyhow::bail!("it is too slow");
        }
        let is_fresh = !changes.has_more_at_hand();
        event = match timeout(STREAM_BEAT, changes.next())
            .await
            .ok()
            .transpose()?
        {
            Some(change) => Event::default()
                .id(change.seq.to_string())
                .json_data(change)?,
            None => beat(&changes),
        };
        if is_fresh && !caller.is_still_admitted().await? {
            return Ok(());
        }
    }
}
