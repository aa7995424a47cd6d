//! Opening a session: the greeting, signing in, loading an earlier one, and the modes that decide what the agent does
//! without asking.

use std::path::Path;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AuthMethod, AuthenticateRequest, ElicitationCapabilities, ElicitationFormCapabilities,
    Implementation, InitializeRequest, LoadSessionRequest, NewSessionRequest, SessionConfigId,
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory,
    SessionConfigSelectOptions, SessionId, SessionModeState, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use agent_client_protocol::{Agent, Error};
use taskbell_core::phrase;
use tokio::time::timeout;

use super::{Fault, background};
use crate::config::Permissions;

/// A way of signing in that takes longer is waiting for a person, and none is at the machine.
const SIGN_IN_PATIENCE: Duration = Duration::from_secs(30);

pub struct Session {
    pub id: SessionId,
    pub modes: Modes,
    pub is_loaded: bool,
}

/// The session that is wanted.
pub struct Opening<'a> {
    pub cwd: &'a Path,
    /// The id of one to load in place of a new one, if the agent can.
    pub earlier: Option<String>,
    pub auth_method: Option<&'a str>,
    /// Whether the agent is told that someone would fill in its forms. Agents ask no questions otherwise.
    pub takes_questions: bool,
}

fn no_session(error: Error) -> Fault {
    Fault::of(&error, Fault::NoSession)
}

impl Opening<'_> {
    /// Signs in only if the agent demands it, since that may replace a sign-in that it has.
    pub async fn open(&self, agent: &ConnectionTo<Agent>) -> Result<Session, Fault> {
        let us = Implementation::new("taskbell", env!("CARGO_PKG_VERSION"));
        let mut hello = InitializeRequest::new(ProtocolVersion::V1).client_info(us);
        let forms = || ElicitationCapabilities::new().form(ElicitationFormCapabilities::new());
        hello.client_capabilities.elicitation = self.takes_questions.then(forms);
        let greeting = agent
            .send_request(hello)
            .block_task()
            .await
            .map_err(no_session)?;
        let can_load = greeting.agent_capabilities.load_session;
        let opened = self.load_or_create(agent, can_load).await;
        match (&opened, self.method_among(&greeting.auth_methods)) {
            (Err(Fault::NotSignedIn(_)), Some(method)) => {
                sign_in(agent, method).await?;
                self.load_or_create(agent, can_load).await
            }
            _ => opened,
        }
    }

    async fn load_or_create(
        &self,
        agent: &ConnectionTo<Agent>,
        can_load: bool,
    ) -> Result<Session, Fault> {
        if let Some(id) = self.earlier.clone().filter(|_| can_load) {
            let request =
                LoadSessionRequest::new(id.clone(), self.cwd).meta(background::subscription());
            match agent
                .send_request(request)
                .block_task()
                .await
                .map_err(no_session)
            {
                Ok(loaded) => {
                    let modes = Modes::new(loaded.modes, loaded.config_options);
                    return Ok(Session {
                        id: id.into(),
                        modes,
                        is_loaded: true,
                    });
                }
                Err(Fault::NoSession(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        let request = NewSessionRequest::new(self.cwd).meta(background::subscription());
        let created = agent
            .send_request(request)
            .block_task()
            .await
            .map_err(no_session)?;
        Ok(Session {
            id: created.session_id,
            modes: Modes::new(created.modes, created.config_options),
            is_loaded: false,
        })
    }

    /// Unless the config names one, a method that needs no terminal, and best one that takes a key.
    fn method_among(&self, methods: &[AuthMethod]) -> Option<String> {
        let mut ids = methods.iter().filter_map(|method| match method {
            AuthMethod::Agent(method) => Some(method.id.to_string()),
            _ => None,
        });
        let by_key = ids.clone().find(|id| id.contains("key"));
        self.auth_method
            .map(str::to_owned)
            .or(by_key)
            .or_else(|| ids.next())
    }
}

async fn sign_in(agent: &ConnectionTo<Agent>, method: String) -> Result<(), Fault> {
    let unfinished = Fault::NotSignedIn(Some(
        phrase!(
            "stored-part-sign-in-unfinished",
            method = method.to_string()
        )
        .into(),
    ));
    let request = agent.send_request(AuthenticateRequest::new(method));
    let answer = timeout(SIGN_IN_PATIENCE, request.block_task())
        .await
        .map_err(|_| unfinished)?;
    answer
        .map(drop)
        .map_err(|error| Fault::of(&error, |why| Fault::NotSignedIn(Some(why))))
}

/// The protocol does not say what a mode allows, so these are the ids that agents give to one that asks before every
/// change. The strictest come first.
const ASKING: [&str; 5] = ["read-only", "ask", "manual", "approve", "default"];

/// The `mode` by which the config accepts an agent that has none, and so cannot be made to ask.
const NONE: &str = "none";

/// The modes that a session offers.
#[derive(Default)]
pub struct Modes {
    ids: Vec<String>,
    /// The config option that selects them, if the agent offers them only in that form.
    option: Option<SessionConfigId>,
}

impl Modes {
    pub(super) fn new(
        state: Option<SessionModeState>,
        options: Option<Vec<SessionConfigOption>>,
    ) -> Self {
        let of_state = |state: SessionModeState| Self {
            ids: state
                .available_modes
                .iter()
                .map(|mode| mode.id.to_string())
                .collect(),
            option: None,
        };
        state
            .map(of_state)
            .or_else(|| options?.into_iter().find_map(Self::of_option))
            .unwrap_or_default()
    }

    fn of_option(option: SessionConfigOption) -> Option<Self> {
        let (Some(SessionConfigOptionCategory::Mode), SessionConfigKind::Select(select)) =
            (option.category, option.kind)
        else {
            return None;
        };
        let choices = match select.options {
            SessionConfigSelectOptions::Ungrouped(choices) => choices,
            SessionConfigSelectOptions::Grouped(groups) => {
                groups.into_iter().flat_map(|group| group.options).collect()
            }
            _ => return None,
        };
        Some(Self {
            ids: choices
                .iter()
                .map(|choice| choice.value.to_string())
                .collect(),
            option: Some(option.id),
        })
    }

    /// The mode to work in: the `configured` one, or else one that asks, since a refusal is worth nothing in a mode
    /// that does not. With `None`, the agent is left as it is.
    pub fn choose(
        &self,
        configured: Option<&str>,
        permissions: Permissions,
    ) -> Result<Option<&str>, Fault> {
        let offered = |wanted: &str| self.ids.iter().map(String::as_str).find(|&id| id == wanted);
        match configured {
            Some(NONE) if self.ids.is_empty() => Ok(None),
            Some(wanted) => offered(wanted).map(Some).ok_or_else(|| Fault::UnknownMode {
                wanted: wanted.into(),
                offered: if self.ids.is_empty() {
                    phrase!("stored-agent-no-modes").into()
                } else {
                    phrase!("stored-agent-modes", modes = self.ids.join(", ")).into()
                },
            }),
            None if permissions == Permissions::Grant => Ok(None),
            None if self.ids.is_empty() => Err(Fault::NoModes),
            None => (ASKING.into_iter().find_map(offered).map(Some))
                .ok_or_else(|| Fault::NeverAsks(self.ids.join(", "))),
        }
    }

    pub(super) async fn enter(
        &self,
        agent: &ConnectionTo<Agent>,
        session: &SessionId,
        mode: &str,
    ) -> Result<(), Fault> {
        let entered = match &self.option {
            Some(option) => {
                let request =
                    SetSessionConfigOptionRequest::new(session.clone(), option.clone(), mode);
                agent.send_request(request).block_task().await.map(drop)
            }
            None => {
                let request = SetSessionModeRequest::new(session.clone(), mode.to_owned());
                agent.send_request(request).block_task().await.map(drop)
            }
        };
        entered.map_err(|error| {
            Fault::of(&error, |why| Fault::ModeRefused {
                mode: mode.into(),
                why,
            })
        })
    }
}
