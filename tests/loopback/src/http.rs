//! The life of a call, which is the same on every platform: read it, record it, fail it or answer it.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, RETRY_AFTER};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde_json::Value;

use crate::link::{Link, LinkState};
use crate::world::{Alteration, Shared, World};
use crate::{Act, Call, Fault, Platform, discord, matrix, slack, telegram, upload};

/// Every route is also served under this path, as behind a reverse proxy.
pub(crate) const PREFIX: &str = "/behind/a/proxy";

pub(crate) struct Request<'a> {
    pub verb: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub authorization: &'a str,
    pub body: Value,
}

/// What sets one platform apart.
pub(crate) trait Dialect: Sync {
    fn read(&self, world: &World, request: Request<'_>) -> Call;
    fn answer(&self, world: &mut World, call: &Call) -> Response;
    /// The platform's own form of a fault.
    fn refuse(&self, fault: Fault) -> Response;
    /// The payload of an act, for the delivery with this number.
    fn event(&self, world: &mut World, act: &Act, delivery: u64) -> Value;
    /// Payloads that a bot cannot know: one of a future kind, and one of a known kind in a future shape.
    fn unknown_events(&self) -> [Value; 2];
}

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route("/socket/{ticket}/", get(socket))
        .fallback(call)
        .layer(DefaultBodyLimit::disable())
        .with_state(shared)
}

pub(crate) fn json(status: u16, body: Value) -> Response {
    (
        StatusCode::from_u16(status).expect("a status code"),
        axum::Json(body),
    )
        .into_response()
}

pub(crate) fn whole_seconds(pause: Duration) -> u64 {
    pause.as_secs() + u64::from(pause.subsec_nanos() > 0)
}

pub(crate) fn rate_limited(pause: Duration, body: Value) -> Response {
    (
        [(RETRY_AFTER, whole_seconds(pause).to_string())],
        json(429, body),
    )
        .into_response()
}

/// An answer whose connection breaks.
pub(crate) fn broken() -> Response {
    Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>(
        io::Error::other("dropped"),
    )]))
    .into_response()
}

async fn altered(response: Response, alter: &Alteration) -> Response {
    let status = response.status();
    let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    let bytes = bytes.unwrap_or_default();
    let Ok(mut body) = serde_json::from_slice(&bytes) else {
        return (status, bytes).into_response();
    };
    alter(&mut body);
    json(status.as_u16(), body)
}

async fn socket(
    State(shared): State<Arc<Shared>>,
    Path(ticket): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade.on_upgrade(async move |socket| {
        let platform = shared.look().platform;
        let link = Link::open(&shared, LinkState::Greeting);
        match platform {
            Platform::Discord => link.serve(socket, discord::Gateway::default()).await,
            Platform::Slack => link.serve(socket, slack::SocketMode { ticket }).await,
            Platform::Telegram | Platform::Matrix => {}
        }
    })
}

/// Adds the call to the file that `TASKBELL_LOOPBACK_CALLS` names, for a check against the platform's specification.
fn write_down(platform: Platform, call: &Call) {
    let Some(path) = std::env::var_os("TASKBELL_LOOPBACK_CALLS") else {
        return;
    };
    let line = serde_json::json!({ "platform": platform.name(), "method": call.method, "body": call.body });
    let file = std::fs::File::options()
        .create(true)
        .append(true)
        .open(path);
    // One write, so that the lines of two servers do not mix.
    (file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())))
        .expect("a file of calls");
}

async fn call(State(shared): State<Arc<Shared>>, whole: axum::extract::Request) -> Response {
    let (verb, uri, headers) = (
        whole.method().clone(),
        whole.uri().clone(),
        whole.headers().clone(),
    );
    let (body, upload) = upload::read(whole).await;
    let path = uri.path().strip_prefix(PREFIX).unwrap_or(uri.path());
    let authorization = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let request = Request {
        verb: verb.as_str(),
        path,
        query: uri.query().unwrap_or_default(),
        authorization,
        body,
    };
    let (dialect, call) = shared.change(|world| {
        let dialect = world.platform.dialect();
        let mut call = dialect.read(world, request);
        call.upload = upload;
        call.fault = world.rules.iter_mut().find_map(|rule| rule.strike(&call));
        write_down(world.platform, &call);
        world.calls.push(call.clone());
        (dialect, call)
    });
    let page = |status| {
        (
            status,
            Html(format!(
                "<html><h1>Cannot reach {path}</h1>{authorization}</html>"
            )),
        )
            .into_response()
    };
    let answer = async || match (call.bot, call.method.as_str()) {
        (Some(bot), "getupdates") => telegram::poll(&shared, bot, &call.body).await,
        (Some(bot), "GET sync") => matrix::sync(&shared, bot, &call.body).await,
        _ => shared.change(|world| dialect.answer(world, &call)),
    };
    match call.fault {
        None => {
            let alteration = shared.look().alteration.clone();
            match alteration {
                Some(alter) => altered(answer().await, &alter).await,
                None => answer().await,
            }
        }
        Some(Fault::DropReply) => {
            answer().await;
            broken()
        }
        Some(Fault::Stall) => std::future::pending().await,
        Some(Fault::Unavailable) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Some(Fault::HtmlError) => page(StatusCode::BAD_GATEWAY),
        Some(Fault::HtmlOk) => page(StatusCode::OK),
        Some(fault) => dialect.refuse(fault),
    }
}
