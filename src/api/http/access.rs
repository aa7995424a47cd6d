//! Who is calling, and whether their token may call that route.

use std::sync::Arc;

use axum::RequestExt;
use axum::extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State};
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use secrecy::SecretString;
use taskbell_commands::ops::Scope;
use taskbell_core::channel::CommandHandler;
use taskbell_core::reach::{Token, TokenForm, TokenScope};
use taskbell_core::route::{Account, SessionKey};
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
    /// The same, for the page to show.
    pub shown_ping_key: SecretString,
    /// Where people reach it.
    pub address: String,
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

/// Whether the path names an account, or an agent's session or inbox, that is not the caller's.
async fn is_anothers(caller: &Caller, request: &mut Request) -> Result<bool, Problem> {
    let scope = caller.scope();
    if !matches!(scope, TokenScope::Agent(_) | TokenScope::Bot(..)) {
        return Ok(false);
    }
    let parts = request.extract_parts::<(MatchedPath, RawPathParams)>();
    let Ok((route, params)) = parts.await else {
        return Ok(false);
    };
    let values = Vec::from_iter(params.iter().map(|(_, value)| value));
    let agent = match (route.as_str().split('/').nth(2), &values[..]) {
        (Some("sessions"), [key, ..]) => key.parse::<SessionKey>().ok().map(|key| key.agent()),
        (Some("agents"), [agent]) => agent.parse::<AgentId>().ok(),
        (Some("accounts"), [platform, id]) => {
            return Ok(!scope.covers(&Account::new(platform.parse()?, id.parse()?)));
        }
        _ => None,
    };
    Ok(match (agent, scope) {
        (Some(agent), TokenScope::Agent(own)) => agent != *own,
        (Some(agent), _) => !scope.has_agent(
            &agent,
            caller.registry.with_hosted_accounts().await?.settings(),
        ),
        (None, _) => false,
    })
}

pub fn forbidden(scope: &TokenScope) -> Problem {
    let advice = format!("a token of scope {scope} may not do that; use one that reaches further");
    Problem::new(Code::Forbidden, advice)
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

/// Lets in whoever has a token, and gives the request its [`Caller`]. A route with scopes is kept to those, and an
/// agent's or a bot's token from what is another's.
pub async fn require_token(
    State((daemon, scopes)): State<(Arc<Context>, Option<&'static [Scope]>)>,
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
    let scope = caller.scope();
    if let Some(scopes) = scopes
        && (!Scope::admits(scopes, scope) || is_anothers(&caller, &mut request).await?)
    {
        return Err(forbidden(scope));
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub fn unauthorized() -> Response {
    let advice = "send `Authorization: Bearer` with a token from `taskbell token create`, or the daemon's TASKBELL_API_TOKEN or api-token";
    let problem = Problem::new(Code::Unauthorized, advice);
    ([(WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}
