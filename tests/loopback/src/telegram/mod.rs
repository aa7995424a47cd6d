//! Telegram's Bot API.

mod content;
mod html;
mod updates;

use axum::response::Response;
use serde_json::{Value, json};

pub(crate) use self::updates::{is_monoforum, migrate, poll};
use crate::http::{self, Dialect, Request};
use crate::world::{Content, World, id_in, items, length, text_in};
use crate::{Act, Call, CallKind, Fault, Platform, Upload, User};

pub(crate) struct Telegram;

impl Dialect for Telegram {
    fn read(&self, world: &World, request: Request<'_>) -> Call {
        let (token, method) = request
            .path
            .strip_prefix("/bot")
            .and_then(|rest| rest.split_once('/'))
            .unwrap_or_default();
        let mut call = Call::new(method.to_lowercase(), world.bot_with(token), request.body);
        // A form has only text, in which these are written as JSON.
        for name in [
            "entities",
            "caption_entities",
            "link_preview_options",
            "ephemeral_message_parameters",
            "offset",
            "timeout",
            "reply_markup",
            "reply_parameters",
            "disable_notification",
        ] {
            if let Ok(value) = serde_json::from_str(text_in(&call.body[name])) {
                call.body[name] = value;
            }
        }
        call.kind = match call.method.as_str() {
            "sendmessage" | "sendphoto" | "senddocument" => CallKind::Send,
            "editmessagetext" | "editmessagecaption" => CallKind::Edit,
            _ => CallKind::Other,
        };
        let edited = id_in(&call.body["message_id"])
            .and_then(|id| world.messages.get(&id)?.chat.thread.clone());
        let chat = id_in(&call.body["chat_id"]).and_then(|id| world.chat(&id, None));
        let field = match chat.as_ref().is_some_and(is_monoforum) {
            true => "direct_messages_topic_id",
            false => "message_thread_id",
        };
        call.chat = chat.map(|chat| chat.in_thread(id_in(&call.body[field]).or(edited)));
        call
    }

    fn answer(&self, world: &mut World, call: &Call) -> Response {
        if call.method.is_empty() {
            return error(404, "Not Found");
        }
        let Some(bot) = call.bot else {
            return self.refuse(Fault::BadToken);
        };
        if let Some(id) = call
            .chat
            .as_ref()
            .and_then(|chat| world.rooms[&chat.id].moved_to)
        {
            let description = "Bad Request: group chat was upgraded to a supergroup chat";
            let parameters = json!({ "migrate_to_chat_id": id });
            return http::json(
                400,
                json!({ "ok": false, "error_code": 400, "description": description, "parameters": parameters }),
            );
        }
        let result = match call.method.as_str() {
            "getme" => Ok(me(world, bot)),
            "getwebhookinfo" => {
                Ok(json!({ "url": "", "has_custom_certificate": false, "pending_update_count": 0 }))
            }
            "deletewebhook" => Ok(true.into()),
            "getchatmember" => member(call),
            "getmycommands" => Ok(world.bots[bot].commands.clone().into()),
            "setmycommands" => set_commands(world, bot, items(&call.body["commands"])),
            "sendmessage" => send(world, bot, call, None),
            "sendphoto" | "senddocument" => send_file(world, bot, call),
            "editmessagetext" | "editmessagecaption" | "editephemeralmessagetext" => {
                edit(world, bot, call)
            }
            "deletemessage" => {
                let id = id_in(&call.body["message_id"]).unwrap_or_default();
                return match world.delete_own(&id, bot) {
                    Some(()) => ok(true.into()),
                    None => error(400, "Bad Request: message to delete not found"),
                };
            }
            "answercallbackquery" => answer_press(world, bot, &call.body),
            _ => return error(404, "Not Found"),
        };
        result.map_or_else(|why| error(400, &format!("Bad Request: {why}")), ok)
    }

    fn refuse(&self, fault: Fault) -> Response {
        match fault {
            Fault::RateLimited(pause) | Fault::RateLimitedEverywhere(pause) => {
                let seconds = http::whole_seconds(pause);
                let description = format!("Too Many Requests: retry after {seconds}");
                let parameters = json!({ "retry_after": seconds });
                http::rate_limited(
                    pause,
                    json!({ "ok": false, "error_code": 429, "description": description, "parameters": parameters }),
                )
            }
            Fault::Refused(words) => error(400, &format!("Bad Request: {words}")),
            Fault::ChatNotFound => error(400, "Bad Request: chat not found"),
            Fault::NotInChannel => error(403, "Forbidden: bot was kicked from the supergroup chat"),
            Fault::BadToken => error(401, "Unauthorized"),
            Fault::Conflict => error(
                409,
                "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
            ),
            Fault::WebhookSet => error(
                409,
                "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first",
            ),
            _ => error(500, "Internal Server Error"),
        }
    }

    fn event(&self, world: &mut World, act: &Act, delivery: u64) -> Value {
        updates::event(world, act, delivery)
    }

    fn unknown_events(&self) -> [Value; 2] {
        [
            json!({ "hologram": { "id": 1 } }),
            json!({ "message": { "message_id": "one", "chat": [] } }),
        ]
    }
}

fn ok(result: Value) -> Response {
    http::json(200, json!({ "ok": true, "result": result }))
}

fn error(code: u16, description: &str) -> Response {
    http::json(
        code,
        json!({ "ok": false, "error_code": code, "description": description }),
    )
}

fn me(world: &World, bot: usize) -> Value {
    let bot = &world.bots[bot].bot;
    json!({
        "id": bot.id, "is_bot": true, "first_name": "Bell", "username": bot.name, "can_join_groups": true,
        "can_read_all_group_messages": false, "supports_inline_queries": false, "has_main_web_app": false,
    })
}

fn member(call: &Call) -> Result<Value, &'static str> {
    call.chat.as_ref().ok_or("chat not found")?;
    let id = id_in(&call.body["user_id"]).ok_or("invalid user_id specified")?;
    let user = User { id };
    let about = updates::person(&user);
    Ok(match user.is_admin(Platform::Telegram) {
        true => json!({ "status": "creator", "user": about, "is_anonymous": false }),
        false => json!({ "status": "member", "user": about }),
    })
}

fn set_commands(world: &mut World, bot: usize, commands: &[Value]) -> Result<Value, &'static str> {
    let is_valid = |command: &Value| {
        let name = text_in(&command["command"]);
        let is_plain = name
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        is_plain
            && (1..=32).contains(&name.len())
            && (1..=256).contains(&length(text_in(&command["description"])))
    };
    if commands.len() > 100 || !commands.iter().all(is_valid) {
        return Err("BOT_COMMAND_INVALID");
    }
    world.bots[bot].commands = commands.to_vec();
    Ok(true.into())
}

fn send(
    world: &mut World,
    bot: usize,
    call: &Call,
    file: Option<Upload>,
) -> Result<Value, &'static str> {
    let chat = call.chat.as_ref().ok_or("chat not found")?;
    if is_monoforum(chat) && chat.thread.is_none() {
        return Err("channel direct messages topic must be specified");
    }
    if chat.thread.as_deref() == Some("1") || !world.has_thread(chat) {
        return Err("message thread not found");
    }
    let whisper = &call.body["ephemeral_message_parameters"];
    let may_whisper = world.bots[bot].is_admin || whisper["callback_query_id"].is_string();
    if !whisper.is_null() && (!may_whisper || chat.user.is_some()) {
        return Err("not enough rights to send an ephemeral message");
    }
    let (content, id) = (content::parse(call)?, world.number().to_string());
    let asked = (world.replied_to(chat, &call.body)).or(Err("message to be replied not found"))?;
    let seen = world.post(id.clone(), chat, bot, content, &call.body);
    (seen.replies_to, seen.file, seen.private) = (asked, file, !whisper.is_null());
    Ok(updates::own_message(world, &id, chat, bot))
}

fn send_file(world: &mut World, bot: usize, call: &Call) -> Result<Value, &'static str> {
    // The file is the field itself, or a part that the field names.
    let field = call.method.trim_start_matches("send");
    let part = text_in(&call.body[field]).strip_prefix("attach://");
    let file = (call.upload.clone()).filter(|file| file.field == part.unwrap_or(field));
    let mut file = file.ok_or("there is no document in the request")?;
    file.is_image = field == "photo";
    match file.png_size().filter(|_| file.is_image) {
        Some((w, h)) if w + h > 10_000 || w.max(h) > 20 * w.min(h) => {
            return Err("PHOTO_INVALID_DIMENSIONS");
        }
        None if file.is_image => return Err("IMAGE_PROCESS_FAILED"),
        _ if file.bytes.is_empty() => return Err("file must be non-empty"),
        _ => {}
    }
    send(world, bot, call, Some(file))
}

fn edit(world: &mut World, bot: usize, call: &Call) -> Result<Value, &'static str> {
    let chat = call.chat.as_ref().ok_or("chat not found")?;
    let ephemeral = call.body.get("ephemeral_message_id");
    let id = id_in(ephemeral.unwrap_or(&call.body["message_id"])).unwrap_or_default();
    let seen = world
        .own_message(&id, chat, bot)
        .filter(|seen| seen.private == ephemeral.is_some())
        .ok_or("message to edit not found")?;
    let field = content::field(call);
    match (field, &seen.file) {
        ("text", Some(_)) => return Err("there is no text in the message to edit"),
        ("caption", None) => return Err("there is no caption in the message to edit"),
        _ => {}
    }
    let content = content::parse(call)?;
    if seen.raw[field] == call.body[field] && seen.buttons == content.buttons {
        return Err(
            "message is not modified: specified new message content and reply markup are exactly the same",
        );
    }
    seen.edit(content, &call.body);
    Ok(updates::own_message(world, &id, chat, bot))
}

fn answer_press(world: &mut World, bot: usize, body: &Value) -> Result<Value, &'static str> {
    let text = text_in(&body["text"]);
    if length(text) > 200 {
        return Err("MESSAGE_TOO_LONG");
    }
    let press = world.presses.remove(text_in(&body["callback_query_id"]));
    let (chat, delivery) =
        press.ok_or("query is too old and response timeout expired or query ID is invalid")?;
    world.acknowledge(delivery);
    if !text.is_empty() {
        let id = world.number().to_string();
        world
            .post(
                id,
                &chat,
                bot,
                Content {
                    text: text.into(),
                    ..Content::default()
                },
                body,
            )
            .private = true;
    }
    Ok(true.into())
}
