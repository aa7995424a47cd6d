//! The catalogue of every word that a chat sees.
//!
//! The words are Fluent messages in `core/words/<language>/`, in the files that [`catalogue`] lists. Code names one
//! with `phrase!("board-more", count = 3)`, and [`Words::say`] words it for an account.
//!
//! Some sentences are needed before anyone knows who will read them: a task's error, or a refusal. Their keys start
//! with `stored-`. Such a phrase becomes a [`Text`], which keeps its key and arguments beside its English, and
//! [`Words::word`] words that on its way to a chat. No text is ever read to find out whether it is ours.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use fluent_bundle::FluentArgs;

use crate::base::{Error, Result};
use crate::text::{self, Bundle, Catalogue, Phrase, Text, catalogue};

/// The words of an account's chats: a language, and any wording of one's own. The default is English.
#[derive(Clone)]
pub struct Words {
    language: &'static Catalogue,
    own: Option<Arc<Bundle>>,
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
            None => Err(Error::invalid(format!(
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
        faults.into_iter().map(Error::invalid).collect()
    }

    /// The phrase in these words.
    pub fn say(&self, phrase: Phrase) -> String {
        let said = phrase.said(&|key, arguments| self.format(key, arguments));
        debug_assert!(said.is_some(), "cannot say {phrase:?}");
        said.unwrap_or_else(|| phrase.key.into())
    }

    /// `text`, with those of its sentences that are taskbell's put into these words.
    pub fn word(&self, text: &Text) -> String {
        text.said(&|key, arguments| self.format(key, arguments))
    }

    fn format(&self, key: &str, arguments: &FluentArgs<'_>) -> Option<String> {
        let own = self.own.as_ref();
        own.and_then(|own| catalogue::format(own, key, arguments))
            .or_else(|| self.language.format(key, arguments))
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
