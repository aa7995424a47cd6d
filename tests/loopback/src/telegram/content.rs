//! What Telegram makes of a message's text and keyboard.

use serde_json::Value;

use super::html::{self, Parsed};
use crate::world::{Content, items, length, text_in};
use crate::{Button, Call};

/// Formatting past this many entities is ignored.
pub(super) const MAX_ENTITIES: usize = 100;

/// Where the call has its words.
pub(super) fn field(call: &Call) -> &'static str {
    match call.method.as_str() {
        "sendmessage" | "editmessagetext" | "editephemeralmessagetext" => "text",
        _ => "caption",
    }
}

pub(super) fn parse(call: &Call) -> Result<Content, &'static str> {
    let (body, is_caption) = (&call.body, field(call) == "caption");
    let source = text_in(&body[field(call)]);
    let entities = &body[if is_caption {
        "caption_entities"
    } else {
        "entities"
    }];
    let Parsed {
        text,
        searched,
        links,
    } = match body["parse_mode"].as_str() {
        None => with_entities(source, items(entities)).ok_or("can't parse entities")?,
        Some(mode) if mode.eq_ignore_ascii_case("html") => html::parse(source)?,
        Some(_) => return Err("unsupported parse_mode"),
    };
    if is_caption && length(&text) > 1024 {
        return Err("message caption is too long");
    }
    if !is_caption && text.trim().is_empty() {
        return Err("message text is empty");
    }
    if length(&text) > 4096 || source.len() > 32_768 {
        return Err("message is too long");
    }
    let unfurls = !is_caption
        && (searched.contains("://") || !links.is_empty())
        && body["link_preview_options"]["is_disabled"] != true;
    Ok(Content {
        text,
        buttons: keyboard(&body["reply_markup"])?,
        pings: pings(&searched) || links.iter().any(|link| link.starts_with("tg://user")),
        unfurls,
    })
}

/// Text whose entities are given by their places, in UTF-16 units.
fn with_entities(text: &str, entities: &[Value]) -> Option<Parsed> {
    let mut searched: Vec<u16> = text.encode_utf16().collect();
    for entity in entities.iter().take(MAX_ENTITIES) {
        let number = |name: &str| usize::try_from(entity[name].as_u64()?).ok();
        let part = searched.get_mut(number("offset")?..number("offset")? + number("length")?)?;
        if entity["type"] == "code" {
            part.fill(b' '.into());
        }
    }
    Some(Parsed {
        text: text.into(),
        searched: String::from_utf16(&searched).ok()?,
        links: (entities.iter().take(MAX_ENTITIES))
            .filter_map(|entity| Some(entity["url"].as_str()?.into()))
            .collect(),
    })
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
        if let Some(url) = button["url"].as_str() {
            let is_public = !url.contains("//localhost");
            let (label, action) = (label.into(), url.into());
            return is_public
                .then_some(Button { label, action })
                .ok_or("BUTTON_URL_INVALID");
        }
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
