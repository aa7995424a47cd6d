//! A conversation, and how it is written.

use std::fmt;
use std::str::FromStr;

use super::Platform;
use crate::base::{Error, MessageId, Result};
use crate::text::quoted;

/// Telegram's "General" topic, which is the group itself and must not be named in a send.
const GENERAL_TOPIC: i32 = 1;
pub(super) const DIRECT_TOPIC: &str = "direct-topic";

/// A conversation: a chat, and a thread or topic in it. It parses from and prints as the value of `--to`.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, serde_with::SerializeDisplay, serde_with::DeserializeFromStr,
)]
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

/// `user` is a DM. A platform calls its other chats whichever of the rest suits it.
const KINDS: [&str; 4] = ["user", "room", "channel", "group"];
const THREAD: &str = ":thread:";
const MAX_ID: usize = 255;

/// A conversation on a platform that only its adapter knows. Parse a [`Target`](crate::route::Target) to get one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    platform: Platform,
    kind: &'static str,
    id: String,
    thread: Option<String>,
}

fn well_formed(id: &str) -> Option<String> {
    let is_one_word = !id.contains(|c: char| c.is_whitespace() || c.is_control());
    (is_one_word && (1..=MAX_ID).contains(&id.len()) && !format!(":{id}:").contains(THREAD))
        .then(|| id.to_owned())
}

impl Address {
    /// Its platform.
    pub fn platform(&self) -> Platform {
        self.platform
    }

    /// `user`, `room`, `channel` or `group`.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The platform's id for the user or the chat.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The platform's id for the thread.
    pub fn thread(&self) -> Option<&str> {
        self.thread.as_deref()
    }

    /// Reads what follows the platform's name.
    pub(super) fn on(platform: Platform, text: &str) -> Option<Self> {
        let (chat, thread) = text
            .split_once(THREAD)
            .map_or((text, None), |(chat, thread)| (chat, Some(thread)));
        let (kind, id) = chat.split_once(':')?;
        let kind = KINDS.into_iter().find(|known| *known == kind)?;
        let chat = Self {
            platform,
            kind,
            id: well_formed(id)?,
            thread: None,
        };
        match thread {
            Some(thread) => chat.in_thread(thread),
            None => Some(chat),
        }
    }

    pub(super) fn is_direct(&self) -> bool {
        self.kind == KINDS[0]
    }

    pub(super) fn in_thread(self, thread: &str) -> Option<Self> {
        Some(Self {
            thread: Some(well_formed(thread)?),
            ..self
        })
    }

    pub(super) fn leave_thread(&mut self) {
        self.thread = None;
    }
}

/// Which addresses a platform has. A route to any other is refused when its task is created.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Syntax {
    /// The platform.
    pub platform: Platform,
    /// What to write, for an error, like `irc:channel:<#name> or irc:user:<nick>`.
    pub forms: &'static str,
    /// Whether the platform could have this address.
    pub accepts: fn(&Address) -> bool,
}

impl Syntax {
    /// The syntax of `platform`.
    pub fn new(platform: Platform, forms: &'static str, accepts: fn(&Address) -> bool) -> Self {
        Self {
            platform,
            forms,
            accepts,
        }
    }

    /// The address of `chat`, an id and perhaps its thread, as whichever kind of chat this platform has.
    pub(super) fn address_of(&self, is_direct: bool, chat: &str) -> Option<Address> {
        let (direct, others) = KINDS.split_at(1);
        (if is_direct { direct } else { others }.iter())
            .filter_map(|kind| Address::on(self.platform, &format!("{kind}:{chat}")))
            .find(self.accepts)
    }
}

/// What to write on the platforms with typed variants.
pub(crate) fn forms(platform: Platform) -> String {
    match platform {
        Platform::Telegram => "telegram:<chat id>[:topic:<n>]".into(),
        Platform::Discord => "discord:channel:<id> or discord:user:<id>".into(),
        Platform::Slack => "slack:channel:<id>[:thread:<ts>] or slack:user:<id>".into(),
        Platform::Console => "console".into(),
        Platform::Other(_) => Vec::from_iter(Platform::ALL.iter().copied().map(forms)).join(", "),
    }
}

/// A parser does not know which other platforms there are.
fn advice(platform: Platform) -> String {
    match platform {
        Platform::Other(_) => {
            forms(platform) + ", or elsewhere <platform>:room:<id> or <platform>:user:<id>"
        }
        _ => forms(platform),
    }
}

pub(crate) fn not_a_target(text: &str, forms: &str) -> Error {
    Error::invalid(format!("{} is not a target; write {forms}", quoted(text)))
}

fn platform_of_prefix(prefix: &str) -> Option<Platform> {
    match prefix.to_ascii_lowercase().as_str() {
        "tg" => Some(Platform::Telegram),
        name => Platform::parse_any(name).ok(),
    }
}

impl Target {
    /// Parses an origin's `to`, with or without its platform prefix.
    pub(crate) fn on(platform: Platform, to: &str) -> Result<Self> {
        let parts: Vec<&str> = to.trim().split(':').collect();
        let is_prefix = |part: &&str| {
            part.eq_ignore_ascii_case(platform.as_str())
                || platform == Platform::Telegram && part.eq_ignore_ascii_case("tg")
        };
        let parts = if parts.first().is_some_and(is_prefix) {
            &parts[1..]
        } else {
            &parts[..]
        };
        Self::from_parts(platform, parts).ok_or_else(|| not_a_target(to, &advice(platform)))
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
            (Telegram, [chat @ .., DIRECT_TOPIC, id]) if chat.len() <= 2 => {
                Self::from_parts(platform, chat)?.in_direct_topic(id)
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
            (Platform::Other(_), _) => Address::on(platform, &parts.join(":")).map(Self::Other),
            _ => None,
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let platform = text.trim().split(':').next().and_then(platform_of_prefix);
        Self::on(
            platform.ok_or_else(|| not_a_target(text, &advice(Platform::Other(""))))?,
            text,
        )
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
            Self::Other(address) => write!(
                f,
                "{}:{}:{}",
                address.platform(),
                address.kind(),
                address.id()
            ),
        }?;
        let kind = self.thread_kind();
        self.thread()
            .map_or(Ok(()), |thread| write!(f, ":{kind}:{thread}"))
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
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
            (
                "tg:-100123:direct-topic:7001002003",
                "telegram:-100123:direct-topic:7001002003",
            ),
            ("discord:42", "discord:channel:42"),
            ("discord:user:42", "discord:user:42"),
            (
                "slack:c01:thread:1700000000.000100",
                "slack:channel:C01:thread:1700000000.000100",
            ),
            (" console ", "console"),
            ("IRC:room:#Ops:x:thread:$A", "irc:room:#Ops:x:thread:$A"),
        ] {
            assert_eq!(written.parse::<Target>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn a_malformed_target_names_the_right_form() {
        for written in [
            "",
            "irc:1",
            "irc:room:two words",
            "irc:room:a:thread:",
            "telegram",
            "telegram:@name",
            "telegram:1:topic:x",
            "telegram:1:topic:2:topic:3",
            "telegram:1:direct-topic:2",
            "telegram:-1:topic:2:direct-topic:3",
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
