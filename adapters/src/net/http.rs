//! Carries the calls of every platform.
//!
//! The SDKs' own transports lose what the outbox needs: teloxide drops the HTTP status and sleeps 10 s on a server
//! error, serenity either retries a rate limit without bound or drops its retry-after, and slack-morphism knows no
//! proxy.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use taskbell_core::channel::SendError;

use super::failure;
use crate::network::{Endpoint, Fault};

pub(crate) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null unless the body was JSON.
    pub body: Value,
}

impl Answer {
    pub fn header(&self, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// In seconds.
    pub fn retry_after(&self) -> Option<f64> {
        self.header(RETRY_AFTER)?.parse().ok()
    }
}

/// Makes one attempt. A server error is a failure; any other answer is the caller's to read.
pub(crate) async fn exchange(
    platform: &str,
    endpoint: &Endpoint,
    limit: Duration,
    request: impl FnOnce(&Client) -> Result<RequestBuilder, SendError>,
) -> Result<Answer, SendError> {
    let failed = |fault| failure::no_answer(platform, &fault, limit);
    let request = request(endpoint.client().await.map_err(failed)?)?;
    let response = endpoint
        .send(request.timeout(limit))
        .await
        .map_err(failed)?;
    let status = response.status().as_u16();
    if response.status().is_server_error() {
        return Err(failure::unexpected(platform, status));
    }
    let headers = response.headers().clone();
    let body = response.text().await.map_err(Fault::after_sending);
    Ok(Answer {
        status,
        headers,
        body: taskbell_core::json::read(body.map_err(failed)?).unwrap_or_default(),
    })
}
