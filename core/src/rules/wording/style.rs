//! For whom a message is worded.

use crate::model::{
    Account, AccountId, AccountSettings, Block, Button, Capabilities, Detail, Message, Phrase,
    Platform, Task, TaskId, Text, Timestamp,
};

/// Every id that we make is this long, and leaves a button's action within its 64 bytes.
const ID_IN_BUTTON: usize = 36;

/// For whom, and when, a message is worded.
#[derive(Clone, Debug)]
pub struct Style {
    account: AccountSettings,
    pub(crate) now: Timestamp,
    names_every_host: bool,
}

impl Style {
    /// For the chats of this account.
    pub fn new(account: AccountSettings, now: Timestamp) -> Self {
        Self {
            account,
            now,
            names_every_host: false,
        }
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

    /// `text`, with taskbell's sentences in the account's words.
    pub fn word(&self, text: &Text) -> String {
        self.account.words.word(text)
    }

    /// What a reader would type to run `action`.
    pub fn how_to(&self, action: &str) -> String {
        self.account.how_to(action)
    }

    /// A message of these blocks, cut to fit the account's platform.
    pub fn message(&self, blocks: impl IntoIterator<Item = Block>) -> Message {
        Message::within(self.account.capabilities.message_budget, blocks)
    }

    /// `message` with one more block at its end.
    pub(crate) fn extended(&self, message: Message, block: Block) -> Message {
        message.extended(self.account.capabilities.message_budget, block)
    }

    /// A command to type, unless nobody would hear it.
    pub(crate) fn hint(&self, lead: Phrase, action: &str) -> Option<Block> {
        self.hears_commands()
            .then(|| Block::command(self.say(lead), self.how_to(action)))
    }

    pub(crate) fn hears_commands(&self) -> bool {
        self.account.command.is_some()
    }

    /// For a job that runs on several machines, whose notices would otherwise look alike.
    pub(crate) fn naming_hosts_if(self, names_every_host: bool) -> Self {
        Self {
            names_every_host,
            ..self
        }
    }

    pub(crate) fn names_host_of(&self, task: &Task) -> bool {
        match &self.account.site.host {
            _ if self.names_every_host => true,
            Some(own) => task.host.as_ref() != Some(own),
            None => task.source_id.is_some(),
        }
    }

    /// The task's job, if the same can be started from this chat.
    pub(crate) fn job_to_run_again<'a>(&self, task: &'a Task) -> Option<&'a str> {
        let site = &self.account.site;
        let job = task
            .source_id
            .as_deref()
            .filter(|job| site.jobs.contains(*job));
        job.filter(|_| task.host == site.host)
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

    /// Without summaries, progress and output, if `brief`.
    #[must_use]
    pub fn brief_if(mut self, brief: bool) -> Self {
        if brief {
            self.account.detail = Detail::Status;
        }
        self
    }

    /// A button, unless nobody would hear it pressed.
    pub(crate) fn button(&self, label: &str, action: String) -> Option<Button> {
        (self.hears_commands() && self.account.capabilities.buttons)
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
        self.button(label, format!("{verb} {}", id_in_button(&task.task_id)))
    }
}

pub(super) fn id_in_button(id: &TaskId) -> &str {
    id.as_str().get(..ID_IN_BUTTON).unwrap_or(id.as_str())
}
