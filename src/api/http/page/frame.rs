//! Turning a view, or the reason why there is none, into a response.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use crate::runtime::wire::Problem;

pub type Shown = Result<Response, ErrorPage>;

pub fn shown(view: &impl Template) -> Shown {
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
