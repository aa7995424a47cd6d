//! The parts of a request. Unlike axum's own extractors, these refuse with a [`Problem`].

use std::time::Duration;

use axum::body::{BodyDataStream, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::Uri;
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use taskbell_core::{json, text};
use tokio::io::AsyncRead;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::connections::Line;
use crate::runtime::wire::{Code, MAX_REQUEST, Problem, request_too_large};

/// How long a body may take to arrive.
pub const BODY_TIME: Duration = Duration::from_secs(20);
/// How long the rest of a refused body is read, and thrown away.
const LINGER: Duration = Duration::from_secs(5);

/// A JSON body, whatever its content type. An empty one, or `null`, is `{}`.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Self::of(&json_in(request).await?)
    }
}

impl<T: DeserializeOwned> Body<T> {
    pub fn of(json: &str) -> Result<Self, Problem> {
        // Unlike serde_json's, axum's complaint names the field.
        axum::Json::from_bytes(json.as_bytes())
            .map(|axum::Json(value)| Self(value))
            .map_err(|fault| Problem::malformed(fault.body_text()))
    }
}

pub async fn json_in(request: Request) -> Result<String, Problem> {
    let body = arriving_within(BODY_TIME, receive(request)).await??;
    let json = json::mended(match body.trim_ascii() {
        b"" | b"null" => b"{}",
        _ => &body,
    });
    Ok(json.into())
}

async fn receive(request: Request) -> Result<Vec<u8>, Problem> {
    let declared = usize::try_from(request.body().size_hint().lower()).unwrap_or(usize::MAX);
    let (mut chunks, mut bytes) = (Chunks::of(request), Vec::new());
    while declared.max(bytes.len()) <= MAX_REQUEST {
        match chunks.next().await {
            Some(chunk) => bytes.extend_from_slice(&chunk.map_err(Problem::malformed)?),
            None => return Ok(bytes),
        }
    }
    Err(request_too_large().into())
}

/// A body as it arrives.
pub struct Chunks {
    /// `None` once it has all been read.
    rest: Option<BodyDataStream>,
    line: Option<Line>,
}

impl Chunks {
    pub fn of(request: Request) -> Self {
        Self {
            line: request.extensions().get::<Line>().cloned(),
            rest: Some(request.into_body().into_data_stream()),
        }
    }

    pub async fn next(&mut self) -> Option<std::io::Result<Bytes>> {
        self.line.iter().for_each(Line::fall_silent);
        let chunk = self.rest.as_mut()?.next().await;
        self.line.iter().for_each(Line::speak);
        self.rest.take_if(|_| chunk.is_none());
        Some(chunk?.map_err(std::io::Error::other))
    }

    pub fn into_reader(self) -> impl AsyncRead + Send + Unpin {
        let next = async |mut chunks: Self| Some((chunks.next().await?, chunks));
        StreamReader::new(Box::pin(futures_util::stream::unfold(self, next).fuse()))
    }
}

impl Drop for Chunks {
    /// Closing a socket with unread data resets it, and a client that is still sending would never see the answer.
    fn drop(&mut self) {
        if let Some(mut rest) = self.rest.take() {
            tokio::spawn(timeout(LINGER, async move {
                while let Some(Ok(_)) = rest.next().await {}
            }));
        }
    }
}

/// Refuses a request whose body does not arrive within `limit`.
pub async fn arriving_within<T>(
    limit: Duration,
    reading: impl Future<Output = T>,
) -> Result<T, Problem> {
    timeout(limit, reading).await.map_err(|_| {
        let limit = text::duration(limit);
        Problem::new(
            Code::TooSlow,
            format!("the body did not arrive within {limit}; send it again"),
        )
    })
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
        Self::of(&parts.uri)
    }
}

impl<T: DeserializeOwned> Query<T> {
    pub fn of(uri: &Uri) -> Result<Self, Problem> {
        axum::extract::Query::try_from_uri(uri)
            .map(|axum::extract::Query(value)| Self(value))
            .map_err(|fault| Problem::malformed(fault.body_text()))
    }
}
