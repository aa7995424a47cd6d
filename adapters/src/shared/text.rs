//! What the platforms do alike with text: marking our buttons, and describing commands in a menu.

use taskbell_core::message::Words;
use taskbell_core::text::{self, Phrase};

/// Marks our buttons among those of a host that shares the bot.
pub(crate) const BUTTON_PREFIX: &str = "taskbell:";

/// What comes back when `button` is pressed, on a platform with room for the mark.
#[cfg(any(feature = "discord", feature = "slack"))]
pub(crate) fn action_id(button: &taskbell_core::message::Button) -> String {
    let mark = if button.host { "" } else { BUTTON_PREFIX };
    format!("{mark}{}", button.action)
}

/// Ends any description but the built-in English, so that it is known for ours after the words have changed.
const MARK: &str = " · taskbell";
/// Discord takes 100 characters.
const MAX_LEN: usize = 100;

pub(crate) fn describe_command(words: &Words, phrase: &Phrase) -> String {
    match text::one_line(&words.say(phrase.clone())) {
        english if english == phrase.to_string() => english,
        other => text::head(&other, MAX_LEN - MARK.len()) + MARK,
    }
}

/// Tells our command from another program's of the same name.
pub(crate) fn is_our_command(description: &str, phrase: &Phrase) -> bool {
    description.ends_with(MARK) || description == phrase.to_string()
}
