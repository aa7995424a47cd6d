//! Where a result goes: platforms and the bots on them, conversations, and the keys of sessions.

mod origin;
mod session_key;
mod syntax;
mod target;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::{AccountId, Error, Result, UserId};
use crate::text::quoted;

pub use self::origin::{Origin, ThreadId};
pub use self::session_key::{ChatKind, DmScope, SessionKey};
pub(crate) use self::session_key::{empty_when_none, none_when_empty};
pub use self::syntax::Syntax;
pub(crate) use self::syntax::not_a_target;
pub use self::target::{Address, Target};

const MAX_NAME: usize = 32;

/// A place where people chat, known by its name. Any adapter can bring another, with [`Platform::named`].
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    serde_with::SerializeDisplay,
    serde_with::DeserializeFromStr,
)]
pub struct Platform {
    /// Filled up with zeros.
    name: [u8; MAX_NAME],
    len: u8,
}

impl Platform {
    /// Telegram.
    pub const TELEGRAM: Self = Self::named("telegram");
    /// Discord.
    pub const DISCORD: Self = Self::named("discord");
    /// Slack.
    pub const SLACK: Self = Self::named("slack");
    /// The daemon's own terminal.
    pub const CONSOLE: Self = Self::named("console");

    /// The platform of this name. For a name that comes from outside the program, use `str::parse`.
    ///
    /// # Panics
    ///
    /// Unless the name is 1 to 32 lower-case letters, digits, - and _.
    pub const fn named(name: &'static str) -> Self {
        Self::checked(name)
            .expect("a platform's name is 1 to 32 lower-case letters, digits, - and _")
    }

    const fn checked(text: &str) -> Option<Self> {
        if text.is_empty() || text.len() > MAX_NAME {
            return None;
        }
        let (mut name, mut len) = ([0; MAX_NAME], 0);
        while len < text.len() {
            name[len] = text.as_bytes()[len];
            if !matches!((name[len], len), (b'a'..=b'z' | b'0'..=b'9', _) | (b'-' | b'_', 1..)) {
                return None;
            }
            len += 1;
        }
        let len = len as u8;
        Some(Self { name, len })
    }

    /// The name used in JSON, in the ledger and on the command line.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.name[..self.len.into()]).unwrap_or_default()
    }

    /// Whether `user` is no one person here, but an id that anybody can appear under, or a chat's. It has no rights.
    pub fn is_nobody(self, user: &UserId) -> bool {
        (Syntax::of(self).is_nobody)(user)
    }
}

impl fmt::Debug for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Platform {
    type Err = Error;

    /// Any well-formed name, since a ledger may be read by a program that lacks the adapter.
    fn from_str(text: &str) -> Result<Self> {
        Self::checked(text).ok_or_else(|| {
            Error::invalid(format!(
                "{} is not the name of a platform; write one like telegram, discord or slack",
                quoted(text)
            ))
        })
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
