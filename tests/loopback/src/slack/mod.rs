//! Slack's Web API and response URLs.

mod content;
mod files;
mod socket_mode;
mod views;

use std::collections::HashMap;

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub(crate) use self::socket_mode::SocketMode;
use crate::http::{self, Dialect, Request};
use crate::world::{World, items, length, text_in};
use crate::{Act, Call, CallKind, Chat, Fault, Platform, User};

const TEAM: &str = "T0000001";
/// Marks, among a call's ids, that its token was an app token.
const APP_TOKEN: &str = "xapp";
const RESPONSES_PER_URL: usize = 5;
/// Each scope, and a method that needs it.
const SCOPES: [(&str, &str); 3] = [
    ("chat:write", "chat.postMessage"),
    ("files:write", "files.getUploadURLExternal"),
    ("im:write", "conversations.open"),
];

#[derive(Default)]
pub(crate) struct State {
    /// The bot behind each unused socket ticket.
    tickets: HashMap<String, usize>,
    /// By the secret in the URL.
    responders: HashMap<String, Responder>,
    /// The presses that can still open a modal, by their trigger ids.
    triggers: HashMap<String, views::Trigger>,
    files: HashMap<String, files::Pending>,
    pub withheld_scopes: Vec<&'static str>,
}

#[derive(Clone)]
struct Responder {
    bot: usize,
    chat: Chat,
    pressed: Option<String>,
    uses: usize,
}

pub(crate) struct Slack;

impl Dialect for Slack {
    fn read(&self, world: &World, request: Request<'_>) -> Call {
        let token = request
            .authorization
            .strip_prefix("Bearer ")
            .unwrap_or_default();
        for (path, method) in [("/respond/", "response_url"), ("/upload/", "upload_url")] {
            if let Some(secret) = request.path.strip_prefix(path) {
                return Call {
                    ids: vec![secret.into()],
                    ..Call::new(method.into(), world.bot_with(token), request.body)
                };
            }
        }
        let method = request.path.strip_prefix("/api/").unwrap_or_default();
        let mut call = Call::new(method.into(), world.bot_with(token), request.body);
        // Arguments may also come in the query, where a list is written as JSON.
        for (name, value) in url::form_urlencoded::parse(request.query.as_bytes()) {
            call.body[&*name] = value.into();
        }
        if let Ok(files) = serde_json::from_str(text_in(&call.body["files"])) {
            call.body["files"] = files;
        }
        call.ids
            .extend(token.starts_with(APP_TOKEN).then(|| APP_TOKEN.into()));
        call.kind = match method {
            "chat.postMessage" | "files.completeUploadExternal" => CallKind::Send,
            "chat.update" => CallKind::Edit,
            _ => CallKind::Other,
        };
        // A user's id stands for the DM when posting, but not when editing.
        let channel = text_in(call.body.get("channel_id").unwrap_or(&call.body["channel"]));
        let channel = if method == "chat.postMessage" && channel.starts_with('U') {
            dm_with(channel).id
        } else {
            channel.into()
        };
        let edited = world
            .messages
            .get(&message_id(&channel, text_in(&call.body["ts"])));
        let thread = call.body["thread_ts"]
            .as_str()
            .map(String::from)
            .or_else(|| edited?.chat.thread.clone());
        call.chat = world.chat(&channel, thread);
        call
    }

    fn answer(&self, world: &mut World, call: &Call) -> Response {
        let (withheld, granted): (Vec<_>, Vec<_>) = (SCOPES.into_iter())
            .partition(|(scope, _)| world.slack.withheld_scopes.contains(scope));
        let scopes = Vec::from_iter(granted.into_iter().map(|(scope, _)| scope)).join(",");
        if let Some((needed, _)) = withheld.iter().find(|(_, method)| *method == call.method) {
            return http::json(
                200,
                json!({ "ok": false, "error": "missing_scope", "needed": needed, "provided": scopes }),
            );
        }
        let outcome = match call.bot {
            _ if call.method == "response_url" => respond(world, call),
            _ if call.method == "upload_url" => files::receive(world, call),
            Some(bot) => answer_bot(world, bot, call),
            None => Err("invalid_auth"),
        };
        outcome.map_or_else(error, |mut body| {
            body["ok"] = true.into();
            ([("x-oauth-scopes", scopes)], http::json(200, body)).into_response()
        })
    }

    fn refuse(&self, fault: Fault) -> Response {
        match fault {
            Fault::RateLimited(pause) | Fault::RateLimitedEverywhere(pause) => {
                http::rate_limited(pause, json!({ "ok": false, "error": "ratelimited" }))
            }
            Fault::Refused(code) => error(code),
            Fault::ChatNotFound => error("channel_not_found"),
            Fault::NotInChannel => error("not_in_channel"),
            Fault::BadToken => error("invalid_auth"),
            _ => http::json(500, json!({ "ok": false, "error": "internal_error" })),
        }
    }

    fn event(&self, world: &mut World, act: &Act, delivery: u64) -> Value {
        socket_mode::event(world, act, delivery)
    }

    fn unknown_events(&self) -> [Value; 2] {
        [
            json!({ "type": "holograms", "payload": { "id": 1 } }),
            json!({ "type": "slash_commands", "payload": { "text": 1 } }),
        ]
    }
}

fn error(code: &str) -> Response {
    http::json(200, json!({ "ok": false, "error": code }))
}

fn dm_with(user: &str) -> Chat {
    Chat::dm(Platform::Slack, &User { id: user.into() })
}

fn message_id(channel: &str, ts: &str) -> String {
    format!("{channel}:{ts}")
}

fn bot_user(world: &World, bot: usize) -> String {
    format!("U{}", world.bots[bot].bot.id)
}

fn answer_bot(world: &mut World, bot: usize, call: &Call) -> Result<Value, &'static str> {
    if (call.method == "apps.connections.open") == call.ids.is_empty() {
        return Err("not_allowed_token_type");
    }
    let chat = call.chat.as_ref().ok_or("channel_not_found");
    match call.method.as_str() {
        "views.open" => views::open(world, bot, &call.body),
        "chat.delete" => {
            let id = message_id(&chat?.id, text_in(&call.body["ts"]));
            (world.delete_own(&id, bot).map(|()| json!({}))).ok_or("message_not_found")
        }
        "files.delete" => {
            let end = message_id("", text_in(&call.body["file"]));
            let id = world.messages.keys().find(|id| id.ends_with(&end)).cloned();
            (id.and_then(|id| world.delete_own(&id, bot))
                .map(|()| json!({})))
            .ok_or("file_not_found")
        }
        "views.publish" => views::publish(world, bot, &call.body),
        "files.getUploadURLExternal" => files::begin(world, call),
        "files.completeUploadExternal" => files::share(world, bot, call),
        "auth.test" => Ok(json!({
            "user": world.bots[bot].bot.name, "user_id": bot_user(world, bot), "team": "Team", "team_id": TEAM,
            "bot_id": format!("B{}", world.bots[bot].bot.id),
            "url": format!("http://{}/", world.address),
        })),
        "apps.connections.open" => {
            let ticket = format!("ticket-secret-{}", world.number());
            world.slack.tickets.insert(ticket.clone(), bot);
            Ok(json!({ "url": format!("{}/socket/{ticket}/", world.socket_origin) }))
        }
        "users.info" => {
            let id = text_in(&call.body["user"]);
            let is_admin = User { id: id.into() }.is_admin(Platform::Slack);
            Ok(
                json!({ "user": { "id": id, "name": "ada", "real_name": "Ada", "is_admin": is_admin } }),
            )
        }
        "conversations.open" => {
            let dm = world
                .chat(&dm_with(text_in(&call.body["users"])).id, None)
                .ok_or("user_not_found")?;
            Ok(json!({ "channel": { "id": dm.id } }))
        }
        "chat.postMessage" => {
            let ts = post(world, bot, chat?, &call.body, false)?;
            Ok(
                json!({ "channel": chat?.id, "ts": ts, "message": { "ts": ts, "text": call.body["text"] } }),
            )
        }
        "chat.postEphemeral" if call.body["user"].is_null() => Err("user_not_found"),
        "chat.postEphemeral" => {
            Ok(json!({ "message_ts": post(world, bot, chat?, &call.body, true)? }))
        }
        "chat.update" if length(text_in(&call.body["text"])) > 4000 => Err("msg_too_long"),
        "chat.update" => {
            let (chat, ts, content) = (
                chat?,
                text_in(&call.body["ts"]),
                content::parse(&call.body, false)?,
            );
            let seen = world
                .own_message(&message_id(&chat.id, ts), chat, bot)
                .filter(|seen| !seen.private);
            let seen = seen.ok_or("message_not_found")?;
            if has_rich_text(&seen.raw) && !has_rich_text(&call.body) {
                return Err("block_mismatch");
            }
            seen.edit(content, &call.body);
            Ok(json!({ "channel": chat.id, "ts": ts, "message": { "text": call.body["text"] } }))
        }
        _ => Err("unknown_method"),
    }
}

fn has_rich_text(body: &Value) -> bool {
    (items(&body["blocks"]).iter()).any(|block| block["type"] == "rich_text")
}

/// Returns the new message's `ts`.
fn post(
    world: &mut World,
    bot: usize,
    chat: &Chat,
    body: &Value,
    private: bool,
) -> Result<String, &'static str> {
    let (content, number) = (content::parse(body, !private)?, world.number());
    // Slack does not refuse a thread that it cannot find: the message lands in the channel.
    let chat = if world.has_thread(chat) {
        chat.clone()
    } else {
        chat.in_thread(None)
    };
    let ts = format!(
        "{}.{:06}",
        1_750_000_000 + number / 1_000_000,
        number % 1_000_000
    );
    world
        .post(message_id(&chat.id, &ts), &chat, bot, content, body)
        .private = private;
    Ok(ts)
}

fn respond(world: &mut World, call: &Call) -> Result<Value, &'static str> {
    let responder = world
        .slack
        .responders
        .get_mut(&call.ids[0])
        .ok_or("expired_url")?;
    responder.uses += 1;
    let Responder {
        bot,
        chat,
        pressed,
        uses,
    } = responder.clone();
    if uses > RESPONSES_PER_URL {
        return Err("used_url");
    }
    // A response to a button replaces its message unless told not to.
    match pressed.filter(|_| call.body["replace_original"] != false) {
        Some(id) => world
            .messages
            .get_mut(&id)
            .ok_or("message_not_found")?
            .edit(content::parse(&call.body, false)?, &call.body),
        None => {
            let chat = chat.in_thread(call.body["thread_ts"].as_str().map(String::from));
            post(
                world,
                bot,
                &chat,
                &call.body,
                call.body["response_type"] != "in_channel",
            )?;
        }
    }
    Ok(json!({}))
}
