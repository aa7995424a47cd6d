//! The operations: what can be asked of a ledger from a terminal, over HTTP or through MCP, each declared once.
//!
//! [`Ledger::call`](crate::Ledger::call) runs one here, or has another machine's daemon run it. The daemon's route, its
//! check of the token's scope and its entry in `/openapi.json` all follow from the declaration.

#![expect(missing_docs, reason = "an operation's `SPEC` says what it does")]

mod flows;
mod hosts;
mod jobs;
#[cfg(feature = "openapi")]
pub mod openapi;
mod operator;
mod questions;
mod sessions;
mod tasks;

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskbell_core::base::parse_duration;
use taskbell_core::reach::TokenScope;
use taskbell_core::{Error, Redactor, Registry, Result};

pub use self::{flows::*, hosts::*, jobs::*, operator::*, questions::*, sessions::*, tasks::*};

/// One thing that can be asked of a ledger.
pub trait Operation: 'static {
    const SPEC: Spec;
    /// Whether a request may be sent once more, if its connection breaks before the answer.
    const IS_REPEATABLE: bool = false;

    /// What stands in the braces of its route: `()`, one value, or a tuple of them.
    type Path: Serialize + DeserializeOwned + Clone + Send + 'static;
    /// The rest of the request: a [`Body`], an [`OptionalBody`], a [`Query`], a [`Wait`] or `()`.
    type Input: Input;
    type Answer: Serialize + Send + 'static;

    /// Carries it out, on the machine that holds the ledger.
    fn run(
        registry: &Registry,
        path: Self::Path,
        input: Self::Input,
    ) -> impl Future<Output = Result<Self::Answer>> + Send;

    /// The input as it may leave for a remote ledger. Text is redacted here too, since only this machine knows its secrets.
    fn outgoing(input: Self::Input, _: &Redactor) -> Result<Self::Input> {
        Ok(input)
    }

    /// Takes out of an answer what only an admin's token may see.
    fn withhold(_: &mut Self::Answer) {}

    /// Which of [`Spec::answers`] this one is.
    fn status(_: &Self::Answer) -> u16 {
        Self::SPEC.answers[0].0
    }
}

/// An operation's place in the HTTP API.
pub struct Spec {
    /// What a generated client calls it.
    pub name: &'static str,
    /// One line on what it does. More may follow after a blank line.
    pub about: &'static str,
    pub route: (Method, &'static str),
    /// Who may call it, besides an admin. What a worker or an agent then finds there is the ledger's rule.
    pub scopes: &'static [Scope],
    /// Each status of a success, and what the answer then is.
    pub answers: &'static [(u16, &'static str)],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
    Delete,
}

/// A kind of token that reaches less far than an admin's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Worker,
    Read,
    /// A bot's token is let in too, for its own agent.
    Agent,
    Bot,
}

impl Scope {
    pub const ANY: &[Self] = &[Self::Worker, Self::Read, Self::Agent];
    /// Those who record work.
    pub const WORKING: &[Self] = &[Self::Worker, Self::Agent];
    pub const ADMIN_ONLY: &[Self] = &[];

    /// Whether a route that is open to `scopes` lets in this token.
    pub fn admits(scopes: &[Self], token: &TokenScope) -> bool {
        match token {
            TokenScope::Admin => true,
            TokenScope::Worker => scopes.contains(&Self::Worker),
            TokenScope::Read => scopes.contains(&Self::Read),
            TokenScope::Agent(_) => scopes.contains(&Self::Agent),
            TokenScope::Bot(..) => scopes.contains(&Self::Agent) || scopes.contains(&Self::Bot),
        }
    }
}

/// What a request carries besides its path.
pub trait Input: Serialize + DeserializeOwned + Send + 'static {
    const PLACE: Place;

    /// How long it asks the ledger to wait, and the same input without the wait.
    fn wait(&self) -> Option<(Duration, Self)> {
        None
    }
}

/// Where in a request an input goes.
pub enum Place {
    Nowhere,
    Query,
    Body,
}

impl Input for () {
    const PLACE: Place = Place::Nowhere;
}

#[derive(Serialize, Deserialize, derive_more::From)]
#[serde(transparent)]
pub struct Query<T>(pub T);

impl<T: Serialize + DeserializeOwned + Send + 'static> Input for Query<T> {
    const PLACE: Place = Place::Query;
}

#[derive(Serialize, Deserialize, derive_more::From)]
#[serde(transparent)]
pub struct Body<T>(pub T);

impl<T: Serialize + DeserializeOwned + Send + 'static> Input for Body<T> {
    const PLACE: Place = Place::Body;
}

/// A body that a client may leave out, since none of its fields is required.
#[derive(Serialize, Deserialize, derive_more::From)]
#[serde(transparent)]
pub struct OptionalBody<T>(pub T);

impl<T: Serialize + DeserializeOwned + Send + 'static> Input for OptionalBody<T> {
    const PLACE: Place = Place::Body;
}

/// The query of an operation that can wait for something to happen. By default it does not.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// How long to wait, like `30s`. More than 55 seconds counts as 55.
    wait: Option<String>,
}

impl Wait {
    /// Under the minute after which common proxies give up on a quiet request.
    pub const LONGEST: Duration = Duration::from_secs(55);

    pub fn new(patience: Duration) -> Self {
        let millis = patience.min(Self::LONGEST).as_millis();
        Self {
            wait: Some(format!("{millis}ms")),
        }
    }

    fn patience(&self) -> Result<Duration> {
        let Some(wait) = &self.wait else {
            return Ok(Duration::ZERO);
        };
        // Unlike any other duration, a wait may be nothing.
        if humantime::parse_duration(wait).is_ok_and(|wait| wait.as_millis() == 0) {
            return Ok(Duration::ZERO);
        }
        let patience = parse_duration(wait)
            .map_err(|why| Error::invalid(format!("wait takes a time like 30s, but {why}")))?;
        Ok(patience.min(Self::LONGEST))
    }
}

impl Input for Wait {
    const PLACE: Place = Place::Query;

    fn wait(&self) -> Option<(Duration, Self)> {
        self.wait.as_ref()?;
        Some((self.patience().ok()?, Self::default()))
    }
}

/// What gives each operation a route.
#[cfg(feature = "openapi")]
pub trait Server {
    fn serve<O: Operation<Input: openapi::Described, Answer: utoipa::ToSchema>>(&mut self);
}

/// Has `server` serve every operation.
#[cfg(feature = "openapi")]
pub fn serve_all(server: &mut impl Server) {
    flows::serve(server);
    hosts::serve(server);
    jobs::serve(server);
    operator::serve(server);
    questions::serve(server);
    sessions::serve(server);
    tasks::serve(server);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patience(wait: &str) -> Result<Duration> {
        let wait = Some(wait.into());
        Wait { wait }.patience()
    }

    #[test]
    fn a_wait_reads_like_any_duration_and_may_be_nothing() {
        assert_eq!(patience("30S").unwrap(), Duration::from_secs(30));
        assert_eq!(patience("0").unwrap(), Duration::ZERO);
        assert_eq!(patience("0ms").unwrap(), Duration::ZERO);
        let refusal = patience("1M").unwrap_err();
        assert!(refusal.to_string().contains("ambiguous"));
    }

    #[test]
    fn a_long_wait_is_capped() {
        assert_eq!(patience("1h").unwrap(), Wait::LONGEST);
        assert_eq!(Wait::new(Duration::MAX).patience().unwrap(), Wait::LONGEST);
        assert_eq!(
            Wait::new(Duration::from_millis(1500)).patience().unwrap(),
            Duration::from_millis(1500)
        );
    }
}
