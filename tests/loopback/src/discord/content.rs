//! What Discord makes of a message's content and components.
//!
//! Discord's markdown has no specification, so this reads it at its worst: every marker that is not escaped is
//! taken as markup and disappears, whether or not it has a partner.

use std::collections::HashSet;

use serde_json::Value;

use super::{INVALID_BODY, Refusal};
use crate::Button;
use crate::world::{Content, items, length, text_in};

const SUPPRESS_EMBEDS: u64 = 1 << 2;
const IS_COMPONENTS_V2: u64 = 1 << 15;

fn is_of_components(body: &Value) -> bool {
    body["flags"].as_u64().unwrap_or(0) & IS_COMPONENTS_V2 != 0
}

/// The markdown of a message, in either form.
pub(crate) fn source(body: &Value) -> String {
    let texts = all(body).into_iter().filter(|it| it["type"] == 10);
    let texts = [body].into_iter().chain(texts);
    Vec::from_iter(texts.filter_map(|it| it["content"].as_str())).join("\n")
}

/// Every component in `holder`, in the order of reading.
fn all(holder: &Value) -> Vec<&Value> {
    (items(&holder["components"]).iter())
        .chain(holder.get("accessory"))
        .flat_map(|it| [vec![it], all(it)].concat())
        .collect()
}

fn is_sound(component: &Value, holder: u64) -> bool {
    let (kind, inner) = (component["type"].as_u64(), items(&component["components"]));
    let fits = match (holder, kind) {
        (0, Some(17)) => !inner.is_empty() && component["accent_color"].as_u64() <= Some(0xFF_FFFF),
        (0 | 17, Some(9)) => (1..=3).contains(&inner.len()) && component["accessory"]["type"] == 2,
        (0 | 17, Some(1)) => (1..=5).contains(&inner.len()),
        (0 | 17 | 9, Some(10)) => !text_in(&component["content"]).trim().is_empty(),
        (1, Some(2)) => true,
        _ => false,
    };
    fits && inner.iter().all(|it| is_sound(it, kind.unwrap_or(0)))
}

/// A message of components stays one, and one that becomes that must have its text cleared.
pub(super) fn parse_edit(before: &Value, body: &Value) -> Result<Content, Refusal> {
    match (is_of_components(before), is_of_components(body)) {
        (true, false) => Err((
            400,
            50035,
            "MESSAGE_CANNOT_USE_LEGACY_FIELDS_WITH_COMPONENTS_V2",
        )),
        (false, true) if body.get("content").is_none() => Err(INVALID_BODY),
        _ => parse(body),
    }
}

pub(super) fn parse(body: &Value) -> Result<Content, Refusal> {
    let (source, top) = (&source(body), items(&body["components"]));
    if source.trim().is_empty() {
        return Err((400, 50006, "Cannot send an empty message"));
    }
    let fits = match is_of_components(body) {
        true => body["content"].is_null() && length(source) <= 4000 && all(body).len() <= 40,
        false => length(source) <= 2000 && top.len() <= 5 && top.iter().all(|it| it["type"] == 1),
    };
    if !fits || !top.iter().all(|it| is_sound(it, 0)) {
        return Err(INVALID_BODY);
    }
    let allowed = &body["allowed_mentions"];
    let may_ping = allowed.is_null()
        || ["parse", "users", "roles"]
            .iter()
            .any(|kind| !items(&allowed[kind]).is_empty());
    Ok(Content {
        text: shown(source),
        buttons: buttons(body).ok_or(INVALID_BODY)?,
        pings: may_ping
            && ["@everyone", "@here", "<@"]
                .iter()
                .any(|mention| source.contains(mention)),
        unfurls: source.contains("://")
            && body["flags"].as_u64().unwrap_or(0) & SUPPRESS_EMBEDS == 0,
    })
}

fn shown(source: &str) -> String {
    let mut text = String::new();
    let mut rest = without_line_marker(source);
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let escaped = after
            .get(..1)
            .filter(|next| first == '\\' && next.starts_with(|c: char| c.is_ascii_punctuation()));
        if let Some((label, next)) = masked_link(rest) {
            text.extend(shown_label(label));
            rest = next;
            continue;
        }
        let (piece, next) = match (first, enclosed(rest), escaped) {
            (_, Some(enclosed), _) => enclosed,
            (_, _, Some(literal)) => (literal, &after[1..]),
            ('<', ..) => after.split_once('>').map_or(("", after), |(inner, next)| {
                (
                    if inner.starts_with("http") && !inner.contains(' ') {
                        inner
                    } else {
                        ""
                    },
                    next,
                )
            }),
            (':', ..) if is_emoji_name(after) => ("", after),
            ('*' | '_' | '~' | '|' | '`' | '[' | ']', ..) => ("", after),
            ('\n', ..) => ("\n", without_line_marker(after)),
            _ => (&rest[..first.len_utf8()], after),
        };
        text += piece;
        rest = next;
    }
    text.replace('\u{200b}', "")
}

/// The label of the link that `text` starts with, and the text after that link.
fn masked_link(text: &str) -> Option<(&str, &str)> {
    let (label, rest) = text.strip_prefix('[')?.split_once("](<http")?;
    let (address, next) = rest.split_once(">)")?;
    (!address.contains([' ', '<', '(', ')'])).then_some((label, next))
}

/// In a label a backslash escapes nothing, and is shown. An underscore inside a word is no marker.
fn shown_label(label: &str) -> impl Iterator<Item = char> {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    let is_shown = move |&(at, c): &(usize, char)| match c {
        '_' => label[..at].ends_with(is_letter) && label[at + 1..].starts_with(is_letter),
        _ => !"*~|`[]<>".contains(c),
    };
    label.char_indices().filter(is_shown).map(|(_, c)| c)
}

/// What is shown of the code or the time that `text` starts with, and the text after it.
fn enclosed(text: &str) -> Option<(&str, &str)> {
    let between = |open: &str, close: &str| text.strip_prefix(open)?.split_once(close);
    if let Some((block, next)) = between("```", "```") {
        let is_name = |line: &str| {
            line.chars()
                .all(|c| c.is_ascii_alphanumeric() || "+#-".contains(c))
        };
        let code = block
            .split_once('\n')
            .filter(|(language, _)| is_name(language));
        return Some((
            code.map_or(block, |(_, code)| code).trim_matches('\n'),
            next,
        ));
    }
    let time = || between("<t:", ":f>").filter(|(seconds, _)| seconds.parse::<i64>().is_ok());
    (between("`` ", " ``").filter(|(code, _)| !code.contains("``")))
        .or_else(|| between("`", "`"))
        .or_else(time)
}

fn is_emoji_name(after_colon: &str) -> bool {
    after_colon.split_once(':').is_some_and(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric())
    })
}

/// A line without what would make it a heading, subtext, quote or list item.
fn without_line_marker(line: &str) -> &str {
    let line = line.strip_prefix("> ").unwrap_or(line);
    let indented = line.trim_start_matches(' ');
    let unnumbered = indented.trim_start_matches(|c: char| c.is_ascii_digit());
    let item = unnumbered
        .strip_prefix(". ")
        .filter(|_| unnumbered.len() < indented.len());
    let markers = ["-# ", "# ", "## ", "### ", "> ", ">>> ", "- "];
    item.or_else(|| {
        markers
            .iter()
            .find_map(|marker| indented.strip_prefix(marker))
    })
    .unwrap_or(line)
}

fn buttons(body: &Value) -> Option<Vec<Button>> {
    let mut taken = HashSet::new();
    let button = |button: &Value| {
        let is_link = button["style"] == 5 && button["custom_id"].is_null();
        let (label, action) = (
            text_in(&button["label"]).to_owned(),
            text_in(&button[if is_link { "url" } else { "custom_id" }]).to_owned(),
        );
        let fits = (1..=80).contains(&length(&label))
            && (1..=if is_link { 512 } else { 100 }).contains(&length(&action));
        (fits && button["type"] == 2 && taken.insert(action.clone()))
            .then_some(Button { label, action })
    };
    (all(body).into_iter().filter(|it| it["type"] == 2))
        .map(button)
        .collect()
}
