//! One call to a platform: making it, what its failure means, and the files and markup that it carries.
//!
//! The SDKs' own transports lose what the outbox needs: teloxide drops the HTTP status and sleeps 10 s on a server
//! error, serenity either retries a rate limit without bound or drops its retry-after, and slack-morphism knows no
//! proxy. No error here holds a URL or a body, where tokens hide.

use std::time::Duration;

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Body, Client, RequestBuilder};
use serde_json::Value;
use taskbell_core::channel::SendError;
use taskbell_core::message::LocalFile;
use taskbell_core::route::{Account, Address, Target};
use taskbell_core::text;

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
    let failed = |fault| no_answer(platform, &fault, limit);
    let request = request(endpoint.client().await.map_err(failed)?)?;
    let response = endpoint
        .send(request.timeout(limit))
        .await
        .map_err(failed)?;
    let status = response.status().as_u16();
    if response.status().is_server_error() {
        return Err(unexpected(platform, status));
    }
    let headers = response.headers().clone();
    let body = response.text().await.map_err(Fault::after_sending);
    Ok(Answer {
        status,
        headers,
        body: taskbell_core::json::read(body.map_err(failed)?).unwrap_or_default(),
    })
}

const USUAL_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const QUOTE_BUDGET: usize = 200;

/// What matters to the outbox is whether the request can have arrived.
fn no_answer(platform: &str, fault: &Fault, limit: Duration) -> SendError {
    match fault {
        Fault::TimedOut => SendError::Uncertain(format!(
            "{platform} did not answer within {}",
            text::duration(limit)
        )),
        Fault::Broken(cause) => SendError::Uncertain(format!(
            "the connection to {platform} broke before its answer ({cause})"
        )),
        _ => SendError::Transient(format!(
            "cannot reach {platform} ({fault}); {}",
            fault
                .remedy()
                .as_deref()
                .unwrap_or("check the network and api_url")
        )),
    }
}

/// An answer that is a server's error, or is not the platform's at all.
pub(crate) fn unexpected(platform: &str, status: u16) -> SendError {
    match status {
        200..300 => SendError::Uncertain(format!(
            "the answer was not {platform}'s; check api_url and any proxy"
        )),
        413 => SendError::Permanent(format!("it is too large for {platform} (HTTP 413)")),
        // A gateway says these when the server behind it went quiet, which it may do after taking the message.
        502 | 504 => SendError::Uncertain(format!(
            "a gateway got no good answer from {platform} (HTTP {status})"
        )),
        500.. => SendError::Transient(format!("{platform} is failing for now (HTTP {status})")),
        _ => SendError::Transient(format!(
            "HTTP {status} came instead of {platform}'s answer; check api_url and any proxy"
        )),
    }
}

/// For a call that comes before the one that posts: whatever became of it, the message has not left.
pub(crate) fn before_posting(error: SendError) -> SendError {
    match error {
        SendError::Uncertain(why) => SendError::Transient(why),
        other => other,
    }
}

pub(crate) fn wrong_platform(platform: &str, to: &Target) -> SendError {
    SendError::Permanent(format!("{to} is not a {platform} conversation"))
}

/// The address of `to`, which must be on the platform of `account`.
pub(crate) fn address<'a>(
    platform: &str,
    account: &Account,
    to: &'a Target,
) -> Result<&'a Address, SendError> {
    let address = to.address().filter(|it| it.platform() == account.platform);
    address.ok_or_else(|| wrong_platform(platform, to))
}

/// The pause that a rate limit asked for, within reason.
pub(crate) fn pause(seconds: Option<f64>) -> Duration {
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .unwrap_or(USUAL_WAIT)
        .min(LONGEST_WAIT)
}

/// A server's own words, made safe to store and show.
pub(crate) fn quote(words: &str, secrets: &[&str]) -> String {
    let hide = |words: String, secret: &&str| words.replace(secret, "[token]");
    let hidden = secrets
        .iter()
        .filter(|secret| !secret.is_empty())
        .fold(text::one_line(words), hide);
    text::head(&hidden, QUOTE_BUDGET)
}

/// How a message is rendered.
#[derive(Clone, Copy)]
pub(crate) enum Markup {
    /// With the platform's own styles.
    Native,
    /// As its text and buttons alone. It still mentions nobody.
    Plain,
}

/// Why a call failed.
pub(crate) enum Refusal {
    /// The platform could not make sense of a message, and posted nothing.
    Markup(String),
    Other(SendError),
}

impl From<SendError> for Refusal {
    fn from(error: SendError) -> Self {
        Self::Other(error)
    }
}

impl From<Refusal> for SendError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Markup(why) => Self::Permanent(why),
            Refusal::Other(error) => error,
        }
    }
}

/// Makes the `call` that shows a message, with the body that `render` gives. Every send, edit and reply goes through here.
pub(crate) async fn or_plain<B, T, F>(
    render: impl Fn(Markup) -> B,
    call: impl Fn(B) -> F,
) -> Result<T, SendError>
where
    B: PartialEq,
    F: Future<Output = Result<T, Refusal>>,
{
    match call(render(Markup::Native)).await {
        Err(Refusal::Markup(why)) if render(Markup::Plain) != render(Markup::Native) => {
            tracing::warn!("sending a message as plain text, since {why}");
            crate::REFUSED_FORM
                .try_with(|noted| noted.set(Some(why)))
                .ok();
            Ok(call(render(Markup::Plain)).await?)
        }
        answer => Ok(answer?),
    }
}

/// Enough for 10 MiB at 1 Mbit/s, and within what the outbox allows a call.
pub(crate) const UPLOAD_TIME: Duration = Duration::from_secs(105);

/// A picture's type goes by its content, and any other by its name, so that a chat can play a video.
pub(crate) fn media_type(file: &LocalFile) -> &str {
    let guessed = mime_guess::from_path(&file.name).first_raw();
    guessed
        .filter(|it| file.image.is_none() && !it.starts_with("image/"))
        .unwrap_or(file.media_type())
}

pub(crate) struct Upload {
    pub body: Body,
    pub size: u64,
}

impl Upload {
    pub async fn open(file: &LocalFile) -> Result<Self, SendError> {
        let opening = async {
            let file = tokio::fs::File::open(&file.path).await?;
            let size = file.metadata().await?.len();
            std::io::Result::Ok(Self {
                body: file.into(),
                size,
            })
        };
        opening.await.map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => SendError::Permanent("its copy is gone".into()),
            _ => SendError::Transient(format!("cannot read its copy: {error}")),
        })
    }

    /// The file as one part of a form.
    pub async fn part(file: &LocalFile) -> Result<reqwest::multipart::Part, SendError> {
        let Self { body, size } = Self::open(file).await?;
        let part = reqwest::multipart::Part::stream_with_length(body, size);
        let typed = part.file_name(file.name.clone()).mime_str(media_type(file));
        typed.map_err(|_| SendError::Permanent("its type cannot be named".into()))
    }
}
