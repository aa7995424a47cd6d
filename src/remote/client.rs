//! Requests to another machine's daemon, and what their failures mean.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, StatusCode};
use secrecy::ExposeSecret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use taskbell_core::{Error, Result};
use url::Url;

use crate::config::RemoteConfig;
use crate::http::problem::{Code, Problem};
use crate::http::wire::{MAX_REQUEST, Wait, request_too_large};

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// Enough for a cancel that has to wait before it kills.
const ANSWER_TIME: Duration = Duration::from_secs(20);

pub struct Client {
    http: reqwest::Client,
    base: Url,
}

/// Any text as one segment of a path.
pub fn segment(text: &str) -> String {
    // A URL cannot hold these as a segment, even escaped. The ledger trims a lookup, so a space changes nothing.
    let padding = if matches!(text, "" | "." | "..") {
        "%20"
    } else {
        ""
    };
    format!("{}{padding}", utf8_percent_encode(text, NON_ALPHANUMERIC))
}

impl Client {
    pub fn new(config: &RemoteConfig) -> Result<Self> {
        let unusable = |fault: &dyn std::fmt::Display| {
            Error::Unavailable(format!("cannot use the remote ledger: {fault}"))
        };
        let base = config.url.clone().map_err(|fault| unusable(&fault))?;
        let token = config.token.as_ref().map_err(|fault| unusable(fault))?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
            .map_err(|_| unusable(&"the token holds a control character; copy it again"))?;
        bearer.set_sensitive(true);
        let http = reqwest::Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIME)
            .timeout(ANSWER_TIME)
            .build();
        Ok(Self {
            http: http.map_err(|fault| unusable(&fault))?,
            base,
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        Ok(self
            .answer(self.http.get(self.url(path)).query(query))
            .await?
            .1)
    }

    pub async fn long_poll<T: DeserializeOwned>(
        &self,
        path: &str,
        patience: Duration,
    ) -> Result<T> {
        let request = self
            .http
            .get(self.url(path))
            .query(&Wait::new(patience))
            .timeout(patience + ANSWER_TIME);
        Ok(self.answer(request).await?.1)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        Ok(self.answer(self.posting(path, body)?).await?.1)
    }

    /// For a request that is safe to repeat: if the connection breaks before the answer, it is sent once more.
    pub async fn post_surely<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(StatusCode, T)> {
        match exchange(self.posting(path, body)?).await {
            Err(error) if !error.is_connect() && !error.is_timeout() => {
                self.answer(self.posting(path, body)?).await
            }
            exchanged => self.interpret(exchanged),
        }
    }

    /// The base may have a path of its own, behind a proxy.
    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/v1/{path}",
            self.base.path().trim_end_matches('/')
        ));
        url
    }

    fn posting(&self, path: &str, body: &impl Serialize) -> Result<RequestBuilder> {
        let json = serde_json::to_vec(body).map_err(|error| Error::Invalid(error.to_string()))?;
        if json.len() > MAX_REQUEST {
            return Err(request_too_large());
        }
        Ok(self
            .http
            .post(self.url(path))
            .header(CONTENT_TYPE, "application/json")
            .body(json))
    }

    async fn answer<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<(StatusCode, T)> {
        self.interpret(exchange(request).await)
    }

    /// Whatever is not the ledger's own answer, such as a proxy's 404, is `Unavailable`: the result must be kept.
    fn interpret<T: DeserializeOwned>(
        &self,
        exchanged: reqwest::Result<(StatusCode, Vec<u8>)>,
    ) -> Result<(StatusCode, T)> {
        let unavailable = |what: &str| {
            Error::Unavailable(format!(
                "the daemon at {} {what}",
                self.base.origin().ascii_serialization()
            ))
        };
        let (status, body) = exchanged.map_err(|error| {
            let cause = anyhow::Error::new(error.without_url())
                .root_cause()
                .to_string();
            unavailable(&format!(
                "cannot be reached ({cause}); check that it is running"
            ))
        })?;
        let foreign = |_| {
            unavailable(&format!(
                "answered {status}, but not as taskbell does; check the address"
            ))
        };
        if status.is_success() {
            return Ok((status, serde_json::from_slice(&body).map_err(foreign)?));
        }
        Err(serde_json::from_slice::<Problem>(&body)
            .map_err(foreign)?
            .into_error()
            .unwrap_or_else(|problem| match problem.code {
                Code::Unauthorized => {
                    unavailable("refused the token; copy it from that daemon's api-token file")
                }
                _ => unavailable(&format!("says: {}", problem.detail)),
            }))
    }
}

async fn exchange(request: RequestBuilder) -> reqwest::Result<(StatusCode, Vec<u8>)> {
    let response = request.send().await?;
    Ok((response.status(), response.bytes().await?.into()))
}
