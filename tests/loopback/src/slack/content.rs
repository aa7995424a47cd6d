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
        "section" => {
            buttons(
                content,
                block.get("accessory").map_or(&[], std::slice::from_ref),
            )?;
            return text_object(content, &block["text"], 3000).map(Some);
        }
        "plan" => Some(items(&block["tasks"]))
            .filter(|cards| (1..=50).contains(&cards.len()) && block["title"].is_string())?
            .iter()
            .map(|card| task_card(content, card))
            .collect(),
        "header" => return text_object(content, &block["text"], 150).map(Some),
        "actions" => {
            return within(25)
                .and_then(|_| buttons(content, elements))
                .map(|()| None);
        }
        "context" => within(10)?
            .map(|element| text_object(content, element, 3000))
            .collect::<Option<Vec<_>>>()
            .map(|side_by_side| vec![side_by_side.join(" ")]),
        "rich_text" => within(usize::MAX)?
            .map(|section| rich_text(content, section))
            .collect(),
        _ => None,
    };
    Some(Some(parts?.join("\n")))
}

fn task_card(content: &mut Content, card: &Value) -> Option<String> {
    let is_sound = ["pending", "in_progress", "complete", "error"]
        .contains(&text_in(&card["status"]))
        && !text_in(&card["task_id"]).is_empty();
    let title = markup(content, card["title"].as_str().filter(|_| is_sound)?, false);
    match card.get("details") {
        Some(details) => Some(format!("{title}\n{}", block(content, details)??)),
        None => Some(title),
    }
}

fn rich_text(content: &mut Content, holder: &Value) -> Option<String> {
    let (kind, elements) = (text_in(&holder["type"]), items(&holder["elements"]));
    let is_plain = |element: &Value| element["type"] == "text" || element["type"] == "link";
    match kind {
        _ if elements.is_empty() => None,
        "rich_text_list" => list(content, holder),
        "rich_text_preformatted" if !elements.iter().all(is_plain) => None,
        "rich_text_section" | "rich_text_preformatted" | "rich_text_quote" => elements
            .iter()
            .map(|element| inline(content, element))
            .collect(),
        _ => None,
    }
}

fn list(content: &mut Content, list: &Value) -> Option<String> {
    let number = |name: &str, most: u64| {
        list.get(name)
            .map_or(Some(0), Value::as_u64)
            .filter(|it| *it <= most)
    };
    let (indent, offset, _) = (
        number("indent", 8)?,
        number("offset", u32::MAX.into())?,
        number("border", 1)?,
    );
    let item = |(item, place): (&Value, u64)| {
        let marker = match text_in(&list["style"]) {
            _ if item["type"] != "rich_text_section" => return None,
            "bullet" => "•".into(),
            "ordered" => format!("{place}."),
            _ => return None,
        };
        let indent = "  ".repeat(indent.try_into().ok()?);
        Some(format!("{indent}{marker} {}", rich_text(content, item)?))
    };
    let lines: Option<Vec<_>> = items(&list["elements"])
        .iter()
        .zip(offset + 1..)
        .map(item)
        .collect();
    Some(lines?.join("\n"))
}

fn inline(content: &mut Content, element: &Value) -> Option<String> {
    let is_style = |(name, value): (&String, &Value)| {
        ["bold", "italic", "strike", "code"].contains(&name.as_str()) && value.is_boolean()
    };
    if let Some(style) = element.get("style") {
        style
            .as_object()
            .filter(|style| style.iter().all(is_style))?;
    }
    let shown = match text_in(&element["type"]) {
        "text" => text_in(&element["text"]),
        "link" if text_in(&element["url"]).contains(':') => {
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
}

fn buttons(content: &mut Content, elements: &[Value]) -> Option<()> {
    let mut taken = HashSet::new();
    for element in elements {
        let (label, action) = (
            text_object(content, &element["text"], 75)?,
            text_in(element.get("action_id").unwrap_or(&element["url"])),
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
        "mrkdwn" if text.starts_with("<!date^") => date(text),
        "mrkdwn" => {
            content.pings |= object["verbatim"] != true && text.contains('@');
            Some(markup(content, text, true))
        }
        _ => None,
    }
}

/// The fallback of `<!date^seconds^format|fallback>`.
fn date(text: &str) -> Option<String> {
    let (seconds, rest) = text.strip_prefix("<!date^")?.split_once('^')?;
    let (_, fallback) = rest.strip_suffix('>')?.split_once('|')?;
    seconds
        .parse::<u32>()
        .ok()
        .filter(|_| !fallback.contains(['<', '>']))
        .map(|_| fallback.into())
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
