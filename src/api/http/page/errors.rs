//! Whatever goes wrong, a browser is shown a page.

use askama::Template;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

use super::{guarded, session};
use crate::runtime::wire::{MEDIA_TYPE, Problem};

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    root: &'a str,
    heading: &'static str,
    text: &'a str,
}

fn page(status: StatusCode, text: &str, root: &str) -> Html<String> {
    let heading = match status {
        StatusCode::NOT_FOUND => "Not found",
        _ => "That did not work",
    };
    Html(
        ErrorPage {
            root,
            heading,
            text,
        }
        .render()
        .unwrap_or_default(),
    )
}

fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    let accepted = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok());
    accepted.is_some_and(|accepted| accepted.starts_with(media_type))
}

/// The script shows an answer itself, and so asks for plain text.
pub fn is_from_the_script(headers: &HeaderMap) -> bool {
    accepts(headers, "text/plain")
}

/// Turns the [`Problem`] that a route of the page answers with into a page.
pub async fn as_pages(request: Request, next: Next) -> Response {
    let root = session::root_of(request.uri().path())
        .unwrap_or_default()
        .to_owned();
    let is_from_the_script = is_from_the_script(request.headers());
    let response = next.run(request).await;
    if (response.headers().get(header::CONTENT_TYPE)).is_none_or(|it| it != MEDIA_TYPE) {
        return response;
    }
    let status = response.status();
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    let problem = serde_json::from_slice::<Problem>(&body.unwrap_or_default());
    let text = problem.map(|problem| problem.detail).unwrap_or_default();
    match is_from_the_script {
        true => (status, text).into_response(),
        false => (status, page(status, &text, &root)).into_response(),
    }
}

/// Answers a browser that asks for an address which does not exist, unless that is one of the API's.
pub async fn for_unknown_addresses(request: Request, next: Next) -> Response {
    let (path, status) = (request.uri().path(), StatusCode::NOT_FOUND);
    let root = session::root_of(path);
    let is_a_browsers =
        root.is_some() || accepts(request.headers(), "text/html") && !path.starts_with("/v1/");
    if !is_a_browsers {
        return next.run(request).await;
    }
    let page = page(
        status,
        "There is no page at this address.",
        root.unwrap_or_default(),
    );
    guarded((status, page).into_response()).await
}
