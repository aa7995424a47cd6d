//! The HTTP API. Each file of routes is a thin translation to the registry, and describes itself for OpenAPI.

mod access;
mod chat;
mod connections;
mod context;
mod events;
mod extract;
mod files;
mod flows;
mod inbox;
mod jobs;
mod listen;
mod metrics;
mod notices;
mod openapi;
mod operator;
mod page;
mod ping;
mod processes;
mod questions;
mod rate_limit;
mod secrets;
mod sessions;
mod tasks;
pub mod tls;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{any, get};
use utoipa_axum::routes;

use self::context::{Context, Routes};
pub use self::listen::Listener;
pub use self::secrets::{ensure_token, new_link, new_token};
use crate::runtime::wire::problem::{Code, Problem};

fn router(context: Arc<Context>) -> Router {
    let guarded = [
        tasks::routes,
        files::routes,
        questions::routes,
        notices::routes,
        sessions::routes,
        processes::routes,
        inbox::routes,
        flows::routes,
        jobs::routes,
        operator::routes,
        chat::routes,
        events::routes,
        metrics::routes,
    ];
    let (guarded, mut described) = guarded
        .into_iter()
        .fold(Routes::default(), |all, routes| all.merge(routes()))
        .split_for_parts();
    let (open, also_described) = Routes::default().routes(routes!(health)).split_for_parts();
    described.merge(also_described);
    described.merge(ping::described());
    // Kept as text, which is far smaller than the tree that it was made from.
    let document = openapi::completed(described)
        .to_json()
        .map(axum::body::Bytes::from)
        .map_err(|error| error.to_string());
    let document = async move || match document {
        Ok(json) => Ok(([(CONTENT_TYPE, "application/json")], json)),
        Err(fault) => Err(Problem::new(Code::Unavailable, fault)),
    };
    let wrong_method = async || {
        Problem::new(
            Code::WrongMethod,
            "this route takes another method; see the Allow header",
        )
    };
    guarded
        .route("/openapi.json", get(document))
        .method_not_allowed_fallback(wrong_method)
        .fallback(async || {
            Problem::new(
                Code::NoSuchRoute,
                "there is no such route; see /openapi.json",
            )
        })
        .layer(axum::middleware::from_fn_with_state(
            Arc::clone(&context),
            access::require,
        ))
        .merge(page::router(&context))
        .merge(
            open.route("/ping/{*path}", any(ping::ping))
                .method_not_allowed_fallback(wrong_method),
        )
        .with_state(context)
}

/// Whether the daemon is up
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String, description = "`ok`")))]
async fn health() -> &'static str {
    "ok\n"
}
