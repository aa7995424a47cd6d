//! A message as Discord's markdown and components.

use std::num::NonZeroU64;

use serde::Serialize;
use serde_json::{Value, json};
use serenity::builder::{CreateActionRow, CreateAllowedMentions, CreateButton};
use serenity::model::application::ButtonStyle;
use serenity::model::channel::MessageFlags;
use taskbell_core::message::{Addressee, Block, Button, Line, Message, Role, Span};

use crate::shared::call::Markup;
use crate::shared::text::{BUTTON_PREFIX, Piece, join_blocks, split_links};

/// A zero-width space. It keeps markers apart where a backslash cannot, as in code.
const BREAK: char = '\u{200b}';

/// What can be markup anywhere in a line.
const MARKUP: &str = "\\*_~|`[]<>#@";

/// The body of every send, edit and reply, so that none can forget to turn mentions and embeds off.
#[derive(Serialize)]
pub(super) struct Body<'a> {
    content: String,
    components: Vec<CreateActionRow>,
    allowed_mentions: CreateAllowedMentions,
    flags: MessageFlags,
    #[serde(skip_serializing_if = "Option::is_none")]
    nonce: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    enforce_nonce: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_reference: Option<Value>,
}

impl<'a> Body<'a> {
    pub fn new(message: &Message, markup: Markup) -> Self {
        let row = |row: &Vec<Button>| CreateActionRow::Buttons(row.iter().map(button).collect());
        Self {
            content: match markup {
                Markup::Native => join_blocks(message, markdown),
                Markup::Plain => literal(&message.to_string()),
            },
            components: message.buttons().iter().map(row).collect(),
            allowed_mentions: CreateAllowedMentions::new(),
            flags: MessageFlags::SUPPRESS_EMBEDS,
            nonce: None,
            enforce_nonce: false,
            message_reference: None,
        }
    }

    /// For a new message in a channel. Discord drops a second one with this nonce.
    pub fn posting(message: &Message, markup: Markup, nonce: &'a str) -> Self {
        let mut body = Self::new(message, markup).addressed(message.addressee());
        (body.nonce, body.enforce_nonce) = (Some(nonce), true);
        (body.flags).set(MessageFlags::SUPPRESS_NOTIFICATIONS, message.is_quiet());
        body
    }

    /// Allows the one mention, which a reply alone would not be.
    fn addressed(mut self, to: &Addressee) -> Self {
        let snowflake = |id: &str| id.parse::<NonZeroU64>().ok();
        if let Some(user) = to.user.as_ref().and_then(|id| snowflake(id.as_str())) {
            self.content += &format!("\n<@{user}>");
            self.allowed_mentions = self.allowed_mentions.users([user]);
        }
        self.message_reference = (to.reply_to.as_ref())
            .and_then(|id| snowflake(id.as_str()))
            .map(|id| json!({ "message_id": id.to_string(), "fail_if_not_exists": false }));
        self
    }

    /// Shows a follow-up to the asker alone.
    pub fn private(self) -> Self {
        Self {
            flags: self.flags | MessageFlags::EPHEMERAL,
            ..self
        }
    }
}

fn button(button: &Button) -> CreateButton {
    CreateButton::new(format!("{BUTTON_PREFIX}{}", button.action))
        .label(&button.label)
        .style(ButtonStyle::Secondary)
}

fn markdown(block: &Block) -> String {
    match block {
        Block::Title(title) => format!("**{}**", literal(title)),
        Block::Note(note) => format!("-# {}", literal(note)),
        Block::Output(output) => fenced("", output),
        Block::Command { lead, command, .. } => note_ending_in(lead, &code(command)),
        Block::Time { lead, at, .. } => note_ending_in(lead, &format!("<t:{}:f>", at.as_seconds())),
        Block::Rich(rich) => formatted(rich.lines()),
        _ => literal(block.text()),
    }
}

fn note_ending_in(lead: &str, markup: &str) -> String {
    match lead {
        "" => format!("-# {markup}"),
        _ => format!("-# {} {markup}", literal(lead)),
    }
}

fn formatted(lines: &[Line]) -> String {
    let mut shown: Vec<String> = Vec::new();
    let mut follows_a_quote = false;
    for line in lines {
        let quote = if line.quoted { "> " } else { "" };
        if line.spaced {
            shown.push(if follows_a_quote { quote } else { "" }.into());
        }
        follows_a_quote = line.quoted;
        shown.push(match &line.role {
            Role::Code { language } => fenced(language, &line.text()),
            Role::Heading => format!("{quote}### {}", spans(&line.spans)),
            _ => format!(
                "{quote}{}{}",
                line.margin().replace('•', "-"),
                spans(&line.spans)
            ),
        });
    }
    shown.join("\n")
}

fn spans(spans: &[Span]) -> String {
    let mut line = String::new();
    for span in spans {
        let markup = styled(span, line.trim().is_empty());
        // Markers that touch would be read as one longer marker.
        if line.ends_with(['*', '~', '`']) && markup.starts_with(['*', '~', '`']) {
            line.push(BREAK);
        }
        line += &markup;
    }
    line
}

fn styled(span: &Span, starts_line: bool) -> String {
    // A marker counts only if it touches the text, so white space stays outside.
    let words = span.text.trim();
    let Some((before, after)) = span.text.split_once(words).filter(|_| !words.is_empty()) else {
        return span.text.clone();
    };
    let mut markup = match span.web_link() {
        Some(link) if is_inert_label(words) => format!("[{words}](<{link}>)"),
        Some(link) => format!("{} (<{link}>)", escaped(words, starts_line)),
        None if span.code => code(words),
        None => literal_from(words, starts_line),
    };
    for (is_set, marker) in [(span.italic, "*"), (span.bold, "**"), (span.strike, "~~")] {
        if is_set {
            markup = format!("{marker}{markup}{marker}");
        }
    }
    format!("{before}{markup}{after}")
}

/// In a link's label markup still works, but a backslash is shown, and so cannot turn it off.
fn is_inert_label(words: &str) -> bool {
    let is_inside_a_word = |at: usize| {
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        words[..at].ends_with(is_letter) && words[at + 1..].starts_with(is_letter)
    };
    words.char_indices().all(|(at, c)| match c {
        '_' => is_inside_a_word(at),
        '#' => at > 0,
        ':' => !words[at + 1..].starts_with(|next: char| !next.is_whitespace()),
        _ => !MARKUP.contains(c),
    })
}

fn code(code: &str) -> String {
    if code.contains('`') {
        format!("`` {} ``", code.replace('`', &format!("`{BREAK}")))
    } else {
        format!("`{code}`")
    }
}

fn fenced(language: &str, code: &str) -> String {
    let code = code.replace("```", &format!("`{BREAK}").repeat(3));
    format!("```{language}\n{code}\n```")
}

fn literal(text: &str) -> String {
    literal_from(text, true)
}

fn literal_from(text: &str, starts_line: bool) -> String {
    let piece = |piece| match piece {
        Piece::Link(link) => format!("<{link}>"),
        Piece::Words(words) => escaped(words, starts_line),
    };
    split_links(text).into_iter().map(piece).collect()
}

/// Escapes only what could be markup where it stands, since a push notification may show the backslashes.
fn escaped(words: &str, starts_line: bool) -> String {
    let mut escaped = String::new();
    let mut could_start_a_list = starts_line;
    for (at, c) in words.char_indices() {
        let is_markup = match c {
            '-' | '+' | '.' => could_start_a_list,
            ':' => words[at + 1..].starts_with(|next: char| !next.is_whitespace()),
            _ => MARKUP.contains(c),
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(c);
        could_start_a_list =
            c == '\n' || could_start_a_list && (c.is_whitespace() || c.is_ascii_digit());
    }
    escaped
}
