//! A session's modes, which decide what the agent does without asking.

use agent_client_protocol::Agent;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    SessionConfigId, SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory,
    SessionConfigSelectOptions, SessionId, SessionModeState, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use taskbell_core::phrase;

use super::Fault;
use crate::config::Permissions;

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
