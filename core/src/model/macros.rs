//! Names that read alike in JSON, in the ledger and on the command line.

use super::parse::BadInput;
use super::text::quoted;

/// An enum whose variants each have one name. A name is a `tt`, since utoipa overlooks a `literal` that a macro passes on.
macro_rules! named_enum {
    (
        $(#[$meta:meta])*
        $vis:vis enum $name:ident as $what:literal {
            $($(#[$variant_meta:meta])* $variant:ident = $text:tt,)+
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[non_exhaustive]
        $vis enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every variant, in declaration order.
            $vis const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name used in JSON, in the ledger and on the command line.
            $vis fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl $crate::model::parse::Parse for $name {
            fn parse(text: &str) -> Result<Self, $crate::model::parse::BadInput> {
                $crate::model::macros::one_of(Self::ALL, Self::as_str, $what, text)
            }
        }

        $crate::model::macros::shown_as_str!($name);
    };
}

/// A string with a type of its own.
macro_rules! string_id {
    ($(#[$meta:meta])* $name:ident) => {
        $crate::model::macros::string_id!($(#[$meta])* $name, read as String);
    };
    ($(#[$meta:meta])* $name:ident, read as $written:tt) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = $written))]
        pub struct $name(pub(crate) String);

        impl $name {
            /// The text of this id.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        $crate::model::macros::shown_as_str!($name);

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$written>::deserialize(deserializer)?.to_string().parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

macro_rules! shown_as_str {
    ($name:ident) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

pub(super) use {named_enum, shown_as_str, string_id};

pub(super) fn one_of<T: Copy>(
    all: &[T],
    name: fn(T) -> &'static str,
    what: &str,
    text: &str,
) -> Result<T, BadInput> {
    all.iter()
        .copied()
        .find(|variant| name(*variant) == text)
        .ok_or_else(|| {
            let names: Vec<_> = all.iter().copied().map(name).collect();
            BadInput::Invalid(format!(
                "unknown {what} {}; use one of: {}",
                quoted(text),
                names.join(", ")
            ))
        })
}
