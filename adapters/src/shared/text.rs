//! What the platforms do alike with text: laying out blocks, finding links, and describing commands in a menu.

use taskbell_core::message::{Block, Message, Words};
use taskbell_core::text::{self, Phrase};

/// Marks our buttons among those of a host that shares the bot.
pub(crate) const BUTTON_PREFIX: &str = "taskbell:";

/// Each block of `message` on a line of its own, with an empty one before a title.
pub(crate) fn join_blocks(message: &Message, render: fn(&Block) -> String) -> String {
    let mut joined = String::new();
    for block in message.blocks() {
        if !joined.is_empty() {
            joined += match block {
                Block::Title(_) => "\n\n",
                _ => "\n",
            };
        }
        joined += &render(block);
    }
    joined
}

/// A run of text.
pub(crate) enum Piece<'a> {
    Words(&'a str),
    /// An address with no character that is markup inside a link.
    Link(&'a str),
}

/// All of `text`, in order, so that its web addresses can stay tappable where escaping would break them.
pub(crate) fn split_links(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for (start, _) in text.match_indices("http") {
        if let Some(link) = link_at(&text[start..]).filter(|_| start >= done) {
            pieces.extend((start > done).then(|| Piece::Words(&text[done..start])));
            pieces.push(Piece::Link(link));
            done = start + link.len();
        }
    }
    pieces.extend((done < text.len()).then(|| Piece::Words(&text[done..])));
    pieces
}

fn link_at(text: &str) -> Option<&str> {
    let end = text
        .find(|c: char| !c.is_ascii_alphanumeric() && !"-._:/?#&=%+,;".contains(c))
        .unwrap_or(text.len());
    // Half an address would lead somewhere else, so one that goes on, or was cut, stays plain.
    let is_whole = text[end..]
        .chars()
        .next()
        .is_none_or(|next| next.is_whitespace() || ")]>\"'".contains(next));
    let link = text[..end].trim_end_matches(['.', ',', ':', ';', '?']);
    let is_web = link.starts_with("https://") || link.starts_with("http://");
    (is_whole && is_web && url::Url::parse(link).is_ok()).then_some(link)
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
