//! Carries the requests that teloxide and serenity describe.
//!
//! Their own transports lose what the outbox needs: teloxide drops the HTTP status and sleeps 10 s on a server
//! error, and serenity either retries a rate limit without bound or drops its retry-after.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, RequestBuilder, redirect};
use serde_json::Value;
use taskbell_core::channel::SendError;
use url::{Host, Url};

use super::{CONNECT_TIMEOUT, failure};
use crate::SetupError;

pub(crate) struct Answer {
    pub status: u16,
    /// The `Retry-After` header, in seconds.
    pub retry_after: Option<f64>,
    /// Null unless the body was JSON.
    pub body: Value,
}

pub(crate) fn client(api_url: &Url) -> Result<Client, SetupError> {
    // A redirect would hand the token to whoever it names.
    let builder = Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none());
    let is_local = match api_url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let builder = if is_local {
        builder.no_proxy()
    } else {
        builder
    };
    builder
        .build()
        .map_err(|error| SetupError::Client(failure::root_cause(&error)))
}

/// Makes one attempt. A server error is a failure; any other answer is the caller's to read.
pub(crate) async fn exchange(
    platform: &str,
    request: RequestBuilder,
    limit: Duration,
) -> Result<Answer, SendError> {
    let classify = |error: reqwest::Error| match error.without_url() {
        error if error.is_connect() || error.is_builder() => failure::unreachable(platform, &error),
        error if error.is_timeout() => failure::timed_out(platform, limit),
        error => failure::broken(platform, &error),
    };
    let response = request.timeout(limit).send().await.map_err(classify)?;
    let status = response.status().as_u16();
    if response.status().is_server_error() {
        return Err(failure::unexpected(platform, status));
    }
    let retry_after = response
        .headers()
        .get(RETRY_AFTER)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    let body =
        serde_json::from_slice(&response.bytes().await.map_err(classify)?).unwrap_or_default();
    Ok(Answer {
        status,
        retry_after,
        body,
    })
}
