//! A message as Block Kit. Slack's mrkdwn has no escape for `*` or `_`, so none is used.

use serde_json::{Value, json};
use taskbell_core::message::{Block, Button, Message};

use crate::net::links::{self, Piece};

/// Marks our buttons among those of a host that shares the app.
pub(super) const BUTTON_PREFIX: &str = "taskbell:";

#[derive(Clone, Copy)]
pub(super) enum Links {
    Tappable,
    /// For the calls that have no switch against unfurling.
    Plain,
}

/// The body of every post, edit and response, with those of `fields` that have a value.
pub(super) fn body<const N: usize>(
    message: &Message,
    links: Links,
    fields: [(&str, Option<&str>); N],
) -> Value {
    let text = message
        .blocks()
        .iter()
        .map(|block| text_block(block, links));
    let buttons = message
        .buttons()
        .iter()
        .map(|row| json!({ "type": "actions", "elements": buttons(row) }));
    let mut body = json!({
        "blocks": text.chain(buttons).collect::<Vec<_>>(),
        // Shown in notifications, and read out by screen readers.
        "text": escaped(&message.to_string()),
        "mrkdwn": false,
        "parse": "none",
        "unfurl_links": false,
        "unfurl_media": false,
    });
    for (name, value) in fields
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    {
        body[name] = value.into();
    }
    body
}

fn text_block(block: &Block, links: Links) -> Value {
    let (kind, elements) = match block {
        Block::Note(note) => return json!({ "type": "context", "elements": [plain_text(note)] }),
        Block::Title(title) => (
            "rich_text_section",
            vec![json!({ "type": "text", "text": title, "style": { "bold": true } })],
        ),
        Block::Output(output) => ("rich_text_preformatted", prose(output, Links::Plain)),
        _ => ("rich_text_section", prose(block.text(), links)),
    };
    json!({ "type": "rich_text", "elements": [{ "type": kind, "elements": elements }] })
}

fn prose(text: &str, links: Links) -> Vec<Value> {
    let pieces = match links {
        Links::Tappable => links::split(text),
        Links::Plain => vec![Piece::Words(text)],
    };
    let element = |piece| match piece {
        Piece::Words(text) => json!({ "type": "text", "text": text }),
        Piece::Link(url) => json!({ "type": "link", "url": url }),
    };
    pieces.into_iter().map(element).collect()
}

fn buttons(row: &[Button]) -> Vec<Value> {
    let button = |button: &Button| {
        let action_id = format!("{BUTTON_PREFIX}{}", button.action);
        json!({ "type": "button", "text": plain_text(&button.label), "action_id": action_id })
    };
    row.iter().map(button).collect()
}

fn plain_text(text: &str) -> Value {
    json!({ "type": "plain_text", "text": escaped(text), "emoji": false })
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// What a person typed, from the form in which Slack delivers it: with entities, and links as `<address|label>`.
pub(super) fn as_typed(delivered: &str) -> String {
    let mut parts = delivered.split('<');
    let mut typed = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part
            .split_once('>')
            .filter(|_| part.starts_with("http") || part.starts_with("mailto:"))
        {
            Some((link, rest)) => {
                typed.extend([link.split_once('|').map_or(link, |(_, label)| label), rest])
            }
            None => typed.extend(["<", part]),
        }
    }
    typed
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}
