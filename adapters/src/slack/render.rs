//! A message as Block Kit. Slack's mrkdwn has no escape for `*` or `_`, so no one's text goes in it.

use serde_json::{Value, json};
use taskbell_core::message::{Block, Button, Line, Message, Role, Span};
use taskbell_core::{Timestamp, UserId};

use crate::shared::call::Markup;
use taskbell_core::text::{Piece, split_links};

use crate::shared::text::action_id;

#[derive(Clone, Copy)]
pub(super) enum Links {
    Tappable,
    /// For the calls that have no switch against unfurling.
    Plain,
}

/// The body of every post, edit and response, with those of `fields` that have a value.
pub(super) fn body<const N: usize>(
    message: &Message,
    markup: Markup,
    links: Links,
    fields: [(&str, Option<&str>); N],
) -> Value {
    let text = match markup {
        Markup::Native => message
            .blocks()
            .iter()
            .map(|block| text_block(block, links))
            .collect(),
        Markup::Plain => {
            vec![json!({ "type": "section", "text": plain_text(&message.to_string()) })]
        }
    };
    let buttons = message
        .buttons()
        .iter()
        .map(|row| container("actions", buttons(row)));
    let mut body = json!({
        "blocks": text.into_iter().chain(buttons).collect::<Vec<_>>(),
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

/// As [`body`], in the place of a message. Slack lets nothing but rich text replace rich text, so it is that even when plain.
pub(super) fn replacement<const N: usize>(
    message: &Message,
    markup: Markup,
    fields: [(&str, Option<&str>); N],
) -> Value {
    let mut body = body(message, markup, Links::Plain, fields);
    if let Markup::Plain = markup {
        let text = section(vec![words(&message.to_string())]);
        body["blocks"][0] = container("rich_text", vec![text]);
    }
    body
}

fn text_block(block: &Block, links: Links) -> Value {
    let elements = match block {
        Block::Note(note) => return container("context", vec![plain_text(note)]),
        Block::Time { lead, at, .. } => {
            let lead = (!lead.is_empty()).then(|| plain_text(lead));
            return container("context", lead.into_iter().chain([date(*at)]).collect());
        }
        Block::Title(title) => vec![section(vec![in_style("bold", title)])],
        Block::Output(output) => vec![preformatted(output)],
        Block::Command { lead, command, .. } => {
            let lead = (!lead.is_empty()).then(|| words(&format!("{lead} ")));
            vec![section(
                lead.into_iter()
                    .chain([in_style("code", command)])
                    .collect(),
            )]
        }
        Block::Rich(rich) => formatted(rich.lines(), links),
        _ => vec![section(prose(block.text(), links))],
    };
    container("rich_text", elements)
}

fn container(kind: &str, elements: Vec<Value>) -> Value {
    json!({ "type": kind, "elements": elements })
}

fn section(elements: Vec<Value>) -> Value {
    container("rich_text_section", elements)
}

fn preformatted(code: &str) -> Value {
    container("rich_text_preformatted", vec![words(code)])
}

fn words(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn in_style(style: &str, text: &str) -> Value {
    json!({ "type": "text", "text": text, "style": { style: true } })
}

/// The only mrkdwn that is sent. It holds no text but our own.
fn date(at: Timestamp) -> Value {
    let (seconds, fallback) = (at.as_seconds(), at.local());
    let text = format!("<!date^{seconds}^{{date_short_pretty}} {{time}}|{fallback}>");
    json!({ "type": "mrkdwn", "text": text, "verbatim": true })
}

/// What holds a run of lines in a rich text block.
#[derive(PartialEq)]
enum Holder {
    Section,
    Quote,
    Preformatted,
    List {
        style: &'static str,
        indent: usize,
        border: bool,
    },
}

fn holder(line: &Line) -> Holder {
    let list = |style| Holder::List {
        style,
        indent: line.depth,
        border: line.quoted,
    };
    match line.role {
        Role::Code { .. } => Holder::Preformatted,
        Role::Bullet => list("bullet"),
        // Slack cannot count from zero, so such an item is text.
        Role::Numbered(1..) => list("ordered"),
        _ if line.quoted => Holder::Quote,
        _ => Holder::Section,
    }
}

fn formatted(lines: &[Line], links: Links) -> Vec<Value> {
    let goes_on = |last: &Line, next: &Line| {
        holder(last) == holder(next)
            && match (&last.role, &next.role) {
                (Role::Numbered(last), Role::Numbered(next)) => last + 1 == *next,
                (role, _) => !matches!(role, Role::Code { .. }),
            }
    };
    let element = |run: &[Line]| match holder(&run[0]) {
        Holder::Section => section(paragraphs(run, run[0].spaced, links)),
        Holder::Quote => container("rich_text_quote", paragraphs(run, false, links)),
        Holder::Preformatted => preformatted(&run[0].text()),
        Holder::List {
            style,
            indent,
            border,
        } => {
            let items = run.iter().map(|item| section(spans(item, links)));
            let mut list = json!({
                "type": "rich_text_list",
                "style": style,
                "indent": indent,
                "border": u8::from(border),
                "elements": items.collect::<Vec<_>>(),
            });
            if let Role::Numbered(first) = run[0].role {
                list["offset"] = (first - 1).into();
            }
            list
        }
    };
    lines.chunk_by(goes_on).map(element).collect()
}

fn paragraphs(lines: &[Line], starts_spaced: bool, links: Links) -> Vec<Value> {
    let mut elements = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let breaks = match index {
            0 => usize::from(starts_spaced),
            _ => 1 + usize::from(line.spaced),
        };
        let margin = "\n".repeat(breaks) + &line.margin();
        elements.extend((!margin.is_empty()).then(|| words(&margin)));
        elements.extend(spans(line, links));
    }
    elements
}

fn spans(line: &Line, links: Links) -> Vec<Value> {
    let span = |span: &Span| {
        let mut elements = match (&span.link, links) {
            (Some(url), Links::Tappable) => {
                vec![json!({ "type": "link", "url": url, "text": span.text })]
            }
            _ if span.code => vec![words(&span.text)],
            _ => prose(&span.plain(), links),
        };
        let styles = [
            ("bold", span.bold || line.role == Role::Heading),
            ("italic", span.italic),
            ("strike", span.strike),
            ("code", span.code),
        ];
        for (style, _) in styles.into_iter().filter(|(_, is_set)| *is_set) {
            for element in &mut elements {
                element["style"][style] = true.into();
            }
        }
        elements
    };
    line.spans.iter().flat_map(span).collect()
}

fn prose(text: &str, links: Links) -> Vec<Value> {
    let pieces = match links {
        Links::Tappable => split_links(text),
        Links::Plain => vec![Piece::Words(text)],
    };
    let element = |piece| match piece {
        Piece::Words(text) => words(text),
        Piece::Link(url) => json!({ "type": "link", "url": url }),
    };
    pieces.into_iter().map(element).collect()
}

fn buttons(row: &[Button]) -> Vec<Value> {
    let button = |button: &Button| {
        let mut element = json!({ "type": "button", "text": plain_text(&button.label) });
        match &button.url {
            Some(url) => element["url"] = url.as_str().into(),
            None => element["action_id"] = action_id(button).into(),
        }
        element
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
                typed += &match link.split_once('|') {
                    // Slack made the link, of a name or an address that was typed.
                    Some((address, label)) if address.ends_with(label) => label.into(),
                    Some((address, label)) => format!("[{label}]({address})"),
                    None => link.to_owned(),
                };
                typed += rest;
            }
            None => typed.extend(["<", part]),
        }
    }
    typed
        .replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

/// Puts the one mention that a message may have after the text of `body`, and before its buttons.
pub(super) fn add_mention(body: &mut Value, user: &UserId) {
    let id = user.as_str();
    // Other letters begin the ids of groups and channels.
    let is_person =
        id.starts_with(['U', 'W']) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if let (true, Some(blocks)) = (is_person, body["blocks"].as_array_mut()) {
        let person = json!({ "type": "user", "user_id": id });
        let section = json!({ "type": "rich_text_section", "elements": [person] });
        let after_text = blocks.partition_point(|block| block["type"] != "actions");
        blocks.insert(
            after_text,
            json!({ "type": "rich_text", "elements": [section] }),
        );
    }
}
