//! For whom a message is worded.

use crate::model::{
    Account, AccountId, AccountSettings, Block, Button, Capabilities, Detail, Message, Phrase,
    Platform, Task, Timestamp,
};

/// Every id that we make is this long, and leaves a button's action within its 64 bytes.
const ID_IN_BUTTON: usize = 36;

/// For whom, and when, a message is worded.
#[derive(Clone, Debug)]
pub struct Style {
    account: AccountSettings,
    pub(crate) now: Timestamp,
}

impl Style {
    /// For the chats of this account.
    pub fn new(account: AccountSettings, now: Timestamp) -> Self {
        Self { account, now }
    }

    /// For a program or a terminal: full detail, and no buttons.
    pub fn unrestricted(now: Timestamp) -> Self {
        Self::new(
            AccountSettings::new(Account::new(Platform::Console, AccountId::default())),
            now,
        )
    }

    /// Whether summaries, progress and output may be shown.
    pub fn is_detailed(&self) -> bool {
        self.account.detail == Detail::Full
    }

    /// The phrase in the account's words.
    #[doc(hidden)]
    pub fn say(&self, phrase: Phrase) -> String {
        self.account.words.say(phrase)
    }

    /// Text that may hold stored sentences, in the account's words.
    #[doc(hidden)]
    pub fn restate(&self, text: &str) -> String {
        self.account.words.restate(text)
    }

    /// What a reader would type to run `action`.
    pub fn how_to(&self, action: &str) -> String {
        self.account.how_to(action)
    }

    /// A message of these blocks, cut to fit the account's platform.
    pub fn message(&self, blocks: impl IntoIterator<Item = Block>) -> Message {
        Message::within(self.account.capabilities.message_budget, blocks)
    }

    /// What the blocks of one message may weigh together.
    pub(crate) fn room(&self) -> usize {
        Message::room_in(self.account.capabilities.message_budget)
    }

    /// All of `block`, in as many messages as it takes.
    pub(crate) fn split(&self, block: &Block) -> Vec<Message> {
        block
            .pieces(self.room() - Message::MARKUP_PER_BLOCK)
            .into_iter()
            .map(|piece| self.message([piece]))
            .filter(|part| !part.blocks().is_empty())
            .collect()
    }

    pub(crate) fn brief_if(mut self, brief: bool) -> Self {
        if brief {
            self.account.detail = Detail::Status;
        }
        self
    }

    /// A button, unless nobody would hear it pressed.
    pub(crate) fn button(&self, label: &str, action: String) -> Option<Button> {
        (self.account.command.is_some() && self.account.capabilities.buttons)
            .then(|| Button::new(label, action))
    }

    /// A button that asks for text, unless a plain reply would be heard.
    pub(crate) fn reply_button(&self, label: &str) -> Option<Button> {
        let button = self.button(label, Button::REPLY.into());
        button.filter(|_| !self.capabilities().hears_replies)
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.account.capabilities
    }

    pub(crate) fn task_button(&self, label: &str, verb: &str, task: &Task) -> Option<Button> {
        let id = task.task_id.as_str();
        self.button(
            label,
            format!("{verb} {}", id.get(..ID_IN_BUTTON).unwrap_or(id)),
        )
    }
}
