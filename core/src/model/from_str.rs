//! The types that programs can parse.

use std::str::FromStr;

use super::channel::AccountState;
use super::delivery::{Kind, State};
use super::error::{Error, Result};
use super::event::EventKind;
use super::finding::{Code, Severity, Subject};
use super::flow::{FlowStatus, SyncMode};
use super::flow_request::FlowAction;
use super::ids::{AccountId, AgentId, EventId, FlowId, QuestionId, TaskId, TokenName};
use super::import::Part;
use super::job::JobState;
use super::origin::Origin;
use super::parse::Parse;
use super::platform::Platform;
use super::query::{Cursor, StatusFilter};
use super::question::{QuestionStatus, Withdrawal, Withheld};
use super::requester::Mention;
use super::session_key::{ChatKind, DmScope, SessionKey};
use super::settings::Detail;
use super::states::{
    DeliveryStatus, Ending, NotifyPolicy, Outcome, RuntimeKind, ScopeKind, Status, Via,
};
use super::status::DaemonFault;
use super::sweep::Mode;
use super::target::Target;
use super::token::TokenScope;

macro_rules! parsed {
    ($($name:ty),+ $(,)?) => {$(
        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                Ok(Self::parse(text)?)
            }
        }
    )+};
}

parsed!(TaskId, FlowId, EventId, AccountId, AgentId);
parsed!(TokenName, TokenScope);
parsed!(
    Platform, Target, Origin, SessionKey, DmScope, ChatKind, Detail, Mention
);
parsed!(
    RuntimeKind,
    Status,
    Ending,
    Outcome,
    NotifyPolicy,
    DeliveryStatus,
    ScopeKind,
    Via,
    StatusFilter,
    Cursor
);
parsed!(SyncMode, FlowStatus, FlowAction);
parsed!(Kind, State, EventKind, AccountState, DaemonFault);
parsed!(QuestionId, QuestionStatus, Withdrawal, Withheld);
parsed!(JobState, Severity, Subject, Code, Mode, Part);

impl TryFrom<String> for Target {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
