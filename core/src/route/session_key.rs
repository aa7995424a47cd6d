//! Naming a session, as OpenClaw does.

use std::str::FromStr;

use macro_rules_attribute::apply;

use super::target::{CHANNEL, GROUP, ROOM, ThreadKind, USER};
use super::{Address, Platform, Syntax, Target};
use crate::base::{AccountId, AgentId, Error, Result, check_size, named, string_id};
use crate::limits;
use crate::text::quoted;

/// Which DMs share a session.
#[apply(named)]
pub enum DmScope {
    /// All of them.
    Main,
    /// Those with one user id, on any platform.
    #[serde(rename = "per-peer")]
    #[strum(serialize = "per-peer")]
    PerPeer,
    /// Those with one user on one platform.
    #[serde(rename = "per-channel-peer")]
    #[strum(serialize = "per-channel-peer")]
    PerChannelPeer,
    /// Those with one user through one bot.
    #[serde(rename = "per-account-channel-peer")]
    #[strum(serialize = "per-account-channel-peer")]
    PerAccountChannelPeer,
}

/// The kind of chat that a session key names.
#[apply(named)]
pub enum ChatKind {
    /// One person.
    Direct,
    /// A group.
    Group,
    /// A channel.
    Channel,
    /// The key does not say.
    Unknown,
}

string_id! {
    /// Names a session: `agent:<agent id>:<rest>`, in lower case.
    SessionKey
}

impl SessionKey {
    /// The session of a conversation.
    pub fn of(agent: &AgentId, scope: DmScope, account: &AccountId, target: &Target) -> Self {
        let platform = target.platform();
        let direct = |peer: &dyn std::fmt::Display| match scope {
            DmScope::Main => "main".to_owned(),
            DmScope::PerPeer => format!("direct:{peer}"),
            DmScope::PerChannelPeer => format!("{platform}:direct:{peer}"),
            DmScope::PerAccountChannelPeer => format!("{platform}:{account}:direct:{peer}"),
        };
        let Some(address) = target.address() else {
            return Self(format!("agent:{agent}:{}", direct(&platform)).to_lowercase());
        };
        let syntax = address.syntax();
        let id = match syntax.has_free_ids {
            true => case_kept(address.id()),
            false => address.id().into(),
        };
        let word = address.thread_kind().to_string();
        let (chat, word) = match (address.is_user(), syntax.has_topics()) {
            (true, true) => (direct(&id), format!("thread:{id}")),
            (true, false) => (direct(&id), word),
            (false, true) => (format!("{platform}:group:{id}"), word),
            (false, false) => (format!("{platform}:channel:{id}"), word),
        };
        let thread = (address.thread())
            .map(|thread| format!(":{word}:{}", case_kept(thread)))
            .unwrap_or_default();
        Self(format!("agent:{agent}:{chat}{thread}").to_lowercase())
    }

    /// The agent that the session belongs to.
    pub fn agent(&self) -> AgentId {
        let named = self
            .0
            .strip_prefix("agent:")
            .and_then(|rest| rest.split(':').next()?.parse().ok());
        named.unwrap_or_default()
    }

    /// The kind of chat that the key names.
    pub fn chat_kind(&self) -> ChatKind {
        match self.rest()[..] {
            ["cron" | "subagent" | "acp", ..] => ChatKind::Unknown,
            // Either a channel called "direct", or a DM through an account called "channel".
            [_, "group" | "channel", "direct" | "dm", _, ..] => ChatKind::Unknown,
            ["direct" | "dm", _, ..]
            | [_, "direct" | "dm", _, ..]
            | [_, _, "direct" | "dm", _, ..] => ChatKind::Direct,
            [_, "group", _, ..] => ChatKind::Group,
            [_, "channel", _, ..] => ChatKind::Channel,
            _ => ChatKind::Unknown,
        }
    }

    /// Whether only one conversation can ever write under this key, so that its stored route is safe to use late.
    pub(crate) fn names_one_conversation(&self) -> bool {
        self.chat_kind() != ChatKind::Unknown && !matches!(self.rest()[..], ["direct" | "dm", ..])
    }

    /// Whether it names a conversation on another platform than this one.
    pub(crate) fn is_not_on(&self, platform: Platform) -> bool {
        self.names_one_conversation() && self.rest().first() != Some(&platform.as_str())
    }

    /// The conversation that the key spells out, with its account if it names that too. `others` are the platforms
    /// that are not built in.
    pub(crate) fn conversation(&self, others: &[Syntax]) -> Option<(Target, Option<AccountId>)> {
        let parts = Some(self.rest()).filter(|_| self.names_one_conversation())?;
        let (account, is_direct, chat) = match parts.get(1..)? {
            ["direct" | "dm", chat @ ..] => (None, true, chat),
            ["group" | "channel", chat @ ..] => (None, false, chat),
            [account, "direct" | "dm", chat @ ..] => (Some(account.parse().ok()?), true, chat),
            _ => return None,
        };
        let target = match parts[0].parse().ok()? {
            Platform::CONSOLE => (chat.len() == 1).then_some(Target::Console)?,
            platform => Target::Other(address(Syntax::find(platform, others)?, is_direct, chat)?),
        };
        Some((target, account))
    }

    /// The key under which the ledger indexes this session for the board: for a Slack thread, its channel's.
    pub(crate) fn room(&self) -> &str {
        self.0
            .split_once(":thread:")
            .filter(|_| self.0.contains(":slack:"))
            .map_or(&self.0, |(room, _)| room)
    }

    fn rest(&self) -> Vec<&str> {
        self.0.split(':').skip(2).collect()
    }
}

impl FromStr for SessionKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        check_size("session key", text, limits::NAME)?;
        // A room's id may be pasted as its platform shows it. In lower case it would be another room's.
        let key = match text.trim().split_once(":!") {
            Some((start, room)) if !room.contains('^') => format!("{start}:!{}", case_kept(room)),
            _ => text.trim().into(),
        };
        let key = key.to_lowercase();
        match key.splitn(3, ':').collect::<Vec<_>>()[..] {
            ["agent", agent, rest]
                if agent.parse::<AgentId>().is_ok()
                    && !rest.is_empty()
                    && !key.contains(char::is_control) =>
            {
                Ok(Self(key))
            }
            _ => Err(Error::invalid(format!(
                "{} is not a session key; write agent:<agent id>:<rest>, like agent:main:main",
                quoted(text)
            ))),
        }
    }
}

/// The address that ends a key, as whichever kind of chat its platform has.
fn address(syntax: &Syntax, is_direct: bool, parts: &[&str]) -> Option<Address> {
    let whole = case_restored(&parts.join(":"));
    let (id, thread) = match *parts {
        _ if syntax.has_free_ids => match ThreadKind::Thread.split(&whole) {
            Some((id, thread)) => (id, Some((None, thread))),
            None => (&*whole, None),
        },
        [id] => (id, None),
        [id, "topic" | "thread", thread] => (id, Some((None, thread))),
        [id, "thread", same_chat, thread] if same_chat == id => (id, Some((None, thread))),
        [id, "direct-topic", topic] if syntax.has_topics() => {
            (id, Some((Some(ThreadKind::DirectTopic), topic)))
        }
        _ => return None,
    };
    let kinds: &[_] = match is_direct {
        true => &[Some(USER), None],
        false => &[None, Some(ROOM), Some(CHANNEL), Some(GROUP)],
    };
    let as_kind = |&kind: &Option<&str>| {
        let chat = Address::new(syntax.platform, (syntax.chat)(kind, id)?);
        let usual = chat.thread_kind();
        match thread {
            Some((kind, id)) => chat.in_thread(kind.unwrap_or(usual), id),
            None => Some(chat),
        }
    };
    kinds.iter().filter_map(as_kind).find(syntax.accepts)
}

/// Keys are in lower case, and two ids that differ only in theirs must not share one.
fn case_kept(id: &str) -> String {
    let mark = |c: char| (c.is_uppercase() || c == '^').then_some('^');
    id.chars()
        .flat_map(|c| mark(c).into_iter().chain([c]))
        .collect()
}

fn case_restored(id: &str) -> String {
    let (mut restored, mut chars) = (String::new(), id.chars());
    while let Some(c) = chars.next() {
        match c {
            '^' => restored.extend(chars.next().into_iter().flat_map(char::to_uppercase)),
            _ => restored.push(c),
        }
    }
    restored
}

/// OpenClaw prints a missing requester or owner as `""`.
pub(crate) fn empty_when_none<S: serde::Serializer>(
    key: &Option<SessionKey>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(key.as_ref().map_or("", SessionKey::as_str))
}

/// Keys in records are read unchecked, as from the ledger.
pub(crate) fn none_when_empty<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<SessionKey>, D::Error> {
    let key: String = serde::Deserialize::deserialize(deserializer)?;
    Ok((!key.is_empty()).then_some(SessionKey(key)))
}
