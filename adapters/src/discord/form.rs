//! Text in reply to a message. Reading a reply would need a privileged intent, so a button opens a modal.

use serde_json::{Value, json};
use serenity::model::application::{ComponentType, InputTextStyle};
use taskbell_core::MessageId;
use taskbell_core::channel::Request;
use taskbell_core::message::Button;

use super::render::BUTTON_PREFIX;

/// The kind of response that opens a modal, and the kind of component that labels an input.
const MODAL: u8 = 9;
const LABEL: u8 = 18;

/// What holds a modal's input.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Label,
    /// Deprecated by Discord. It is for a host on serenity, which drops what was typed under a label.
    ActionRow,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn components(holder: &Value) -> impl Iterator<Item = &Value> {
    items(&holder["components"]).flat_map(|it| items(&it["components"]).chain(it.get("component")))
}

/// The response that opens the modal of the reply button under `message`. Its id names the message, so nothing need be
/// kept meanwhile.
pub(super) fn modal(message: &Value, layout: Layout) -> Option<Value> {
    let button = format!("{BUTTON_PREFIX}{}", Button::REPLY);
    let label = components(message).find(|it| it["custom_id"] == *button)?["label"].as_str()?;
    let mut input = json!({ "type": ComponentType::InputText, "style": InputTextStyle::Paragraph, "custom_id": "text" });
    let holder = match layout {
        Layout::Label => json!({ "type": LABEL, "label": label, "component": input }),
        Layout::ActionRow => {
            input["label"] = label.into();
            json!({ "type": ComponentType::ActionRow, "components": [input] })
        }
    };
    let id = format!("{button} {}", message["id"].as_str()?);
    Some(
        json!({ "type": MODAL, "data": { "custom_id": id, "title": label, "components": [holder] } }),
    )
}

/// What was typed into one of our modals, from the submission's data.
pub(super) fn reply_in(data: &Value) -> Option<Request> {
    let ours = data["custom_id"].as_str()?.strip_prefix(BUTTON_PREFIX)?;
    Some(Request::Reply {
        to: MessageId::new(ours.strip_prefix(Button::REPLY)?.trim()),
        text: components(data).next()?["value"].as_str()?.into(),
    })
}
