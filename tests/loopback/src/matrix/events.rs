//! Matrix's events, and the sync that delivers them.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use serde_json::{Value, json};

use super::content::ACTIONS;
use super::{bot_id, message_id};
use crate::act::Deed;
use crate::http;
use crate::link::{Link, LinkState};
use crate::world::{Shared, World, text_in};
use crate::{Act, Call};

/// Synapse puts no more of a room in one sync, whatever the filter asks for.
const MAX_TIMELINE: usize = 100;

/// The first sync finds the rooms empty, so whatever a test has done by then comes just after it.
pub(crate) async fn sync(shared: &Arc<Shared>, bot: usize, request: &Value) -> Response {
    let nothing_new = |since: u64| http::json(200, json!({ "next_batch": since.to_string() }));
    let Ok(since) = text_in(&request["since"]).parse() else {
        return nothing_new(0);
    };
    let wait = Duration::from_millis(text_in(&request["timeout"]).parse().unwrap_or(0));
    let ready = shared.change(|world| {
        while let Some(event) = world.bots[bot]
            .queue
            .pop_front_if(|event| event.number <= since)
        {
            world.acknowledge(event.number);
        }
        batch(world, bot)
    });
    if ready.is_some() || wait.is_zero() {
        return ready.unwrap_or_else(|| nothing_new(since));
    }
    let link = Link::open(shared, LinkState::Live(bot));
    let outcome = shared.until(|world| match link.state(world) {
        LinkState::Live(_) => batch(world, bot),
        LinkState::Dropped => Some(http::broken()),
        _ => None,
    });
    match tokio::time::timeout(wait, outcome).await {
        Ok(response) => response,
        Err(_) if link.state(&shared.look()) == LinkState::Live(bot) => nothing_new(since),
        Err(_) => std::future::pending().await,
    }
}

/// One event at a time, so that those of different rooms keep their order. Of a longer run in one room than a timeline
/// holds, only the newest come.
fn batch(world: &mut World, bot: usize) -> Option<Response> {
    let queue = &world.bots[bot].queue;
    let room = queue.front()?.payload["room_id"].clone();
    let run = queue
        .iter()
        .take_while(|event| event.payload["room_id"] == room)
        .count();
    let is_limited = run > MAX_TIMELINE;
    let shown = if is_limited {
        run - MAX_TIMELINE..run
    } else {
        0..1
    };
    let shown = Vec::from_iter(queue.range(shown).cloned());
    shown.iter().for_each(|event| world.mark_sent(event.number));
    let events = Vec::from_iter(shown.iter().map(|event| &event.payload));
    let rooms = if events[0]["content"]["membership"] == "invite" {
        json!({ "invite": { text_in(&room): { "invite_state": { "events": events } } } })
    } else {
        let timeline = json!({ "events": events, "limited": is_limited, "prev_batch": shown[0].number.to_string() });
        json!({ "join": { text_in(&room): { "timeline": timeline } } })
    };
    let next = shown.last()?.number.to_string();
    Some(http::json(
        200,
        json!({ "next_batch": next, "rooms": rooms }),
    ))
}

/// One page of a room's events before the token `from` and after `to`, newest first.
pub(super) fn earlier(world: &World, bot: usize, call: &Call) -> Value {
    let [from, to, limit] =
        ["from", "to", "limit"].map(|name| text_in(&call.body[name]).parse().unwrap_or(0));
    let between = (world.bots[bot].queue.iter().rev()).filter(|event| {
        (to + 1..from).contains(&event.number) && event.payload["room_id"] == *call.ids[0]
    });
    let page = Vec::from_iter(between.zip(0..limit).map(|(event, _)| event));
    let chunk = Vec::from_iter(page.iter().map(|event| &event.payload));
    json!({ "chunk": chunk, "start": from.to_string(), "end": page.last().map(|event| event.number.to_string()) })
}

pub(super) fn event(world: &mut World, act: &Act, delivery: u64) -> Value {
    let id = format!("${}", act.id.map_or(delivery, u64::from));
    let event_in = |message: &str| message.rsplit('|').next().unwrap_or_default().to_owned();
    let text = |body: &str, replied_to: Option<&String>| {
        let mut relation = match &act.chat.thread {
            Some(root) => {
                json!({ "rel_type": "m.thread", "event_id": root, "is_falling_back": replied_to.is_none() })
            }
            None => json!({}),
        };
        if let Some(message) = replied_to.or(act.chat.thread.as_ref()) {
            relation["m.in_reply_to"] = json!({ "event_id": event_in(message) });
        }
        (
            "m.room.message",
            json!({ "msgtype": "m.text", "body": body, "m.relates_to": relation }),
        )
    };
    let (kind, content) = match &act.deed {
        Deed::Command { name, args } => text(format!("!{name} {args}").trim(), None),
        Deed::Say(said) => text(said, None),
        Deed::Reply {
            message,
            text: said,
        } => text(said, Some(message)),
        Deed::Press { message, action } => {
            let key = key_for(world, message, action).unwrap_or("👍");
            (
                "m.reaction",
                json!({ "m.relates_to": { "rel_type": "m.annotation", "event_id": event_in(message), "key": key } }),
            )
        }
        Deed::Submit { .. } => panic!("Matrix has no modals"),
    };
    world.note_message(&act.chat, id.clone());
    json!({
        "type": kind, "event_id": id, "room_id": act.chat.id, "sender": act.user.id,
        "origin_server_ts": act.since_epoch().as_millis(), "content": content,
    })
}

/// A reaction carries no action, so none can be forged.
fn key_for<'a>(world: &'a World, message: &str, action: &str) -> Option<&'a str> {
    let versions = world.matrix.versions.get(message)?.iter().rev();
    let legends =
        versions.filter_map(|it| it.get("m.new_content").unwrap_or(it)[ACTIONS].as_object());
    legends
        .flatten()
        .find(|(_, ours)| *ours == action)
        .map(|(key, _)| key.as_str())
}

/// A bot's message, with its last edit. One that was deleted is still there, with no content.
pub(super) fn stored(world: &World, id: &str) -> Option<Value> {
    let (first, edits) = world.matrix.versions.get(id)?.split_first()?;
    let Some(seen) = world.messages.get(id) else {
        return Some(
            json!({ "type": "m.room.message", "content": {}, "unsigned": { "redacted_because": {} } }),
        );
    };
    let event_id = id.strip_prefix(&message_id(&seen.chat.id, ""));
    let mut event = json!({ "type": "m.room.message", "event_id": event_id, "sender": bot_id(world, seen.bot), "content": first });
    if let Some(edit) = edits.last() {
        event["unsigned"] = json!({ "m.relations": { "m.replace": { "content": edit } } });
    }
    Some(event)
}
