//! Telegram's updates, and the long poll that delivers them.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::response::Response;
use serde_json::{Value, json};

use super::{Telegram, me, ok};
use crate::act::Deed;
use crate::http::{self, Dialect};
use crate::link::{Link, LinkState};
use crate::world::{Shared, World};
use crate::{Act, Chat, Fault, Platform, Server, User};

const LONGEST_POLL: u64 = 50;
const BATCH: usize = 100;
/// A poll that repeats the last one's offset sooner than this gets one update only.
const HASTY: Duration = Duration::from_millis(500);
/// Supergroups have ids below this.
const LAST_BASIC_GROUP: i64 = -1_000_000_000_000;
/// How the ids of this server's channels start, and those of the chats that hold their direct messages.
const CHANNELS: &str = "-1002";
const MONOFORUMS: &str = "-207";

pub(crate) async fn poll(shared: &Arc<Shared>, bot: usize, request: &Value) -> Response {
    let wait = Duration::from_secs(request["timeout"].as_u64().unwrap_or(0).min(LONGEST_POLL));
    let (ready, limit) = shared.change(|world| {
        world
            .links
            .replace(|state| state == LinkState::Live(bot), LinkState::Superseded);
        let offset = request["offset"].as_u64().unwrap_or(0);
        confirm(world, bot, offset);
        let last = world.bots[bot].last_poll.replace((offset, Instant::now()));
        let is_hasty = last.is_some_and(|(before, at)| before == offset && at.elapsed() < HASTY);
        let limit = if is_hasty { 1 } else { BATCH };
        (batch(world, bot, limit), limit)
    });
    if ready.is_some() || wait.is_zero() {
        return ok(ready.unwrap_or_default().into());
    }
    let link = Link::open(shared, LinkState::Live(bot));
    let outcome = shared.until(|world| match link.state(world) {
        LinkState::Live(_) => batch(world, bot, limit).map(|batch| ok(batch.into())),
        LinkState::Superseded => Some(Telegram.refuse(Fault::Conflict)),
        LinkState::Dropped => Some(http::broken()),
        _ => None,
    });
    match tokio::time::timeout(wait, outcome).await {
        Ok(response) => response,
        Err(_)
            if matches!(
                link.state(&shared.look()),
                LinkState::Silent | LinkState::Abandoned
            ) =>
        {
            std::future::pending().await
        }
        Err(_) => ok(json!([])),
    }
}

fn confirm(world: &mut World, bot: usize, offset: u64) {
    while let Some(event) = world.bots[bot]
        .queue
        .pop_front_if(|event| event.number < offset)
    {
        if event.payload.get("callback_query").is_none() {
            world.acknowledge(event.number);
        }
    }
}

fn batch(world: &mut World, bot: usize, limit: usize) -> Option<Vec<Value>> {
    let events: Vec<_> = world.bots[bot].queue.iter().take(limit).cloned().collect();
    let update = |mut event: crate::Event| {
        world.mark_sent(event.number);
        event.payload["update_id"] = event.number.into();
        event.payload
    };
    Some(events.into_iter().map(update).collect()).filter(|batch: &Vec<Value>| !batch.is_empty())
}

pub(super) fn event(world: &mut World, act: &Act, delivery: u64) -> Value {
    let id = act.id.map_or(delivery, u64::from);
    let text = match &act.deed {
        Deed::Press { message, action } => {
            world
                .presses
                .insert(id.to_string(), (act.chat.clone(), delivery));
            let message = own_message(world, message, &act.chat, act.bot);
            let from = person(&act.user);
            let press = json!({ "id": id.to_string(), "from": from, "message": message, "chat_instance": "1", "data": action });
            return json!({ "callback_query": press });
        }
        Deed::Command { name, args } if act.chat.user.is_some() => format!("/{name} {args}"),
        Deed::Command { name, args } => format!("/{name}@{} {args}", world.bots[act.bot].bot.name),
        Deed::Say(text) | Deed::Reply { text, .. } => text.clone(),
        Deed::Submit { .. } => panic!("Telegram has no modals"),
    };
    world.note_message(&act.chat, id.to_string());
    let mut message = message(id, &act.chat, person(&act.user), act.since_epoch());
    message["text"] = text.trim().into();
    if let Deed::Reply {
        message: original, ..
    } = &act.deed
    {
        message["reply_to_message"] = own_message(world, original, &act.chat, act.bot);
    }
    if text.starts_with('/') {
        let length = text.split(' ').next().map(crate::world::length);
        message["entities"] = json!([{ "type": "bot_command", "offset": 0, "length": length }]);
    }
    if let Some(Value::Object(fields)) = &act.telegram_fields {
        message
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.extend(fields.clone()));
    }
    if is_channel(&act.chat) {
        // Nothing says which admin wrote it.
        (message["from"], message["sender_chat"]) = (Value::Null, message["chat"].clone());
        return json!({ "channel_post": message });
    }
    json!({ "message": message })
}

fn is_channel(chat: &Chat) -> bool {
    chat.id.starts_with(CHANNELS)
}

/// Whether `chat` holds the direct messages of a channel.
pub(crate) fn is_monoforum(chat: &Chat) -> bool {
    chat.id.starts_with(MONOFORUMS)
}

impl Server {
    /// Makes bot 0 an administrator of its Telegram groups, which lets it write to one member at any time.
    pub fn promote_bot(&self) {
        self.shared.change(|world| world.bots[0].is_admin = true);
    }

    /// Opens a Telegram channel.
    pub fn channel(&self) -> Chat {
        self.chat(&format!("telegram:{CHANNELS}000000000"))
    }

    /// Opens this person's topic among the direct messages of a Telegram channel.
    pub fn direct_topic(&self, user: &User) -> Chat {
        self.chat(&format!(
            "telegram:{MONOFORUMS}0000000000:direct-topic:{}",
            user.id
        ))
    }
}

pub(crate) fn migrate(world: &mut World, group: &Chat) -> Chat {
    let new_id = 2 * LAST_BASIC_GROUP - world.number().cast_signed();
    let supergroup = world.create(Chat::group(Platform::Telegram, new_id));
    world
        .rooms
        .get_mut(&group.id)
        .expect("an open group")
        .moved_to = Some(new_id);
    for (chat, field, other) in [
        (group, "migrate_to_chat_id", new_id),
        (&supergroup, "migrate_from_chat_id", numeric(&group.id)),
    ] {
        let number = world.number();
        let mut message = message(
            number,
            chat,
            person(&User::new(Platform::Telegram, 0)),
            now(),
        );
        message[field] = other.into();
        world.enqueue(0, json!({ "message": message }), number);
    }
    supergroup
}

pub(super) fn own_message(world: &World, id: &str, chat: &Chat, bot: usize) -> Value {
    let mut message = message(numeric(id).unsigned_abs(), chat, me(world, bot), now());
    let seen = world.messages.get(id);
    if seen.is_some_and(|seen| seen.private) {
        (message["message_id"], message["ephemeral_message_id"]) = (0.into(), numeric(id).into());
    }
    let text = seen.map_or("deleted", |seen| &seen.text).into();
    if seen.is_some_and(|seen| seen.file.is_some()) {
        message["document"] = json!({ "file_id": id, "file_unique_id": id });
        message["caption"] = text;
    } else {
        message["text"] = text;
        if let Some(entities) = seen.and_then(|seen| seen.raw.get("entities")) {
            message["entities"] = entities.clone();
        }
    }
    message
}

fn message(id: u64, chat: &Chat, from: Value, date: Duration) -> Value {
    let about = match numeric(&chat.id) {
        id @ 0.. => json!({ "id": id, "type": "private", "first_name": "Ada" }),
        id @ LAST_BASIC_GROUP.. => json!({ "id": id, "type": "group", "title": "Team" }),
        id if is_channel(chat) => json!({ "id": id, "type": "channel", "title": "News" }),
        id if is_monoforum(chat) => {
            json!({ "id": id, "type": "supergroup", "title": "News", "is_direct_messages": true })
        }
        id => json!({ "id": id, "type": "supergroup", "title": "Team", "is_forum": true }),
    };
    let mut message =
        json!({ "message_id": id, "from": from, "chat": about, "date": date.as_secs() });
    if let Some(topic) = chat.thread.as_ref().filter(|_| is_monoforum(chat)) {
        message["direct_messages_topic"] = json!({ "topic_id": numeric(topic) });
    } else if let Some(thread) = &chat.thread {
        message["message_thread_id"] = numeric(thread).into();
        message["is_topic_message"] = true.into();
    }
    message
}

pub(super) fn person(user: &User) -> Value {
    json!({ "id": numeric(&user.id), "is_bot": false, "first_name": "Ada" })
}

fn numeric(id: &str) -> i64 {
    id.parse().expect("a Telegram id")
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
