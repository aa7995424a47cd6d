//! The page: its routes, and how a view becomes a response.

mod actions;
mod errors;
mod jobs;
mod look;
mod now;
mod session;
mod span;
mod task;
mod timeline;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use super::access::Context;
use super::streams;
use crate::runtime::wire::{Code, Problem};

pub use self::errors::for_unknown_addresses;

/// Nothing runs or loads but the files below, so text that slipped through escaping could do nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const SCRIPT: &str = "text/javascript; charset=utf-8";
/// Each file's name, media type and text.
const ASSETS: [(&str, &str, &str); 4] = [
    (
        "page.css",
        "text/css; charset=utf-8",
        include_str!("assets/page.css"),
    ),
    ("page.js", SCRIPT, include_str!("assets/page.js")),
    ("door.js", SCRIPT, include_str!("assets/door.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub fn router(context: &Arc<Context>) -> Router<Arc<Context>> {
    let wrong_method = async || {
        Problem::new(
            Code::WrongMethod,
            "that address cannot be opened in this way",
        )
    };
    let mut router = Router::new();
    for (path, view) in [
        ("/", get(now::overview)),
        ("/needs", get(now::list)),
        ("/timeline", get(timeline::show)),
        ("/tasks/{lookup}", get(task::show)),
        ("/tasks/{lookup}/log", get(task::log)),
        ("/tasks/{lookup}/files/{name}", get(task::file)),
        ("/jobs", get(jobs::list)),
        ("/job", get(jobs::show)),
        ("/live", get(streams::follow)),
        ("/act", post(actions::act)),
        ("/sign-out", post(session::sign_out)),
    ] {
        // Without a browser's key, an address leads to the door, whose script knows the key.
        let with_key = format!("{}/{{key}}{path}", session::BROWSERS);
        router = router.route(path, view.clone()).route(&with_key, view);
    }
    router = router
        .route_layer(from_fn_with_state(Arc::clone(context), session::require))
        .route("/sign-in", get(session::sign_in).head(async || ()));
    for (name, media_type, text) in ASSETS {
        let file = get(async move || ([(header::CONTENT_TYPE, media_type)], text));
        router = router.route(&format!("/assets/{name}"), file);
    }
    router
        .method_not_allowed_fallback(wrong_method)
        .route_layer(from_fn(errors::as_pages))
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

/// A problem becomes a page on its way out.
type Shown = Result<Response, Problem>;

fn shown(view: &impl Template) -> Shown {
    Ok(Html(view.render().map_err(anyhow::Error::from)?).into_response())
}
