//! What the holder of a worker's or an agent's token can see, and where its work may report.

use super::audience::Audience;
use crate::model::{
    AgentId, Error, Flow, Origin, Result, SessionKey, Settings, Target, Task, Token, TokenName,
    TokenScope,
};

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

    pub(crate) fn sees(&self, task: &Task) -> bool {
        self.reaches(task.made_by.as_ref(), task.owner_key.as_ref())
    }

    pub(crate) fn sees_flow(&self, flow: &Flow) -> bool {
        self.reaches(flow.made_by.as_ref(), flow.owner_key.as_ref())
    }

    fn reaches(&self, maker: Option<&TokenName>, owner: Option<&SessionKey>) -> bool {
        maker == Some(&self.name) || owner.is_some_and(|owner| self.is_of_its_agent(owner))
    }

    pub(crate) fn is_of_its_agent(&self, session: &SessionKey) -> bool {
        self.agent() == Some(&session.agent())
    }

    /// Who hears of work that names no chat.
    pub(crate) fn audience(&self) -> Option<Audience> {
        Some(Audience::by_default(Origin::new(
            self.targets.0.first()?,
            None,
        )))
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
