//! Matrix's rooms: their state, the list of DMs, and how they are made and upgraded.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::{NOT_FOUND, NOT_IN_ROOM, Refusal, bot_id};
use crate::world::{World, text_in};
use crate::{Call, Chat, Platform, Server, User};

#[derive(Default)]
pub(super) struct Rooms {
    /// By room and type.
    state: HashMap<(String, String), Value>,
    /// Those that bots cannot join.
    closed: HashSet<String>,
    /// What a bot last wrote to its `m.direct`.
    directs: Option<Value>,
}

impl Rooms {
    fn set(&mut self, room: &str, kind: &str, content: Value) {
        self.state.insert((room.into(), kind.into()), content);
    }
}

pub(super) fn answer(world: &mut World, call: &Call) -> Result<Value, Refusal> {
    let chat = call.chat.as_ref().ok_or(NOT_IN_ROOM);
    if let Some(kind) = call.method.strip_prefix("GET rooms/*/state/") {
        let key = (chat?.id.clone(), kind.trim_end_matches('/').into());
        return world.matrix.rooms.state.get(&key).cloned().ok_or(NOT_FOUND);
    }
    match call.method.as_str() {
        "GET user/*/account_data/m.direct" => Ok(directs(world)),
        "PUT user/*/account_data/m.direct" => {
            world.matrix.rooms.directs = Some(call.body.clone());
            Ok(json!({}))
        }
        "GET profile/*" => {
            let is_theirs = |chat: &Chat| {
                chat.user
                    .as_ref()
                    .is_some_and(|user| user.id == call.ids[0])
            };
            let is_known = world.rooms.values().any(|room| is_theirs(&room.chat));
            is_known.then(|| json!({})).ok_or(NOT_FOUND)
        }
        "POST rooms/*/join" if world.matrix.rooms.closed.contains(&chat?.id) => Err(NOT_IN_ROOM),
        "POST rooms/*/join" => Ok(json!({ "room_id": chat?.id })),
        "POST createRoom" => {
            let id = text_in(&call.body["invite"][0]).into();
            let room = new_room(world, Some(User { id }));
            (world.matrix.rooms).set(
                &room.id,
                "m.room.create",
                call.body["creation_content"].clone(),
            );
            Ok(json!({ "room_id": room.id }))
        }
        _ => Err((404, "M_UNRECOGNIZED", "Unrecognized request")),
    }
}

/// Until a bot writes the list, it has the DMs that the test opened.
fn directs(world: &World) -> Value {
    let chats = world.rooms.values().map(|room| &room.chat);
    let opened = chats.filter(|chat| chat.id.starts_with("!dm"));
    let directs = opened.filter_map(|chat| Some((chat.user.clone()?.id, json!([chat.id]))));
    (world.matrix.rooms.directs.clone()).unwrap_or_else(|| Map::from_iter(directs).into())
}

fn new_room(world: &mut World, user: Option<User>) -> Chat {
    let room = Chat::group(
        Platform::Matrix,
        format!("!New{}:loopback.test", world.number()),
    );
    world.create(Chat { user, ..room })
}

impl Server {
    /// Turns on encryption in a Matrix room.
    pub fn encrypt(&self, room: &Chat) {
        let content = json!({ "algorithm": "m.megolm.v1.aes-sha2" });
        (self.shared.look().matrix.rooms).set(&room.id, "m.room.encryption", content);
    }

    /// Has the person of this Matrix DM invite bot 0 to it.
    pub fn invite_to(&self, dm: &Chat) {
        self.shared.change(|world| {
            let event = json!({
                "room_id": dm.id, "type": "m.room.member", "state_key": bot_id(world, 0),
                "sender": dm.user.as_ref().map(|user| &user.id), "content": { "membership": "invite", "is_direct": true },
            });
            let number = world.number();
            world.enqueue(0, event, number);
        });
    }

    /// Upgrades a Matrix room, and returns the new one. The old one still takes messages, which nobody reads.
    pub fn upgrade(&self, room: &Chat) -> Chat {
        let new = new_room(&mut self.shared.look(), room.user.clone());
        let creation = json!({ "predecessor": { "room_id": room.id } });
        (self.shared.look().matrix.rooms).set(&new.id, "m.room.create", creation);
        self.put_tombstone(room, &new);
        new
    }

    /// Closes a Matrix room in favour of any other.
    pub fn put_tombstone(&self, room: &Chat, replacement: &Chat) {
        let content = json!({ "replacement_room": replacement.id });
        (self.shared.look().matrix.rooms).set(&room.id, "m.room.tombstone", content);
    }

    /// Makes a Matrix room one that bots cannot join.
    pub fn keep_bots_out_of(&self, room: &Chat) {
        self.shared
            .look()
            .matrix
            .rooms
            .closed
            .insert(room.id.clone());
    }
}
