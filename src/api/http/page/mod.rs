//! The page: its routes, and how a view, or the reason why there is none, becomes a response.

mod actions;
mod look;
mod session;
mod timeline;
mod views;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use super::access::Context;
use super::streams;
use crate::runtime::wire::Problem;

/// Nothing runs or loads but the files below, so text that slipped through escaping could do nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn router(context: &Arc<Context>) -> Router<Arc<Context>> {
    let asset = |media_type, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, media_type)], text))
    };
    Router::new()
        .route("/", get(views::overview))
        .route("/timeline", get(timeline::show))
        .route("/tasks/{lookup}", get(views::task))
        .route("/tasks/{lookup}/log", get(views::log))
        .route("/tasks/{lookup}/files/{name}", get(streams::get_file))
        .route("/jobs", get(views::jobs))
        .route("/job", get(views::job))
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

type Shown = Result<Response, ErrorPage>;

fn shown(view: &impl Template) -> Shown {
    Ok(Html(view.render().map_err(anyhow::Error::from)?).into_response())
}

/// A page that says one thing.
#[derive(Template)]
#[template(path = "notice.html")]
pub struct ErrorPage {
    status: StatusCode,
    heading: &'static str,
    text: String,
}

impl ErrorPage {
    pub fn signed_out(heading: &'static str) -> Self {
        Self {
            status: StatusCode::UNAUTHORIZED,
            heading,
            text: String::new(),
        }
    }
}

impl<E: Into<Problem>> From<E> for ErrorPage {
    fn from(error: E) -> Self {
        let Problem { code, detail, .. } = error.into();
        let heading = if code.status() == StatusCode::NOT_FOUND {
            "Not found"
        } else {
            "That did not work"
        };
        Self {
            status: code.status(),
            heading,
            text: detail,
        }
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        (self.status, Html(self.render().unwrap_or_default())).into_response()
    }
}
