//! A message as Discord's markdown and components.

use std::num::NonZeroU64;

use serde::Serialize;
use serde_json::{Value, json};
use serenity::builder::{CreateActionRow, CreateAllowedMentions, CreateButton};
use serenity::model::application::ButtonStyle;
use serenity::model::channel::MessageFlags;
use taskbell_core::message::to_markdown::{self, code, literal};
use taskbell_core::message::{Addressee, Block, Button, Message};

use crate::shared::call::Markup;
use crate::shared::text::action_id;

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
                Markup::Native => message.laid_out(markdown),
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
    let plain = match &button.url {
        Some(url) => CreateButton::new_link(url),
        None => CreateButton::new(action_id(button)).style(ButtonStyle::Secondary),
    };
    plain.label(&button.label)
}

fn markdown(block: &Block) -> String {
    match block {
        Block::Note(note) => format!("-# {}", literal(note)),
        Block::Command { lead, command, .. } => note_ending_in(lead, &code(command)),
        Block::Time { lead, at, .. } => note_ending_in(lead, &format!("<t:{}:f>", at.as_seconds())),
        _ => to_markdown::block(block),
    }
}

fn note_ending_in(lead: &str, markup: &str) -> String {
    match lead {
        "" => format!("-# {markup}"),
        _ => format!("-# {} {markup}", literal(lead)),
    }
}
