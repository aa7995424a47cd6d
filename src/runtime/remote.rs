//! The connection to another machine's daemon: its requests, its token, and what its failures mean.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use reqwest::{RequestBuilder, Response, StatusCode};
use secrecy::ExposeSecret;
use taskbell_adapters::network::{Endpoint, Fault};
use taskbell_commands::ops::Method;
use taskbell_commands::{Remote, Request};
use taskbell_core::work::{Change, Watch};
use taskbell_core::{Error, Redactor, Result, Task, files, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, Lines};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::io::StreamReader;
use url::Url;

use super::process::unblock;
use super::wire::{Code, FILE_TIME, MAX_REQUEST, Problem, STREAM_BEAT, request_too_large};
use crate::config::RemoteConfig;

/// Enough for a cancel that has to wait before it kills.
const ANSWER_TIME: Duration = Duration::from_secs(20);

/// A status, and the body that came with it.
type Exchanged = Result<(StatusCode, Vec<u8>), Fault>;

pub struct Client {
    daemon: Endpoint,
    bearer: Bearer,
    redactor: Redactor,
}

#[async_trait]
impl Remote for Client {
    fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    async fn send(&self, request: Request) -> Result<Vec<u8>> {
        if request
            .body
            .as_ref()
            .is_some_and(|json| json.len() > MAX_REQUEST)
        {
            return Err(request_too_large());
        }
        let exchanged = match self.exchange(&request).await {
            Err(Fault::Broken(_)) if request.is_repeatable => self.exchange(&request).await,
            exchanged => exchanged,
        };
        let is_shut_out = matches!(
            exchanged,
            Ok((StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _))
        );
        match self.interpret(exchanged) {
            // Whoever waits tries an unavailable ledger again, which would not help here.
            Err(error) if is_shut_out && request.wait.is_some() => {
                Err(Error::refused(error.text()))
            }
            answer => answer,
        }
    }

    fn foreign_answer(&self) -> Error {
        self.unavailable("answered, but not as taskbell does; check the address")
    }

    async fn attach(&self, task: &str, name: &str, file: tokio::fs::File) -> Result<Task> {
        let redacted = files::without_secrets(&file, &self.redactor).await;
        let content = redacted
            .map_err(|error| Error::Unavailable(format!("the file cannot be read: {error}")))?
            .unwrap_or(file);
        let parameters = [task.into(), self.redactor.redact(name).to_string()];
        let url = self.url("/v1/tasks/{lookup}/files/{name}", &parameters);
        let begun = self.begin(reqwest::Method::PUT, url, |request| {
            request.body(content).timeout(FILE_TIME + ANSWER_TIME)
        });
        let answer = self.interpret(whole(begun.await).await)?;
        json::read(answer).map_err(|_| self.foreign_answer())
    }

    async fn changes(&self, watch: Watch) -> Result<BoxStream<'_, Result<Change>>> {
        let mut reader = EventReader {
            client: self,
            watch,
            body: None,
        };
        reader.body = Some(reader.connect().await?);
        Ok(stream::unfold(reader, |mut reader| async {
            Some((reader.next().await, reader))
        })
        .boxed())
    }
}

impl Client {
    /// This makes no request.
    pub fn new(config: &RemoteConfig, reread: Reread, redactor: Redactor) -> Result<Self> {
        let unusable = |fault: &dyn std::fmt::Display| {
            Error::Unavailable(format!("cannot use the remote ledger: {fault}"))
        };
        let base = config.url.clone().map_err(|fault| unusable(&fault))?;
        Ok(Self {
            daemon: Endpoint::new(base),
            bearer: Bearer::new(config, reread).map_err(|fault| unusable(&fault))?,
            redactor,
        })
    }

    async fn exchange(&self, request: &Request) -> Exchanged {
        let (method, route) = request.route;
        let mut url = self.url(route, &request.parameters);
        url.set_query(request.query.as_deref().filter(|query| !query.is_empty()));
        let verb = match method {
            Method::Get => reqwest::Method::GET,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Delete => reqwest::Method::DELETE,
        };
        let begun = self.begin(verb, url, |http| {
            let http = http.timeout(request.wait.unwrap_or_default() + ANSWER_TIME);
            match &request.body {
                Some(json) => http
                    .header(CONTENT_TYPE, "application/json")
                    .body(json.clone()),
                None if method == Method::Get => http,
                // Some proxies refuse a write that states no length.
                None => http.header(CONTENT_LENGTH, 0),
            }
        });
        whole(begun.await).await
    }

    /// The stream of changes, whose body has no end.
    async fn open_events(&self, watch: &Watch) -> Result<Response> {
        let url = self.url("/v1/events", &[]);
        let opening = self.begin(reqwest::Method::GET, url, |request| {
            request.query(watch).timeout(Duration::MAX)
        });
        let begun = timeout(ANSWER_TIME, opening).await.map_err(|_| {
            Error::Unavailable("the daemon does not answer; check that it is running".into())
        })?;
        let is_stream = |response: &Response| {
            let media_type = response.headers().get(CONTENT_TYPE);
            media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
        };
        match begun {
            Ok(response) if is_stream(&response) => Ok(response),
            other => {
                self.interpret(whole(other).await)?;
                Err(self.foreign_answer())
            }
        }
    }

    /// `route` with `parameters` in its braces. The daemon's address may have a path of its own, behind a proxy.
    fn url(&self, route: &str, parameters: &[String]) -> Url {
        let (mut url, mut parameters) = (self.daemon.url().clone(), parameters.iter());
        let segments = route.split('/').map(|part| match part.starts_with('{') {
            true => segment(parameters.next().map_or("", String::as_str)),
            false => part.to_owned(),
        });
        let path = Vec::from_iter(segments).join("/");
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        url
    }

    async fn begin(
        &self,
        method: reqwest::Method,
        url: Url,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Fault> {
        let request = complete(self.daemon.client().await?.request(method, url));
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
    fn interpret(&self, exchanged: Exchanged) -> Result<Vec<u8>> {
        let (status, body) = exchanged.map_err(|fault| {
            let scheme = self.daemon.url().scheme();
            let usual = || format!("check that it is running, and speaks {scheme}");
            let remedy = fault.remedy().unwrap_or_else(usual);
            self.unavailable(&format!("cannot be reached ({fault}); {remedy}"))
        })?;
        if status.is_success() {
            return Ok(body);
        }
        let problem: Problem = json::read(body).map_err(|_| {
            self.unavailable(&format!(
                "answered {status}, but not as taskbell does; check the address"
            ))
        })?;
        Err(match problem.into_error() {
            Ok(error) => error,
            Err(Problem { code: Code::Unauthorized, .. }) => self.unavailable(
                "refused the token; make one there with `taskbell token create`, or copy its api-token file",
            ),
            Err(problem) => self.unavailable(&format!("says: {}", problem.detail)),
        })
    }

    fn unavailable(&self, what: &str) -> Error {
        let address = self.daemon.url().origin().ascii_serialization();
        Error::Unavailable(format!("the daemon at {address} {what}"))
    }
}

/// Any text as one segment of a path.
fn segment(text: &str) -> String {
    // A URL cannot hold these as a segment, even escaped. The ledger trims a lookup, so a space changes nothing.
    let padding = if matches!(text, "" | "." | "..") {
        "%20"
    } else {
        ""
    };
    format!("{}{padding}", utf8_percent_encode(text, NON_ALPHANUMERIC))
}

async fn whole(begun: Result<Response, Fault>) -> Exchanged {
    let response = begun?;
    let status = response.status();
    let body = response.bytes().await.map_err(Fault::after_sending)?;
    Ok((status, body.into()))
}

/// Reads the config again. It may block.
pub type Reread = Arc<dyn Fn() -> Option<RemoteConfig> + Send + Sync>;

/// The token that requests carry. A command may outlive it, and then uses the one that replaced it.
struct Bearer {
    header: Mutex<HeaderValue>,
    reread: Reread,
}

impl Bearer {
    fn new(config: &RemoteConfig, reread: Reread) -> Result<Self, String> {
        Ok(Self {
            header: header_of(config)?.into(),
            reread,
        })
    }

    async fn header(&self) -> HeaderValue {
        self.header.lock().await.clone()
    }

    /// The token that the config now has for `daemon`, unless that is the `refused` one.
    async fn replace(&self, refused: &HeaderValue, daemon: &Url) -> Option<HeaderValue> {
        let reread = self.reread.clone();
        let config = unblock(move || reread()).await?;
        let header = header_of(&config).ok()?;
        if config.url.as_ref() != Ok(daemon) || header == refused {
            return None;
        }
        self.header.lock().await.clone_from(&header);
        Some(header)
    }
}

fn header_of(config: &RemoteConfig) -> Result<HeaderValue, String> {
    let token = config.token.as_ref().map_err(String::clone)?;
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
        .map_err(|_| "the token holds a control character; copy it again")?;
    header.set_sensitive(true);
    Ok(header)
}

type Body = Lines<Box<dyn AsyncBufRead + Send + Unpin>>;

struct EventReader<'a> {
    client: &'a Client,
    /// Its `after` follows what has been read, so that a new connection resumes there.
    watch: Watch,
    body: Option<Body>,
}

impl EventReader<'_> {
    async fn connect(&mut self) -> Result<Body> {
        let bytes = self
            .client
            .open_events(&self.watch)
            .await?
            .bytes_stream()
            .map_err(io::Error::other);
        Ok((Box::new(StreamReader::new(bytes)) as Box<dyn AsyncBufRead + Send + Unpin>).lines())
    }

    async fn next(&mut self) -> Result<Change> {
        let mut body = match self.body.take() {
            Some(body) => body,
            None => self.connect().await?,
        };
        let (mut id, mut data) = (None, None);
        while let Ok(Ok(Some(line))) = timeout(STREAM_BEAT * 3, body.next_line()).await {
            match line.split_once(": ") {
                Some(("id", seq)) => id = seq.parse().ok(),
                Some(("data", change)) => data = Some(json::read(change)),
                // An event counts only once it is whole.
                _ if line.is_empty() => {
                    self.watch.after = id.or(self.watch.after);
                    if let Some(change) = data {
                        self.body = Some(body);
                        return change.map_err(|error| {
                            Error::Unavailable(format!(
                                "cannot read an event ({error}); upgrade taskbell"
                            ))
                        });
                    }
                }
                _ => {}
            }
        }
        Err(Error::Unavailable(
            "the daemon's stream of events broke off".into(),
        ))
    }
}
