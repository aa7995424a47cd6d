//! Which token may call which route. What a worker or an agent then finds there is the ledger's rule.

use std::sync::Arc;
use std::time::Duration;

use axum::RequestExt;
use axum::extract::{MatchedPath, RawPathParams, Request};
use axum::http::Method;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use taskbell_core::AgentId;
use taskbell_core::reach::{TokenForm, TokenScope};
use taskbell_core::route::SessionKey;

use super::context::{Context, State};
use crate::runtime::wire::problem::{Code, Problem};

/// How soon a long poll ends once its token has been revoked.
const RECHECK: Duration = Duration::from_secs(1);

/// A route that is not named here is for admins alone.
fn allows(scope: &TokenScope, method: &Method, route: &str) -> bool {
    let (reads, is_agent) = (
        *scope == TokenScope::Read,
        matches!(scope, TokenScope::Agent(_)),
    );
    let works = is_agent || *scope == TokenScope::Worker;
    let is_get = matches!(*method, Method::GET | Method::HEAD);
    let is_listed = match route.strip_prefix("/v1").unwrap_or(route) {
        "/openapi.json" | "/events" | "/questions/{id}" | "/flows/{lookup}" | "/tasks/{lookup}" => {
            works || reads
        }
        "/tasks" | "/flows" | "/tasks/{lookup}/files/{name}" => works || reads && is_get,
        "/results"
        | "/tasks/{lookup}/start"
        | "/tasks/{lookup}/progress"
        | "/tasks/{lookup}/heartbeat"
        | "/tasks/{lookup}/finish"
        | "/tasks/{lookup}/cancel"
        | "/tasks/{lookup}/notify"
        | "/tasks/{lookup}/left-out"
        | "/tasks/{lookup}/questions"
        | "/tasks/{lookup}/retry"
        | "/tasks/{lookup}/dismiss"
        | "/questions/{id}/withdraw"
        | "/deliveries/retry"
        | "/deliveries/dismiss"
        | "/flows/{lookup}/{action}"
        | "/flows/{lookup}/cancel" => works,
        "/sessions/{key}" | "/agents/{id}/inbox" | "/inbox/{id}/ack" => is_agent,
        "/sessions/{key}/board"
        | "/sessions/{key}/status"
        | "/sessions/{key}/tasks"
        | "/sessions/{key}/tasks/{lookup}" => is_agent || reads,
        "/status" | "/audit" | "/metrics" | "/jobs" | "/jobs/{name}" => reads && is_get,
        _ => false,
    };
    is_listed || *scope == TokenScope::Admin
}

/// The agent whose session or inbox the path names.
async fn agent_named(request: &mut Request, route: &str) -> Option<AgentId> {
    let params = request.extract_parts::<RawPathParams>().await.ok()?;
    let (_, first) = params.iter().next()?;
    match route.split('/').nth(2)? {
        "sessions" => Some(first.parse::<SessionKey>().ok()?.agent()),
        "agents" => first.parse().ok(),
        _ => None,
    }
}

fn bearer(request: &Request) -> Option<String> {
    let (scheme, secret) = request
        .headers()
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| secret.trim().into())
}

pub async fn require(
    daemon: axum::extract::State<Arc<Context>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let caller = match bearer(&request) {
        Some(secret) => State::admit(&daemon, TokenForm::Bearer, &secret).await?,
        None => None,
    };
    let Some(caller) = caller else {
        return Ok(unauthorized());
    };
    if let Some(route) = request.extensions().get::<MatchedPath>().cloned() {
        let (scope, route) = (caller.scope(), route.as_str());
        let is_anothers = match scope {
            TokenScope::Agent(own) => agent_named(&mut request, route)
                .await
                .is_some_and(|named| named != *own),
            _ => false,
        };
        if is_anothers || !allows(scope, request.method(), route) {
            return Err(Problem::new(
                Code::Forbidden,
                format!("a token of scope {scope} may not do that; use one that reaches further"),
            ));
        }
    }
    request.extensions_mut().insert(caller.clone());
    let query = request.uri().query().unwrap_or_default();
    if request.method() != Method::GET || !query.split('&').any(|it| it.starts_with("wait=")) {
        return Ok(next.run(request).await);
    }
    let mut answering = std::pin::pin!(next.run(request));
    loop {
        let answer = tokio::time::timeout(RECHECK, &mut answering).await;
        if !caller.is_still_admitted().await? {
            return Ok(unauthorized());
        }
        if let Ok(answer) = answer {
            return Ok(answer);
        }
    }
}

fn unauthorized() -> Response {
    let advice = "send `Authorization: Bearer` with a token from `taskbell token create`, or the daemon's TASKBELL_API_TOKEN or api-token";
    let problem = Problem::new(Code::Unauthorized, advice);
    ([(WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}
