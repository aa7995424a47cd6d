//! The description of a command in a bot's menu, by which it is told from another program's command of that name.

use taskbell_core::message::Words;
use taskbell_core::text::{self, Phrase};

/// Ends any description but the built-in English, so that it is known for ours after the words have changed.
const MARK: &str = " · taskbell";
/// Discord takes 100 characters.
const MAX_LEN: usize = 100;

pub(crate) fn describe(words: &Words, phrase: &Phrase) -> String {
    match text::one_line(&words.say(phrase.clone())) {
        english if english == phrase.to_string() => english,
        other => text::head(&other, MAX_LEN - MARK.len()) + MARK,
    }
}

pub(crate) fn is_ours(description: &str, phrase: &Phrase) -> bool {
    description.ends_with(MARK) || description == phrase.to_string()
}
