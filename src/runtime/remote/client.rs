//! Requests to another machine's daemon, and what their failures mean.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use taskbell_adapters::network::{Endpoint, Fault};
use taskbell_core::{Error, Result, json};
use url::Url;

use super::bearer::{Bearer, Reread};
use crate::config::RemoteConfig;
use crate::runtime::wire::problem::{Code, Problem};
use crate::runtime::wire::{FILE_TIME, MAX_REQUEST, Wait, request_too_large};

/// Enough for a cancel that has to wait before it kills.
const ANSWER_TIME: Duration = Duration::from_secs(20);

type Exchanged = Result<(StatusCode, Vec<u8>), Fault>;

pub struct Client {
    daemon: Endpoint,
    bearer: Bearer,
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
    pub fn new(config: &RemoteConfig, reread: Reread) -> Result<Self> {
        let unusable = |fault: &dyn std::fmt::Display| {
            Error::Unavailable(format!("cannot use the remote ledger: {fault}"))
        };
        let base = config.url.clone().map_err(|fault| unusable(&fault))?;
        Ok(Self {
            daemon: Endpoint::new(base),
            bearer: Bearer::new(config, reread).map_err(|fault| unusable(&fault))?,
        })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &(impl Serialize + Sync),
    ) -> Result<T> {
        let exchanged = self.exchange(Method::GET, path, |request| request.query(query));
        Ok(self.interpret(exchanged.await)?.1)
    }

    pub async fn long_poll<T: DeserializeOwned>(
        &self,
        path: &str,
        patience: Duration,
    ) -> Result<T> {
        let exchanged = self.exchange(Method::GET, path, |request| {
            request
                .query(&Wait::new(patience))
                .timeout(patience + ANSWER_TIME)
        });
        let exchanged = exchanged.await;
        let is_shut_out = matches!(
            exchanged,
            Ok((StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _))
        );
        match self.interpret(exchanged) {
            // Whoever waits tries an unavailable ledger again, which would not help here.
            Err(error) if is_shut_out => Err(Error::refused(error.text())),
            answer => Ok(answer?.1),
        }
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.send(Method::POST, path, body).await
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let json = encode(body)?;
        Ok(self.interpret(self.send_json(method, path, json).await)?.1)
    }

    /// For a route that takes no body.
    pub async fn post_query<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &(impl Serialize + Sync),
    ) -> Result<T> {
        let exchanged = self.exchange(Method::POST, path, |request| request.query(query).body(""));
        Ok(self.interpret(exchanged.await)?.1)
    }

    pub async fn put_file<T: DeserializeOwned>(
        &self,
        path: &str,
        file: tokio::fs::File,
    ) -> Result<T> {
        let exchanged = self.exchange(Method::PUT, path, |request| {
            request.body(file).timeout(FILE_TIME + ANSWER_TIME)
        });
        Ok(self.interpret(exchanged.await)?.1)
    }

    /// For a request that is safe to repeat: if the connection breaks before the answer, it is sent once more.
    pub async fn post_surely<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(StatusCode, T)> {
        let json = encode(body)?;
        self.interpret(
            match self.send_json(Method::POST, path, json.clone()).await {
                Err(Fault::Broken(_)) => self.send_json(Method::POST, path, json).await,
                exchanged => exchanged,
            },
        )
    }

    /// For an answer that has no end.
    pub async fn open(&self, path: &str, query: &(impl Serialize + Sync)) -> Result<Response> {
        let opening = self.begin(Method::GET, path, |request| {
            request.query(query).timeout(Duration::MAX)
        });
        let exchanged = match tokio::time::timeout(ANSWER_TIME, opening).await {
            Ok(Ok(response))
                if response
                    .headers()
                    .get(CONTENT_TYPE)
                    .is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream")) =>
            {
                return Ok(response);
            }
            Ok(Ok(refusal)) => whole(refusal).await,
            Ok(Err(fault)) => Err(fault),
            Err(_) => {
                return Err(Error::Unavailable(
                    "the daemon does not answer; check that it is running".into(),
                ));
            }
        };
        self.interpret::<Nothing>(exchanged)
            .map(|(_, nothing)| match nothing {})
    }

    /// The base may have a path of its own, behind a proxy.
    fn url(&self, path: &str) -> Url {
        let mut url = self.daemon.url().clone();
        url.set_path(&format!(
            "{}/v1/{path}",
            self.daemon.url().path().trim_end_matches('/')
        ));
        url
    }

    async fn send_json(&self, method: Method, path: &str, json: Vec<u8>) -> Exchanged {
        self.exchange(method, path, |request| {
            request.header(CONTENT_TYPE, "application/json").body(json)
        })
        .await
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Exchanged {
        whole(self.begin(method, path, complete).await?).await
    }

    async fn begin(
        &self,
        method: Method,
        path: &str,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Fault> {
        let request = self.daemon.client().await?.request(method, self.url(path));
        let request = complete(request.timeout(ANSWER_TIME));
        let send = |request: RequestBuilder, bearer| {
            let header = [(AUTHORIZATION, bearer)].into_iter().collect();
            self.daemon.send(request.headers(header))
        };
        // A file cannot be sent twice, so its next attempt is the caller's.
        let (again, bearer) = (request.try_clone(), self.bearer.header().await);
        let response = send(request, bearer.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(newer) = self.bearer.replace(&bearer, self.daemon.url()).await
            && let Some(again) = again
        {
            return send(again, newer).await;
        }
        Ok(response)
    }

    /// Whatever is not the ledger's own answer, such as a proxy's 404, is `Unavailable`: the result must be kept.
    fn interpret<T: DeserializeOwned>(&self, exchanged: Exchanged) -> Result<(StatusCode, T)> {
        let unavailable = |what: &str| {
            Error::Unavailable(format!(
                "the daemon at {} {what}",
                self.daemon.url().origin().ascii_serialization()
            ))
        };
        let (status, body) = exchanged.map_err(|fault| {
            let scheme = self.daemon.url().scheme();
            let usual = || format!("check that it is running, and speaks {scheme}");
            let remedy = fault.remedy().unwrap_or_else(usual);
            unavailable(&format!("cannot be reached ({fault}); {remedy}"))
        })?;
        let foreign = |_| {
            unavailable(&format!(
                "answered {status}, but not as taskbell does; check the address"
            ))
        };
        if status.is_success() {
            return Ok((status, json::read(body).map_err(foreign)?));
        }
        Err(json::read::<Problem>(body)
            .map_err(foreign)?
            .into_error()
            .unwrap_or_else(|problem| match problem.code {
                Code::Unauthorized => {
                    unavailable("refused the token; make one there with `taskbell token create`, or copy its api-token file")
                }
                _ => unavailable(&format!("says: {}", problem.detail)),
            }))
    }
}

/// No body can be read as this.
#[derive(serde::Deserialize)]
enum Nothing {}

async fn whole(response: Response) -> Exchanged {
    Ok((
        response.status(),
        response.bytes().await.map_err(Fault::after_sending)?.into(),
    ))
}

fn encode(body: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(body).map_err(|error| Error::invalid(error.to_string()))?;
    if json.len() > MAX_REQUEST {
        return Err(request_too_large());
    }
    Ok(json)
}
