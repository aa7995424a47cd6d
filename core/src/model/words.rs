//! The catalogue of every word that a chat sees.
//!
//! The words are Fluent messages in `core/words/<language>/`, in the files that [`catalogue`] lists. Code names one
//! with `phrase!("board-more", count = 3)`, and [`Words::say`] words it for an account.
//!
//! Some sentences are needed as text before anyone knows who will read them: a task's error, or a refusal. Their keys
//! start with `stored-`. Such a phrase becomes English by `.into()` or `.to_string()`, as records and JSON hold it, and
//! [`Words::restate`] puts it into the reader's words on its way to a chat.

mod catalogue;
mod phrase;
mod restate;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use fluent_bundle::{FluentArgs, FluentValue};

use self::catalogue::Catalogue;
pub use self::phrase::{Argument, Phrase};
use super::error::{Error, Result};
use super::text;

/// The words of an account's chats: a language, and any wording of one's own. The default is English.
#[derive(Clone)]
pub struct Words {
    language: &'static Catalogue,
    own: Option<Arc<catalogue::Bundle>>,
}

impl Default for Words {
    fn default() -> Self {
        Self {
            language: &catalogue::ENGLISH,
            own: None,
        }
    }
}

impl Words {
    /// The built-in words of `en` or `pl`. Case and a region, as in `pl_PL`, make no difference.
    pub fn of(language: &str) -> Result<Self> {
        let tag = language.trim().split(['-', '_']).next().unwrap_or_default();
        let mut known = catalogue::ALL.into_iter();
        match known.find(|known| known.tag.eq_ignore_ascii_case(tag)) {
            Some(language) => Ok(Self {
                language,
                own: None,
            }),
            None => Err(Error::Invalid(format!(
                "there are no words in the language {}; choose from: {}",
                text::quoted(language),
                catalogue::ALL.map(|known| known.tag).join(", ")
            ))),
        }
    }

    /// Puts the messages of a Fluent file in place of the built-in ones. A faulty message keeps its built-in words, and
    /// the result has a line that says why.
    #[must_use = "a faulty message is passed over"]
    pub fn replace(&mut self, fluent: &str) -> Vec<Error> {
        let (own, faults) = self.language.overridden_by(fluent);
        self.own = Some(Arc::new(own));
        faults.into_iter().map(Error::Invalid).collect()
    }

    /// The phrase in these words.
    #[doc(hidden)]
    pub fn say(&self, phrase: Phrase) -> String {
        let values = phrase.arguments.into_iter().map(|(name, argument)| {
            let value = match argument {
                Argument::Text(text) => FluentValue::from(text),
                Argument::Number(number) => number.into(),
                Argument::Phrase(phrase) => self.say(phrase).into(),
            };
            (name, value)
        });
        self.format(phrase.key, &values.collect())
    }

    /// `text`, with each line that is a stored sentence put into these words.
    #[doc(hidden)]
    pub fn restate(&self, text: &str) -> String {
        self.restate_among(text, &[""])
    }

    /// The same for text that is mostly someone else's, and could say "Allow" or "stopped 3 processes" by chance.
    /// Only sentences are looked for whose key, after `stored-`, starts with one of `families`.
    pub(crate) fn restate_among(&self, text: &str, families: &[&str]) -> String {
        if self.own.is_none() && self.language.tag == catalogue::ENGLISH.tag {
            return text.to_owned();
        }
        let lines = text.split('\n').map(|line| {
            // An agent's log marks so what the agent is doing.
            let (mark, sentence) = line
                .strip_prefix("› ")
                .map_or(("", line), |rest| ("› ", rest));
            restate::recognise(sentence, families, |part| self.restate(part)).map_or_else(
                || line.to_owned(),
                |phrase| format!("{mark}{}", self.say(phrase)),
            )
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    fn format(&self, key: &str, arguments: &FluentArgs<'_>) -> String {
        let mut bundles = self
            .own
            .as_deref()
            .into_iter()
            .chain([self.language.bundle()]);
        let said = bundles.find_map(|bundle| {
            let (pattern, mut faults) = (bundle.get_message(key)?.value()?, Vec::new());
            let said = bundle.format_pattern(pattern, Some(arguments), &mut faults);
            faults.is_empty().then(|| said.into_owned())
        });
        debug_assert!(said.is_some(), "cannot say {key} with {arguments:?}");
        said.unwrap_or_else(|| key.to_owned())
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Words").field(&self.language.tag).finish()
    }
}

// A bundle changes only its cache of plural rules.
impl UnwindSafe for Words {}
impl RefUnwindSafe for Words {}

/// In English.
impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Words::default().say(self.clone()))
    }
}

impl From<Phrase> for String {
    fn from(phrase: Phrase) -> Self {
        Words::default().say(phrase)
    }
}
