//! Something to say, before it is put into any language.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::time::Duration;

use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Value, json};

use super::catalogue::ENGLISH;
use super::{excerpt, largest_units, tail, weight};
use crate::limits;

/// How many phrases may lie one inside another. One that goes deeper is kept as its English.
const DEPTH: usize = 8;

/// Names a message of the catalogue, with its arguments: `phrase!("board-more", count = 3)`.
#[macro_export]
macro_rules! phrase {
    ($key:literal $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::text::Phrase {
            key: $key.into(),
            arguments: [$((stringify!($name).into(), $value.into())),*].into(),
        }
    };
}

/// A message of the catalogue, with its arguments. Make one with `phrase!`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phrase {
    /// Its name in the catalogue.
    pub key: Cow<'static, str>,
    /// What fills its gaps, by their names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<Cow<'static, str>, Argument>,
}

/// What fills a gap in a message. Only a number can choose a plural form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Argument {
    /// A count.
    Number(i64),
    /// Another message.
    Phrase(Phrase),
    /// Anything else.
    Text(#[serde(serialize_with = "with_phrases")] Text),
}

/// Text that a chat may come to see: someone's own words, sentences of taskbell's, or some of each.
///
/// It reads, compares and serializes as a string, in which taskbell's sentences are English. It also knows which parts
/// those are, so that each chat gets them in its own language. Text made from a string is never translated.
#[derive(Clone, Default, derive_more::Deref, derive_more::Display)]
#[display("{english}")]
pub struct Text {
    #[deref(forward)]
    english: String,
    phrases: Phrases,
}

/// The parts of a [`Text`] that are ours, in order.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Phrases(Vec<Placed>);

#[derive(Clone, Serialize, Deserialize)]
struct Placed {
    /// The bytes that are its English.
    at: Range<usize>,
    phrase: Phrase,
}

impl Phrase {
    /// The bytes that it holds, unless phrases lie more than `depth` deep in it.
    fn size(&self, depth: usize) -> Option<usize> {
        let depth = depth.checked_sub(1)?;
        let sizes = self.arguments.iter().map(|(name, argument)| {
            let size = match argument {
                Argument::Number(number) => size_of_val(number),
                Argument::Phrase(phrase) => phrase.size(depth)?,
                Argument::Text(text) => text.len() + text.phrases.size(depth)?,
            };
            Some(name.len() + size)
        });
        sizes.chain([Some(self.key.len())]).sum()
    }

    fn may_be_kept(&self) -> bool {
        self.size(DEPTH).is_some_and(|size| size <= limits::TEXT)
    }

    /// `None` if it, or one inside it, is not a message of the catalogue with exactly that message's arguments.
    fn rewrite(&self, change: &dyn Fn(&str) -> String) -> Option<Self> {
        if !ENGLISH.takes(&self.key, self.arguments.keys().map(|name| &**name)) {
            return None;
        }
        let arguments = self.arguments.iter().map(|(name, argument)| {
            let argument = match argument {
                Argument::Number(_) => argument.clone(),
                Argument::Phrase(phrase) => phrase.rewrite(change)?.into(),
                Argument::Text(text) => text.rewrite(change).into(),
            };
            Some((name.clone(), argument))
        });
        Some(Self {
            key: self.key.clone(),
            arguments: arguments.collect::<Option<_>>()?,
        })
    }

    /// In the words of `format`, which has `None` for a message that it cannot make.
    pub(crate) fn said(&self, format: &Format<'_>) -> Option<String> {
        let values = self.arguments.iter().map(|(name, argument)| {
            let value: fluent_bundle::FluentValue<'_> = match argument {
                Argument::Number(number) => number.into(),
                Argument::Phrase(phrase) => phrase.said(format)?.into(),
                Argument::Text(text) => text.said(format).into(),
            };
            Some((&**name, value))
        });
        format(&self.key, &values.collect::<Option<_>>()?)
    }

    fn english(&self) -> Option<String> {
        self.said(&|key, arguments| ENGLISH.format(key, arguments))
    }
}

type Format<'a> = dyn Fn(&str, &fluent_bundle::FluentArgs<'_>) -> Option<String> + 'a;

impl Phrases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn size(&self, depth: usize) -> Option<usize> {
        self.0.iter().map(|it| it.phrase.size(depth)).sum()
    }
}

impl Text {
    /// With taskbell's sentences in English.
    pub fn as_str(&self) -> &str {
        &self.english
    }

    /// `parts`, with `separator` between each two.
    pub fn join(parts: impl IntoIterator<Item: Into<Self>>, separator: &str) -> Self {
        let mut all = Self::default();
        for (index, part) in parts.into_iter().enumerate() {
            all.english += if index > 0 { separator } else { "" };
            all.push(part.into());
        }
        all
    }

    fn push(&mut self, more: Self) {
        let start = self.len();
        let moved = |Placed { at, phrase }| Placed {
            at: start + at.start..start + at.end,
            phrase,
        };
        self.phrases.0.extend(more.phrases.0.into_iter().map(moved));
        self.english += &more.english;
    }

    /// Text as it was kept or sent. Whatever is wrong with `phrases` leaves the English.
    pub(crate) fn restored(english: String, phrases: &Value) -> Self {
        let mut phrases = Vec::<Placed>::deserialize(phrases).unwrap_or_default();
        let mut done = 0;
        phrases.retain(|Placed { at, phrase }| {
            let fits = at.start >= done && english.get(at.clone()).is_some();
            done = if fits { at.end } else { done };
            fits && phrase.may_be_kept()
        });
        Self {
            english,
            phrases: Phrases(phrases),
        }
    }

    pub(crate) fn phrases(&self) -> &Phrases {
        &self.phrases
    }

    /// Its English piece by piece, each with its phrase if it is ours.
    fn pieces(&self) -> impl Iterator<Item = (&str, Option<&Phrase>)> {
        let mut done = 0;
        let rest = self.phrases.0.last().map_or(0, |last| last.at.end);
        let pairs = self
            .phrases
            .0
            .iter()
            .flat_map(move |Placed { at, phrase }| {
                let before = &self.english[std::mem::replace(&mut done, at.end)..at.start];
                [(before, None), (&self.english[at.clone()], Some(phrase))]
            });
        pairs.chain([(&self.english[rest..], None)])
    }

    pub(crate) fn said(&self, format: &Format<'_>) -> String {
        let say = |(english, phrase): (&str, Option<&Phrase>)| {
            phrase
                .and_then(|phrase| phrase.said(format))
                .unwrap_or_else(|| english.into())
        };
        self.pieces().map(say).collect()
    }

    /// With `change` made to each piece that is someone else's, inside our sentences too.
    #[must_use]
    pub fn rewrite(&self, change: &dyn Fn(&str) -> String) -> Self {
        if self.phrases.is_empty() {
            return change(self).into();
        }
        let last = 2 * self.phrases.0.len();
        let piece = |(index, (english, phrase)): (usize, (&str, Option<&Phrase>))| {
            if let Some(ours) = phrase.and_then(|phrase| Self::of(phrase.rewrite(change)?)) {
                return ours;
            }
            // The spaces that part it from our sentences stay.
            match english.trim() {
                "" if index == 0 || index == last => change(english),
                "" => english.into(),
                words => english.replacen(words, &change(words), 1),
            }
            .into()
        };
        Self::join(self.pieces().enumerate().map(piece), "")
    }

    /// Reads exactly as `change` makes its English read. It keeps its phrases only if they then say the same, so no
    /// language can show what the English hides, or anything that the English does not say.
    #[must_use]
    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let english = change(self);
        let size = self.phrases.size(DEPTH);
        size.filter(|size| (1..=limits::TEXT).contains(size))
            .map(|_| self.rewrite(&change))
            .filter(|piecewise| piecewise.english == english)
            .unwrap_or_else(|| english.into())
    }

    /// On one line, with someone else's words cut as by [`super::excerpt`]. Ours may take as much room again.
    #[must_use]
    pub fn excerpt(&self, budget: usize) -> Self {
        Some(self.rewrite(&|piece| excerpt(piece, budget)))
            .filter(|cut| weight(cut) <= 2 * budget && !cut.contains('\n'))
            .unwrap_or_else(|| excerpt(self, budget).into())
    }

    /// Its end, as by [`super::tail`].
    #[must_use]
    pub fn tail(&self, budget: usize) -> Self {
        let end = tail(self, budget);
        if *self == end {
            return self.clone();
        }
        let kept = end.strip_prefix('…').unwrap_or(&end).len();
        Self::join(["…".into(), self.part(self.len() - kept..self.len())], "")
    }

    /// At most this many bytes of its end.
    #[must_use]
    pub fn last_bytes(&self, count: usize) -> Self {
        self.part(self.ceil_char_boundary(self.len().saturating_sub(count))..self.len())
    }

    /// Its last line that is not blank.
    pub fn last_line(&self) -> Option<Self> {
        let text = self.trim_end();
        Some(self.part(text.len() - text.lines().next_back()?.len()..text.len()))
    }

    /// These bytes of it. What is left of a sentence that a cut runs through is plain text.
    #[must_use]
    pub fn part(&self, bytes: Range<usize>) -> Self {
        let [start, end] = [bytes.start, bytes.end].map(|at| self.floor_char_boundary(at));
        let inside = (self.phrases.0.iter()).filter(|it| start <= it.at.start && it.at.end <= end);
        let moved = |Placed { at, phrase }: &Placed| Placed {
            at: at.start - start..at.end - start,
            phrase: phrase.clone(),
        };
        Self {
            english: self.english[start..end].into(),
            phrases: Phrases(inside.map(moved).collect()),
        }
    }

    fn of(phrase: Phrase) -> Option<Self> {
        let english = phrase.english()?;
        let at = 0..english.len();
        let kept = phrase.may_be_kept().then_some(Placed { at, phrase });
        Some(Self {
            english,
            phrases: Phrases(Vec::from_iter(kept)),
        })
    }
}

/// What has [`Text`] in it, and can be written so that the phrases go along.
pub trait WithPhrases {
    /// Its JSON, with them.
    fn with_phrases(&self) -> Value;
}

impl WithPhrases for Text {
    fn with_phrases(&self) -> Value {
        if self.phrases.is_empty() {
            return json!(self.english);
        }
        json!({ "text": self.english, "phrases": self.phrases })
    }
}

impl<T: WithPhrases> WithPhrases for Option<T> {
    fn with_phrases(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::with_phrases)
    }
}

impl<T: WithPhrases> WithPhrases for Vec<T> {
    fn with_phrases(&self) -> Value {
        self.iter().map(T::with_phrases).collect()
    }
}

/// For `serialize_with`, on text that is on its way to a ledger.
pub fn with_phrases<S: Serializer>(text: &impl WithPhrases, to: S) -> Result<S::Ok, S::Error> {
    text.with_phrases().serialize(to)
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Written {
            text: String,
            phrases: Value,
        }

        struct Either;

        impl<'de> de::Visitor<'de> for Either {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Text, A::Error> {
                let Written { text, phrases } =
                    Written::deserialize(MapAccessDeserializer::new(map))?;
                Ok(Text::restored(text, &phrases))
            }
        }

        from.deserialize_any(Either)
    }
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for Text {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::{ArrayBuilder, ObjectBuilder, OneOfBuilder};

        let written = ObjectBuilder::new()
            .property("text", String::schema())
            .property("phrases", ArrayBuilder::new().items(ObjectBuilder::new()))
            .required("text")
            .required("phrases");
        let description = "Send a string. The object is how taskbell's own commands mark their sentences for translation.";
        let either = OneOfBuilder::new().item(String::schema()).item(written);
        either.description(Some(description)).into()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for Text {}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.english.fmt(f)
    }
}

/// In English.
impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Text::from(self.clone()).fmt(f)
    }
}

impl<T: AsRef<str> + ?Sized> PartialEq<T> for Text {
    fn eq(&self, other: &T) -> bool {
        self.english == other.as_ref()
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.english.hash(state);
    }
}

macro_rules! conversions {
    ($($($from:ty),+ => $to:ty, |$value:ident| $conversion:expr;)+) => {$($(
        impl From<$from> for $to {
            fn from($value: $from) -> Self {
                $conversion
            }
        }
    )+)+};
}

conversions! {
    String => Text, |english| Self { english, phrases: Phrases::default() };
    &String, &str, Cow<'_, str>, Box<str> => Text, |text| text.to_string().into();
    &Text => Text, |text| text.clone();
    Text => String, |text| text.english;
    &Text => String, |text| text.english.clone();
    Text => Argument, |text| Self::Text(text);
    String, &String, &str, &Text => Argument, |text| Self::Text(text.into());
    i64 => Argument, |number| Self::Number(number);
    i32, u32 => Argument, |number| Self::Number(i64::from(number));
    u64, usize => Argument, |number| Self::Number(number.try_into().unwrap_or(i64::MAX));
    Phrase => Argument, |phrase| Self::Phrase(phrase);
    Duration => Argument, |duration| Self::Phrase(duration.into());
}

impl From<Phrase> for Text {
    fn from(phrase: Phrase) -> Self {
        let key = phrase.key.clone();
        let text = Self::of(phrase);
        debug_assert!(text.is_some(), "cannot say {key}");
        text.unwrap_or_else(|| key.into())
    }
}

impl From<Duration> for Phrase {
    fn from(duration: Duration) -> Self {
        let amount = |(count, unit): (u64, &str)| phrase!("duration", count = count, unit = unit);
        match largest_units(duration) {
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
