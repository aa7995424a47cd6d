//! Discord's gateway.

use serde_json::{Value, json};

use super::me;
use crate::link::{Protocol, Response};
use crate::world::{World, text_in};
use crate::{Event, Farewell};

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

const UNKNOWN_OPCODE: u16 = 4001;
const AUTHENTICATION_FAILED: u16 = 4004;
const ALREADY_AUTHENTICATED: u16 = 4005;
const INVALID_SEQUENCE: u16 = 4007;
const DISALLOWED_INTENTS: u16 = 4014;

/// Members, presences and message content.
const PRIVILEGED_INTENTS: u64 = 1 << 1 | 1 << 8 | 1 << 15;

pub(super) fn url(world: &World) -> String {
    format!("{}/socket/gateway/", world.socket_origin)
}

#[derive(Default)]
pub(crate) struct Gateway {
    session: Option<String>,
}

impl Gateway {
    fn dispatch(&self, world: &mut World, kind: &Value, data: &Value) -> Value {
        let session = self
            .session
            .as_ref()
            .and_then(|id| world.discord.sessions.get_mut(id));
        let (_, seq) = session.expect("events go only to a session");
        *seq += 1;
        json!({ "op": DISPATCH, "s": *seq, "t": kind, "d": data })
    }

    fn end_session(&self, world: &mut World) {
        (world.discord.sessions).retain(|id, _| Some(id) != self.session.as_ref());
    }

    fn identify(&mut self, world: &mut World, bot: usize, identify: &Value) -> Response {
        if world.discord.logins_left() == 0 {
            return Response::Close(AUTHENTICATION_FAILED);
        }
        if identify["intents"]
            .as_u64()
            .is_none_or(|intents| intents & PRIVILEGED_INTENTS != 0)
        {
            return Response::Close(DISALLOWED_INTENTS);
        }
        world.discord.logins += 1;
        let id = format!("session-{}", world.number());
        world.discord.sessions.insert(id.clone(), (bot, 0));
        let ready = json!({
            "v": 10, "user": me(world, bot), "guilds": [], "session_id": id, "resume_gateway_url": url(world),
            "application": { "id": me(world, bot)["id"], "flags": 0 },
        });
        self.session = Some(id);
        Response::Admit(bot, self.dispatch(world, &"READY".into(), &ready))
    }

    fn resume(&mut self, world: &mut World, bot: usize, resume: &Value) -> Response {
        let id = text_in(&resume["session_id"]);
        match world
            .discord
            .sessions
            .get(id)
            .filter(|(owner, _)| *owner == bot)
        {
            None => Response::Say(json!({ "op": INVALID_SESSION, "d": false })),
            Some((_, last)) if resume["seq"].as_u64().is_none_or(|seq| seq > *last) => {
                Response::Close(INVALID_SEQUENCE)
            }
            Some(_) => {
                self.session = Some(id.into());
                Response::Admit(bot, self.dispatch(world, &"RESUMED".into(), &json!({})))
            }
        }
    }
}

impl Protocol for Gateway {
    fn greet(&mut self, _: &mut World) -> Response {
        Response::Say(json!({ "op": HELLO, "d": { "heartbeat_interval": 41_250 } }))
    }

    fn hear(&mut self, world: &mut World, frame: &Value) -> Response {
        let bot = world.bot_with(text_in(&frame["d"]["token"]).trim_start_matches("Bot "));
        match (frame["op"].as_u64(), bot) {
            (Some(HEARTBEAT), _) => Response::Say(json!({ "op": HEARTBEAT_ACK })),
            (Some(IDENTIFY | RESUME), _) if self.session.is_some() => {
                Response::Close(ALREADY_AUTHENTICATED)
            }
            (Some(IDENTIFY | RESUME), None) => Response::Close(AUTHENTICATION_FAILED),
            (Some(IDENTIFY), Some(bot)) => self.identify(world, bot, &frame["d"]),
            (Some(RESUME), Some(bot)) => self.resume(world, bot, &frame["d"]),
            _ => Response::Close(UNKNOWN_OPCODE),
        }
    }

    fn wrap(&mut self, world: &mut World, event: &Event) -> Value {
        self.dispatch(world, &event.payload["t"], &event.payload["d"])
    }

    fn closed(&mut self, world: &mut World, code: u16) {
        if matches!(code, 1000 | 1001) {
            self.end_session(world);
        }
    }

    fn take_leave(&mut self, world: &mut World, farewell: Farewell) -> Response {
        match farewell {
            Farewell::Reconnect => Response::Say(json!({ "op": RECONNECT, "d": null })),
            Farewell::Revoke => {
                self.end_session(world);
                Response::Say(json!({ "op": INVALID_SESSION, "d": false }))
            }
            Farewell::Close(code) => Response::Close(code),
        }
    }
}
