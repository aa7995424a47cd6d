//! A message as the content of an event: plain text, the same as HTML, and a legend in place of its buttons.

use ruma::UserId;
use serde_json::{Map, Value, json};
use taskbell_core::message::{Block, Button, Line, Message, Role, Span};

/// The field that says what each reaction does. It is kept with the message, so it outlives a restart.
pub(super) const BUTTONS: &str = "org.taskbell.buttons";

/// A reaction for each button that a message can have.
#[rustfmt::skip]
pub(super) const KEYS: [&str; 25] = [
    "1️⃣", "2️⃣", "3️⃣", "4️⃣", "5️⃣", "6️⃣", "7️⃣", "8️⃣", "9️⃣", "🔟",
    "🍎", "🍋", "🍇", "🍓", "🍒", "🍑", "🍍", "🥝", "🍉", "🍌", "🥕", "🌽", "🍄", "🌵", "🌻",
];

/// Clients ring for text, and not for a notice, which other bots also know to leave unanswered.
pub(super) const QUIET: &str = "m.notice";

/// People react again with the key that they remember. So through the edits of a message, an action keeps the key that it
/// had `before`, and a new one gets a key that has meant nothing yet, while there are any.
pub(super) fn keyed_buttons<'a>(
    message: &'a Message,
    before: &Value,
) -> Vec<(&'static str, &'a Button)> {
    // Text is given by replying, which needs no button.
    let buttons = Vec::from_iter(
        message
            .buttons()
            .iter()
            .flatten()
            .filter(|button| button.action != Button::REPLY),
    );
    let kept = |button: &Button| KEYS.into_iter().find(|key| before[key] == button.action);
    let mut free = Vec::from_iter(
        KEYS.into_iter()
            .filter(|key| buttons.iter().all(|button| kept(button) != Some(key))),
    );
    free.sort_by_key(|key| before.get(key).is_some());
    let mut free = free.into_iter();
    let keyed = |button: &&'a Button| Some((kept(button).or_else(|| free.next())?, *button));
    buttons.iter().filter_map(keyed).collect()
}

/// `before` is the [`BUTTONS`] of the content that this replaces, if any.
pub(super) fn content(message: &Message, before: &Value) -> Value {
    let (mut plain, mut html) = (message.to_string(), blocks(message));
    let kind = if message.is_quiet() { QUIET } else { "m.text" };
    // With this field there, even empty, no name or `@room` in the text pings anyone.
    let mut content = json!({ "msgtype": kind, "m.mentions": {} });

    let buttons = keyed_buttons(message, before);
    let legend: Vec<_> = buttons
        .iter()
        .map(|(key, button)| format!("{key}\u{a0}{}", button.label))
        .collect();
    if !legend.is_empty() {
        let legend = legend.join(" · ");
        plain += &format!("\n\n{legend}");
        html += &format!("<p>{}</p>", escaped(&legend));
        let retired = before
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| (key.clone(), Value::Null));
        let actions = buttons
            .iter()
            .map(|(key, button)| (key.to_string(), json!(button.action)));
        content[BUTTONS] = Map::from_iter(retired.chain(actions)).into();
    }
    if let Some(user) =
        (message.addressee().user.as_ref()).and_then(|id| UserId::parse(id.as_str()).ok())
    {
        plain += &format!("\n{user}");
        html += &format!(
            "<p>{}</p>",
            link(&user.matrix_to_uri().to_string(), &escaped(user.as_str()))
        );
        content["m.mentions"]["user_ids"] = json!([user]);
    }
    content["body"] = plain.into();
    content["format"] = "org.matrix.custom.html".into();
    content["formatted_body"] = html.into();
    content
}

fn blocks(message: &Message) -> String {
    let mut html = String::new();
    for block in message.blocks() {
        let note_ending_in = |lead: &str, end: String| match lead {
            "" => end,
            _ => format!("{} {end}", tagged("em", lead)),
        };
        let shown = match block {
            Block::Title(title) => tagged("strong", title),
            Block::Note(_) | Block::Time { .. } => tagged("em", block.text()),
            Block::Output(output) if message.folds(block) => folded(output),
            Block::Output(output) => code_block("", output),
            Block::Command { lead, command, .. } => note_ending_in(lead, tagged("code", command)),
            Block::Rich(rich) => formatted(rich.lines()),
            _ => prose(block.text()),
        };
        append(&mut html, &shown, matches!(block, Block::Title(_)));
    }
    html
}

/// Its first lines, and the rest behind a tap.
fn folded(output: &str) -> String {
    let cut = output.match_indices('\n').nth(2).map_or(0, |(at, _)| at);
    let [start, rest] =
        [&output[..cut], output.get(cut + 1..).unwrap_or_default()].map(|it| code_block("", it));
    format!("{start}<details><summary>…</summary>{rest}</details>")
}

/// Adds `next` on a new line. A code block or a quotation brings its own line breaks and margins.
fn append(html: &mut String, next: &str, is_spaced: bool) {
    let is_broken = ["pre", "blockquote", "details"]
        .iter()
        .any(|tag| html.ends_with(&format!("</{tag}>")) || next.starts_with(&format!("<{tag}>")));
    if !html.is_empty() && !is_broken {
        *html += if is_spaced { "<br><br>" } else { "<br>" };
    }
    *html += next;
}

fn formatted(lines: &[Line]) -> String {
    let mut html = String::new();
    for run in lines.chunk_by(|last, next| last.quoted == next.quoted) {
        let mut inner = String::new();
        run.iter()
            .for_each(|next| append(&mut inner, &line(next), next.spaced));
        if run[0].quoted {
            inner = format!("<blockquote>{inner}</blockquote>");
        }
        append(&mut html, &inner, run[0].spaced);
    }
    html
}

fn line(line: &Line) -> String {
    if let Role::Code { language } = &line.role {
        return code_block(language, &line.text());
    }
    let spans = line
        .spans
        .iter()
        .map(|it| span(it, line.role == Role::Heading));
    line.margin().replace(' ', "&nbsp;") + &spans.collect::<String>()
}

fn span(span: &Span, is_heading: bool) -> String {
    let styles = [
        ("code", span.code),
        ("strong", span.bold || is_heading),
        ("em", span.italic),
        ("del", span.strike),
    ];
    let tags = styles.into_iter().filter(|(_, is_set)| *is_set);
    let html = tags.fold(escaped(&span.text), |inner, (tag, _)| {
        format!("<{tag}>{inner}</{tag}>")
    });
    span.web_link()
        .map_or_else(|| html.clone(), |address| link(address, &html))
}

fn link(address: &str, html: &str) -> String {
    format!("<a href=\"{}\">{html}</a>", escaped(address))
}

fn code_block(language: &str, code: &str) -> String {
    match language {
        "" => format!("<pre>{}</pre>", tagged("code", code)),
        _ => format!(
            "<pre><code class=\"language-{language}\">{}</code></pre>",
            escaped(code)
        ),
    }
}

fn prose(text: &str) -> String {
    escaped(text).replace('\n', "<br>")
}

fn tagged(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", escaped(text))
}

fn escaped(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    entities
        .into_iter()
        .fold(text.into(), |text: String, (sign, entity)| {
            text.replace(sign, entity)
        })
}
