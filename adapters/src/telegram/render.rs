//! A message as the fields of a call, with its text in Telegram's HTML. teloxide's requests lack some of those fields.

use std::net::Ipv4Addr;
use std::ops::Range;

use serde_json::{Value, json};
use taskbell_core::message::{Addressee, Block, Button, Line, Message, Role, Span};
use teloxide::types::{MessageEntity, MessageId, ParseMode, ReplyParameters, UserId};
use teloxide::utils::html::escape;

use crate::shared::call::Markup;

/// The longest caption, once its markup is parsed.
const MAX_CAPTION: usize = 1024;
/// Telegram ignores formatting past 100 entities, and with it the code that keeps a mention from being one. The
/// addressee takes one.
const MAX_ENTITIES: usize = 99;
/// A mention by id is a link, and needs a text of its own. The user's name is not known here.
const BELL: &str = "🔔";

/// Where a message keeps its words.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Text,
    /// Under a file.
    Caption,
}

/// The fields of a call that posts `message` at `place`.
pub(super) fn new_message(place: &Value, message: &Message, markup: Markup, field: Field) -> Value {
    let to = message.addressee();
    let asked = to.reply_to.as_ref().and_then(|id| id.as_str().parse().ok());
    let reply = asked.map(|id| ReplyParameters::new(MessageId(id)).allow_sending_without_reply());
    let mut fields = place.clone();
    fields["reply_parameters"] = json!(reply);
    fields["disable_notification"] = json!(message.is_quiet().then_some(true));
    showing(fields, body(message, markup).addressed(to), message, field)
}

/// The fields of a call that makes the `edited` message show `message`.
pub(super) fn edit(edited: &Value, message: &Message, markup: Markup, field: Field) -> Value {
    showing(edited.clone(), body(message, markup), message, field)
}

fn showing(mut fields: Value, body: Body, message: &Message, field: Field) -> Value {
    let (text, entities) = match field {
        Field::Text => {
            fields["link_preview_options"] = json!({ "is_disabled": true });
            ("text", "entities")
        }
        Field::Caption => ("caption", "caption_entities"),
    };
    fields[text] = body.text.into();
    fields[entities] = json!(body.entities);
    fields["parse_mode"] = json!(body.parse_mode);
    fields["reply_markup"] = json!(keyboard(message, body.parse_mode.is_some()));
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    fields
}

pub(super) fn fits_caption(message: &Message) -> bool {
    let html = (body(message, Markup::Native).addressed(message.addressee())).text;
    // Text is escaped, so these signs always belong to a tag, or to an entity that stands for one unit.
    let shown = html.split(['<', '>']).step_by(2);
    let entities = |text: &str| {
        let after_ampersands = text.split('&').skip(1);
        (after_ampersands.filter_map(|rest| Some(rest.find(';')? + 1))).sum::<usize>()
    };
    (shown.map(|text| units(text) - entities(text))).sum::<usize>() <= MAX_CAPTION
}

/// A message's words, and how they are styled.
struct Body {
    text: String,
    parse_mode: Option<ParseMode>,
    entities: Option<Vec<MessageEntity>>,
}

impl Body {
    /// Ends it with the one mention that a message may have.
    fn addressed(mut self, to: &Addressee) -> Self {
        let Some(id) = to.user.as_ref().and_then(|id| id.as_str().parse().ok()) else {
            return self;
        };
        self.text.push('\n');
        match &mut self.entities {
            Some(entities) => {
                entities.push(MessageEntity::text_mention_id(
                    UserId(id),
                    units(&self.text),
                    units(BELL),
                ));
                self.text += BELL;
            }
            None => self.text += &format!("<a href=\"tg://user?id={id}\">{BELL}</a>"),
        }
        self
    }
}

/// Telegram places entities in UTF-16.
pub(super) fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

fn body(message: &Message, markup: Markup) -> Body {
    match markup {
        Markup::Native => Body {
            text: html(message),
            parse_mode: Some(ParseMode::Html),
            entities: None,
        },
        Markup::Plain => plain(message.to_string()),
    }
}

/// There is nothing to parse. Live words are set in code by their positions.
fn plain(text: String) -> Body {
    let code =
        |part: Range<usize>| MessageEntity::code(units(&text[..part.start]), units(&text[part]));
    let live = live_words(&text);
    let entities = if live.len() <= MAX_ENTITIES {
        live.into_iter().map(code).collect()
    } else {
        vec![code(0..text.len())]
    };
    Body {
        text,
        parse_mode: None,
        entities: Some(entities),
    }
}

fn html(message: &Message) -> String {
    let html = message.laid_out(|block| match message.folds(block) {
        // In code, nothing in it is taken for a mention.
        true => format!(
            "<blockquote expandable>{}</blockquote>",
            tagged(&["code"], block.text())
        ),
        false => native(block),
    });
    // Text is escaped, so each of these closes an entity.
    if html.matches("</").count() <= MAX_ENTITIES {
        html
    } else {
        message.laid_out(coarse)
    }
}

/// A line for each row of a board, and then the message's own.
fn keyboard(message: &Message, has_colours: bool) -> Option<Value> {
    let key = |button: &Button| {
        let mut key = json!({ "text": button.label });
        match button.url.as_ref().and_then(|it| url::Url::parse(it).ok()) {
            Some(url) => key["url"] = url.as_str().into(),
            None => key["callback_data"] = button.action.as_str().into(),
        }
        if has_colours && button.is_dangerous() {
            key["style"] = "danger".into();
        }
        key
    };
    let layout = message.layout();
    let lines = (layout.rows.iter().map(|row| row.named_buttons))
        .chain(layout.buttons.iter().map(Vec::as_slice))
        .filter(|line| !line.is_empty());
    let lines = Vec::from_iter(lines.map(|line| Vec::from_iter(line.iter().map(key))));
    (!lines.is_empty()).then(|| json!({ "inline_keyboard": lines }))
}

fn native(block: &Block) -> String {
    let note = |lead: &str, end: String| match lead {
        "" => end,
        _ => format!("{} {end}", defused(&["i"], lead)),
    };
    match block {
        Block::Output(output) => tagged(&["pre"], output),
        Block::Command { lead, command, .. } => note(lead, tagged(&["code"], command)),
        Block::Time { lead, at, .. } => {
            let (unix, local) = (at.as_seconds(), at.local());
            note(
                lead,
                format!("<tg-time unix=\"{unix}\" format=\"dt\">{local}</tg-time>"),
            )
        }
        Block::Rich(rich) => formatted(rich.lines()),
        _ => defused(style_of(block), block.text()),
    }
}

/// The block in one entity at most.
fn coarse(block: &Block) -> String {
    let tags: &[&str] = match block {
        Block::Output(_) => &["pre"],
        _ if live_words(block.text()).is_empty() => style_of(block),
        _ => &["code"],
    };
    tagged(tags, block.text())
}

fn style_of(block: &Block) -> &'static [&'static str] {
    match block {
        Block::Title(_) => &["b"],
        Block::Note(_) | Block::Command { .. } | Block::Time { .. } => &["i"],
        _ => &[],
    }
}

fn formatted(lines: &[Line]) -> String {
    let gap = |line: &Line| if line.spaced { "\n\n" } else { "\n" };
    let mut html = String::new();
    for run in lines.chunk_by(|last, next| last.quoted == next.quoted) {
        let mut inner = line(&run[0]);
        inner.extend(
            run[1..]
                .iter()
                .map(|next| format!("{}{}", gap(next), line(next))),
        );
        if !html.is_empty() {
            html += gap(&run[0]);
        }
        html += &if run[0].quoted {
            format!("<blockquote>{inner}</blockquote>")
        } else {
            inner
        };
    }
    html
}

fn line(line: &Line) -> String {
    match &line.role {
        Role::Code { language } if language.is_empty() => tagged(&["pre"], &line.text()),
        Role::Code { language } => {
            format!(
                "<pre><code class=\"language-{language}\">{}</code></pre>",
                escape(&line.text())
            )
        }
        _ => line.margin() + &spans(line),
    }
}

/// A mention can begin in one style and go on in another, so live words are looked for across the whole line.
fn spans(line: &Line) -> String {
    let searched = |span: &Span| match span.code || span.web_link().is_some() {
        true => " ".repeat(span.text.len()),
        false => span.text.clone(),
    };
    let live = live_words(&line.spans.iter().map(searched).collect::<String>());
    let (mut html, mut start) = (String::new(), 0);
    for span in &line.spans {
        let styles = [
            ("b", span.bold || line.role == Role::Heading),
            ("i", span.italic),
            ("s", span.strike),
        ];
        let tags: Vec<_> = styles
            .iter()
            .filter_map(|(tag, is_set)| is_set.then_some(*tag))
            .collect();
        html += &match span.web_link() {
            Some(link) => format!(
                "<a href=\"{}\">{}</a>",
                escape(link),
                tagged(&tags, &span.text)
            ),
            None if span.code => tagged(&["code"], &span.text),
            None => with_code_at(&live, start, &tags, &span.text),
        };
        start += span.text.len();
    }
    html
}

fn defused(tags: &[&str], text: &str) -> String {
    with_code_at(&live_words(text), 0, tags, text)
}

/// `text`, which begins at `start` in its line, in `tags`. Its `live` parts go in code, which takes no other style.
fn with_code_at(live: &[Range<usize>], start: usize, tags: &[&str], text: &str) -> String {
    let (mut html, mut done) = (String::new(), 0);
    for word in live {
        let [from, to] = [word.start, word.end].map(|at| at.saturating_sub(start).min(text.len()));
        if from < to {
            html += &tagged(tags, &text[done..from]);
            html += &tagged(&["code"], &text[from..to]);
            done = to;
        }
    }
    html + &tagged(tags, &text[done..])
}

fn tagged(tags: &[&str], text: &str) -> String {
    let tags = if text.trim().is_empty() { &[] } else { tags };
    tags.iter()
        .fold(escape(text), |inner, tag| format!("<{tag}>{inner}</{tag}>"))
}

/// The byte ranges, in order, of the words that Telegram would turn into a mention, a command or a link by itself.
fn live_words(text: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let live = |chunk: &str| {
        let word = chunk.trim_end();
        let range = start..start + word.len();
        start += chunk.len();
        is_live(word).then_some(range)
    };
    text.split_inclusive(char::is_whitespace)
        .filter_map(live)
        .collect()
}

/// Whether Telegram would make something tappable of `word` that was not meant so. It looks everywhere except in code.
fn is_live(word: &str) -> bool {
    let web_address = ["https://", "http://"]
        .iter()
        .filter_map(|scheme| word.find(scheme))
        .min();
    holds_mention_or_command(word)
        || looks_like_an_address(&word[..web_address.unwrap_or(word.len())])
}

/// `build.sh` and `train.py` are domains too, and new endings keep coming, so any ending of letters counts.
fn looks_like_an_address(word: &str) -> bool {
    let has_domain = word.match_indices('.').any(|(at, _)| {
        let ending = word[at + 1..].chars().take_while(|c| c.is_alphabetic());
        at > 0 && ending.count() >= 2
    });
    let mut numbers = word.split(|c: char| !c.is_ascii_digit() && c != '.');
    has_domain
        || word.contains("://")
        || numbers.any(|number| number.trim_matches('.').parse::<Ipv4Addr>().is_ok())
}

fn holds_mention_or_command(word: &str) -> bool {
    word.match_indices(['@', '/']).any(|(at, sign)| {
        let continues_a_path =
            sign == "/" && word[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        !continues_a_path
            && word[at + 1..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
    })
}
