//! Platforms add fields and values without notice. Only the few that are needed may matter.

use serde_json::{Value, json};
use taskbell_loopback::Platform;

use crate::rig::{Rig, card, target};

on_every_platform!(
    a_null_in_any_other_field_costs_nothing,
    an_unknown_value_in_any_other_field_costs_nothing,
    a_very_deep_value_in_any_other_field_costs_nothing,
);

const TELEGRAM: &str = "ok result username message callback_query update_id message_id chat from id date text data \
    message_thread_id is_topic_message";
const DISCORD: &str = "t d id application_id token type data name options value custom_id channel_id guild_id member \
    user username url";
const SLACK: &str = "ok url type payload command text user_id channel_id trigger_id response_url event event_id user \
    channel id ts thread_ts container message message_ts actions action_id";
const MATRIX: &str = "user_id next_batch rooms join timeline events room_id type event_id sender content msgtype body \
    m.relates_to rel_type key is_falling_back m.in_reply_to org.taskbell.buttons chunk state_key membership errcode";
/// Fields that the loopback servers leave out, and that real events have.
const ADDED: [&str; 6] = ["entities", "sku_id", "blocks", "warnings", "locale", "team"];

fn spoil(payload: &mut Value, needed: &str, blemish: &Value) {
    match payload {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| spoil(item, needed, blemish)),
        Value::Object(fields) => {
            fields.extend(ADDED.map(|name| (name.to_owned(), Value::Null)));
            for (name, value) in fields {
                // Matrix has ids and emoji for keys.
                let is_data = !name.starts_with(|c: char| c.is_ascii_alphabetic());
                if is_data || needed.split_whitespace().any(|needed| needed == name) {
                    spoil(value, needed, blemish);
                } else if name != "interactions_endpoint_url" {
                    *value = blemish.clone();
                }
            }
        }
        _ => {}
    }
}

async fn everything_works_despite(platform: Platform, blemish: Value) {
    let needed = match platform {
        Platform::Telegram => TELEGRAM,
        Platform::Discord => DISCORD,
        Platform::Slack => SLACK,
        Platform::Matrix => MATRIX,
    };
    let rig = Rig::new(platform);
    rig.server
        .alter_payloads(move |payload| spoil(payload, needed, &blemish));
    rig.adapter.check().await.unwrap();
    let _link = rig.connect().await;
    for chat in rig.conversations() {
        rig.server.act(chat.command("show ab12"));
        let board = rig
            .server
            .wait_for_text(&chat, "answer to (show ab12)")
            .await;
        rig.server.act(board.press("Refresh"));
        rig.server.wait_for_text(&chat, "refreshed").await;
        let id = rig.send(&chat, &card("running")).await.unwrap().message_id;
        rig.adapter
            .edit(&target(&chat), &id, &card("done"))
            .await
            .unwrap();
        assert_eq!(rig.server.messages(&chat)[1].text, "done");
    }
}

async fn a_null_in_any_other_field_costs_nothing(platform: Platform) {
    everything_works_despite(platform, Value::Null).await;
}

async fn an_unknown_value_in_any_other_field_costs_nothing(platform: Platform) {
    everything_works_despite(platform, json!([{ "type": "hologram", "sku_id": null }])).await;
}

async fn a_very_deep_value_in_any_other_field_costs_nothing(platform: Platform) {
    let deep = (0..130).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    everything_works_despite(platform, deep).await;
}
