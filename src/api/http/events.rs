//! The stream of changes, as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::Extension;
use axum::http::HeaderMap;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use taskbell_core::work::{Change, Changes, Watch};
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::SendTimeoutError;
use tokio::time::timeout;
use utoipa_axum::routes;

use super::connections::Line;
use super::context::{Routes, State};
use super::extract::Query;
use crate::runtime::wire::STREAM_BEAT;
use crate::runtime::wire::problem::Problem;

/// How long a reader may take nothing, once its socket is full.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn routes() -> Routes {
    Routes::default().routes(routes!(follow))
}

/// Follow the changes to tasks
///
/// Each event's data is a change, and its id the change's `seq`. An event with an id and no data only moves the place
/// to resume from.
#[utoipa::path(get, path = "/v1/events",
    params(Watch, ("Last-Event-ID" = Option<u64>, Header, description = "As `after`, which it overrides")),
    responses((status = OK, body = Change, content_type = "text/event-stream", description = "The stream")))]
pub async fn follow(
    api: State,
    Extension(line): Extension<Line>,
    headers: HeaderMap,
    Query(mut watch): Query<Watch>,
) -> Result<Response, Problem> {
    if let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let seq = id.to_str().ok().and_then(|id| id.parse().ok());
        watch.after =
            Some(seq.ok_or_else(|| Problem::malformed("Last-Event-ID takes the seq of an event"))?);
    }
    let (changes, (reader, mut events)) =
        (api.registry.tasks().watch(watch).await?, mpsc::channel(1));
    tokio::spawn(async move {
        tokio::select! {
            fed = feed(&api, changes, &reader) => if let Err(error) = fed {
                tracing::warn!("dropped a reader of the events: {error}");
                line.hang_up();
            },
            () = reader.closed() => {}
            () = api.daemon.shutdown.cancelled() => {}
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
    api: &State,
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
        if is_fresh && !api.is_still_admitted().await? {
            return Ok(());
        }
    }
}
