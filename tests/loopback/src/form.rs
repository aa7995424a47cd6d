//! The modals that a bot opens, on Discord and Slack.

use serde_json::Value;

use crate::act::Deed;
use crate::{Act, Chat, User};

/// A modal with one text input, as the person who pressed a button sees it.
#[derive(Clone, Debug)]
pub struct Form {
    /// Its title.
    pub title: String,
    pub(crate) chat: Chat,
    pub(crate) user: User,
    pub(crate) bot: usize,
    /// The message whose button opened it.
    pub(crate) message: String,
    /// Discord's response data, or Slack's view.
    pub(crate) raw: Value,
}

impl Form {
    /// Types `text` into it, and submits it.
    pub fn submit(&self, text: &str) -> Act {
        let deed = Deed::Submit {
            message: self.message.clone(),
            form: self.raw.clone(),
            text: text.into(),
        };
        Act {
            bot: self.bot,
            ..Act::new(&self.chat, deed).by(&self.user)
        }
    }
}
