use std::fmt;
use std::str::FromStr;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

use crate::macros::named_enum;
use crate::text::quoted;
use crate::{AccountId, Error, Result};

/// Telegram's "General" topic, which is the group itself and must not be named in a send.
const GENERAL_TOPIC: i32 = 1;

named_enum! {
    /// A place where people chat.
    pub enum Platform as "platform" {
        /// Telegram.
        Telegram = "telegram",
        /// Discord.
        Discord = "discord",
        /// Slack.
        Slack = "slack",
        /// The daemon's own terminal.
        Console = "console",
    }
}

impl Platform {
    fn target_forms(self) -> &'static str {
        match self {
            Self::Telegram => "telegram:<chat id>[:topic:<n>]",
            Self::Discord => "discord:channel:<id> or discord:user:<id>",
            Self::Slack => "slack:channel:<id>[:thread:<ts>] or slack:user:<id>",
            Self::Console => "console",
        }
    }
}

/// One bot on one platform.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Account {
    /// The platform.
    #[serde(rename = "channel")]
    pub platform: Platform,
    /// The account's name in the config.
    #[serde(rename = "accountId")]
    pub id: AccountId,
}

impl Account {
    /// The account `id` on `platform`.
    pub fn new(platform: Platform, id: AccountId) -> Self {
        Self { platform, id }
    }
}

/// As in the config: `telegram.default`.
impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.platform, self.id)
    }
}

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
}

impl Target {
    /// A Telegram conversation in its canonical form.
    pub fn telegram(chat: i64, topic: Option<i32>) -> Self {
        Self::Telegram {
            chat,
            topic: topic.filter(|&topic| topic != GENERAL_TOPIC),
        }
    }

    /// The platform that this conversation is on.
    pub fn platform(&self) -> Platform {
        match self {
            Self::Telegram { .. } => Platform::Telegram,
            Self::DiscordChannel(_) | Self::DiscordUser(_) => Platform::Discord,
            Self::SlackChannel { .. } | Self::SlackUser { .. } => Platform::Slack,
            Self::Console => Platform::Console,
        }
    }

    /// Whether one person alone reads this conversation.
    pub fn is_direct(&self) -> bool {
        match self {
            Self::Telegram { chat, .. } => *chat > 0,
            Self::SlackChannel { channel, .. } => channel.starts_with('D'),
            Self::DiscordChannel(_) => false,
            Self::DiscordUser(_) | Self::SlackUser { .. } | Self::Console => true,
        }
    }

    /// The chat itself, without a thread or topic.
    #[must_use]
    pub fn chat(&self) -> Self {
        let mut chat = self.clone();
        match &mut chat {
            Self::Telegram { topic, .. } => *topic = None,
            Self::SlackChannel { thread, .. } | Self::SlackUser { thread, .. } => *thread = None,
            Self::DiscordChannel(_) | Self::DiscordUser(_) | Self::Console => {}
        }
        chat
    }

    /// The conversation whose board also shows this one: a Slack thread's channel, otherwise itself.
    pub(crate) fn room(&self) -> Self {
        if self.platform() == Platform::Slack {
            self.chat()
        } else {
            self.clone()
        }
    }

    /// The thread or topic within the chat.
    pub(crate) fn thread(&self) -> Option<String> {
        match self {
            Self::Telegram { topic, .. } => topic.map(|topic| topic.to_string()),
            Self::SlackChannel { thread, .. } | Self::SlackUser { thread, .. } => thread.clone(),
            Self::DiscordChannel(_) | Self::DiscordUser(_) | Self::Console => None,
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
            Self::Console => return None,
        })
    }

    /// Parses an origin's `to`, with or without its platform prefix.
    pub(crate) fn on(platform: Platform, to: &str) -> Result<Self> {
        let parts: Vec<&str> = to.trim().split(':').collect();
        let is_prefix = |part: &str| {
            part.eq_ignore_ascii_case(platform.as_str())
                || platform == Platform::Telegram && part.eq_ignore_ascii_case("tg")
        };
        let parts = if parts.first().is_some_and(|first| is_prefix(first)) {
            &parts[1..]
        } else {
            &parts[..]
        };
        Self::from_parts(platform, parts).ok_or_else(|| {
            Error::Invalid(format!(
                "{} is not a target; write {}",
                quoted(to),
                platform.target_forms()
            ))
        })
    }

    fn from_parts(platform: Platform, parts: &[&str]) -> Option<Self> {
        use Platform::{Console, Discord, Slack, Telegram};
        let slack_id = |id: &str| {
            let well_formed =
                (2..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
            well_formed.then(|| id.to_ascii_uppercase())
        };
        match (platform, parts) {
            (Telegram, [chat @ .., "topic", id]) | (Slack, [chat @ .., "thread", id])
                if chat.len() <= 2 =>
            {
                Self::from_parts(platform, chat)?.in_thread(id)
            }
            (Telegram, [id] | ["group", id]) => id
                .parse()
                .ok()
                .filter(|&id| id != 0)
                .map(|id| Self::telegram(id, None)),
            (Discord, [id] | ["channel", id]) => id.parse().ok().map(Self::DiscordChannel),
            (Discord, ["user", id]) => id.parse().ok().map(Self::DiscordUser),
            (Slack, ["channel" | "user"]) => None,
            (Slack, [id] | ["channel", id]) => Some(Self::SlackChannel {
                channel: slack_id(id)?,
                thread: None,
            }),
            (Slack, ["user", id]) => Some(Self::SlackUser {
                user: slack_id(id)?,
                thread: None,
            }),
            (Console, []) => Some(Self::Console),
            _ => None,
        }
    }
}

fn digits(text: &str) -> bool {
    (1..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let prefix = text
            .trim()
            .split(':')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let platform = if prefix == "tg" {
            Ok(Platform::Telegram)
        } else {
            prefix.parse()
        };
        let platform = platform.map_err(|_| {
            let forms: Vec<_> = Platform::ALL
                .iter()
                .map(|platform| platform.target_forms())
                .collect();
            Error::Invalid(format!(
                "{} is not a target; write {}",
                quoted(text),
                forms.join(", ")
            ))
        })?;
        Self::on(platform, text)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Telegram { chat, .. } => write!(f, "telegram:{chat}"),
            Self::DiscordChannel(id) => write!(f, "discord:channel:{id}"),
            Self::DiscordUser(id) => write!(f, "discord:user:{id}"),
            Self::SlackChannel { channel, .. } => write!(f, "slack:channel:{channel}"),
            Self::SlackUser { user, .. } => write!(f, "slack:user:{user}"),
            Self::Console => f.write_str("console"),
        }?;
        let kind = if self.platform() == Platform::Telegram {
            "topic"
        } else {
            "thread"
        };
        self.thread()
            .map_or(Ok(()), |thread| write!(f, ":{kind}:{thread}"))
    }
}

impl TryFrom<String> for Target {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl rusqlite::ToSql for Target {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.to_string().into_sql(slot)
    }
}

impl FromSql for Target {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_canonical_form() {
        for (written, canonical) in [
            ("tg:group:-100123:topic:5", "telegram:-100123:topic:5"),
            ("Telegram:-100123:topic:1", "telegram:-100123"),
            ("discord:42", "discord:channel:42"),
            ("discord:user:42", "discord:user:42"),
            (
                "slack:c01:thread:1700000000.000100",
                "slack:channel:C01:thread:1700000000.000100",
            ),
            (" console ", "console"),
        ] {
            assert_eq!(written.parse::<Target>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn a_malformed_target_names_the_right_form() {
        for written in [
            "",
            "irc:1",
            "telegram",
            "telegram:@name",
            "telegram:1:topic:x",
            "telegram:1:topic:2:topic:3",
            "discord:channel:0",
            "slack:channel",
            "slack:channel:#general",
            "slack:C01:thread:17",
            "console:1",
            "discord:tg:123",
            "slack:tg:C01",
        ] {
            let error = written.parse::<Target>().unwrap_err().to_string();
            assert!(
                error.contains("is not a target; write "),
                "{written}: {error}"
            );
        }
    }
}
