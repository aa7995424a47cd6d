//! A message as Discord's markdown and components.

use std::num::NonZeroU64;

use serde::Serialize;
use serde_json::{Value, json};
use serenity::builder::{CreateActionRow, CreateAllowedMentions, CreateButton};
use serenity::model::application::ButtonStyle;
use serenity::model::channel::MessageFlags;
use taskbell_core::message::{Addressee, Block, Button, Message};

use crate::net::links::{self, Piece};

/// Marks our buttons among those of a host that shares the application.
pub(super) const BUTTON_PREFIX: &str = "taskbell:";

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
    pub fn new(message: &Message) -> Self {
        let row = |row: &Vec<Button>| CreateActionRow::Buttons(row.iter().map(button).collect());
        Self {
            content: markdown(message),
            components: message.buttons().iter().map(row).collect(),
            allowed_mentions: CreateAllowedMentions::new(),
            flags: MessageFlags::SUPPRESS_EMBEDS,
            nonce: None,
            enforce_nonce: false,
            message_reference: None,
        }
    }

    /// Has Discord drop a second message with this nonce.
    pub fn once(self, nonce: &'a str) -> Self {
        Self {
            nonce: Some(nonce),
            enforce_nonce: true,
            ..self
        }
    }

    /// Allows the one mention, which a reply alone would not be.
    pub fn addressed(mut self, to: &Addressee) -> Self {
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

fn markdown(message: &Message) -> String {
    let mut content = String::new();
    for block in message.blocks() {
        if !content.is_empty() {
            content += if matches!(block, Block::Title(_)) {
                "\n\n"
            } else {
                "\n"
            };
        }
        content += &match block {
            Block::Title(title) => format!("**{}**", literal(title)),
            Block::Note(note) => format!("-# {}", literal(note)),
            Block::Output(output) => format!("```\n{}\n```", unfenced(output)),
            _ => literal(block.text()),
        };
    }
    content
}

/// A backslash does nothing in a code block, so a zero-width space keeps backticks from closing it.
fn unfenced(output: &str) -> String {
    output.replace("```", "`\u{200b}`\u{200b}`\u{200b}")
}

fn literal(text: &str) -> String {
    let piece = |piece| match piece {
        Piece::Link(link) => format!("<{link}>"),
        Piece::Words(words) => escaped(words),
    };
    links::split(text).into_iter().map(piece).collect()
}

/// Escapes only what could be markup where it stands, since a push notification may show the backslashes.
fn escaped(words: &str) -> String {
    let mut escaped = String::new();
    let mut could_start_a_list = true;
    for (at, c) in words.char_indices() {
        let is_markup = match c {
            '\\' | '*' | '_' | '~' | '|' | '`' | '[' | ']' | '<' | '>' | '#' | '@' => true,
            '-' | '+' | '.' => could_start_a_list,
            ':' => !words[at + 1..].starts_with(char::is_whitespace),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(c);
        could_start_a_list =
            c == '\n' || could_start_a_list && (c.is_whitespace() || c.is_ascii_digit());
    }
    escaped
}
