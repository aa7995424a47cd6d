//! What the holder of a token may see, and where its work may report.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{AgentId, Error, Result, Timestamp, TokenName, named};
use crate::route::{Origin, SessionKey, Target};
use crate::settings::Settings;
use crate::text::quoted;

/// How far a token reaches.
#[derive(Clone, Debug, PartialEq, Eq, serde_with::SerializeDisplay)]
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

impl FromStr for TokenScope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.strip_prefix("agent:")) {
            ("worker", _) => Ok(Self::Worker),
            ("read", _) => Ok(Self::Read),
            ("admin", _) => Ok(Self::Admin),
            (_, Some(agent)) => AgentId::from_str(agent).map(Self::Agent),
            _ => Err(Error::invalid(format!(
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

/// Where a secret is taken. None serves as another.
#[apply(named)]
pub enum TokenForm {
    /// By the API.
    Bearer,
    /// Once, to sign a browser in.
    Link,
    /// By the page, as a cookie.
    Browser,
}

/// A token, without its secret.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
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

impl TokenForm {
    /// How long one works, unless it is revoked.
    pub fn lifetime(self) -> Option<Duration> {
        match self {
            Self::Bearer => None,
            Self::Link => Some(Duration::from_mins(10)),
            Self::Browser => Some(Duration::from_hours(30 * 24)),
        }
    }
}

impl Token {
    pub(crate) fn is_confined(&self) -> bool {
        matches!(self.scope, TokenScope::Worker | TokenScope::Agent(_))
    }

    pub(crate) fn agent(&self) -> Option<&AgentId> {
        match &self.scope {
            TokenScope::Agent(agent) => Some(agent),
            _ => None,
        }
    }

    pub(crate) fn reaches(&self, maker: Option<&TokenName>, owner: Option<&SessionKey>) -> bool {
        maker == Some(&self.name) || owner.is_some_and(|owner| self.is_of_its_agent(owner))
    }

    pub(crate) fn is_of_its_agent(&self, session: &SessionKey) -> bool {
        self.agent() == Some(&session.agent())
    }

    /// A chat stands for its threads as well.
    pub(crate) fn check_target(&self, target: Option<&Target>) -> Result<()> {
        let allowed = &self.targets.0;
        let is_listed =
            |target: &Target| allowed.contains(target) || allowed.contains(&target.chat());
        if allowed.is_empty() || target.is_some_and(is_listed) {
            return Ok(());
        }
        let allowed = Vec::from_iter(allowed.iter().map(Target::to_string)).join(", ");
        Err(Error::refused(format!(
            "the token {} may report only to {allowed}",
            self.name
        )))
    }

    /// A session's agent is handed the result, so a token that is held to some chats is held to their sessions.
    pub(crate) fn check_audience(
        &self,
        route: Option<&Origin>,
        sessions: [Option<&SessionKey>; 2],
        settings: &Settings,
    ) -> Result<()> {
        let target = route.and_then(Origin::target);
        self.check_target(target.as_ref())?;
        let account = route.and_then(|route| route.account_id.clone());
        let of_chat = target.map(|target| settings.session_of(account, &target));
        let is_free = self.scope == TokenScope::Worker && self.targets.0.is_empty();
        let is_foreign =
            |key: &&SessionKey| Some(*key) != of_chat.as_ref() && !self.is_of_its_agent(key);
        match sessions.into_iter().flatten().find(is_foreign) {
            Some(key) if !is_free => Err(self.not_its_session(key)),
            _ => Ok(()),
        }
    }

    /// The end of a task closes the session that it ran in, and stops what is tracked there. So that must be a
    /// session that is made for one piece of work, and not another's.
    pub(crate) fn check_child_session(&self, key: &SessionKey, is_anothers: bool) -> Result<()> {
        let is_for_one_task = matches!(
            key.as_str().split(':').nth(2),
            Some("acp" | "subagent" | "cron")
        );
        match self.is_of_its_agent(key) || is_for_one_task && !is_anothers {
            true => Ok(()),
            false => Err(self.not_its_session(key)),
        }
    }

    fn not_its_session(&self, key: &SessionKey) -> Error {
        Error::refused(format!(
            "the token {} may not use the session {key}",
            self.name
        ))
    }
}
