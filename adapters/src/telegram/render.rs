//! A message as Telegram's HTML.

use std::net::Ipv4Addr;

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

/// Whether Telegram would make something tappable of `word` that was not meant so. It looks everywhere except in code.
fn is_live(word: &str) -> bool {
    let web_address = ["https://", "http://"]
        .iter()
        .filter_map(|scheme| word.find(scheme))
        .min();
    holds_mention_or_command(word)
        || looks_like_an_address(&word[..web_address.unwrap_or(word.len())])
}

/// `build.sh` and `train.py` are domains too, and new endings keep coming, so any ending of letters counts.
fn looks_like_an_address(word: &str) -> bool {
    let has_domain = word.match_indices('.').any(|(at, _)| {
        let ending = word[at + 1..].chars().take_while(|c| c.is_alphabetic());
        at > 0 && ending.count() >= 2
    });
    let mut numbers = word.split(|c: char| !c.is_ascii_digit() && c != '.');
    has_domain
        || word.contains("://")
        || numbers.any(|number| number.trim_matches('.').parse::<Ipv4Addr>().is_ok())
}

fn holds_mention_or_command(word: &str) -> bool {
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
