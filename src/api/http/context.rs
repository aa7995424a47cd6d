//! What every route has to hand.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use taskbell_core::Registry;
use taskbell_core::channel::CommandHandler;
use taskbell_core::reach::{Token, TokenForm, TokenScope};
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;

use super::rate_limit::RateLimit;
use super::secrets::{Secret, digest};
use crate::runtime::wire::problem::{Code, Problem};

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
pub struct State {
    /// The ledger as this caller may see it.
    pub registry: Registry,
    pub daemon: Arc<Context>,
    /// With its digest. `None` is the daemon's own token.
    token: Option<Arc<(Token, String)>>,
}

pub type Routes = OpenApiRouter<Arc<Context>>;
pub type Reply<T> = Result<axum::Json<T>, Problem>;

impl State {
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

impl<S: Sync> FromRequestParts<S> for State {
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

/// A handler is dropped when its client hangs up. A cancel that was committed must still go on to stop the work.
pub async fn despite_hang_up<T: Send + 'static>(
    work: impl Future<Output = taskbell_core::Result<T>> + Send + 'static,
) -> Result<T, Problem> {
    Ok(tokio::spawn(work)
        .await
        .map_err(|error| Problem::new(Code::Unavailable, error.to_string()))??)
}
