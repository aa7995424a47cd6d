//! The bots, people and conversations of a test. Their ids follow from their numbers.

use crate::http::Dialect;
use crate::{discord, matrix, slack, telegram};

/// How many bots each server knows.
pub(crate) const BOTS: usize = 4;

/// Which platform a server plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// The Bot API, with long polling.
    Telegram,
    /// The REST API and the gateway.
    Discord,
    /// The Web API and Socket Mode.
    Slack,
    /// The client API, with `/sync`.
    Matrix,
}

impl Platform {
    /// Every platform.
    pub const ALL: [Self; 4] = [Self::Telegram, Self::Discord, Self::Slack, Self::Matrix];

    /// Whether bots receive over a socket, and not by polling. Those platforms also have forms, and private replies.
    pub fn has_sockets(self) -> bool {
        matches!(self, Self::Discord | Self::Slack)
    }

    /// Whether it drops a message that is sent again with the same nonce.
    pub fn drops_repeats(self) -> bool {
        matches!(self, Self::Discord | Self::Matrix)
    }

    /// Its name in targets and in the config.
    pub fn name(self) -> &'static str {
        match self {
            Self::Telegram => "telegram",
            Self::Discord => "discord",
            Self::Slack => "slack",
            Self::Matrix => "matrix",
        }
    }

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Telegram => &telegram::Telegram,
            Self::Discord => &discord::Discord,
            Self::Slack => &slack::Slack,
            Self::Matrix => &matrix::Matrix,
        }
    }
}

/// A bot account.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bot {
    /// Its number on the server, from 0.
    pub number: usize,
    /// Its user name.
    pub name: String,
    /// Its bot token.
    pub token: String,
    /// Slack's app-level token. The other platforms have none.
    pub app_token: Option<String>,
    pub(crate) id: u64,
}

impl Bot {
    pub(crate) fn new(platform: Platform, number: usize) -> Self {
        let id = 9_000_000_000 + number as u64;
        let token = match platform {
            Platform::Telegram => format!("{id}:loopback-secret-{number}"),
            Platform::Discord => format!("discord.loopback-secret-{number}"),
            Platform::Slack => format!("xoxb-loopback-secret-{number}"),
            Platform::Matrix => format!("syt_loopback-secret-{number}"),
        };
        let app_token =
            (platform == Platform::Slack).then(|| format!("xapp-loopback-secret-{number}"));
        Self {
            number,
            name: format!("bell{number}_bot"),
            token,
            app_token,
            id,
        }
    }
}

/// A person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    /// The id that goes in `allow`.
    pub id: String,
}

impl User {
    /// The first person owns every group, and the others are its plain members.
    pub(crate) fn is_admin(&self, platform: Platform) -> bool {
        *self == Self::new(platform, 0)
    }

    pub(crate) fn new(platform: Platform, number: u64) -> Self {
        let id = 700_100_200 + number;
        Self {
            id: match platform {
                Platform::Slack => format!("U{id}"),
                Platform::Matrix => matrix::user_id(id),
                _ => id.to_string(),
            },
        }
    }
}

/// A conversation: a DM, a group or channel, or a thread or topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chat {
    pub(crate) platform: Platform,
    /// The platform's id for the chat or channel.
    pub(crate) id: String,
    pub(crate) thread: Option<String>,
    /// The person, in a DM.
    pub(crate) user: Option<User>,
}

impl Chat {
    pub(crate) fn dm(platform: Platform, user: &User) -> Self {
        let id = match platform {
            Platform::Telegram => user.id.clone(),
            Platform::Discord => format!("4{}", user.id),
            Platform::Slack => user.id.replacen('U', "D", 1),
            Platform::Matrix => user.id.replacen('@', "!dm", 1),
        };
        Self {
            platform,
            id,
            thread: None,
            user: Some(user.clone()),
        }
    }

    pub(crate) fn group(platform: Platform, id: impl ToString) -> Self {
        Self {
            platform,
            id: id.to_string(),
            thread: None,
            user: None,
        }
    }

    pub(crate) fn in_thread(&self, thread: Option<String>) -> Self {
        Self {
            thread,
            ..self.clone()
        }
    }

    pub(crate) fn parse(platform: Platform, target: &str) -> Self {
        let dm = |id: &str| Self::dm(platform, &User { id: id.into() });
        if platform == Platform::Matrix {
            let (chat, thread) = target.split_once(":thread:").unzip();
            let chat = match chat.unwrap_or(target).splitn(3, ':').collect::<Vec<_>>()[..] {
                ["matrix", "user", id] => dm(id),
                ["matrix", "room", id] => Self::group(platform, id),
                _ => panic!("{target} is not a Matrix target"),
            };
            return chat.in_thread(thread.map(Into::into));
        }
        let parts: Vec<&str> = target.split(':').collect();
        let (chat, thread) = match parts.as_slice() {
            [chat @ .., "topic" | "direct-topic" | "thread", thread] => {
                (chat, Some(thread.to_string()))
            }
            chat => (chat, None),
        };
        let chat = match chat {
            [name, ..] if *name != platform.name() => {
                panic!("{target} is not on {}", platform.name())
            }
            [_, "user", id] => dm(id),
            ["telegram", id] if !id.starts_with('-') => dm(id),
            ["telegram", id] | [_, "channel", id] => Self::group(platform, id),
            _ => panic!("{target} is not a target in its canonical form"),
        };
        chat.in_thread(thread)
    }

    /// The value of `--to`, in its canonical form.
    pub fn target(&self) -> String {
        let name = self.platform.name();
        let (chat, kind) = match (self.platform, &self.user) {
            (Platform::Telegram, _) if telegram::is_monoforum(self) => {
                (format!("{name}:{}", self.id), "direct-topic")
            }
            (Platform::Telegram, _) => (format!("{name}:{}", self.id), "topic"),
            (_, Some(user)) => (format!("{name}:user:{}", user.id), "thread"),
            (Platform::Matrix, None) => (format!("{name}:room:{}", self.id), "thread"),
            (_, None) => (format!("{name}:channel:{}", self.id), "thread"),
        };
        match &self.thread {
            Some(thread) => format!("{chat}:{kind}:{thread}"),
            None => chat,
        }
    }

    /// The other target of a DM on Discord or Slack: by its channel's id.
    pub fn alias(&self) -> Option<String> {
        let has_alias = self.user.is_some() && self.platform.has_sockets();
        has_alias.then(|| Self::group(self.platform, &self.id).target())
    }
}
