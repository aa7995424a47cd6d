//! What Telegram makes of a message's text and keyboard.

use serde_json::Value;

use crate::Button;
use crate::world::{Content, items, length, text_in};

const UNPARSABLE: &str = "can't parse entities";
const TAGS: [&str; 10] = [
    "b",
    "strong",
    "i",
    "em",
    "u",
    "s",
    "code",
    "pre",
    "a",
    "blockquote",
];
const ENTITIES: [(&str, char); 4] = [
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&amp;", '&'),
    ("&quot;", '"'),
];
/// Formatting past this many entities is ignored.
const MAX_ENTITIES: usize = 100;

pub(super) fn parse(body: &Value) -> Result<Content, &'static str> {
    let source = text_in(&body["text"]);
    let (text, outside_code) = match body["parse_mode"].as_str() {
        None => (source.to_owned(), source.to_owned()),
        Some(mode) if mode.eq_ignore_ascii_case("html") => html(source)?,
        Some(_) => return Err("unsupported parse_mode"),
    };
    if text.trim().is_empty() {
        return Err("message text is empty");
    }
    if length(&text) > 4096 || source.len() > 32_768 {
        return Err("message is too long");
    }
    let unfurls =
        outside_code.contains("://") && body["link_preview_options"]["is_disabled"] != true;
    Ok(Content {
        text,
        buttons: keyboard(&body["reply_markup"])?,
        pings: pings(&outside_code),
        unfurls,
    })
}

/// The text shown, and the part of it in which Telegram looks for mentions, commands and links.
fn html(mut rest: &str) -> Result<(String, String), &'static str> {
    let (mut text, mut outside_code) = (String::new(), String::new());
    let mut open: Vec<(&str, bool)> = Vec::new();
    let mut entities = 0;
    while let Some(first) = rest.chars().next() {
        if first == '<' {
            let (tag, after) = rest[1..].split_once('>').ok_or(UNPARSABLE)?;
            if let Some(name) = tag.strip_prefix('/') {
                open.pop()
                    .filter(|(opened, _)| *opened == name)
                    .ok_or(UNPARSABLE)?;
            } else {
                let name = tag
                    .split(' ')
                    .next()
                    .filter(|name| TAGS.contains(name))
                    .ok_or(UNPARSABLE)?;
                entities += 1;
                open.push((
                    name,
                    matches!(name, "code" | "pre") && entities <= MAX_ENTITIES,
                ));
            }
            rest = after;
            continue;
        }
        let entity = ENTITIES
            .into_iter()
            .find(|(name, _)| rest.starts_with(name));
        let (width, shown) = entity.map_or((first.len_utf8(), first), |(name, shown)| {
            (name.len(), shown)
        });
        text.push(shown);
        outside_code.push(if open.iter().any(|(_, is_code)| *is_code) {
            ' '
        } else {
            shown
        });
        rest = &rest[width..];
    }
    open.is_empty()
        .then_some((text, outside_code))
        .ok_or(UNPARSABLE)
}

fn pings(text: &str) -> bool {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.match_indices(['@', '/']).any(|(at, sign)| {
        let joined = text[..at].ends_with(|c: char| is_name(c) || sign == "/" && "/<>".contains(c));
        !joined && text[at + 1..].starts_with(is_name)
    })
}

fn keyboard(markup: &Value) -> Result<Vec<Button>, &'static str> {
    let rows = items(&markup["inline_keyboard"]);
    if rows.iter().any(|row| items(row).len() > 8) {
        return Err("REPLY_MARKUP_TOO_LONG");
    }
    let button = |button: &Value| {
        let (label, action) = (text_in(&button["text"]), text_in(&button["callback_data"]));
        let is_valid = !label.is_empty() && (1..=64).contains(&action.len());
        is_valid
            .then(|| Button {
                label: label.into(),
                action: action.into(),
            })
            .ok_or("BUTTON_DATA_INVALID")
    };
    rows.iter().flat_map(items).map(button).collect()
}
