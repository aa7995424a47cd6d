//! A message as Telegram's HTML.

use taskbell_core::message::{Block, Message};
use teloxide::types::{InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions};
use teloxide::utils::html::escape;

pub(super) const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

/// Telegram ignores formatting past 100 entities. A block takes one, and a word set in code up to two more.
const MAX_CODE_WORDS: usize = (100 - Message::MAX_BLOCKS) / 2;

pub(super) fn html(message: &Message) -> String {
    let live_words = |block: &Block| words(block.text()).filter(|word| is_live(word)).count();
    let prose = message
        .blocks()
        .iter()
        .filter(|block| !matches!(block, Block::Output(_)));
    let crowded = prose.map(live_words).sum::<usize>() > MAX_CODE_WORDS;
    let mut html = String::new();
    for block in message.blocks() {
        if !html.is_empty() {
            html += if matches!(block, Block::Title(_)) {
                "\n\n"
            } else {
                "\n"
            };
        }
        html += &match block {
            Block::Output(output) => tagged(Some("pre"), output),
            _ if crowded && live_words(block) > 0 => tagged(Some("code"), block.text()),
            Block::Title(title) => defused(Some("b"), title),
            Block::Note(note) => defused(Some("i"), note),
            _ => defused(None, block.text()),
        };
    }
    html
}

pub(super) fn keyboard(message: &Message) -> Option<InlineKeyboardMarkup> {
    let rows = message.buttons().iter();
    let rows = rows.map(|row| {
        row.iter()
            .map(|button| InlineKeyboardButton::callback(&button.label, &button.action))
    });
    (!message.buttons().is_empty()).then(|| InlineKeyboardMarkup::new(rows))
}

/// Words and the white space between them.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(char::is_whitespace)
        .flat_map(|chunk| <[&str; 2]>::from(chunk.split_at(chunk.trim_end().len())))
}

/// Whether Telegram would find a mention or a tappable command in `word`. It looks everywhere except in code.
fn is_live(word: &str) -> bool {
    word.match_indices(['@', '/']).any(|(at, sign)| {
        let continues_a_path =
            sign == "/" && word[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        !continues_a_path
            && word[at + 1..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
    })
}

/// `text` in `style`, with its live words in code, which cannot sit inside another style.
fn defused(style: Option<&str>, text: &str) -> String {
    let (mut html, mut run) = (String::new(), String::new());
    for word in words(text) {
        if is_live(word) {
            html += &tagged(style, &std::mem::take(&mut run));
            html += &tagged(Some("code"), word);
        } else {
            run += word;
        }
    }
    html + &tagged(style, &run)
}

fn tagged(tag: Option<&str>, text: &str) -> String {
    match tag {
        Some(tag) if !text.trim().is_empty() => format!("<{tag}>{}</{tag}>", escape(text)),
        _ => escape(text),
    }
}
