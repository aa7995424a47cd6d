//! Text in reply to a message. Reading a reply would need a channel's history, so a button opens a modal.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::render::BUTTON_PREFIX;

const MAX_TITLE: usize = 24;
/// Names the modal's one block, and the input in it.
const FIELD: &str = "text";

/// The message whose button was pressed. It travels with the modal, so nothing need be kept meanwhile.
#[derive(Serialize, Deserialize)]
pub(super) struct Place {
    pub channel: String,
    pub thread: Option<String>,
    pub ts: String,
}

fn callback_id() -> String {
    format!("{BUTTON_PREFIX}form")
}

/// The request to `views.open`.
pub(super) fn opening(trigger_id: &str, label: &str, place: &Place) -> Value {
    let plain = |text: &str| json!({ "type": "plain_text", "text": text });
    let input = json!({ "type": "plain_text_input", "action_id": FIELD, "multiline": true });
    json!({
        "trigger_id": trigger_id,
        "view": {
            "type": "modal",
            "callback_id": callback_id(),
            "private_metadata": json!(place).to_string(),
            "title": plain(&label.chars().take(MAX_TITLE).collect::<String>()),
            "submit": plain("OK"),
            "blocks": [{ "type": "input", "block_id": FIELD, "label": plain(label), "element": input }],
        },
    })
}

/// Where one of our modals was opened, and what was typed into it.
pub(super) fn submitted(view: &Value) -> Option<(Place, &str)> {
    let place = view["private_metadata"]
        .as_str()
        .filter(|_| view["callback_id"] == *callback_id())?;
    let text = view["state"]["values"][FIELD][FIELD]["value"].as_str()?;
    Some((serde_json::from_str(place).ok()?, text))
}
