//! What the holder of a token may see, and where its work may report.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{AccountId, AgentId, Error, Result, Timestamp, TokenName, named};
use crate::route::{Account, Origin, Platform, SessionKey, Target};
use crate::settings::Settings;
use crate::text::quoted;

/// How far a token reaches.
#[derive(Clone, Debug, PartialEq, Eq, serde_with::SerializeDisplay)]
pub enum TokenScope {
    /// The tasks and flows that it made, and the tasks that name it as their worker.
    Worker,
    /// Everything, and changes nothing.
    Read,
    /// As a worker's, and this agent's tasks, sessions and inbox.
    Agent(AgentId),
    /// The tasks, commands and outbox of a platform's accounts, or of one, and their part of their agents' sessions and inboxes.
    Bot(Platform, Option<AccountId>),
    /// Everything.
    Admin,
}

impl FromStr for TokenScope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Vec::from_iter(text.splitn(3, ':'))[..] {
            ["worker"] => Ok(Self::Worker),
            ["read"] => Ok(Self::Read),
            ["admin"] => Ok(Self::Admin),
            ["agent", agent] => agent.parse().map(Self::Agent),
            ["bot", platform] => Ok(Self::Bot(platform.parse()?, None)),
            ["bot", platform, id] => Ok(Self::Bot(platform.parse()?, Some(id.parse()?))),
            _ => Err(Error::invalid(format!(
                "unknown scope {}; use one of: worker, read, agent:ID, admin, bot:CHANNEL[:ACCOUNT]",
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
            Self::Bot(platform, None) => write!(f, "bot:{platform}"),
            Self::Bot(platform, Some(id)) => write!(f, "bot:{platform}:{id}"),
            Self::Admin => f.write_str("admin"),
        }
    }
}

impl TokenScope {
    /// Whether it may act as this account's bot.
    pub fn covers(&self, account: &Account) -> bool {
        match self {
            Self::Bot(platform, id) => {
                *platform == account.platform && id.iter().all(|id| *id == account.id)
            }
            other => *other == Self::Admin,
        }
    }

    /// Whether it is this agent's, or that of a bot whose conversations belong to this agent.
    pub fn has_agent(&self, agent: &AgentId, settings: &Settings) -> bool {
        match self {
            Self::Agent(own) => own == agent,
            _ => {
                (settings.accounts.iter()).any(|it| it.agent == *agent && self.covers(&it.account))
            }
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
        !matches!(self.scope, TokenScope::Read | TokenScope::Admin)
    }

    /// Whether it may see a task or a flow.
    pub(crate) fn reaches(
        &self,
        maker: Option<&TokenName>,
        owner: Option<&SessionKey>,
        route: Option<&Origin>,
    ) -> bool {
        maker == Some(&self.name)
            || match &self.scope {
                TokenScope::Agent(agent) => owner.is_some_and(|owner| owner.agent() == *agent),
                TokenScope::Bot(..) => route
                    .and_then(Origin::account)
                    .is_some_and(|it| self.scope.covers(&it)),
                _ => false,
            }
    }

    fn is_of_its_agent(&self, key: &SessionKey, settings: &Settings) -> bool {
        let is_elsewhere =
            matches!(self.scope, TokenScope::Bot(platform, _) if key.is_not_on(platform));
        self.scope.has_agent(&key.agent(), settings) && !is_elsewhere
    }

    pub(crate) fn check_session(&self, key: &SessionKey, settings: &Settings) -> Result<()> {
        match self.is_of_its_agent(key, settings) {
            true => Ok(()),
            false => Err(self.not_its_session(key)),
        }
    }

    /// The token of one account need not name it each time.
    pub(crate) fn fill_account(&self, route: &mut Origin) {
        if let (TokenScope::Bot(platform, id), None) = (&self.scope, &route.account_id)
            && route.channel.as_deref() == Some(platform.as_str())
        {
            route.account_id.clone_from(id);
        }
    }

    /// Refuses a route that its work may not report by. A chat stands for its threads as well.
    pub(crate) fn check_route(&self, route: &Origin, settings: &Settings) -> Result<()> {
        if matches!(self.scope, TokenScope::Bot(..))
            && let Some(account) = settings.with_account(route.clone()).account()
            && !self.scope.covers(&account)
        {
            return Err(Error::refused(format!(
                "the token {} may not use the account {account}",
                self.name
            )));
        }
        let target = route.target();
        let allowed = &self.targets.0;
        let is_listed =
            |target: &Target| allowed.contains(target) || allowed.contains(&target.chat());
        if allowed.is_empty() || target.as_ref().is_some_and(is_listed) {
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
        self.check_route(route.unwrap_or(&Origin::default()), settings)?;
        let account = route.and_then(|route| route.account_id.clone());
        let of_chat = target.map(|target| settings.session_of(account, &target));
        let is_free = self.scope == TokenScope::Worker && self.targets.0.is_empty();
        let is_foreign = |key: &&SessionKey| {
            Some(*key) != of_chat.as_ref() && !self.is_of_its_agent(key, settings)
        };
        match sessions.into_iter().flatten().find(is_foreign) {
            Some(key) if !is_free => Err(self.not_its_session(key)),
            _ => Ok(()),
        }
    }

    /// The end of a task closes the session that it ran in, and stops what is tracked there. So that must be a
    /// session that is made for one piece of work, and not another's.
    pub(crate) fn check_child_session(
        &self,
        key: &SessionKey,
        is_anothers: bool,
        settings: &Settings,
    ) -> Result<()> {
        let is_for_one_task = matches!(
            key.as_str().split(':').nth(2),
            Some("acp" | "subagent" | "cron" | "shell")
        );
        match self.is_of_its_agent(key, settings) || is_for_one_task && !is_anothers {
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
