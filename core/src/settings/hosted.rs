//! The settings of an account that a host has declared. The ledger keeps these, and the config has the rest.

use serde::{Deserialize, Serialize};

use super::{AccountSettings, Detail, Settings};
use crate::base::{AgentId, Error, Result};
use crate::channel::Capabilities;
use crate::message::{Mention, Message, Words};
use crate::route::Account;
use crate::schedule::QuietHours;
use crate::text;

const MAX_COMMAND: usize = 64;

/// What a host says of its account. What it leaves out, it cannot do.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Declaration {
    /// It can edit a message, and so show live cards.
    pub edits: bool,
    /// It shows buttons, and passes presses on.
    pub buttons: bool,
    /// It can send a file.
    pub files: bool,
    /// The most UTF-16 units in a message, from 500 up. No message has more than 2,000.
    pub max_text: Option<usize>,
    /// The same for the caption of a file. With it, a notice that fits goes in one message with its one file.
    pub max_caption: Option<usize>,
    /// The agent that its conversations belong to, if not `main`.
    pub agent: Option<AgentId>,
    /// The language of its chats, if not `en`.
    pub language: Option<String>,
    /// What people type to see the board, if not `/tasks`.
    pub command: Option<String>,
    /// When a notice in a group pings the person who asked, if not `never`.
    pub mention: Option<Mention>,
    /// How much its chats are shown, if not `full`.
    pub detail: Option<Detail>,
    /// The hours, like `22:00-07:00`, in which whatever needs no attention is marked as quiet.
    pub quiet: Option<String>,
    /// The zone of those hours, if not the daemon's.
    pub timezone: Option<String>,
}

impl Declaration {
    /// The settings of `account`, or why there can be none.
    pub fn settings_of(&self, account: Account) -> Result<AccountSettings> {
        let budget = self.max_text.unwrap_or(Message::BUDGET);
        if budget < Message::MIN_BUDGET {
            return Err(Error::invalid(format!(
                "maxText must be at least {}; have the host split a message that is too long for it",
                Message::MIN_BUDGET
            )));
        }
        let command = self.command.as_deref().unwrap_or("/tasks");
        if !(1..=MAX_COMMAND).contains(&command.len()) || text::one_line(command) != command {
            return Err(Error::invalid(format!(
                "command must be one line of up to {MAX_COMMAND} bytes, like /tasks"
            )));
        }
        let usual = AccountSettings::new(account);
        Ok(AccountSettings {
            agent: self.agent.clone().unwrap_or_default(),
            detail: self.detail.unwrap_or(usual.detail),
            command: Some(command.into()),
            mention: self.mention.unwrap_or(usual.mention),
            quiet: QuietHours::of(self.quiet.as_deref(), self.timezone.as_deref())?,
            capabilities: Capabilities {
                message_budget: budget.min(Message::BUDGET),
                edits: self.edits,
                buttons: self.buttons,
                host_buttons: self.buttons,
                hears_replies: true,
                files: self.files,
                ..Capabilities::default()
            },
            words: Words::of(self.language.as_deref().unwrap_or("en"))?,
            hosted: Some(self.clone()),
            ..usual
        })
    }
}

/// An account that a host sends for.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct HostedAccount {
    /// The account.
    #[serde(flatten)]
    pub account: Account,
    /// What its host has said of it.
    pub declared: Declaration,
}

impl Settings {
    /// These, and the `hosted` accounts that they lack.
    pub(crate) fn with_hosted(&self, hosted: impl Iterator<Item = HostedAccount>) -> Self {
        let is_new = |new: &HostedAccount| self.accounts.iter().all(|it| it.account != new.account);
        let mut all = self.clone();
        (all.accounts).extend(
            hosted
                .filter(is_new)
                .flat_map(|it| it.declared.settings_of(it.account)),
        );
        all
    }

    /// The accounts that hosts send for.
    pub(crate) fn hosted(&self) -> impl Iterator<Item = &AccountSettings> {
        self.accounts.iter().filter(|it| it.hosted.is_some())
    }
}
