//! A message as Block Kit. Slack's mrkdwn has no escape for `*` or `_`, so no one's text goes in it.

use serde_json::{Value, json};
use taskbell_core::message::{Block, Button, Line, Message, Role, ShownRow, Span, Tone};
use taskbell_core::{Timestamp, UserId};

use crate::shared::call::Markup;
use taskbell_core::text::{Piece, split_links};

use crate::shared::text::action_id;

/// Slack takes fifty, and a mention takes one.
const MAX_BLOCKS: usize = 49;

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
    let mut body = json!({
        "blocks": blocks(message, markup, links, true),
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

/// The request that shows `message` in a user's Home tab, which takes no plan.
pub(super) fn home(user: &str, message: &Message, markup: Markup) -> Value {
    let blocks = blocks(message, markup, Links::Tappable, false);
    json!({ "user_id": user, "view": { "type": "home", "blocks": blocks } })
}

fn blocks(message: &Message, markup: Markup, links: Links, takes_plan: bool) -> Vec<Value> {
    let text = |blocks: &[Block]| Vec::from_iter(blocks.iter().map(|it| text_block(it, links)));
    let actions = |lines: &[Vec<Button>]| {
        Vec::from_iter(lines.iter().map(|line| container("actions", buttons(line))))
    };
    let all_buttons = actions(message.buttons());
    if let Markup::Plain = markup {
        let all = json!({ "type": "section", "text": plain_text(&message.to_string()) });
        return [vec![all], all_buttons].concat();
    }
    let layout = message.layout();
    let plan = layout.plan.filter(|_| takes_plan);
    let (rows, buttons) = match plan.and_then(|title| self::plan(title, &layout.rows)) {
        // A step cannot hold a button.
        Some(plan) => (vec![plan], all_buttons.clone()),
        None => (
            layout.rows.iter().flat_map(|it| row(it, links)).collect(),
            actions(layout.buttons),
        ),
    };
    match [text(layout.head), rows, text(layout.foot), buttons].concat() {
        blocks if blocks.len() <= MAX_BLOCKS => blocks,
        _ => [text(message.blocks()), all_buttons].concat(),
    }
}

/// Its title with its main button beside it, the rest, and then its other button.
fn row(row: &ShownRow<'_>, links: Links) -> Vec<Value> {
    let Some((title, rest)) = row.blocks.split_first() else {
        return Vec::new();
    };
    let mut buttons = buttons(row.buttons).into_iter();
    let mut head = json!({ "type": "section", "text": plain_text(title.text()) });
    if let Some(main) = buttons.next() {
        head["accessory"] = main;
    }
    let rest = rest.iter().map(|block| text_block(block, links));
    let other = buttons.next().map(|it| container("actions", vec![it]));
    [head].into_iter().chain(rest).chain(other).collect()
}

/// `None` if a title holds a sign that Slack may read as markup, since it does not say whether it does.
fn plan(title: &str, steps: &[ShownRow<'_>]) -> Option<Value> {
    let literal = |text: &str| (!text.contains(['<', '>', '&'])).then(|| text.to_owned());
    let card = |(index, step): (usize, &ShownRow<'_>)| {
        let (title, rest) = step.blocks.split_first()?;
        let status = match step.tone {
            Tone::Queued => "pending",
            Tone::Working | Tone::Attention => "in_progress",
            Tone::Good => "complete",
            Tone::Bad | Tone::Neutral => "error",
        };
        let mut card = json!({
            "type": "task_card",
            "task_id": format!("step-{index}"),
            "title": literal(title.text())?,
            "status": status,
        });
        if !rest.is_empty() {
            let details = Block::laid_out(rest, |block| block.text().into());
            card["details"] = container("rich_text", vec![section(vec![words(&details)])]);
        }
        Some(card)
    };
    let cards: Option<Vec<_>> = steps.iter().enumerate().map(card).collect();
    Some(json!({ "type": "plan", "title": literal(title)?, "tasks": cards? }))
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
        if button.is_dangerous() {
            element["style"] = "danger".into();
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
        let after_text = (blocks.iter().rposition(|block| block["type"] != "actions"))
            .map_or(0, |last| last + 1);
        blocks.insert(
            after_text,
            json!({ "type": "rich_text", "elements": [section] }),
        );
    }
}
