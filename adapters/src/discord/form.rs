//! Text in reply to a message. Reading a reply would need a privileged intent, so a button opens a modal.

use serde_json::Value;
use serenity::builder::{CreateActionRow, CreateInputText, CreateInteractionResponse, CreateModal};
use serenity::model::application::InputTextStyle;
use taskbell_core::MessageId;
use taskbell_core::channel::Request;
use taskbell_core::message::Button;

use super::render::BUTTON_PREFIX;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn components(holder: &Value) -> impl Iterator<Item = &Value> {
    items(&holder["components"]).flat_map(|row| items(&row["components"]))
}

/// The modal that the reply button under `message` opens. Its id names the message, so nothing need be kept meanwhile.
pub(super) fn modal(message: &Value) -> Option<CreateInteractionResponse> {
    let button = format!("{BUTTON_PREFIX}{}", Button::REPLY);
    let label = components(message).find(|it| it["custom_id"] == *button)?["label"].as_str()?;
    let input = CreateInputText::new(InputTextStyle::Paragraph, label, "text");
    let modal = CreateModal::new(format!("{button} {}", message["id"].as_str()?), label);
    Some(CreateInteractionResponse::Modal(
        modal.components(vec![CreateActionRow::InputText(input)]),
    ))
}

/// What was typed into one of our modals, from the submission's data.
pub(super) fn reply_in(data: &Value) -> Option<Request> {
    let ours = data["custom_id"].as_str()?.strip_prefix(BUTTON_PREFIX)?;
    Some(Request::Reply {
        to: MessageId::new(ours.strip_prefix(Button::REPLY)?.trim()),
        text: components(data).next()?["value"].as_str()?.into(),
    })
}
