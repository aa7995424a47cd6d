//! A type for each kind of id, and the names that enums go by.

use std::str::FromStr;

use heck::ToTitleCase;

use super::{Error, Result};
use crate::text::quoted;

/// For `#[apply(named)]`: an enum whose variants have one name each, in JSON, in the ledger and on the command line.
macro_rules! named {
    ($(#[$($meta:tt)*])* $vis:vis enum $name:ident $variants:tt) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", parse_err_ty = crate::Error, parse_err_fn = Self::unknown)]
        $(#[$($meta)*])*
        $vis enum $name $variants

        impl $name {
            /// Every variant, in declaration order.
            $vis const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

            /// Its name.
            $vis fn as_str(self) -> &'static str {
                self.into()
            }

            fn unknown(text: &str) -> crate::Error {
                let names = Self::ALL.iter().map(|it| it.as_str());
                crate::base::unknown_name(stringify!($name), text, names)
            }
        }
    };
}
pub(crate) use named;

/// A string with a type of its own.
macro_rules! string_id {
    ($(#[$meta:meta])* $name:ident) => {
        string_id!($(#[$meta])* $name, read as String);
    };
    ($(#[$meta:meta])* $name:ident, read as $written:tt) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, derive_more::Display)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = $written))]
        pub struct $name(pub(crate) String);

        impl $name {
            /// The text of this id.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$written>::deserialize(deserializer)?.to_string().parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use string_id;

pub(crate) fn unknown_name<'a>(
    kind: &str,
    text: &str,
    names: impl Iterator<Item = &'a str>,
) -> Error {
    let (kind, names) = (kind.to_title_case().to_lowercase(), Vec::from_iter(names));
    Error::invalid(format!(
        "unknown {kind} {}; use one of: {}",
        quoted(text),
        names.join(", ")
    ))
}

const MAX_ID_LEN: usize = 64;
const MAX_PLATFORM_ID_LEN: usize = 255;
const SHORT_ID_LEN: usize = 8;

/// Ids become file names and URL segments, so they hold nothing but letters, digits, `-` and `_`.
fn plain_id(what: &str, text: &str) -> Result<String> {
    let plain = text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if plain && (1..=MAX_ID_LEN).contains(&text.len()) {
        return Ok(text.to_ascii_lowercase());
    }
    Err(Error::invalid(format!(
        "{} is not {what}; use up to {MAX_ID_LEN} letters, digits, - and _",
        quoted(text)
    )))
}

/// Refuses what no platform would call a person or a message.
pub(crate) fn check_platform_id(what: &str, id: &str) -> Result<()> {
    let is_one_word = !id.contains(|c: char| c.is_whitespace() || c.is_control());
    if is_one_word && (1..=MAX_PLATFORM_ID_LEN).contains(&id.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is not the id of {what}; give it as the platform does",
        quoted(id)
    )))
}

macro_rules! random_id {
    ($(#[$meta:meta])* $name:ident as $what:literal) => {
        string_id!($(#[$meta])* $name);

        impl Default for $name {
            fn default() -> Self {
                Self::random()
            }
        }

        impl $name {
            /// A new random id.
            pub fn random() -> Self {
                Self(uuid::Uuid::new_v4().to_string())
            }

            /// The prefix shown to people. Lookups accept it.
            pub fn short(&self) -> &str {
                self.0.get(..SHORT_ID_LEN).unwrap_or(&self.0)
            }
        }

        impl FromStr for $name {

            type Err = Error;


            fn from_str(text: &str) -> Result<Self> {
                plain_id($what, text).map(Self)
            }
        }
    };
}

macro_rules! chosen_id {
    ($(#[$meta:meta])* $name:ident as $what:literal, default $default:literal) => {
        string_id!($(#[$meta])* $name);

        impl Default for $name {
            fn default() -> Self {
                Self($default.into())
            }
        }

        impl FromStr for $name {
            type Err = Error;


            /// Normalises as OpenClaw does: `Second Bot` is `second-bot`.
            fn from_str(text: &str) -> Result<Self> {
                plain_id($what, &text.split_whitespace().collect::<Vec<_>>().join("-")).map(Self)
            }
        }
    };
}

string_id! {
    /// Names a token.
    TokenName
}

impl FromStr for TokenName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        plain_id("a name for a token", text).map(Self)
    }
}

random_id! {
    /// Names a task.
    TaskId as "a task id"
}

random_id! {
    /// Names a flow.
    FlowId as "a flow id"
}

random_id! {
    /// Names an event in an agent's inbox.
    EventId as "an event id"
}

random_id! {
    /// Names a question.
    QuestionId as "a question id"
}

impl QuestionId {
    /// As much of it as leaves a button's action within its 64 bytes.
    pub(crate) fn in_button(&self) -> &str {
        self.0.get(..48).unwrap_or(&self.0)
    }
}

chosen_id! {
    /// Names one bot account on a platform; `default` unless chosen.
    AccountId as "an account id", default "default"
}

chosen_id! {
    /// Names an agent; `main` unless chosen.
    AgentId as "an agent id", default "main"
}

/// A platform's SDK hands out an id as either, and a caller passes it on as it came.
#[derive(serde::Deserialize, derive_more::Display)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged, expecting = "an id must be a whole number or a string")]
enum NumberOrText {
    Number(u64),
    Text(String),
}

macro_rules! platform_id {
    ($(#[$meta:meta])* $name:ident) => {
        string_id!($(#[$meta])* $name, read as NumberOrText);

        impl $name {
            /// Wraps the id as the platform gave it.
            pub fn new(id: impl ToString) -> Self {
                Self(id.to_string())
            }
        }

        impl FromStr for $name {
            type Err = std::convert::Infallible;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Ok(Self::new(text))
            }
        }
    };
}

platform_id! {
    /// A platform's id for a person.
    UserId
}

platform_id! {
    /// Whatever an adapter needs to find a message again, to edit it.
    MessageId
}
