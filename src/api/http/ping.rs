//! The ping routes of Healthchecks. The address is the secret, and its answers are plain text, as its clients expect.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::extract::{Path, Query, Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use taskbell_core::ping::{Ping, Signal};
use taskbell_core::{Error, TaskId, Timestamp};

use super::access::Context;
use super::extract::{BODY_TIME, Chunks};
use crate::runtime::process::logs::Logs;
use crate::runtime::process::{tail, unblock};

const BODY_LIMIT: usize = 100 * 1024;
/// Of a body that never ends, no more is read.
const READ_LIMIT: usize = 16 << 20;
/// A job may ping this many times at once, and then once each interval.
const BURST: u32 = 30;
const INTERVAL: Duration = Duration::from_secs(1);
/// Beyond this many, the jobs that have been quiet are forgotten.
const REMEMBERED: usize = 1000;

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Options {
    /// Pairs a start with its end, where runs overlap.
    rid: Option<String>,
    /// `1` makes the job, if the slug is new.
    create: Option<String>,
}

/// Its route takes the rest of a path, which OpenAPI cannot spell.
#[derive(utoipa::OpenApi)]
#[openapi(paths(ping))]
struct Described;

/// A ping by each of the methods that clients use.
pub(super) fn described() -> utoipa::openapi::OpenApi {
    let mut document = <Described as utoipa::OpenApi>::openapi();
    for path in document.paths.paths.values_mut() {
        for (method, operation, has_body) in [
            ("get", &mut path.get, false),
            ("head", &mut path.head, false),
            ("put", &mut path.put, true),
            ("patch", &mut path.patch, true),
            ("delete", &mut path.delete, false),
        ] {
            *operation = path.post.clone().map(|mut same| {
                same.operation_id = Some(format!("ping_by_{method}"));
                same.request_body.take_if(|_| !has_body);
                same
            });
        }
    }
    document
}

type Plain = (StatusCode, String);

fn not_found() -> Plain {
    (StatusCode::NOT_FOUND, "not found".into())
}

fn refusal(error: Error) -> Plain {
    match error {
        Error::NotFound(_) => not_found(),
        Error::Invalid(why) | Error::TooLarge(why) => (StatusCode::BAD_REQUEST, why.into()),
        Error::Refused(why) => (StatusCode::FORBIDDEN, why.into()),
        error => {
            tracing::error!("a ping failed: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "unavailable".into())
        }
    }
}

/// Report a run, as to Healthchecks
#[utoipa::path(post, path = "/ping/{path}", security(()),
    params(("path" = String, Path, description = "`UUID` or `KEY/SLUG`, and then `/start`, `/fail`, `/log`, `/EXIT CODE` or nothing"), Options),
    request_body(content = Option<String>, content_type = "text/plain", description = "Its output"),
    responses(
        (status = OK, body = String, description = "`OK`"),
        (status = CREATED, body = String, description = "`Created`"),
        (status = "default", body = String, description = "Why the ping was refused"),
    ))]
pub(super) async fn ping(
    api: State<Arc<Context>>,
    Path(path): Path<String>,
    Query(options): Query<Options>,
    request: Request,
) -> Response {
    let answer = match *request.method() {
        // A browser asks this before the ping itself.
        Method::OPTIONS => Ok((StatusCode::NO_CONTENT, String::new())),
        _ => take(&api, &path, options, Chunks::of(request)).await,
    };
    let headers = [
        ("ping-body-limit", BODY_LIMIT.to_string()),
        ("access-control-allow-origin", "*".into()),
        ("access-control-allow-methods", "*".into()),
        ("access-control-allow-headers", "*".into()),
        ("cache-control", "no-store".into()),
    ];
    (headers, answer.unwrap_or_else(|refusal| refusal)).into_response()
}

async fn take(api: &Context, path: &str, options: Options, body: Chunks) -> Result<Plain, Plain> {
    let (jobs, segments) = (
        api.ledger.jobs(),
        Vec::from_iter(path.trim_end_matches('/').split('/')),
    );
    let (job, rest, has_key) = match segments[..] {
        [key, slug, ref rest @ ..] if api.ping_key.is(key) => (slug.to_owned(), rest, true),
        [uuid, ref rest @ ..] => (
            jobs.with_uuid(uuid)
                .await
                .map_err(refusal)?
                .ok_or_else(not_found)?,
            rest,
            false,
        ),
        [] => return Err(not_found()),
    };
    let signal = match rest {
        [] => Signal::Exit(0),
        ["start"] => Signal::Start,
        ["fail"] => Signal::Fail,
        ["log"] => Signal::Log,
        [code] if let Ok(code) = code.parse() => Signal::Exit(code),
        _ => return Err((StatusCode::BAD_REQUEST, "invalid url format".into())),
    };
    // Output is counted apart, so that a talkative run can still report its end.
    if !api
        .ping_limit
        .allows((job.clone(), signal == Signal::Log), api.ledger.now())
    {
        return Err((StatusCode::TOO_MANY_REQUESTS, "rate limited".into()));
    }
    let (mut ping, body) = (Ping::new(signal), end_of(body).await);
    (ping.rid, ping.creates) = (
        options.rid,
        has_key && options.create.as_deref() == Some("1"),
    );
    if !body.is_empty() {
        let (registry, body) = (api.ledger.clone(), body.clone());
        let text = move || {
            tail::searchable(
                &body,
                body.len() == BODY_LIMIT,
                &registry.settings().redactor,
            )
        };
        ping.log = Some(unblock(text).await.into());
    }
    let pinged = jobs.ping(&job, ping).await.map_err(refusal)?;
    let early = pinged.early_output.map(|early| early + "\n");
    let body = [early.unwrap_or_default().into_bytes(), body].concat();
    if let Some(task) = pinged.task.filter(|_| !body.is_empty()) {
        keep_log(Logs::new(api.ledger.state_dir()), task, body).await;
    }
    Ok(match pinged.is_new_job {
        true => (StatusCode::CREATED, "Created".into()),
        false => (StatusCode::OK, "OK".into()),
    })
}

/// The end of a log says why its run failed. A body that stalls or breaks costs the rest of itself, and not the ping.
async fn end_of(mut body: Chunks) -> Vec<u8> {
    let (mut end, mut read) = (Vec::new(), 0);
    let reading = async {
        while read < READ_LIMIT
            && let Some(Ok(chunk)) = body.next().await
        {
            read += chunk.len();
            end.extend_from_slice(&chunk);
            end.drain(..end.len().saturating_sub(BODY_LIMIT));
        }
    };
    let _ = tokio::time::timeout(BODY_TIME, reading).await;
    end
}

async fn keep_log(logs: Logs, task: TaskId, body: Vec<u8>) {
    let written = unblock(move || logs.extend(task, &body, BODY_LIMIT));
    if let Err(error) = written.await {
        tracing::warn!("cannot keep the log of a ping: {error}");
    }
}

/// A job's name, and whether its pings are only output.
type Sender = (String, bool);

/// For each job, the time at which it will have its whole burst again.
#[derive(Default)]
pub struct RateLimit(Mutex<HashMap<Sender, Timestamp>>);

impl RateLimit {
    fn allows(&self, job: Sender, now: Timestamp) -> bool {
        let mut jobs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Just before the map would grow, so that clearing it costs no more than that.
        if jobs.len() >= REMEMBERED.max(jobs.capacity()) {
            jobs.retain(|_, rested| *rested > now);
        }
        let rested = jobs.entry(job).or_insert(now);
        // Any further ahead, and the clock has stepped back.
        let owed = rested.since(now).min(INTERVAL * BURST);
        let is_allowed = owed + INTERVAL <= INTERVAL * BURST;
        *rested = now + owed + INTERVAL * u32::from(is_allowed);
        is_allowed
    }
}
