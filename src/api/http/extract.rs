//! The parts of a request. Unlike axum's own extractors, these refuse with a [`Problem`].

use std::time::Duration;

use axum::body::{BodyDataStream, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use taskbell_core::text;
use tokio::time::timeout;

use super::connections::Silence;
use crate::runtime::wire::problem::{Code, Problem};
use crate::runtime::wire::{MAX_REQUEST, request_too_large};

/// How long a body may take to arrive.
const BODY_TIME: Duration = Duration::from_secs(20);
/// How long the rest of a refused body is read, and thrown away.
const LINGER: Duration = Duration::from_secs(5);

/// A JSON body, whatever its content type. An empty one is `{}`.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let json = timeout(BODY_TIME, receive(request)).await.map_err(|_| {
            let limit = text::duration(BODY_TIME);
            Problem::new(
                Code::TooSlow,
                format!("the body did not arrive within {limit}; send it again"),
            )
        })??;
        axum::Json::from_bytes(if json.is_empty() { b"{}" } else { &json })
            .map(|axum::Json(value)| Self(value))
            .map_err(|fault| Problem::malformed(fault.body_text()))
    }
}

async fn receive(request: Request) -> Result<Vec<u8>, Problem> {
    let declared = usize::try_from(request.body().size_hint().lower()).unwrap_or(usize::MAX);
    let silence = request.extensions().get::<Silence>().cloned();
    let mut chunks = request.into_body().into_data_stream();
    let mut bytes = Vec::new();
    while declared.max(bytes.len()) <= MAX_REQUEST {
        silence.iter().for_each(Silence::begin);
        let chunk = chunks.next().await;
        silence.iter().for_each(Silence::end);
        match chunk {
            Some(chunk) => bytes.extend_from_slice(&chunk.map_err(Problem::malformed)?),
            None => return Ok(bytes),
        }
    }
    tokio::spawn(timeout(LINGER, discard(chunks)));
    Err(request_too_large().into())
}

/// Closing a socket with unread data resets it, and a client that is still sending would never see the refusal.
async fn discard(mut chunks: BodyDataStream) {
    while let Some(Ok(_)) = chunks.next().await {}
}

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let parsed = axum::extract::Path::from_request_parts(parts, state).await;
        parsed
            .map(|axum::extract::Path(value)| Self(value))
            .map_err(|fault| Problem::malformed(fault.body_text()))
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let parsed = axum::extract::Query::try_from_uri(&parts.uri);
        parsed
            .map(|axum::extract::Query(value)| Self(value))
            .map_err(|fault| Problem::malformed(fault.body_text()))
    }
}
