//! The one mention that a message may have.

use serde_json::{Value, json};
use taskbell_core::UserId;

/// Puts it after the text of `body`, and before its buttons.
pub(super) fn add(body: &mut Value, user: &UserId) {
    let id = user.as_str();
    // Other letters begin the ids of groups and channels.
    let is_person =
        id.starts_with(['U', 'W']) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if let (true, Some(blocks)) = (is_person, body["blocks"].as_array_mut()) {
        let person = json!({ "type": "user", "user_id": id });
        let section = json!({ "type": "rich_text_section", "elements": [person] });
        let after_text = blocks.partition_point(|block| block["type"] != "actions");
        blocks.insert(
            after_text,
            json!({ "type": "rich_text", "elements": [section] }),
        );
    }
}
