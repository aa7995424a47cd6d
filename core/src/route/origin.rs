//! A route as callers write it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Account, Platform, Target};
use crate::base::{AccountId, Error, MessageId, Result, check_platform_id};
use crate::text::quoted;

/// A thread or topic as OpenClaw writes it: a number on Telegram, otherwise text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(
    untagged,
    expecting = "threadId must be a whole number or a string; put a Slack ts in quotes"
)]
pub enum ThreadId {
    /// A Telegram topic.
    Number(i64),
    /// A Discord thread or a Slack `ts`.
    Text(String),
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.trim().fmt(f),
        }
    }
}

/// A route as callers write it, of which any part may be missing. It also parses from the value of `--to`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    /// The platform. It is text because imported tasks may name platforms that we do not send to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    /// The chat, and perhaps its thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// The bot account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account_id: Option<AccountId>,
    /// The thread or topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<ThreadId>,
    /// The message that asked, to which a task's notices are replies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to_id: Option<MessageId>,
}

impl Origin {
    /// The whole route to `target`.
    pub fn new(target: &Target, account_id: Option<AccountId>) -> Self {
        let platform = target.platform();
        let (to, thread_id) = match target.address().filter(|_| target.has_topics()) {
            Some(address) => {
                let topic = address.thread().filter(|_| !address.is_direct_topic());
                let number = topic.and_then(|topic| topic.parse().ok());
                (target.to_string(), number.map(ThreadId::Number))
            }
            None => {
                let chat = target.chat().to_string();
                let thread = target.thread().map(|id| ThreadId::Text(id.into()));
                (chat.replacen(&format!("{platform}:"), "", 1), thread)
            }
        };
        Self {
            channel: Some(platform.to_string()),
            to: Some(to),
            account_id,
            thread_id,
            reply_to_id: None,
        }
    }

    /// The chat and the thread of `target` as `given` spells them, if that is a route there.
    pub(crate) fn as_written(target: &Target, given: Option<&Self>) -> (String, Option<ThreadId>) {
        let usual = Self::new(target, None);
        let given = given
            .filter(|route| route.target().as_ref() == Some(target))
            .unwrap_or(&usual);
        let to = match target
            .address()
            .filter(|it| target.has_topics() && !it.is_direct_topic())
        {
            // There our own spelling is a whole target, which the platform would not know.
            Some(address) if given.to == usual.to => Some(address.id().into()),
            _ => given.to.clone(),
        };
        (
            to.unwrap_or_default(),
            given.thread_id.clone().or(usual.thread_id.clone()),
        )
    }

    /// The account, if this names a platform. Until one is chosen, it is `default`.
    pub(crate) fn account(&self) -> Option<Account> {
        let platform = self.channel.as_ref()?.parse().ok()?;
        Some(Account::new(
            platform,
            self.account_id.clone().unwrap_or_default(),
        ))
    }

    /// The conversation, if this names one.
    pub fn target(&self) -> Option<Target> {
        self.checked_target().ok().flatten()
    }

    fn checked_target(&self) -> Result<Option<Target>> {
        let platform: Option<Platform> = self
            .channel
            .as_deref()
            .map(str::parse::<Platform>)
            .transpose()?;
        let target = match (platform, &self.to) {
            (Some(Platform::CONSOLE), None) => Target::Console,
            (Some(platform), Some(to)) => Target::on(platform, to)?,
            _ => return Ok(None),
        };
        let Some(thread) = self.thread_id.as_ref().map(ThreadId::to_string) else {
            return Ok(Some(target));
        };
        let threaded = target
            .in_thread(&thread)
            .filter(|threaded| target.thread().is_none() || *threaded == target);
        let misfit = || {
            Error::invalid(format!(
                "threadId {} does not fit {target}; correct it or leave it out",
                quoted(&thread)
            ))
        };
        threaded.map(Some).ok_or_else(misfit)
    }

    /// This origin tidied, or why it makes no sense.
    pub(crate) fn validated(self) -> Result<Self> {
        let mut origin = self.tidied();
        if let (None, Some(to)) = (&origin.channel, &origin.to) {
            origin.channel = Some(Target::from_str(to)?.platform().to_string());
        }
        if origin.to.is_none() && origin.thread_id.is_some() {
            return Err(Error::invalid(
                "a threadId means nothing without its chat; give `to` as well",
            ));
        }
        let target = origin.checked_target()?;
        if let Some(message) = &origin.reply_to_id {
            check_platform_id("a message", message.as_str())?;
            target.ok_or_else(|| {
                Error::invalid(
                    "a message to reply to means nothing without its chat; give `to` as well",
                )
            })?;
        }
        Ok(origin)
    }

    fn tidied(self) -> Self {
        let trimmed = |text: Option<String>| {
            text.map(|text| text.trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        Self {
            channel: trimmed(self.channel).map(|channel| channel.to_lowercase()),
            to: trimmed(self.to),
            account_id: self.account_id,
            thread_id: self
                .thread_id
                .filter(|thread| !thread.to_string().is_empty()),
            reply_to_id: self.reply_to_id,
        }
    }

    /// Takes what is missing here from a session's `stored` route, without ever mixing two routes.
    #[must_use]
    pub fn filled_from(self, stored: &Self) -> Self {
        fn differ<T: PartialEq>(ours: Option<&T>, theirs: Option<&T>) -> bool {
            ours.zip(theirs)
                .is_some_and(|(ours, theirs)| ours != theirs)
        }
        let (own, stored) = (self.tidied(), stored.clone().tidied());
        if differ(own.channel.as_ref(), stored.channel.as_ref())
            || differ(own.account_id.as_ref(), stored.account_id.as_ref())
        {
            return own;
        }
        let unthreaded = |origin: &Self| {
            Self {
                thread_id: None,
                ..origin.clone()
            }
            .target()
        };
        // A chat with no topic is the General topic: a conversation of its own, not a gap to fill.
        let same_conversation = match own.target() {
            None => own.to.is_none(),
            Some(target) if target.has_topics() => stored.target() == Some(target),
            Some(target) => unthreaded(&stored) == Some(target),
        };
        Self {
            thread_id: own
                .thread_id
                .or(stored.thread_id.filter(|_| same_conversation)),
            channel: own.channel.or(stored.channel),
            to: own.to.or(stored.to),
            account_id: own.account_id.or(stored.account_id),
            reply_to_id: own.reply_to_id,
        }
    }

    /// `None` in place of an origin that says nothing.
    pub(crate) fn if_any(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

impl FromStr for Origin {
    type Err = Error;

    /// A target, or a platform alone.
    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase();
        match name.parse::<Platform>() {
            Ok(platform) if name.starts_with(char::is_alphabetic) => Ok(Self {
                channel: Some(platform.to_string()),
                ..Self::default()
            }),
            _ => Ok(Self::new(&Target::from_str(text)?, None)),
        }
    }
}
