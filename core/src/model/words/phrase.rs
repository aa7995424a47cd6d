//! Something to say, before it is put into any language.

use std::time::Duration;

use crate::model::text;

/// Names a message of the catalogue, with its arguments: `phrase!("board-more", count = 3)`.
#[doc(hidden)]
#[macro_export]
macro_rules! phrase {
    ($key:literal $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::render::Phrase {
            key: $key,
            arguments: vec![$((stringify!($name), $value.into())),*],
        }
    };
}

/// A message of the catalogue, with its arguments. Make one with `phrase!`.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq)]
pub struct Phrase {
    pub key: &'static str,
    pub arguments: Vec<(&'static str, Argument)>,
}

/// What fills a gap in a message. Only a number can choose a plural form.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Text(String),
    Number(f64),
    Phrase(Phrase),
}

macro_rules! arguments {
    ($($($kind:ty),+ => |$value:ident| $argument:expr;)+) => {$($(
        impl From<$kind> for Argument {
            fn from($value: $kind) -> Self {
                $argument
            }
        }
    )+)+};
}

arguments! {
    String, &String, &str => |text| Self::Text(text.to_string());
    i32, i64, u32, u64, usize => |number| Self::Number(number as f64);
    Phrase => |phrase| Self::Phrase(phrase);
    Duration => |duration| Self::Phrase(duration.into());
}

impl From<Duration> for Phrase {
    fn from(duration: Duration) -> Self {
        let amount = |(count, unit): (u64, &str)| phrase!("duration", count = count, unit = unit);
        match text::largest_units(duration) {
            [(0, _), _] => phrase!("duration-instant"),
            [large, (0, _)] => amount(large),
            [large, small] => phrase!(
                "duration-pair",
                large = amount(large),
                small = amount(small)
            ),
        }
    }
}
