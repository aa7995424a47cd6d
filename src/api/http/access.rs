//! Who is calling, and whether their token may call that route.

use std::sync::Arc;

use axum::RequestExt;
use axum::extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use taskbell_commands::ops::Scope;
use taskbell_core::channel::CommandHandler;
use taskbell_core::reach::{Token, TokenForm, TokenScope};
use taskbell_core::route::SessionKey;
use taskbell_core::{AgentId, Registry};
use tokio_util::sync::CancellationToken;

use super::ping::RateLimit;
use super::secrets::{Secret, digest};
use crate::runtime::wire::{Code, Problem};

pub struct Context {
    /// The whole ledger, whoever is calling.
    pub ledger: Registry,
    pub commands: Arc<dyn CommandHandler>,
    pub own_token: Secret,
    pub ping_key: Secret,
    pub ping_limit: RateLimit,
    pub port: u16,
    pub is_encrypted: bool,
    /// Ends the long polls and the streams.
    pub shutdown: CancellationToken,
}

/// Someone who has been let in. A route that takes this is closed to everyone else.
#[derive(Clone)]
pub struct Caller {
    /// The ledger as this caller may see it.
    pub registry: Registry,
    pub daemon: Arc<Context>,
    /// With its digest. `None` is the daemon's own token.
    token: Option<Arc<(Token, String)>>,
}

impl Caller {
    /// `None` if the secret is not good in this form.
    pub async fn admit(
        daemon: &Arc<Context>,
        form: TokenForm,
        secret: &str,
    ) -> Result<Option<Self>, Problem> {
        let (daemon, ledger) = (Arc::clone(daemon), &daemon.ledger);
        if form == TokenForm::Bearer && daemon.own_token.is(secret) {
            return Ok(Some(Self {
                registry: ledger.clone(),
                daemon,
                token: None,
            }));
        }
        let digest = digest(secret);
        let token = ledger.tokens().with_digest(form, digest.clone()).await?;
        Ok(token.map(|token| Self {
            registry: ledger.held_to(&token),
            daemon,
            token: Some(Arc::new((token, digest))),
        }))
    }

    pub fn token(&self) -> Option<&Token> {
        self.token.as_deref().map(|(token, _)| token)
    }

    pub fn scope(&self) -> &TokenScope {
        self.token()
            .map_or(&TokenScope::Admin, |token| &token.scope)
    }

    /// For an answer that goes on for longer than a token may last.
    pub async fn is_still_admitted(&self) -> taskbell_core::Result<bool> {
        let Some((token, digest)) = self.token.as_deref() else {
            return Ok(true);
        };
        Ok(self
            .registry
            .tokens()
            .with_digest(token.form, digest.clone())
            .await?
            .is_some())
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let admitted = parts.extensions.get().cloned();
        admitted.ok_or_else(|| {
            Problem::new(
                Code::Unauthorized,
                "this route is for those who have been let in",
            )
        })
    }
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

/// Lets in whoever has a token, and gives the request its [`Caller`].
pub async fn require_token(
    State(daemon): State<Arc<Context>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let caller = match bearer(&request) {
        Some(secret) => Caller::admit(&daemon, TokenForm::Bearer, &secret).await?,
        None => None,
    };
    let Some(caller) = caller else {
        return Ok(unauthorized());
    };
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Keeps a route to tokens of these scopes, and an agent's token from another agent's sessions and inbox.
pub async fn require_scope(
    State(scopes): State<&'static [Scope]>,
    caller: Caller,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let scope = caller.scope();
    let is_anothers = match scope {
        TokenScope::Agent(own) => {
            let named = agent_named(&mut request, route.as_str()).await;
            named.is_some_and(|named| named != *own)
        }
        _ => false,
    };
    if is_anothers || !Scope::admits(scopes, scope) {
        let advice =
            format!("a token of scope {scope} may not do that; use one that reaches further");
        return Err(Problem::new(Code::Forbidden, advice));
    }
    Ok(next.run(request).await)
}

pub fn unauthorized() -> Response {
    let advice = "send `Authorization: Bearer` with a token from `taskbell token create`, or the daemon's TASKBELL_API_TOKEN or api-token";
    let problem = Problem::new(Code::Unauthorized, advice);
    ([(WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}
