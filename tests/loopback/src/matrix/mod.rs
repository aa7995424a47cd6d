//! Matrix's client API. Every bot has joined every room that a test opens; the tests on Synapse do the rest.

mod content;
mod events;
mod rooms;

use std::collections::HashMap;

use axum::response::Response;
use serde_json::{Value, json};

pub(crate) use self::events::sync;
use self::rooms::Rooms;
use crate::http::{self, Dialect, Request};
use crate::world::{World, text_in};
use crate::{Act, Call, CallKind, Chat, Fault, Upload, upload};

/// A status, one of Matrix's error codes, and its message.
type Refusal = (u16, &'static str, &'static str);

const NOT_FOUND: Refusal = (404, "M_NOT_FOUND", "Not found");
const NOT_IN_ROOM: Refusal = (403, "M_FORBIDDEN", "User not in room");
const UNKNOWN_TOKEN: Refusal = (401, "M_UNKNOWN_TOKEN", "Invalid access token passed.");
const UNKNOWN_RELATION: Refusal = (400, "M_UNKNOWN", "Can't send relation to unknown event");

#[derive(Default)]
pub(crate) struct State {
    /// The event that each bot sent with each transaction id.
    transactions: HashMap<(usize, String), String>,
    /// Each message's content, and then that of each of its edits.
    versions: HashMap<String, Vec<Value>>,
    media: HashMap<String, Upload>,
    rooms: Rooms,
}

pub(crate) fn user_id(name: impl std::fmt::Display) -> String {
    format!("@{name}:loopback.test")
}

fn bot_id(world: &World, bot: usize) -> String {
    user_id(&world.bots[bot].bot.name)
}

fn message_id(room: &str, event: &str) -> String {
    format!("{room}|{event}")
}

pub(crate) struct Matrix;

impl Dialect for Matrix {
    fn read(&self, world: &World, request: Request<'_>) -> Call {
        let route = ["/_matrix/client/v3/", "/_matrix/media/v3/"]
            .iter()
            .find_map(|root| request.path.strip_prefix(root));
        let decoded = |segment: &str| {
            url::form_urlencoded::parse(segment.as_bytes())
                .map(|(text, _)| text)
                .collect()
        };
        let mut segments: Vec<String> = route.unwrap_or_default().split('/').map(decoded).collect();
        let is_send = segments
            .get(2)
            .is_some_and(|it| it == "send" || it == "redact");
        let varying = segments
            .iter_mut()
            .enumerate()
            .filter(|(at, it)| it.starts_with(['!', '@', '$']) || is_send && *at == 4);
        let ids: Vec<_> = varying
            .map(|(_, segment)| std::mem::replace(segment, "*".into()))
            .collect();

        let token = request.authorization.strip_prefix("Bearer ");
        let body = match request.query {
            "" => request.body,
            query => upload::fields_in(query.as_bytes()),
        };
        let method = format!("{} {}", request.verb, segments.join("/"));
        let mut call = Call::new(method, token.and_then(|token| world.bot_with(token)), body);
        let relation = &call.body["m.relates_to"];
        let (room, related) = (
            ids.first().map_or("", String::as_str),
            text_in(&relation["event_id"]),
        );
        let thread = match text_in(&relation["rel_type"]) {
            "m.thread" => Some(related.into()),
            _ => (world.messages.get(&message_id(room, related)))
                .and_then(|seen| seen.chat.thread.clone()),
        };
        if call.method == "PUT rooms/*/send/m.room.message/*" {
            call.kind = if relation["rel_type"] == "m.replace" {
                CallKind::Edit
            } else {
                CallKind::Send
            };
        }
        call.chat = world.chat(room, thread);
        Call { ids, ..call }
    }

    fn answer(&self, world: &mut World, call: &Call) -> Response {
        let outcome = call
            .bot
            .ok_or(UNKNOWN_TOKEN)
            .and_then(|bot| answer_bot(world, bot, call));
        outcome.map_or_else(error, |body| http::json(200, body))
    }

    fn refuse(&self, fault: Fault) -> Response {
        error(match fault {
            Fault::RateLimited(pause) | Fault::RateLimitedEverywhere(pause) => {
                let body = json!({ "errcode": "M_LIMIT_EXCEEDED", "error": "Too Many Requests", "retry_after_ms": pause.as_millis() });
                return http::rate_limited(pause, body);
            }
            Fault::Refused(words) => (400, "M_UNKNOWN", words),
            Fault::ChatNotFound => (404, "M_NOT_FOUND", "Unknown room"),
            Fault::NotInChannel => NOT_IN_ROOM,
            Fault::BadToken => UNKNOWN_TOKEN,
            _ => (500, "M_UNKNOWN", "Internal server error"),
        })
    }

    fn event(&self, world: &mut World, act: &Act, delivery: u64) -> Value {
        events::event(world, act, delivery)
    }

    fn unknown_events(&self) -> [Value; 2] {
        let (room, sender) = ("!Room0:loopback.test", user_id("ada"));
        [
            json!({ "room_id": room, "type": "org.example.hologram", "sender": sender, "event_id": "$1" }),
            json!({ "room_id": room, "type": "m.room.message", "sender": sender, "content": { "body": [] } }),
        ]
    }
}

fn error((status, code, message): Refusal) -> Response {
    http::json(status, json!({ "errcode": code, "error": message }))
}

fn answer_bot(world: &mut World, bot: usize, call: &Call) -> Result<Value, Refusal> {
    let chat = call.chat.as_ref().ok_or(NOT_IN_ROOM);
    match call.method.as_str() {
        "GET account/whoami" => {
            Ok(json!({ "user_id": bot_id(world, bot), "device_id": "LOOPBACK" }))
        }
        "GET rooms/*/messages" => Ok(events::earlier(world, bot, call)),
        "GET rooms/*/members" => {
            let members = chat?
                .user
                .iter()
                .map(|user| user.id.clone())
                .chain([bot_id(world, bot)]);
            let member = |id| json!({ "type": "m.room.member", "state_key": id, "content": { "membership": "join" } });
            Ok(json!({ "chunk": members.map(member).collect::<Vec<_>>() }))
        }
        "GET rooms/*/event/*" => {
            events::stored(world, &message_id(&call.ids[0], &call.ids[1])).ok_or(NOT_FOUND)
        }
        "POST upload" => {
            let file = call.upload.clone().ok_or((
                400,
                "M_UNKNOWN",
                "Request must specify a Content-Length",
            ))?;
            let url = format!("mxc://loopback.test/{}", world.number());
            world.matrix.media.insert(url.clone(), file);
            Ok(json!({ "content_uri": url }))
        }
        "PUT rooms/*/redact/*/*" => {
            (world.delete_own(&message_id(&call.ids[0], &call.ids[1]), bot)).ok_or(NOT_FOUND)?;
            Ok(json!({ "event_id": format!("${}", world.number()) }))
        }
        "PUT rooms/*/send/m.reaction/*" => {
            Ok(json!({ "event_id": format!("${}", world.number()) }))
        }
        "PUT rooms/*/send/m.room.message/*" => {
            let transaction = (bot, call.ids.join(" "));
            let event = match world.matrix.transactions.get(&transaction) {
                Some(earlier) => earlier.clone(),
                None => send(world, bot, chat?, call)?,
            };
            world.matrix.transactions.insert(transaction, event.clone());
            Ok(json!({ "event_id": event }))
        }
        _ => rooms::answer(world, call),
    }
}

fn send(world: &mut World, bot: usize, chat: &Chat, call: &Call) -> Result<String, Refusal> {
    let (body, relation, event) = (
        &call.body,
        &call.body["m.relates_to"],
        format!("${}", world.number()),
    );
    if body.to_string().len() > 65_000 {
        return Err((413, "M_TOO_LARGE", "event too large"));
    }
    if call.kind == CallKind::Edit {
        let (id, new) = (
            message_id(&chat.id, text_in(&relation["event_id"])),
            &body["m.new_content"],
        );
        let seen = world.own_message(&id, chat, bot).ok_or(UNKNOWN_RELATION)?;
        seen.edit(content::parse(new), new);
        seen.pings |= content::pings(body);
        // The new content is all that a client shows.
        seen.file.take_if(|_| new["url"].is_null());
        world
            .matrix
            .versions
            .entry(id)
            .or_default()
            .push(body.clone());
        return Ok(event);
    }
    world
        .has_thread(chat)
        .then_some(())
        .ok_or(UNKNOWN_RELATION)?;
    let file = world
        .matrix
        .media
        .remove(text_in(&body["url"]))
        .map(|file| Upload {
            name: text_in(&body["filename"]).into(),
            is_image: body["msgtype"] == "m.image",
            ..file
        });
    let asked = text_in(&relation["m.in_reply_to"]["event_id"]).to_owned();
    let is_reply = relation["is_falling_back"] != true
        && world.said.contains(&(chat.id.clone(), asked.clone()));
    let id = message_id(&chat.id, &event);
    world.matrix.versions.insert(id.clone(), vec![body.clone()]);
    let seen = world.post(id, chat, bot, content::parse(body), body);
    (seen.file, seen.replies_to) = (file, is_reply.then_some(asked));
    Ok(event)
}
