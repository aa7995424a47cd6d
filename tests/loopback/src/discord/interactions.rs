//! Discord's interactions, and the calls that answer them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    GUILD, INVALID_BODY, Refusal, UNKNOWN_MESSAGE, channel, command_id, content, me, message,
    person,
};
use crate::act::Deed;
use crate::world::{World, length, text_in};
use crate::{Act, Call, Chat, Form, Platform, User};

const DEADLINE: Duration = Duration::from_secs(3);
const LABEL: u64 = 18;
const EPHEMERAL: u64 = 1 << 6;
/// Administrator, and Manage Messages.
const AN_ADMINS: u64 = 1 << 3 | 1 << 13;
/// View Channel, and Send Messages.
const EVERYONES: u64 = 1 << 10 | 1 << 11;
/// The first moment of 2015, from which Discord's ids count.
const EPOCH: Duration = Duration::from_secs(1_420_070_400);

#[derive(Clone)]
pub(super) struct Interaction {
    bot: usize,
    chat: Chat,
    user: User,
    delivery: u64,
    pressed: Option<String>,
    original: Original,
}

#[derive(Clone, PartialEq)]
enum Original {
    Unacknowledged,
    Thinking {
        private: bool,
    },
    /// It has been filled in with an ellipsis, and so still tells people nothing.
    Blank,
    Message(String),
    Deleted,
    /// It was deleted before it was ever written. Nothing is promised of a follow-up then.
    Withdrawn,
}

impl Interaction {
    pub fn is_thinking(&self) -> bool {
        matches!(self.original, Original::Thinking { .. } | Original::Blank)
    }

    fn post(&self, world: &mut World, body: &Value, private: bool) -> Result<String, Refusal> {
        let (content, id) = (content::parse(body)?, world.number().to_string());
        world
            .post(id.clone(), &self.chat, self.bot, content, body)
            .private = private;
        Ok(id)
    }

    fn acknowledge(&mut self, world: &mut World, response: &Value) -> Result<(), Refusal> {
        if self.original != Original::Unacknowledged {
            return Err((400, 40060, "Interaction has already been acknowledged."));
        }
        if world.deliveries[&self.delivery]
            .sent
            .is_some_and(|sent| sent.elapsed() > DEADLINE)
        {
            return Err((404, 10062, "Unknown interaction"));
        }
        let data = &response["data"];
        self.original = match (response["type"].as_u64(), &self.pressed) {
            (Some(4), _) => Original::Message(self.post(world, data, is_private(data))?),
            (Some(5), _) => Original::Thinking {
                private: is_private(data),
            },
            (Some(6), Some(pressed)) => Original::Message(pressed.clone()),
            (Some(9), Some(pressed)) if is_modal(data) => {
                world.forms.push(Form {
                    title: text_in(&data["title"]).into(),
                    chat: self.chat.clone(),
                    user: self.user.clone(),
                    bot: self.bot,
                    message: pressed.clone(),
                    raw: data.clone(),
                });
                Original::Deleted
            }
            _ => return Err(INVALID_BODY),
        };
        world.acknowledge(self.delivery);
        Ok(())
    }

    /// The id of the message that the call wrote, if any.
    fn follow(&mut self, world: &mut World, call: &Call) -> Result<Option<String>, Refusal> {
        let verb = call.method.split(' ').next().unwrap_or_default();
        match (verb, self.original.clone()) {
            (_, Original::Unacknowledged) => Err((404, 10015, "Unknown Webhook")),
            (_, Original::Withdrawn) => Err(UNKNOWN_MESSAGE),
            ("DELETE", Original::Thinking { .. }) => {
                self.original = Original::Withdrawn;
                Ok(None)
            }
            ("PATCH", Original::Thinking { .. }) if call.body["content"] == "…" => {
                self.original = Original::Blank;
                Ok(Some(world.number().to_string()))
            }
            // The first follow-up takes the placeholder's place, and is as public as that was.
            ("PATCH" | "POST", Original::Thinking { private }) => {
                let id = self.post(world, &call.body, private)?;
                self.original = Original::Message(id.clone());
                Ok(Some(id))
            }
            ("POST", _) => self
                .post(world, &call.body, is_private(&call.body))
                .map(Some),
            ("PATCH", Original::Message(id)) => {
                let seen = world.messages.get_mut(&id).ok_or(UNKNOWN_MESSAGE)?;
                seen.edit(content::parse_edit(&seen.raw, &call.body)?, &call.body);
                Ok(Some(id))
            }
            ("DELETE", original @ (Original::Message(_) | Original::Blank)) => {
                if let Original::Message(id) = original {
                    world.delete(&id);
                }
                self.original = Original::Deleted;
                Ok(None)
            }
            _ => Err(UNKNOWN_MESSAGE),
        }
    }
}

/// A label holds the input, or else an action row does, which is deprecated.
fn input_of(modal: &Value) -> (&Value, &Value) {
    match &modal["components"][0] {
        label if label["type"] == LABEL => (&label["component"], &label["label"]),
        row => (&row["components"][0], &row["components"][0]["label"]),
    }
}

fn is_modal(data: &Value) -> bool {
    let (input, label) = input_of(data);
    let fits = |text: &Value, most| (1..=most).contains(&length(text_in(text)));
    fits(&data["title"], 45)
        && fits(&data["custom_id"], 100)
        && input["type"] == 4
        && fits(label, 45)
        && fits(&input["custom_id"], 100)
}

fn is_private(body: &Value) -> bool {
    body["flags"].as_u64().unwrap_or(0) & EPHEMERAL != 0
}

pub(super) fn answer(world: &mut World, call: &Call) -> Result<Value, Refusal> {
    let token = &call.ids[1];
    let mut interaction = world
        .discord
        .interactions
        .get(token)
        .ok_or((401, 50027, "Invalid Webhook Token"))?
        .clone();
    let written = if call.method.ends_with("/callback") {
        interaction.acknowledge(world, &call.body).map(|()| None)
    } else {
        interaction.follow(world, call)
    }?;
    let answer = written.map(|id| message(world, &id, &interaction.chat, interaction.bot));
    world
        .discord
        .interactions
        .insert(token.clone(), interaction);
    let receipt = (call.body["with_response"] == true)
        .then(|| json!({ "interaction": { "id": call.ids[0] }, "resource": { "type": call.body["type"] } }));
    Ok(answer.or(receipt).unwrap_or_default())
}

/// Without the privileged intent, a bot is shown the content only of a DM, or of a reply that mentions it.
fn written(world: &mut World, act: &Act, text: &str, replies_to: Option<&str>) -> Value {
    let id = world.number().to_string();
    world.note_message(&act.chat, id.clone());
    let mut event = message(world, &id, &act.chat, act.bot);
    event["author"] = person(&act.user);
    if act.chat.user.is_some() || replies_to.is_some() {
        event["content"] = text.into();
    }
    if act.chat.user.is_none() {
        event["guild_id"] = GUILD.into();
    }
    if let Some(original) = replies_to {
        event["type"] = 19.into();
        event["message_reference"] = json!({ "message_id": original, "channel_id": act.chat.id });
        event["referenced_message"] = message(world, original, &act.chat, act.bot);
    }
    json!({ "t": "MESSAGE_CREATE", "d": event })
}

pub(super) fn event(world: &mut World, act: &Act, delivery: u64) -> Value {
    let (kind, data, pressed) = match &act.deed {
        Deed::Say(text) => return written(world, act, text, None),
        Deed::Reply { message, text } => return written(world, act, text, Some(message.as_str())),
        Deed::Press { message, action } => (
            3,
            json!({ "custom_id": action, "component_type": 2 }),
            Some(message.clone()),
        ),
        Deed::Submit {
            message,
            form,
            text,
        } => {
            let input =
                json!({ "type": 4, "custom_id": input_of(form).0["custom_id"], "value": text });
            let row = match form["components"][0]["type"] == LABEL {
                true => json!({ "type": LABEL, "id": 1, "component": input }),
                false => json!({ "type": 1, "components": [input] }),
            };
            (
                5,
                json!({ "custom_id": form["custom_id"], "components": [row] }),
                Some(message.clone()),
            )
        }
        Deed::Command { name, args } => {
            let option =
                (!args.is_empty()).then(|| json!({ "name": "args", "type": 3, "value": args }));
            (
                2,
                json!({ "id": command_id(name), "name": name, "type": 1, "options": option.as_slice() }),
                None,
            )
        }
    };
    let millis =
        u64::try_from((act.since_epoch() - EPOCH).as_millis()).expect("a time that fits an id");
    let fresh = millis << 22 | delivery;
    let id = act.id.map_or(fresh, |chosen| {
        *world.discord.chosen_ids.entry(chosen).or_insert(fresh)
    });
    let token = format!("interaction-secret-{delivery}");
    let mut event = json!({
        "id": id.to_string(), "application_id": me(world, act.bot)["id"], "type": kind, "data": data, "token": token,
        "channel_id": act.chat.id, "version": 1, "locale": "en-US", "entitlements": [], "attachment_size_limit": 1024,
        "context": u8::from(act.chat.user.is_some()), "channel": channel(&act.chat), "authorizing_integration_owners": {},
    });
    if act.chat.user.is_some() {
        event["user"] = person(&act.user);
    } else {
        let permissions = match act.user.is_admin(Platform::Discord) {
            true => EVERYONES | AN_ADMINS,
            false => EVERYONES,
        };
        event["guild_id"] = GUILD.into();
        event["member"] = json!({
            "user": person(&act.user), "roles": [], "deaf": false, "mute": false, "flags": 0,
            "permissions": permissions.to_string(),
        });
    }
    if let Some(id) = &pressed {
        event["message"] = message(world, id, &act.chat, act.bot);
        if world.messages.get(id).is_some_and(|seen| seen.private) {
            event["message"]["flags"] = EPHEMERAL.into();
        }
        let rows = world.messages.get(id).map(|seen| &seen.raw["components"]);
        event["message"]["components"] = rows.cloned().unwrap_or(json!([]));
    }
    let interaction = Interaction {
        bot: act.bot,
        chat: act.chat.clone(),
        user: act.user.clone(),
        delivery,
        pressed,
        original: Original::Unacknowledged,
    };
    world.discord.interactions.insert(token, interaction);
    json!({ "t": "INTERACTION_CREATE", "d": event })
}
