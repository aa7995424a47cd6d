//! Discord's REST API.

mod content;
mod gateway;
mod interactions;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use axum::response::Response;
use serde_json::{Value, json};

pub(crate) use self::content::source;
pub(crate) use self::gateway::Gateway;
use crate::http::{self, Dialect, Request};
use crate::world::{World, id_in, items, length, text_in};
use crate::{Act, Call, CallKind, Chat, Fault, Platform, User};

const DAILY_LOGINS: u64 = 1000;
const GUILD: &str = "600000000";

/// A status, one of Discord's error codes, and its message.
type Refusal = (u16, u32, &'static str);

const INVALID_BODY: Refusal = (400, 50035, "Invalid Form Body");
const UNKNOWN_CHANNEL: Refusal = (404, 10003, "Unknown Channel");
const UNKNOWN_MESSAGE: Refusal = (404, 10008, "Unknown Message");
const UNAUTHORIZED: Refusal = (401, 0, "401: Unauthorized");

#[derive(Default)]
pub(crate) struct State {
    pub logins: u64,
    logins_spent_elsewhere: u64,
    /// The message that each bot posted with each nonce.
    nonces: HashMap<(usize, String), String>,
    /// The bot and last sequence number of each gateway session.
    sessions: HashMap<String, (usize, u64)>,
    /// By token.
    interactions: HashMap<String, interactions::Interaction>,
    chosen_ids: HashMap<u32, u64>,
}

impl State {
    pub fn set_logins_left(&mut self, left: u64) {
        self.logins_spent_elsewhere = DAILY_LOGINS.saturating_sub(left + self.logins);
    }

    fn logins_left(&self) -> u64 {
        DAILY_LOGINS.saturating_sub(self.logins + self.logins_spent_elsewhere)
    }

    pub fn thinking(&self) -> usize {
        self.interactions
            .values()
            .filter(|interaction| interaction.is_thinking())
            .count()
    }
}

pub(crate) struct Discord;

impl Dialect for Discord {
    fn read(&self, world: &World, request: Request<'_>) -> Call {
        let segments = request
            .path
            .strip_prefix("/api/v10/")
            .unwrap_or_default()
            .split('/');
        let varies = |segment: &&str| {
            segment.ends_with(|c: char| c.is_ascii_digit()) && *segment != "oauth2"
        };
        let route: Vec<&str> = segments
            .clone()
            .map(|segment| if varies(&segment) { "*" } else { segment })
            .collect();
        let bot = request
            .authorization
            .strip_prefix("Bot ")
            .and_then(|token| world.bot_with(token));
        let mut call = Call::new(
            format!("{} {}", request.verb, route.join("/")),
            bot,
            request.body,
        );
        if request.query.contains("with_response=true") || request.query.contains("with_response=1")
        {
            call.body["with_response"] = true.into();
        }
        call.ids = segments.filter(varies).map(String::from).collect();
        call.kind = match call.method.as_str() {
            "POST channels/*/messages" => CallKind::Send,
            "PATCH channels/*/messages/*" => CallKind::Edit,
            _ => CallKind::Other,
        };
        call.chat = call.ids.first().and_then(|id| world.chat(id, None));
        call
    }

    fn answer(&self, world: &mut World, call: &Call) -> Response {
        let outcome = match call.method.split_once(' ') {
            Some((_, route))
                if route.starts_with("interactions/*/*") || route.starts_with("webhooks/*/*") =>
            {
                interactions::answer(world, call)
            }
            Some(("GET", "gateway")) => Ok(json!({ "url": gateway::url(world) })),
            _ => call
                .bot
                .ok_or(UNAUTHORIZED)
                .and_then(|bot| answer_bot(world, bot, call)),
        };
        match outcome {
            Ok(Value::Null) => {
                axum::response::IntoResponse::into_response(axum::http::StatusCode::NO_CONTENT)
            }
            Ok(body) => http::json(200, body),
            Err(refusal) => error(refusal),
        }
    }

    fn refuse(&self, fault: Fault) -> Response {
        error(match fault {
            Fault::RateLimited(pause) | Fault::RateLimitedEverywhere(pause) => {
                let (seconds, global) = (pause.as_secs_f64(), fault != Fault::RateLimited(pause));
                let body = json!({ "message": "You are being rate limited.", "retry_after": seconds, "global": global });
                return http::rate_limited(pause, body);
            }
            Fault::Refused(words) => (400, 50035, words),
            Fault::ChatNotFound => UNKNOWN_CHANNEL,
            Fault::NotInChannel => (403, 50001, "Missing Access"),
            Fault::BadToken => UNAUTHORIZED,
            _ => (500, 0, "500: Internal Server Error"),
        })
    }

    fn event(&self, world: &mut World, act: &Act, delivery: u64) -> Value {
        interactions::event(world, act, delivery)
    }

    fn unknown_events(&self) -> [Value; 2] {
        [
            json!({ "t": "HOLOGRAM_CREATE", "d": { "id": "1" } }),
            json!({ "t": "INTERACTION_CREATE", "d": { "type": 99 } }),
        ]
    }
}

fn error((status, code, message): Refusal) -> Response {
    http::json(status, json!({ "code": code, "message": message }))
}

fn answer_bot(world: &mut World, bot: usize, call: &Call) -> Result<Value, Refusal> {
    match call.method.as_str() {
        "GET users/@me" => Ok(me(world, bot)),
        "GET oauth2/applications/@me" => Ok(json!({
            "id": me(world, bot)["id"], "name": "Bell", "description": "", "icon": null, "bot_public": true,
            "bot_require_code_grant": false, "owner": person(&User::new(Platform::Discord, 0)), "verify_key": "",
            "interactions_endpoint_url": null,
        })),
        "GET channels/*" => call.chat.as_ref().map(channel).ok_or(UNKNOWN_CHANNEL),
        "GET gateway/bot" => {
            let left = world.discord.logins_left();
            let limit = json!({ "total": DAILY_LOGINS, "remaining": left, "reset_after": 3_600_000, "max_concurrency": 1 });
            Ok(json!({ "url": gateway::url(world), "shards": 1, "session_start_limit": limit }))
        }
        "GET applications/*/commands" => Ok(world.bots[bot].commands.clone().into()),
        "POST applications/*/commands" => upsert_command(world, bot, &call.body),
        "PUT applications/*/commands" => {
            world.bots[bot].commands.clear();
            items(&call.body)
                .iter()
                .map(|command| upsert_command(world, bot, command))
                .collect()
        }
        "POST users/@me/channels" => {
            let user = User {
                id: id_in(&call.body["recipient_id"]).ok_or(INVALID_BODY)?,
            };
            let dm = world
                .chat(&Chat::dm(Platform::Discord, &user).id, None)
                .ok_or((400, 50033, "Invalid Recipient(s)"))?;
            Ok(channel(&dm))
        }
        "POST channels/*/messages" => send(world, bot, call),
        "DELETE channels/*/messages/*" => (world.delete_own(&call.ids[1], bot))
            .map(|()| Value::Null)
            .ok_or(UNKNOWN_MESSAGE),
        "PATCH channels/*/messages/*" => {
            let chat = call.chat.as_ref().ok_or(UNKNOWN_CHANNEL)?;
            let seen = (world.own_message(&call.ids[1], chat, bot)).ok_or(UNKNOWN_MESSAGE)?;
            seen.edit(content::parse_edit(&seen.raw, &call.body)?, &call.body);
            Ok(message(world, &call.ids[1], chat, bot))
        }
        _ => Err((404, 0, "404: Not Found")),
    }
}

/// A global command keeps its id when it is registered again.
fn command_id(name: &str) -> String {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish().to_string()
}

fn upsert_command(world: &mut World, bot: usize, command: &Value) -> Result<Value, Refusal> {
    let is_valid = |part: &Value| {
        let name = text_in(&part["name"]);
        let is_lowercase = name == name.to_lowercase() && !name.contains(' ');
        is_lowercase
            && (1..=32).contains(&length(name))
            && (1..=100).contains(&length(text_in(&part["description"])))
    };
    if !is_valid(command) || !items(&command["options"]).iter().all(is_valid) {
        return Err(INVALID_BODY);
    }
    let (mut stored, id) = (command.clone(), command_id(text_in(&command["name"])));
    for (field, value) in [
        ("id", json!(id)),
        ("version", json!(id)),
        ("type", json!(1)),
        ("application_id", me(world, bot)["id"].clone()),
    ] {
        stored[field] = value;
    }
    world.bots[bot]
        .commands
        .retain(|other| other["name"] != command["name"]);
    world.bots[bot].commands.push(stored.clone());
    Ok(stored)
}

fn send(world: &mut World, bot: usize, call: &Call) -> Result<Value, Refusal> {
    let (chat, content) = (
        call.chat.as_ref().ok_or(UNKNOWN_CHANNEL)?,
        content::parse(&call.body)?,
    );
    let nonce = id_in(&call.body["nonce"]).map(|nonce| (bot, nonce));
    if nonce.as_ref().is_some_and(|(_, nonce)| nonce.len() > 25) {
        return Err(INVALID_BODY);
    }
    let earlier = nonce
        .as_ref()
        .filter(|_| call.body["enforce_nonce"] == true)
        .and_then(|nonce| world.discord.nonces.get(nonce));
    if let Some(id) = earlier {
        return Ok(message(world, id, chat, bot));
    }
    let asked = world.replied_to(chat, &call.body).or(Err(INVALID_BODY))?;
    let mut file = call.upload.clone().filter(|file| file.field == "files[0]");
    let described = items(&call.body["attachments"]);
    if described.len() != file.iter().len()
        || described
            .iter()
            .any(|it| id_in(&it["id"]).as_deref() != Some("0"))
    {
        return Err(INVALID_BODY);
    }
    if let Some(file) = &mut file {
        file.is_image = file.png_size().is_some();
        if file.bytes.len() > 10 << 20 {
            return Err((413, 40005, "Request entity too large"));
        }
    }
    let id = world.number().to_string();
    world
        .discord
        .nonces
        .extend(nonce.map(|nonce| (nonce, id.clone())));
    let seen = world.post(id.clone(), chat, bot, content, &call.body);
    (seen.replies_to, seen.file) = (asked, file);
    Ok(message(world, &id, chat, bot))
}

fn me(world: &World, bot: usize) -> Value {
    let bot = &world.bots[bot].bot;
    json!({ "id": bot.id.to_string(), "username": bot.name, "discriminator": "0", "avatar": null, "bot": true })
}

fn person(user: &User) -> Value {
    json!({ "id": user.id, "username": "ada", "discriminator": "0", "avatar": null })
}

fn channel(chat: &Chat) -> Value {
    match &chat.user {
        Some(user) => json!({ "id": chat.id, "type": 1, "recipients": [person(user)] }),
        None => {
            json!({ "id": chat.id, "type": 0, "guild_id": GUILD, "name": "team", "position": 0 })
        }
    }
}

fn message(world: &World, id: &str, chat: &Chat, bot: usize) -> Value {
    let content = world
        .messages
        .get(id)
        .map_or("", |seen| text_in(&seen.raw["content"]));
    json!({
        "id": id, "channel_id": chat.id, "author": me(world, bot), "content": content, "type": 0, "pinned": false,
        "timestamp": "2026-01-01T00:00:00Z", "tts": false, "mention_everyone": false, "mentions": [],
        "mention_roles": [], "attachments": [], "embeds": [], "edited_timestamp": null,
    })
}
