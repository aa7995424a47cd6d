//! A conversation: the console, or an address on a platform.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::syntax::{is_well_formed, not_a_target, telegram_chat_of};
use super::{Platform, Syntax};
use crate::base::{Error, MessageId, Result};

// The kinds of chat. `user` is a DM, and a platform calls its other chats whichever of the rest suits it.
pub(super) const USER: &str = "user";
pub(super) const ROOM: &str = "room";
pub(super) const CHANNEL: &str = "channel";
pub(super) const GROUP: &str = "group";
/// A host may name a chat by its id alone. It is then taken for one that many people read.
const UNSAID: &str = "";

/// Telegram's "General" topic, which is the group itself and must not be named in a send.
pub(super) const GENERAL_TOPIC: i32 = 1;

/// A conversation: a chat, and a thread or topic in it. It parses from and prints as the value of `--to`.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, serde_with::SerializeDisplay, serde_with::DeserializeFromStr,
)]
pub enum Target {
    /// The daemon's own terminal.
    Console,
    /// A conversation on any other platform.
    Other(Address),
}

/// A conversation on a platform. Parse a [`Target`] to get one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    platform: Platform,
    kind: &'static str,
    id: String,
    thread: Option<(ThreadKind, String)>,
}

/// What a chat is divided into. Each prints as its word in a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum ThreadKind {
    Thread,
    Topic,
    /// In the chat that holds a channel's direct messages, those of one person.
    DirectTopic,
}

impl ThreadKind {
    /// The chat before this word in `text`, and the id after it.
    pub fn split(self, text: &str) -> Option<(&str, &str)> {
        text.match_indices(':').find_map(|(at, _)| {
            let id = text[at + 1..].strip_prefix(<&str>::from(self))?;
            Some((&text[..at], id.strip_prefix(':')?))
        })
    }
}

impl Address {
    pub(super) fn new(platform: Platform, (kind, id): (&'static str, String)) -> Self {
        Self {
            platform,
            kind,
            id,
            thread: None,
        }
    }

    pub(super) fn with_thread(self, kind: ThreadKind, id: impl Display) -> Self {
        Self {
            thread: Some((kind, id.to_string())),
            ..self
        }
    }

    /// Its platform.
    pub fn platform(&self) -> Platform {
        self.platform
    }

    /// `user`, `room`, `channel` or `group`. It is empty if a host has named the chat by its id alone.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Whether it names a user, and so stands for the DM with them.
    pub fn is_user(&self) -> bool {
        self.kind == USER
    }

    /// The platform's id for the user or the chat.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The platform's id for the thread or topic.
    pub fn thread(&self) -> Option<&str> {
        self.thread.as_ref().map(|(_, id)| id.as_str())
    }

    /// Whether its thread holds one person's direct messages to a channel.
    pub fn is_direct_topic(&self) -> bool {
        self.thread_kind() == ThreadKind::DirectTopic
    }

    pub(super) fn syntax(&self) -> &'static Syntax {
        Syntax::of(self.platform)
    }

    /// That of its thread, or else the usual one of its platform.
    pub(super) fn thread_kind(&self) -> ThreadKind {
        let usual = || self.syntax().thread_kinds.first().copied();
        let own = self.thread.as_ref().map(|(kind, _)| *kind);
        own.or_else(usual).unwrap_or(ThreadKind::Thread)
    }

    /// That thread of this chat, if the platform could have it.
    pub(super) fn in_thread(mut self, kind: ThreadKind, id: &str) -> Option<Self> {
        self.thread = None;
        (self.syntax().thread)(self, kind, id)
    }

    /// Reads what follows the platform's name.
    fn read(platform: Platform, text: &str) -> Option<Self> {
        let syntax = Syntax::of(platform);
        let read_chat = |text: &str| {
            let (kind, id) =
                (text.split_once(':')).map_or((None, text), |(kind, id)| (Some(kind), id));
            let bare =
                || (syntax.has_free_ids && is_well_formed(text)).then(|| (UNSAID, text.into()));
            Some(Self::new(platform, (syntax.chat)(kind, id).or_else(bare)?))
        };
        let mut kinds = syntax.thread_kinds.iter();
        match kinds.find_map(|&kind| Some((kind, kind.split(text)?))) {
            Some((kind, (chat, thread))) => read_chat(chat)?.in_thread(kind, thread),
            None => read_chat(text),
        }
    }
}

impl Target {
    /// A channel, and perhaps a thread in it, by the ids that the platform itself gave.
    pub fn channel(platform: Platform, id: impl Display, thread: Option<&str>) -> Self {
        let chat = Address::new(platform, (CHANNEL, id.to_string()));
        Self::within(chat, ThreadKind::Thread, thread)
    }

    /// The same for the DM with a user.
    pub fn user(platform: Platform, id: impl Display, thread: Option<&str>) -> Self {
        let chat = Address::new(platform, (USER, id.to_string()));
        Self::within(chat, ThreadKind::Thread, thread)
    }

    /// A Telegram conversation in its canonical form.
    pub fn telegram(chat: i64, topic: Option<i32>) -> Self {
        let chat = Address::new(Platform::TELEGRAM, telegram_chat_of(chat));
        let topic = topic.filter(|&topic| topic != GENERAL_TOPIC);
        Self::within(chat, ThreadKind::Topic, topic)
    }

    /// One person's topic among a Telegram channel's direct messages, which the channel's admins read too.
    pub fn telegram_direct_topic(chat: i64, topic: i64) -> Self {
        let chat = Address::new(Platform::TELEGRAM, telegram_chat_of(chat));
        Self::within(chat, ThreadKind::DirectTopic, Some(topic))
    }

    fn within(chat: Address, kind: ThreadKind, thread: Option<impl Display>) -> Self {
        Self::Other(match thread {
            Some(id) => chat.with_thread(kind, id),
            None => chat,
        })
    }

    /// Its address, unless it is the console.
    pub fn address(&self) -> Option<&Address> {
        match self {
            Self::Console => None,
            Self::Other(address) => Some(address),
        }
    }

    /// The platform that this conversation is on.
    pub fn platform(&self) -> Platform {
        self.address().map_or(Platform::CONSOLE, Address::platform)
    }

    /// Whether one person alone reads this conversation.
    pub fn is_direct(&self) -> bool {
        self.address().is_none_or(|it| (it.syntax().is_direct)(it))
    }

    /// The chat itself, without a thread or topic.
    #[must_use]
    pub fn chat(&self) -> Self {
        let mut chat = self.clone();
        if let Self::Other(address) = &mut chat {
            address.thread = None;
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

    pub(super) fn has_topics(&self) -> bool {
        Syntax::of(self.platform()).has_topics()
    }

    /// The thread or topic within the chat.
    pub(crate) fn thread(&self) -> Option<&str> {
        self.address()?.thread()
    }

    /// The thread that a reply to `message` opens, in a chat whose threads are named after their first message.
    pub(crate) fn thread_of_replies_to(&self, message: &MessageId) -> Option<Self> {
        self.in_thread(message.as_str())
            .filter(|thread| thread.room() == *self)
    }

    /// That thread of this chat, if it is a well-formed thread for the platform.
    pub(crate) fn in_thread(&self, id: &str) -> Option<Self> {
        let address = self.address()?;
        let threaded = address.clone().in_thread(address.thread_kind(), id);
        threaded.map(Self::Other)
    }

    /// Parses an origin's `to`, with or without its platform prefix.
    pub(crate) fn on(platform: Platform, to: &str) -> Result<Self> {
        let text = to.trim();
        let (first, rest) =
            (text.split_once(':')).map_or((text, None), |(first, rest)| (first, Some(rest)));
        let has_prefix = first.eq_ignore_ascii_case(platform.as_str())
            || Syntax::of(platform).has_short_name(first);
        let target = match (platform, if has_prefix { rest } else { Some(text) }) {
            (Platform::CONSOLE, chat) => chat.is_none().then_some(Self::Console),
            (_, chat) => chat.and_then(|chat| Address::read(platform, chat).map(Self::Other)),
        };
        target.ok_or_else(|| not_a_target(to, &Syntax::advice(Some(platform))))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let prefix = text.trim().split(':').next();
        match prefix.and_then(Syntax::platform_of_prefix) {
            Some(platform) => Self::on(platform, text),
            None => Err(not_a_target(text, &Syntax::advice(None))),
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.platform().as_str())?;
        let Some(address) = self.address() else {
            return Ok(());
        };
        if address.syntax().writes_kind && address.kind != UNSAID {
            write!(f, ":{}", address.kind)?;
        }
        write!(f, ":{}", address.id)?;
        (address.thread.iter()).try_for_each(|(kind, id)| write!(f, ":{kind}:{id}"))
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
            (
                "Whats-App:+15551234:thread:7",
                "whats-app:+15551234:thread:7",
            ),
            ("IRC:room:#Ops:x:thread:$A", "irc:room:#Ops:x:thread:$A"),
        ] {
            assert_eq!(written.parse::<Target>().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn no_number_of_names_keeps_the_next_from_being_read() {
        for number in 0..5000 {
            let written = format!("host{number}:room:a");
            assert_eq!(written.parse::<Target>().unwrap().to_string(), written);
        }
    }

    #[test]
    fn a_malformed_target_names_the_right_form() {
        for written in [
            "",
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
