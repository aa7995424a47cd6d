//! The state of the whole ledger.

use axum::Json;
use taskbell_core::audit::{AuditFilter, Overview, Report};
use utoipa_axum::routes;

use super::context::{Reply, Routes, State};
use super::extract::Query;
use super::secrets::new_link;
use crate::runtime::wire::Link;

pub fn routes() -> Routes {
    Routes::default()
        .routes(routes!(status))
        .routes(routes!(audit))
        .routes(routes!(link))
}

/// Counts of tasks, findings and owed notices, and each account's health
#[utoipa::path(get, path = "/v1/status", responses((status = OK, body = Overview, description = "The overview")))]
async fn status(api: State) -> Reply<Overview> {
    Ok(Json(api.registry.health().overview().await?))
}

/// What needs an operator's attention
#[utoipa::path(get, path = "/v1/audit", params(AuditFilter),
    responses((status = OK, body = Report, description = "The findings, each with its remedy")))]
async fn audit(api: State, Query(filter): Query<AuditFilter>) -> Reply<Report> {
    Ok(Json(api.registry.health().audit(filter).await?))
}

/// Make a link that signs one browser in to the page
#[utoipa::path(post, path = "/v1/links", responses((status = OK, body = Link, description = "The link")))]
async fn link(api: State) -> Reply<Link> {
    Ok(Json(Link {
        path: new_link(&api.registry).await?,
    }))
}
