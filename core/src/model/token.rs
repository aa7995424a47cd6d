//! What the holder of a secret may do.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::clock::Timestamp;
use super::ids::{AgentId, TokenName};
use super::macros::named_enum;
use super::parse::{BadInput, Parse};
use super::target::Target;
use super::text::quoted;

/// How far a token reaches.
#[derive(Clone, Debug, PartialEq, Eq, serde_with::SerializeDisplay)]
#[non_exhaustive]
pub enum TokenScope {
    /// The tasks and flows that it made.
    Worker,
    /// Everything, and changes nothing.
    Read,
    /// As a worker's, and this agent's tasks, sessions and inbox.
    Agent(AgentId),
    /// Everything.
    Admin,
}

impl Parse for TokenScope {
    fn parse(text: &str) -> Result<Self, BadInput> {
        match (text, text.strip_prefix("agent:")) {
            ("worker", _) => Ok(Self::Worker),
            ("read", _) => Ok(Self::Read),
            ("admin", _) => Ok(Self::Admin),
            (_, Some(agent)) => AgentId::parse(agent).map(Self::Agent),
            _ => Err(BadInput::Invalid(format!(
                "unknown scope {}; use one of: worker, read, agent:ID, admin",
                quoted(text)
            ))),
        }
    }
}

impl fmt::Display for TokenScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worker => f.write_str("worker"),
            Self::Read => f.write_str("read"),
            Self::Agent(agent) => write!(f, "agent:{agent}"),
            Self::Admin => f.write_str("admin"),
        }
    }
}

named_enum! {
    /// Where a secret is taken. None serves as another.
    pub enum TokenForm as "form of a token" {
        /// By the API.
        Bearer = "bearer",
        /// Once, to sign a browser in.
        Link = "link",
        /// By the page, as a cookie.
        Browser = "browser",
    }
}

/// A token, without its secret.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Token {
    /// Its name, which the tasks that it makes carry.
    pub name: TokenName,
    /// Where it is taken.
    pub form: TokenForm,
    /// How far it reaches.
    pub scope: TokenScope,
    /// The only chats that its work may report to, if there are any.
    #[serde(rename = "to")]
    pub targets: Targets,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it stops working by itself.
    pub expires_at: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) digest: String,
}

/// Some chats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Targets(pub Vec<Target>);
