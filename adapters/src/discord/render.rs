//! A message as Discord's markdown and components.

use std::num::NonZeroU64;

use serde::Serialize;
use serde_json::{Value, json};
use serenity::builder::{CreateActionRow, CreateAllowedMentions, CreateButton};
use serenity::model::application::ButtonStyle;
use serenity::model::channel::MessageFlags;
use taskbell_core::message::to_markdown::{self, code, literal};
use taskbell_core::message::{Addressee, Block, Button, Message, ShownRow, Tone};

use crate::shared::call::Markup;
use crate::shared::text::action_id;

/// Such a message has no `content`, and can never have any again.
const IS_COMPONENTS_V2: MessageFlags = MessageFlags::from_bits_retain(1 << 15);
const SECTION: u8 = 9;
const TEXT_DISPLAY: u8 = 10;
const CONTAINER: u8 = 17;
/// Discord takes forty, and a mention takes one.
const MAX_COMPONENTS: usize = 39;

/// The body of every send, edit and reply, so that none can forget to turn mentions and embeds off.
#[derive(Serialize)]
pub(super) struct Body<'a> {
    /// Null if it is all components, which clears the text of a message that is being edited.
    content: Option<String>,
    components: Vec<Value>,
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
    /// In components if it has rows or a colour.
    pub fn new(message: &Message, markup: Markup) -> Self {
        let body = Self::classic(message, markup);
        match (markup, components(message)) {
            (Markup::Native, Some(components)) => body.of_components(components),
            _ => body,
        }
    }

    /// As text with buttons under it. Only this form shows an attached file, or any words in a phone's notification.
    pub fn classic(message: &Message, markup: Markup) -> Self {
        Self {
            content: Some(match markup {
                Markup::Native => message.laid_out(markdown),
                Markup::Plain => literal(&message.to_string()),
            }),
            components: message.buttons().iter().map(|it| action_row(it)).collect(),
            allowed_mentions: CreateAllowedMentions::new(),
            flags: MessageFlags::SUPPRESS_EMBEDS,
            nonce: None,
            enforce_nonce: false,
            message_reference: None,
        }
    }

    /// The same, to replace a message of components.
    pub fn without_content(mut self) -> Self {
        let text = self.content.as_deref().map(text_display);
        let buttons = std::mem::take(&mut self.components);
        self.of_components(text.into_iter().chain(buttons).collect())
    }

    pub fn is_of_components(&self) -> bool {
        self.content.is_none()
    }

    fn of_components(self, components: Vec<Value>) -> Self {
        Self {
            content: None,
            components,
            flags: self.flags | IS_COMPONENTS_V2,
            ..self
        }
    }

    /// For a new message in a channel. Discord drops a second one with this nonce.
    pub fn posting(self, message: &Message, nonce: &'a str) -> Self {
        let mut body = self.addressed(message.addressee());
        (body.nonce, body.enforce_nonce) = (Some(nonce), true);
        (body.flags).set(MessageFlags::SUPPRESS_NOTIFICATIONS, message.is_quiet());
        body
    }

    /// Allows the one mention, which a reply alone would not be.
    fn addressed(mut self, to: &Addressee) -> Self {
        let snowflake = |id: &str| id.parse::<NonZeroU64>().ok();
        if let Some(user) = to.user.as_ref().and_then(|id| snowflake(id.as_str())) {
            match &mut self.content {
                Some(content) => *content += &format!("\n<@{user}>"),
                None => self.components.push(text_display(&format!("<@{user}>"))),
            }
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

/// A container for each row, in its colour. If those are too many, or are the steps of one task, they share one.
fn components(message: &Message) -> Option<Vec<Value>> {
    let layout = message.layout();
    let tone = (message.tone()).or((!layout.rows.is_empty()).then_some(Tone::Neutral))?;
    let text = |blocks: &[Block]| Vec::from_iter((!blocks.is_empty()).then(|| text_of(blocks)));
    let around = |rows: Vec<Value>| [text(layout.head), rows, text(layout.foot)].concat();
    let apart = (!layout.rows.is_empty() && layout.plan.is_none()).then(|| {
        let rows = layout.rows.iter();
        around(rows.map(|it| container(it.tone, row(it))).collect())
    });
    let together = around(layout.rows.iter().flat_map(row).collect());
    // Outside any container, where a host on serenity can still read them.
    let buttons = Vec::from_iter(layout.buttons.iter().map(|it| action_row(it)));
    (apart.into_iter().chain([vec![container(tone, together)]]))
        .map(|form| [form, buttons.clone()].concat())
        .find(|form| form.iter().map(count).sum::<usize>() <= MAX_COMPONENTS)
}

fn count(component: &Value) -> usize {
    let inner = component["components"].as_array().into_iter().flatten();
    1 + (inner.chain(component.get("accessory")).map(count)).sum::<usize>()
}

/// Its text with its main button beside it, and then its other button.
fn row(row: &ShownRow<'_>) -> Vec<Value> {
    let text = text_of(row.blocks);
    let Some((main, others)) = row.buttons.split_first() else {
        return vec![text];
    };
    let section = json!({ "type": SECTION, "components": [text], "accessory": button(main) });
    let others = (!others.is_empty()).then(|| action_row(others));
    [section].into_iter().chain(others).collect()
}

fn container(tone: Tone, components: Vec<Value>) -> Value {
    let colour = match tone {
        Tone::Working => 0x0058_65F2,
        Tone::Attention => 0x00F0_B232,
        Tone::Good => 0x0023_A55A,
        Tone::Bad => 0x00DA_373C,
        Tone::Queued | Tone::Neutral => 0x0080_848E,
    };
    json!({ "type": CONTAINER, "accent_color": colour, "components": components })
}

fn text_of(blocks: &[Block]) -> Value {
    text_display(&Block::laid_out(blocks, markdown))
}

fn text_display(markdown: &str) -> Value {
    json!({ "type": TEXT_DISPLAY, "content": markdown })
}

fn action_row(buttons: &[Button]) -> Value {
    json!(CreateActionRow::Buttons(
        buttons.iter().map(button).collect()
    ))
}

fn button(button: &Button) -> CreateButton {
    let style = match button.is_dangerous() {
        true => ButtonStyle::Danger,
        false => ButtonStyle::Secondary,
    };
    let plain = match &button.url {
        Some(url) => CreateButton::new_link(url),
        None => CreateButton::new(action_id(button)).style(style),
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
