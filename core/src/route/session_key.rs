//! Naming a session, as OpenClaw does.

use std::str::FromStr;

use macro_rules_attribute::apply;

use super::target::DIRECT_TOPIC;
use super::{Platform, Syntax, Target};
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
        let (chat, thread_prefix) = match target {
            Target::Telegram { chat, .. } if target.is_direct() => {
                (direct(chat), format!("thread:{chat}"))
            }
            Target::Telegram { chat, .. } => (
                format!("telegram:group:{chat}"),
                target.thread_kind().into(),
            ),
            Target::DiscordUser(user) => (direct(user), String::new()),
            Target::SlackUser { user, .. } => (direct(user), "thread".into()),
            Target::DiscordChannel(_) | Target::SlackChannel { .. } => {
                (target.chat().to_string(), "thread".into())
            }
            Target::Console => (direct(&Platform::Console), String::new()),
            Target::Other(address) => {
                let id = case_kept(address.id());
                let chat = if address.is_direct() {
                    direct(&id)
                } else {
                    format!("{platform}:channel:{id}")
                };
                (chat, "thread".into())
            }
        };
        let thread = target
            .thread()
            .map(|thread| format!(":{thread_prefix}:{}", case_kept(&thread)))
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

    /// The conversation that the key spells out, with its account if it names that too. `others` are the platforms
    /// that have an address syntax of their own.
    pub(crate) fn conversation(&self, others: &[Syntax]) -> Option<(Target, Option<AccountId>)> {
        let parts = Some(self.rest()).filter(|_| self.names_one_conversation())?;
        let (account, is_direct, chat) = match parts.get(1..)? {
            ["direct" | "dm", chat @ ..] => (None, true, chat),
            ["group" | "channel", chat @ ..] => (None, false, chat),
            [account, "direct" | "dm", chat @ ..] => (Some(account.parse().ok()?), true, chat),
            _ => return None,
        };
        if let Some(syntax) = others.iter().find(|it| it.platform.as_str() == parts[0]) {
            let address = syntax.address_of(is_direct, &case_restored(&chat.join(":")))?;
            return Some((Target::Other(address), account));
        }
        let (platform, (&id, rest)) = (parts[0].parse().ok()?, chat.split_first()?);
        let chat = match platform {
            Platform::Console => Target::Console,
            Platform::Discord | Platform::Slack if is_direct => {
                Target::on(platform, &format!("user:{id}")).ok()?
            }
            _ => Target::on(platform, id).ok()?,
        };
        let target = match rest {
            [] => chat,
            ["topic" | "thread", thread] => chat.in_thread(thread)?,
            [DIRECT_TOPIC, topic] => chat.in_direct_topic(topic)?,
            ["thread", same_chat, thread] if *same_chat == id => chat.in_thread(thread)?,
            _ => return None,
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
