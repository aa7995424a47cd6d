use axum::Json;
use serde::{Deserialize, Serialize};
use taskbell_core::inbox::Event;
use taskbell_core::{AgentId, EventId, TextFormat};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::context::{Reply, Routes, State};
use super::extract::{Body, Path, Query};
use crate::runtime::wire::Wait;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(read_inbox))
        .routes(routes!(acknowledge))
}

#[derive(Serialize, ToSchema)]
struct Inbox {
    /// Oldest first. Each is hidden from other reads for 30 seconds.
    events: Vec<Event>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Acknowledgement {
    /// What to post in the task's chat. Without it, nothing is said.
    reply: Option<String>,
    /// How the reply is written, if not in the agent's configured format.
    format: Option<TextFormat>,
}

#[derive(Serialize, ToSchema)]
struct Acknowledged {
    id: EventId,
}

/// Read an agent's unacknowledged events, optionally waiting for one
#[utoipa::path(get, path = "/v1/agents/{id}/inbox", params(("id" = String, Path, description = "The agent"), Wait),
    responses((status = OK, body = Inbox, description = "The events, if any")))]
async fn read_inbox(
    api: State,
    Path(agent): Path<AgentId>,
    Query(wait): Query<Wait>,
) -> Reply<Inbox> {
    let read = api
        .daemon
        .shutdown
        .run_until_cancelled(api.registry.inbox().read(agent, wait.patience()?))
        .await;
    Ok(Json(Inbox {
        events: read.transpose()?.unwrap_or_default(),
    }))
}

/// Acknowledge an event
///
/// It is safe to repeat. A second acknowledgement with another reply gets a 409.
#[utoipa::path(post, path = "/v1/inbox/{id}/ack", params(("id" = String, Path, description = "The event")),
    request_body = Option<Acknowledgement>,
    responses((status = OK, body = Acknowledged, description = "The event is handled")))]
async fn acknowledge(
    api: State,
    Path(id): Path<EventId>,
    Body(answer): Body<Acknowledgement>,
) -> Reply<Acknowledged> {
    api.registry
        .inbox()
        .acknowledge_in(answer.format, id.clone(), answer.reply)
        .await?;
    Ok(Json(Acknowledged { id }))
}
