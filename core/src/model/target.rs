//! A conversation. The first platforms have typed variants; any other is an [`Address`].

use serde::{Deserialize, Serialize};

use super::address::Address;
use super::ids::MessageId;
use super::platform::Platform;

/// Telegram's "General" topic, which is the group itself and must not be named in a send.
const GENERAL_TOPIC: i32 = 1;
pub(super) const DIRECT_TOPIC: &str = "direct-topic";

/// A conversation: a chat, and a thread or topic in it. It parses from and prints as the value of `--to`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Target {
    /// A Telegram chat. Build it with [`Target::telegram`].
    #[non_exhaustive]
    Telegram {
        /// Positive for a person, negative for a group or channel.
        chat: i64,
        /// Never the General topic.
        topic: Option<i32>,
        /// In the chat that holds a channel's direct messages, those of one person. There is then no `topic`.
        direct_topic: Option<i64>,
    },
    /// A Discord channel or thread. The id is never zero.
    DiscordChannel(std::num::NonZeroU64),
    /// The DM with a Discord user.
    DiscordUser(std::num::NonZeroU64),
    /// A Slack channel.
    SlackChannel {
        /// Like `C0123ABC`.
        channel: String,
        /// The `ts` of the thread's first message, kept as text because a float would lose digits.
        thread: Option<String>,
    },
    /// The DM with a Slack user.
    SlackUser {
        /// Like `U0123ABC`.
        user: String,
        /// As for a channel.
        thread: Option<String>,
    },
    /// The daemon's own terminal.
    Console,
    /// A conversation on a platform that only its adapter knows.
    Other(Address),
}

impl Target {
    /// A Telegram conversation in its canonical form.
    pub fn telegram(chat: i64, topic: Option<i32>) -> Self {
        Self::Telegram {
            chat,
            topic: topic.filter(|&topic| topic != GENERAL_TOPIC),
            direct_topic: None,
        }
    }

    /// One person's topic among a Telegram channel's direct messages, which the channel's admins read too.
    pub fn telegram_direct_topic(chat: i64, topic: i64) -> Self {
        Self::Telegram {
            chat,
            topic: None,
            direct_topic: Some(topic),
        }
    }

    /// The platform that this conversation is on.
    pub fn platform(&self) -> Platform {
        match self {
            Self::Telegram { .. } => Platform::Telegram,
            Self::DiscordChannel(_) | Self::DiscordUser(_) => Platform::Discord,
            Self::SlackChannel { .. } | Self::SlackUser { .. } => Platform::Slack,
            Self::Console => Platform::Console,
            Self::Other(address) => address.platform(),
        }
    }

    /// Whether one person alone reads this conversation.
    pub fn is_direct(&self) -> bool {
        match self {
            Self::Telegram { chat, .. } => *chat > 0,
            Self::SlackChannel { channel, .. } => channel.starts_with('D'),
            Self::DiscordChannel(_) => false,
            Self::Other(address) => address.is_direct(),
            Self::DiscordUser(_) | Self::SlackUser { .. } | Self::Console => true,
        }
    }

    /// The chat itself, without a thread or topic.
    #[must_use]
    pub fn chat(&self) -> Self {
        let mut chat = self.clone();
        match &mut chat {
            Self::Telegram {
                topic,
                direct_topic,
                ..
            } => (*topic, *direct_topic) = (None, None),
            Self::Other(address) => address.leave_thread(),
            Self::SlackChannel { thread, .. } | Self::SlackUser { thread, .. } => *thread = None,
            Self::DiscordChannel(_) | Self::DiscordUser(_) | Self::Console => {}
        }
        chat
    }

    /// The conversation whose board also shows this one: a thread's chat. A topic has a board of its own.
    pub(crate) fn room(&self) -> Self {
        if self.has_topics() {
            self.clone()
        } else {
            self.chat()
        }
    }

    /// Whether the chat is divided into topics. The chat itself is then one more of them, and not their parent.
    pub(crate) fn has_topics(&self) -> bool {
        matches!(self, Self::Telegram { .. })
    }

    /// The word before [`Self::thread`] in the target's name.
    pub(crate) fn thread_kind(&self) -> &'static str {
        match self {
            Self::Telegram {
                direct_topic: Some(_),
                ..
            } => DIRECT_TOPIC,
            Self::Telegram { .. } => "topic",
            _ => "thread",
        }
    }

    /// The thread or topic within the chat.
    pub(crate) fn thread(&self) -> Option<String> {
        match self {
            Self::Telegram {
                topic,
                direct_topic,
                ..
            } => (topic.map(i64::from).or(*direct_topic)).map(|topic| topic.to_string()),
            Self::Other(address) => address.thread().map(Into::into),
            Self::SlackChannel { thread, .. } | Self::SlackUser { thread, .. } => thread.clone(),
            Self::DiscordChannel(_) | Self::DiscordUser(_) | Self::Console => None,
        }
    }

    /// The thread that a reply to `message` opens, in a chat whose threads are named after their first message.
    pub(crate) fn thread_of_replies_to(&self, message: &MessageId) -> Option<Self> {
        self.in_thread(message.as_str())
            .filter(|thread| thread.room() == *self)
    }

    /// That person's topic, if this can be the chat of a channel's direct messages.
    pub(crate) fn in_direct_topic(&self, id: &str) -> Option<Self> {
        match (self, id.parse().ok()?) {
            (
                &Self::Telegram {
                    chat: chat @ ..0, ..
                },
                topic @ 1..,
            ) => Some(Self::telegram_direct_topic(chat, topic)),
            _ => None,
        }
    }

    /// That thread of this chat, if it is a well-formed thread for the platform.
    pub(crate) fn in_thread(&self, id: &str) -> Option<Self> {
        let ts = || {
            id.split_once('.')
                .filter(|(secs, micros)| digits(secs) && digits(micros))
                .map(|_| id.to_owned())
        };
        Some(match self.clone() {
            Self::Telegram {
                direct_topic: Some(_),
                ..
            } => self.in_direct_topic(id)?,
            Self::Telegram { chat, .. } => {
                Self::telegram(chat, Some(id.parse().ok().filter(|&topic| topic > 0)?))
            }
            Self::DiscordChannel(_) | Self::DiscordUser(_) => {
                Self::DiscordChannel(id.parse().ok()?)
            }
            Self::SlackChannel { channel, .. } => Self::SlackChannel {
                channel,
                thread: Some(ts()?),
            },
            Self::SlackUser { user, .. } => Self::SlackUser {
                user,
                thread: Some(ts()?),
            },
            Self::Other(address) => Self::Other(address.in_thread(id)?),
            Self::Console => return None,
        })
    }
}

fn digits(text: &str) -> bool {
    (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}
