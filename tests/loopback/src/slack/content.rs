//! What Slack makes of a message's blocks and text.

use std::collections::HashSet;

use serde_json::Value;

use crate::Button;
use crate::world::{Content, items, length, text_in};

/// `can_mute_links` is whether the call takes `unfurl_links`.
pub(super) fn parse(body: &Value, can_mute_links: bool) -> Result<Content, &'static str> {
    let (fallback, blocks) = (text_in(&body["text"]), items(&body["blocks"]));
    if fallback.is_empty() && blocks.is_empty() {
        return Err("no_text");
    }
    let mut content = Content::default();
    let plain = markup(&mut content, fallback, body["mrkdwn"] != false);
    let lines: Option<Vec<_>> = blocks
        .iter()
        .map(|item| block(&mut content, item))
        .collect();
    let lines = lines
        .filter(|lines| lines.len() <= 50)
        .ok_or("invalid_blocks")?;
    content.text = if blocks.is_empty() {
        plain
    } else {
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
    };
    content.pings |= body["link_names"] == true && fallback.contains('@');
    content.unfurls &=
        !(can_mute_links && body["unfurl_links"] == false && body["unfurl_media"] == false);
    Ok(content)
}

/// None if the block is invalid; otherwise its line, if it has one.
fn block(content: &mut Content, block: &Value) -> Option<Option<String>> {
    let elements = items(&block["elements"]);
    let within = |most: usize| {
        (1..=most)
            .contains(&elements.len())
            .then_some(elements.iter())
    };
    let parts: Option<Vec<String>> = match text_in(&block["type"]) {
        "section" => return text_object(content, &block["text"], 3000).map(Some),
        "header" => return text_object(content, &block["text"], 150).map(Some),
        "actions" => {
            return within(25)
                .and_then(|_| buttons(content, elements))
                .map(|()| None);
        }
        "context" => within(10)?
            .map(|element| text_object(content, element, 3000))
            .collect(),
        "rich_text" => within(usize::MAX)?
            .map(|section| rich_text(content, section))
            .collect(),
        _ => None,
    };
    Some(Some(parts?.join("\n")))
}

fn rich_text(content: &mut Content, section: &Value) -> Option<String> {
    let elements = items(&section["elements"]);
    let is_known = matches!(
        text_in(&section["type"]),
        "rich_text_section" | "rich_text_preformatted" | "rich_text_quote"
    );
    let element = |element: &Value| {
        let shown = match text_in(&element["type"]) {
            "text" => text_in(&element["text"]),
            "link" => {
                content.unfurls = true;
                text_in(element.get("text").unwrap_or(&element["url"]))
            }
            "broadcast" | "user" | "usergroup" => {
                content.pings = true;
                "@"
            }
            _ => "",
        };
        (!shown.is_empty()).then(|| shown.to_owned())
    };
    (is_known && !elements.is_empty()).then(|| elements.iter().map(element).collect())?
}

fn buttons(content: &mut Content, elements: &[Value]) -> Option<()> {
    let mut taken = HashSet::new();
    for element in elements {
        let (label, action) = (
            text_object(content, &element["text"], 75)?,
            text_in(&element["action_id"]),
        );
        let is_button = element["type"] == "button" && element["text"]["type"] == "plain_text";
        (is_button && (1..=255).contains(&length(action)) && taken.insert(action)).then_some(())?;
        content.buttons.push(Button {
            label,
            action: action.into(),
        });
    }
    Some(())
}

fn text_object(content: &mut Content, object: &Value, most: usize) -> Option<String> {
    let text = Some(text_in(&object["text"])).filter(|text| (1..=most).contains(&length(text)))?;
    match text_in(&object["type"]) {
        "plain_text" => Some(decoded(text)),
        "mrkdwn" => {
            content.pings |= object["verbatim"] != true && text.contains('@');
            Some(markup(content, text, true))
        }
        _ => None,
    }
}

/// Text in which `<…>` is a mention or a link. In mrkdwn every marker is taken as markup, the worst that it could be.
fn markup(content: &mut Content, text: &str, is_mrkdwn: bool) -> String {
    content.pings |= text.contains("<!") || text.contains("<@");
    content.unfurls |= text.contains("<http") || is_mrkdwn && text.contains("://");
    decoded(&text.replace(|c| "<>".contains(c) || is_mrkdwn && "*_~`".contains(c), ""))
}

fn decoded(text: &str) -> String {
    text.replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

/// Typed text as Slack delivers it.
pub(super) fn encoded(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
