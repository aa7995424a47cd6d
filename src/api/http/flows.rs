use axum::Json;
use axum::http::StatusCode;
use taskbell_core::flow::{Flow, FlowAction, FlowDetail, FlowFilter, FlowPage, FlowStep, NewFlow};
use taskbell_core::work::FlowCancellation;
use utoipa_axum::routes;

use super::context::{Reply, Routes, State, despite_hang_up};
use super::extract::{Body, Path, Query};
use crate::runtime::wire::problem::Problem;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(create_flow, list_flows))
        .routes(routes!(get_flow))
        .routes(routes!(advance_flow))
        .routes(routes!(cancel_flow))
}

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
struct InPath {
    /// A flow id, its owner's session key or a unique prefix of its id.
    lookup: String,
}

/// Create a managed flow
#[utoipa::path(post, path = "/v1/flows", request_body = NewFlow,
    responses((status = CREATED, body = Flow, description = "The flow, running at revision 0")))]
async fn create_flow(
    api: State,
    Body(new): Body<NewFlow>,
) -> Result<(StatusCode, Json<Flow>), Problem> {
    Ok((
        StatusCode::CREATED,
        Json(api.registry.task_flows().create(new).await?),
    ))
}

/// List flows
#[utoipa::path(get, path = "/v1/flows", params(FlowFilter),
    responses((status = OK, body = FlowPage, description = "The flows")))]
async fn list_flows(api: State, Query(filter): Query<FlowFilter>) -> Reply<FlowPage> {
    Ok(Json(api.registry.task_flows().list(filter).await?))
}

/// Get a flow
#[utoipa::path(get, path = "/v1/flows/{lookup}", params(InPath),
    responses((status = OK, body = FlowDetail, description = "The flow and its tasks")))]
async fn get_flow(api: State, Path(flow): Path<InPath>) -> Reply<FlowDetail> {
    Ok(Json(api.registry.task_flows().get(&flow.lookup).await?))
}

/// Advance a managed flow
///
/// If `expectedRevision` is stale, the answer is 409 with the flow as it now stands.
#[utoipa::path(post, path = "/v1/flows/{lookup}/{action}", params(InPath, ("action" = FlowAction, Path)),
    request_body = FlowStep, responses((status = OK, body = Flow, description = "The flow at its next revision")))]
async fn advance_flow(
    api: State,
    Path((lookup, action)): Path<(String, FlowAction)>,
    Body(step): Body<FlowStep>,
) -> Reply<Flow> {
    Ok(Json(
        api.registry
            .task_flows()
            .advance(&lookup, action, step)
            .await?,
    ))
}

/// Cancel a flow and its active tasks
#[utoipa::path(post, path = "/v1/flows/{lookup}/cancel", params(InPath),
    responses((status = OK, body = FlowCancellation, description = "The flow, and what really stopped")))]
async fn cancel_flow(api: State, Path(flow): Path<InPath>) -> Reply<FlowCancellation> {
    let registry = api.registry.clone();
    Ok(Json(
        despite_hang_up(async move { registry.task_flows().cancel(&flow.lookup).await }).await?,
    ))
}
