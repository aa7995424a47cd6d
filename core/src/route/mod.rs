//! Where a result goes: platforms and the bots on them, conversations, and the keys of sessions.

mod origin;
mod session_key;
mod target;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::base::{AccountId, Error, Result, UserId, unknown_name};

pub use self::origin::{Origin, ThreadId};
pub use self::session_key::{ChatKind, DmScope, SessionKey};
pub(crate) use self::session_key::{empty_when_none, none_when_empty};
pub use self::target::{Address, Syntax, Target};
pub(crate) use self::target::{forms, not_a_target};

const MAX_NAME: usize = 32;
/// Names that are read from text are kept for good, so that a [`Platform`] can be copied. This bounds them.
const MAX_NAMES: usize = 4096;

/// The users that Telegram puts in the place of a sender: its own service, an anonymous admin, someone who posts as a
/// channel, replies from a group that one is not in, and its spam filter. Every chat has the same ones.
const TELEGRAMS_STAND_INS: [i64; 5] = [
    777_000,
    1_087_968_824,
    136_817_688,
    1_271_266_957,
    5_434_988_373,
];

/// A place where people chat. Any adapter can bring another, with [`Platform::named`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Platform {
    /// Telegram.
    Telegram,
    /// Discord.
    Discord,
    /// Slack.
    Slack,
    /// The daemon's own terminal.
    Console,
    /// A platform that only its adapter knows.
    #[non_exhaustive]
    Other(&'static str),
}

impl Platform {
    /// The platforms that have a variant of their own. Only their names are taken by `str::parse`.
    pub const ALL: &[Self] = &[Self::Telegram, Self::Discord, Self::Slack, Self::Console];

    /// The platform of this name, which is lower-case letters and digits.
    pub fn named(name: &'static str) -> Self {
        Self::from_str(name).unwrap_or(Self::Other(name))
    }

    /// The name used in JSON, in the ledger and on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Telegram => "telegram",
            Self::Discord => "discord",
            Self::Slack => "slack",
            Self::Console => "console",
            Self::Other(name) => name,
        }
    }

    /// Whether `user` is no one person here, but an id that anybody can appear under, or a chat's. It has no rights.
    pub fn is_nobody(self, user: &UserId) -> bool {
        let number = user
            .as_str()
            .rsplit(':')
            .next()
            .and_then(|id| id.trim().parse::<i64>().ok());
        self == Self::Telegram
            && number.is_some_and(|id| id <= 0 || TELEGRAMS_STAND_INS.contains(&id))
    }

    /// Any well-formed name, since a ledger may be read by a program that lacks the adapter.
    pub(crate) fn parse_any(name: &str) -> Result<Self> {
        static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        Self::from_str(name).or_else(|unknown| {
            let is_plain = name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
            let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
            if is_plain
                && (1..=MAX_NAME).contains(&name.len())
                && names.len() < MAX_NAMES
                && !names.contains(name)
            {
                names.insert(name.to_owned().leak());
            }
            names
                .get(name)
                .map(|&name| Self::Other(name))
                .ok_or(unknown)
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut all = Self::ALL.iter().copied();
        let unknown = || unknown_name("platform", text, Self::ALL.iter().map(|it| it.as_str()));
        all.find(|it| it.as_str() == text).ok_or_else(unknown)
    }
}

// This is what utoipa's derive implements, and what it asks of a generic type's argument.
#[cfg(feature = "openapi")]
impl utoipa::__dev::ComposeSchema for Platform {
    fn compose(
        _: Vec<utoipa::openapi::RefOr<utoipa::openapi::Schema>>,
    ) -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        <String as utoipa::PartialSchema>::schema()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Platform {}

impl Serialize for Platform {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Platform {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse_any(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// One bot on one platform.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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
