//! Slack's Socket Mode, and the events that it carries.

use serde_json::{Value, json};

use super::content::encoded;
use super::{Responder, TEAM, bot_user, views};
use crate::act::Deed;
use crate::link::{Protocol, Response};
use crate::world::{World, text_in};
use crate::{Act, Event, Farewell};

const APP: &str = "A0000001";
const POLICY_VIOLATION: u16 = 1008;

pub(crate) struct SocketMode {
    pub ticket: String,
}

impl Protocol for SocketMode {
    fn greet(&mut self, world: &mut World) -> Response {
        let hello = json!({
            "type": "hello", "num_connections": 1, "connection_info": { "app_id": APP }, "debug_info": { "host": "loopback" },
        });
        world
            .slack
            .tickets
            .remove(&self.ticket)
            .map_or(Response::Close(POLICY_VIOLATION), |bot| {
                Response::Admit(bot, hello)
            })
    }

    fn hear(&mut self, world: &mut World, frame: &Value) -> Response {
        if let Ok(delivery) = text_in(&frame["envelope_id"]).parse() {
            world.acknowledge(delivery);
        }
        Response::Nothing
    }

    fn wrap(&mut self, _: &mut World, event: &Event) -> Value {
        let mut envelope = event.payload.clone();
        envelope["envelope_id"] = event.number.to_string().into();
        envelope["accepts_response_payload"] = (envelope["type"] == "slash_commands").into();
        envelope
    }

    fn take_leave(&mut self, _: &mut World, farewell: Farewell) -> Response {
        let reason = match farewell {
            Farewell::Reconnect => "refresh_requested",
            Farewell::Revoke => "link_disabled",
            Farewell::Close(code) => return Response::Close(code),
        };
        Response::Say(
            json!({ "type": "disconnect", "reason": reason, "debug_info": { "host": "loopback" } }),
        )
    }
}

pub(super) fn event(world: &mut World, act: &Act, delivery: u64) -> Value {
    let id = act.id.map_or(delivery, u64::from);
    let mention = format!("<@{}>", bot_user(world, act.bot));
    let (kind, payload) = match &act.deed {
        Deed::Press { action, .. } if views::is_home(&act.chat) => {
            let press = json!({
                "type": "block_actions", "user": { "id": act.user.id }, "trigger_id": format!("trigger.{id}"),
                "container": { "type": "view", "view_id": "V1" }, "view": { "id": "V1", "type": "home" },
                "actions": [{ "type": "button", "action_id": action, "action_ts": ts(act) }],
            });
            ("interactive", press)
        }
        _ if views::is_home(&act.chat) => {
            let event = json!({ "type": "app_home_opened", "user": act.user.id, "channel": act.chat.id, "tab": "home" });
            (
                "events_api",
                json!({ "type": "event_callback", "event": event, "event_id": format!("Ev{id}") }),
            )
        }
        Deed::Press { message, action } => ("interactive", press(world, act, id, message, action)),
        Deed::Submit { form, text, .. } => ("interactive", views::submission(act, id, form, text)),
        Deed::Reply { .. } => panic!("Slack shows a bot no reply without a history scope"),
        // Slash commands cannot run in a thread.
        Deed::Command { name, args } if act.chat.thread.is_some() => (
            "events_api",
            message(
                world,
                act,
                id,
                format!("{mention} {name} {}", encoded(args)).trim_end(),
            ),
        ),
        Deed::Command { name, args } => {
            let command = json!({
                "team_id": TEAM, "channel_id": act.chat.id, "user_id": act.user.id, "command": format!("/{name}"),
                "text": encoded(args), "response_url": response_url(world, act, None), "trigger_id": format!("trigger.{id}"),
            });
            ("slash_commands", command)
        }
        Deed::Say(text) if act.chat.user.is_some() => {
            ("events_api", message(world, act, id, &encoded(text)))
        }
        Deed::Say(text) => (
            "events_api",
            message(world, act, id, &format!("{mention} {}", encoded(text))),
        ),
    };
    json!({ "type": kind, "payload": payload })
}

fn response_url(world: &mut World, act: &Act, pressed: Option<String>) -> String {
    let secret = format!("response-secret-{}", world.number());
    world.slack.responders.insert(
        secret.clone(),
        Responder {
            bot: act.bot,
            chat: act.chat.clone(),
            pressed,
            uses: 0,
        },
    );
    format!("{}/respond/{secret}", world.response_origin)
}

fn ts(act: &Act) -> String {
    format!(
        "{}.{:06}",
        act.since_epoch().as_secs(),
        act.since_epoch().subsec_micros()
    )
}

/// A DM arrives as a message, and anything else only if it mentions the bot.
fn message(world: &mut World, act: &Act, id: u64, text: &str) -> Value {
    world.note_message(&act.chat, ts(act));
    let mut event = json!({ "type": "app_mention", "user": act.user.id, "channel": act.chat.id, "text": text, "ts": ts(act) });
    if act.chat.user.is_some() {
        event["type"] = "message".into();
        event["channel_type"] = "im".into();
    }
    if let Some(thread) = &act.chat.thread {
        event["thread_ts"] = thread.as_str().into();
    }
    json!({
        "type": "event_callback", "team_id": TEAM, "api_app_id": APP, "event": event, "event_id": format!("Ev{id}"),
        "event_time": act.since_epoch().as_secs(),
    })
}

fn press(world: &mut World, act: &Act, id: u64, message: &str, action: &str) -> Value {
    let message_ts = message.rsplit(':').next();
    let seen = world.messages.get(message);
    let private = seen.is_some_and(|seen| seen.private);
    let blocks = seen.map(|seen| seen.raw["blocks"].clone());
    let mut buttons = seen.into_iter().flat_map(|seen| &seen.buttons);
    let label = buttons
        .find(|it| it.action == action)
        .map(|it| json!({ "type": "plain_text", "text": it.label }));
    views::note_trigger(world, act, id, message);
    let mut press = json!({
        "type": "block_actions", "team": { "id": TEAM }, "user": { "id": act.user.id }, "api_app_id": APP,
        "container": { "type": "message", "message_ts": message_ts, "channel_id": act.chat.id, "is_ephemeral": private },
        "trigger_id": format!("trigger.{id}"), "channel": { "id": act.chat.id },
        "response_url": response_url(world, act, Some(message.into())),
        "actions": [{ "type": "button", "action_id": action, "text": label, "action_ts": ts(act) }],
    });
    if let Some(thread) = &act.chat.thread {
        press["container"]["thread_ts"] = thread.as_str().into();
    }
    if !private {
        press["message"] =
            json!({ "ts": message_ts, "thread_ts": act.chat.thread, "blocks": blocks });
    }
    press
}
