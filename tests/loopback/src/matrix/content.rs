//! What a Matrix client makes of an event's content.

use serde_json::Value;

use crate::Button;
use crate::world::{Content, items, text_in};

/// Where taskbell says what each reaction does. No client reads it.
pub(super) const ACTIONS: &str = "org.taskbell.buttons";
const INLINE_TAGS: [&str; 5] = ["a", "code", "del", "em", "strong"];
const BLOCK_TAGS: [&str; 3] = ["blockquote", "details", "pre"];

/// Without `m.mentions`, push rules look for names in the text.
pub(super) fn pings(content: &Value) -> bool {
    let mentions = &content["m.mentions"];
    !mentions.is_object() || mentions["room"] == true || !items(&mentions["user_ids"]).is_empty()
}

/// The paragraphs after the text are a legend of reactions, and the name of whoever is pinged.
pub(super) fn parse(content: &Value) -> Content {
    let mut paragraphs = text_in(&content["formatted_body"]).split("<p>");
    let text = match content["format"] == "org.matrix.custom.html" {
        true => shown(paragraphs.next().unwrap_or_default()),
        false => text_in(&content["body"]).into(),
    };
    let legend = shown(
        paragraphs
            .next()
            .unwrap_or_default()
            .trim_end_matches("</p>"),
    );
    let mut buttons: Vec<Button> = Vec::new();
    for entry in legend.split(" · ") {
        let keyed = entry.split_once('\u{a0}');
        match (
            keyed.and_then(|(key, label)| content[ACTIONS][key].as_str().zip(Some(label))),
            buttons.last_mut(),
        ) {
            (Some((action, label)), _) => buttons.push(Button {
                label: label.into(),
                action: action.into(),
            }),
            (None, Some(last)) => last.label += &format!(" · {entry}"),
            (None, None) => {}
        }
    }
    Content {
        text,
        buttons,
        pings: pings(content),
        unfurls: false,
    }
}

/// A tag that a client would drop stays in the text, where a test finds it.
fn shown(html: &str) -> String {
    let unfolded = html.replace("<summary>…</summary>", "");
    let mut pieces = unfolded.split('<');
    let mut text = unescaped(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (tag, rest) = piece.split_once('>').unwrap_or(("", piece));
        match tag
            .trim_start_matches('/')
            .split(' ')
            .next()
            .unwrap_or_default()
        {
            "br" => text.push('\n'),
            name if BLOCK_TAGS.contains(&name) => {
                text.extend((!text.is_empty() && !text.ends_with('\n')).then_some('\n'))
            }
            name if INLINE_TAGS.contains(&name) => {}
            _ => text += &format!("[bad tag {tag}]"),
        }
        text += &unescaped(rest);
    }
    text.trim_end_matches('\n').into()
}

fn unescaped(html: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&nbsp;", " "),
        ("&amp;", "&"),
    ];
    entities
        .into_iter()
        .fold(html.into(), |text: String, (entity, sign)| {
            text.replace(entity, sign)
        })
}
