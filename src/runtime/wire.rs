//! What the daemon and its clients agree on beneath the operations: the limits of a request, and errors as
//! `application/problem+json` (RFC 9457).

use std::time::Duration;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use taskbell_core::base::Json;
use taskbell_core::flow::Flow;
use taskbell_core::{Error, Redactor, TaskId, text};
use utoipa::ToSchema;

pub const MAX_REQUEST: usize = 1 << 20;
/// How long a file may take to arrive.
pub const FILE_TIME: Duration = Duration::from_mins(2);
/// A stream of events is never quiet for longer.
pub const STREAM_BEAT: Duration = Duration::from_secs(15);
pub const MEDIA_TYPE: &str = "application/problem+json";
/// A parser's complaint may quote a whole field.
const MAX_COMPLAINT: usize = 600;

pub fn request_too_large() -> Error {
    Error::too_large(format!(
        "the request is over the limit of {} MiB; shorten it",
        MAX_REQUEST >> 20
    ))
}

/// The kind of a problem, for programs.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ProblemCode)]
pub enum Code {
    Invalid,
    Unauthorized,
    Forbidden,
    NotFound,
    NoSuchRoute,
    WrongMethod,
    Ambiguous,
    Refused,
    StaleRevision,
    TooLarge,
    TooSlow,
    Unavailable,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound | Self::NoSuchRoute => StatusCode::NOT_FOUND,
            Self::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
            Self::Ambiguous | Self::Refused | Self::StaleRevision => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// Why a request changed nothing.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// The HTTP status.
    status: u16,
    /// The name of that status.
    title: String,
    pub code: Code,
    /// One line that says what to do.
    pub detail: String,
    /// With `ambiguous`: the tasks that match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<TaskId>,
    /// With `stale_revision`: the flow as it now stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Flow>)]
    flow: Option<Box<Json>>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let (status, title) = (
            code.status().as_u16(),
            code.status().canonical_reason().unwrap_or_default().into(),
        );
        Self {
            status,
            title,
            code,
            detail: detail.into(),
            candidates: Vec::new(),
            flow: None,
        }
    }

    /// For a request that cannot be parsed.
    pub fn malformed(complaint: impl ToString) -> Self {
        let line = text::one_line(&Redactor::default().redact(&complaint.to_string()));
        Self::new(Code::Invalid, text::head(&line, MAX_COMPLAINT))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        match error {
            Error::Invalid(_) => Self::new(Code::Invalid, detail),
            Error::TooLarge(_) => Self::new(Code::TooLarge, detail),
            Error::NotFound(_) => Self::new(Code::NotFound, detail),
            Error::Refused(_) => Self::new(Code::Refused, detail),
            Error::Ambiguous(candidates) => Self {
                candidates,
                ..Self::new(Code::Ambiguous, detail)
            },
            Error::Conflict(flow) => Self {
                flow: Some(flow),
                ..Self::new(Code::StaleRevision, detail)
            },
            _ => {
                tracing::error!("a request failed: {detail}");
                Self::new(Code::Unavailable, detail)
            }
        }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|other| Error::Unavailable(other.to_string()))
            .into()
    }
}

impl Problem {
    /// The ledger's own error, unless the request never reached the ledger.
    pub fn into_error(self) -> Result<Error, Self> {
        Ok(match self.code {
            Code::Invalid => Error::invalid(self.detail),
            Code::TooLarge => Error::too_large(self.detail),
            Code::NotFound => Error::not_found(self.detail),
            Code::Refused => Error::refused(self.detail),
            Code::Ambiguous => Error::Ambiguous(self.candidates),
            Code::StaleRevision if let Some(flow) = self.flow => Error::Conflict(flow),
            _ => return Err(self),
        })
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (
            self.code.status(),
            [(CONTENT_TYPE, MEDIA_TYPE)],
            axum::Json(self),
        )
            .into_response()
    }
}
