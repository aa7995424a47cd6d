//! The contract between the ledger and a chat platform.

use std::time::Duration;

use async_trait::async_trait;
use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

use crate::base::{MessageId, Result, Timestamp, UserId, named};
use crate::message::{LocalFile, Message, Words};
use crate::route::{Account, SessionKey, Syntax, Target};
use crate::text;

/// Sends for one bot account. It translates, classifies errors and keeps no state of the ledger's.
///
/// A call makes one attempt, within a timeout of its own: waiting and retrying belong to the outbox.
#[async_trait]
pub trait Channel: Send + Sync {
    /// The account that this channel sends as.
    fn account(&self) -> &Account;

    /// Posts a new message. `nonce` has at most 25 characters and is the same on every attempt at this message.
    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError>;

    /// Replaces a message's text and buttons. An edit that changes nothing is a success.
    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError>;

    /// Posts a file, as an image if it is one. It reads the bytes as it sends them, and may take up to two minutes.
    ///
    /// `caption` is one short, quiet line, or else a whole notice for which [`Channel::fits_caption`] holds.
    /// After [`SendError::Permanent`] the chat is told in words that the file was refused.
    async fn send_file(
        &self,
        _to: &Target,
        _file: &LocalFile,
        _caption: &Message,
        _nonce: &str,
    ) -> Result<Sent, SendError> {
        Err(SendError::Permanent("this chat takes no files".into()))
    }

    /// Whether [`Channel::send_file`] can show all of `message` with a file, in one message: its formatting, buttons,
    /// mention, reply and sound, under an id that [`Channel::edit`] takes. The mention counts, so ask once it is addressed.
    fn fits_caption(&self, _message: &Message) -> bool {
        false
    }

    /// For how long the platform drops a second message with the same nonce.
    fn nonce_window(&self) -> Duration {
        Duration::ZERO
    }

    /// What the platform can do, and how fast.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Which addresses the platform has, unless it is Telegram, Discord or Slack.
    fn syntax(&self) -> Option<Syntax> {
        None
    }
}

/// The platform's confirmation of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// Finds the message again, for [`Channel::edit`].
    pub message_id: MessageId,
    /// Another name that the platform revealed for the target's chat: the channel id behind a user's DM.
    pub alias: Option<Target>,
}

impl Sent {
    /// Confirms a message.
    pub fn new(message_id: MessageId) -> Self {
        Self {
            message_id,
            alias: None,
        }
    }

    /// Sets [`Sent::alias`].
    #[must_use]
    pub fn with_alias(self, alias: Target) -> Self {
        Self {
            alias: Some(alias),
            ..self
        }
    }
}

/// Why a message was not confirmed. The text is stored and shown, so it holds no token and names any remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The platform asks for a pause in this chat. It costs no attempt.
    #[error("the platform asked for a wait of {0:?}")]
    Wait(Duration),
    /// The platform asks for a pause in every chat of this account.
    #[error("the platform asked the whole account for a wait of {0:?}")]
    WaitEverywhere(Duration),
    /// The chat has a new id, given here without a thread.
    #[error("the chat moved to {0}")]
    Moved(Target),
    /// The message was not posted, and may be later.
    #[error("{0}")]
    Transient(String),
    /// The message may or may not have been posted.
    #[error("{0}")]
    Uncertain(String),
    /// This message will never be taken in this chat.
    #[error("{0}")]
    Permanent(String),
    /// The platform refuses the account's token.
    #[error("{0}")]
    BadCredentials(String),
}

/// What someone asked of the bot.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// `/tasks`, with the text after it. `/status` is `Tasks("status")`.
    Tasks(String),
    /// A press of the button with this action.
    Button(String),
    /// Any other message. It tells where the session was last heard from.
    Text(String),
    /// Text in reply to one of the bot's messages: a reply, or what was typed after a press of a
    /// [`Button::REPLY`](crate::message::Button::REPLY).
    Reply {
        /// The message, as [`Sent::message_id`] named it.
        to: MessageId,
        /// What was written.
        text: String,
    },
}

/// What someone may do in a conversation. The API calls it their role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Role))]
pub enum Permission {
    /// Nothing.
    #[serde(rename = "none")]
    Denied,
    /// A member sees, cancels and answers their own tasks. Of work that nobody asked for they see the title and
    /// status, and of the rest only counts.
    #[serde(rename = "member")]
    Look,
    /// A moderator sees and acts on every task, and may start work.
    #[serde(rename = "moderator")]
    Act,
}

/// A request, with who made it and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inbound {
    /// The bot account that received it.
    pub account: Account,
    /// The chat and thread. A DM is named by its user.
    pub conversation: Target,
    /// Another name for that chat, without a thread: a DM's channel id, or a supergroup's former group.
    pub alias: Option<Target>,
    /// Who asked.
    pub user: UserId,
    /// What they are called, if the platform says. It is their own choice, and proves nothing.
    pub user_name: Option<String>,
    /// What they may do there, if whoever passes the request on has decided that.
    pub role: Option<Permission>,
    /// The conversation's session, if whoever passes the request on keys its sessions in its own way.
    pub session: Option<SessionKey>,
    /// The platform's id for the event: unique for the account, and the same when the event is delivered again.
    pub event_id: String,
    /// The message that asked, if there is one that a result can be a reply to.
    pub message_id: Option<MessageId>,
    /// The message whose button was pressed, by the id that [`Sent`] would have, unless only its presser sees it.
    pub pressed: Option<MessageId>,
    /// When it was sent, if the platform says.
    pub sent_at: Option<Timestamp>,
    /// What was asked.
    pub request: Request,
    /// Whether the asker expects an answer even when its effect shows in the chat, as with a slash command.
    pub needs_answer: bool,
    /// Whether it comes from a page of the user's own, which shows their tasks from every conversation.
    pub is_home: bool,
}

impl Inbound {
    /// A request that needs an answer, with no alias and no time.
    pub fn new(
        account: Account,
        conversation: Target,
        user: UserId,
        event_id: String,
        request: Request,
    ) -> Self {
        Self {
            account,
            conversation,
            alias: None,
            user,
            user_name: None,
            role: None,
            session: None,
            event_id,
            message_id: None,
            pressed: None,
            sent_at: None,
            request,
            needs_answer: true,
            is_home: false,
        }
    }

    /// What to call the sender in a message: their name, else their id.
    pub fn who(&self) -> String {
        let name = self
            .user_name
            .as_deref()
            .map(|name| text::excerpt(name, 64));
        name.filter(|name| !name.is_empty())
            .unwrap_or_else(|| self.user.to_string())
    }
}

/// The answer to an [`Inbound`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// A new message in the conversation, or for the asker alone if it [is private](Message::is_private).
    Post(Message),
    /// Replaces the message whose button was pressed. A private message must not replace one that others can see.
    Replace(Message),
    /// One short line with none of a task's output, for the asker alone where the platform can do that.
    Private(String),
    /// Nothing to say. Where a command must be answered, the adapter privately says that it is not available.
    Silence,
}

/// Answers what people ask in chat. It may take seconds, so an adapter acknowledges first.
#[async_trait]
pub trait CommandHandler: Send + Sync {
    /// Checks access and answers.
    async fn handle(&self, inbound: Inbound) -> Reply;

    /// Whether `press` is of a button that it made. A bot that has buttons of its own asks this where none is marked.
    async fn owns_button(&self, _press: &Inbound) -> bool {
        true
    }

    /// The words for what an adapter of `account` says by itself, such as its menu of commands.
    fn words(&self, _account: &Account) -> Words {
        Words::default()
    }

    /// Whether the bot should join a chat that the sender of `invitation` has invited it to.
    async fn welcomes(&self, _invitation: &Inbound) -> bool {
        false
    }

    /// What [`CommandHandler::keep_position`] was last given for `account`.
    async fn position(&self, _account: &Account) -> Result<Option<String>> {
        Ok(None)
    }

    /// Stores how far an adapter has answered its platform's events, where the platform does not remember that.
    async fn keep_position(&self, _account: &Account, _position: String) -> Result<()> {
        Ok(())
    }
}

/// How an account's link to its platform is doing.
#[apply(named)]
pub enum AccountState {
    /// Starting up.
    Connecting,
    /// Working.
    Connected,
    /// Failing for now, and being retried.
    Degraded,
    /// The platform refuses the token.
    BadCredentials,
}

/// An account's state, with the reason when it is not well.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Health {
    /// The state.
    pub state: AccountState,
    /// What is wrong and what to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Health {
    /// A state that needs no reason.
    pub fn new(state: AccountState) -> Self {
        Self {
            state,
            reason: None,
        }
    }

    /// A state and its reason.
    pub fn because(state: AccountState, reason: impl Into<String>) -> Self {
        Self {
            state,
            reason: Some(reason.into()),
        }
    }
}

/// `burst` messages at once, and then one each `interval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub(crate) interval: Duration,
    pub(crate) burst: u32,
}

impl Pace {
    /// No limit.
    pub const UNLIMITED: Self = Self::new(1, Duration::ZERO);

    /// `burst` messages at once, and then one each `interval`.
    pub const fn new(burst: u32, interval: Duration) -> Self {
        Self { interval, burst }
    }
}

/// A platform's limits, as its adapter states them. The default is slow enough for any platform that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// For each DM.
    pub direct_pace: Pace,
    /// For each other chat, with all its threads.
    pub group_pace: Pace,
    /// For all of an account's chats together.
    pub account_pace: Pace,
    /// The most that a message may weigh, from 500 up to [`Message::BUDGET`].
    pub message_budget: usize,
    /// Whether a message can be edited. If not, there are no live cards.
    pub edits: bool,
    /// Whether edits and files are limited apart from posts, so that a wait which one is asked for holds no notice back.
    pub limits_edits_apart: bool,
    /// Whether a message can have buttons.
    pub buttons: bool,
    /// Whether those can be a [host's](crate::message::Button::host), and so links too. If not, links come as text.
    pub host_buttons: bool,
    /// Whether the bot hears a reply to one of its messages. If not, text is asked for with a button.
    pub hears_replies: bool,
    /// Whether [`Channel::send_file`] works.
    pub files: bool,
    /// The name that a slash command's words must be given, as in `/tasks args:status`, to survive being pasted.
    pub command_field: Option<&'static str>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            direct_pace: Pace::new(3, Duration::from_secs(1)),
            group_pace: Pace::new(3, Duration::from_millis(3500)),
            account_pace: Pace::new(5, Duration::from_millis(40)),
            message_budget: Message::BUDGET,
            edits: true,
            limits_edits_apart: false,
            buttons: true,
            host_buttons: false,
            hears_replies: false,
            files: false,
            command_field: None,
        }
    }
}

/// An account's health.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AccountStatus {
    /// The account.
    #[serde(flatten)]
    pub account: Account,
    /// Its state.
    #[serde(flatten)]
    pub health: Health,
    /// When it entered that state.
    pub since: Timestamp,
}
