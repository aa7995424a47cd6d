//! The page: a file for each view, rendered from the templates beside them.

mod actions;
mod frame;
mod jobs;
mod look;
mod overview;
mod session;
mod task;
mod timeline;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::{get, post};

use super::access::Context;
use super::streams;

/// Nothing runs or loads but the files below, so text that slipped through escaping could do nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn router(context: &Arc<Context>) -> Router<Arc<Context>> {
    let asset = |media_type, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, media_type)], text))
    };
    Router::new()
        .route("/", get(overview::show))
        .route("/timeline", get(timeline::show))
        .route("/tasks/{lookup}", get(task::show))
        .route("/tasks/{lookup}/log", get(task::log))
        .route("/tasks/{lookup}/files/{name}", get(streams::get_file))
        .route("/jobs", get(jobs::list))
        .route("/job", get(jobs::show))
        .route("/live", get(streams::follow))
        .route("/act", post(actions::act))
        .route("/sign-out", post(session::sign_out))
        .route_layer(from_fn_with_state(Arc::clone(context), session::require))
        .route("/sign-in", get(session::sign_in).head(async || ()))
        .route(
            "/assets/page.css",
            asset("text/css; charset=utf-8", include_str!("assets/page.css")),
        )
        .route(
            "/assets/page.js",
            asset(
                "text/javascript; charset=utf-8",
                include_str!("assets/page.js"),
            ),
        )
        .route(
            "/assets/icon.svg",
            asset("image/svg+xml", include_str!("assets/icon.svg")),
        )
        .route_layer(map_response(guarded))
}

async fn guarded(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
