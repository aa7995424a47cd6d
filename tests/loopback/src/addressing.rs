//! Mentions of one person, and replies to people's messages.

use serde_json::Value;

use crate::world::{World, id_in, items, text_in};
use crate::{Chat, Platform, Seen, Server};

impl Server {
    /// Has somebody write in `chat`, unheard by any bot, and returns the message's id.
    pub fn message_by_a_person(&self, chat: &Chat) -> String {
        self.shared.change(|world| {
            let id = match self.platform() {
                Platform::Slack => format!("{}.000200", world.number()),
                Platform::Matrix => format!("${}", world.number()),
                _ => world.number().to_string(),
            };
            world.note_message(chat, id.clone());
            id
        })
    }
}

impl World {
    /// From now on a bot can reply to it, which on Slack opens a thread.
    pub(crate) fn note_message(&mut self, chat: &Chat, id: String) {
        if self.platform == Platform::Slack {
            self.create(chat.in_thread(Some(id.clone())));
        }
        self.said.insert((chat.id.clone(), id));
    }

    /// The message that `body` is a reply to. One that is missing is an error, unless `body` says to go on without.
    pub(crate) fn replied_to(&self, chat: &Chat, body: &Value) -> Result<Option<String>, ()> {
        let (reference, may_be_missing) = match self.platform {
            Platform::Telegram => {
                let reference = &body["reply_parameters"];
                (reference, reference["allow_sending_without_reply"] == true)
            }
            _ => {
                let reference = &body["message_reference"];
                (reference, reference["fail_if_not_exists"] == false)
            }
        };
        match id_in(&reference["message_id"]) {
            Some(id) if self.said.contains(&(chat.id.clone(), id.clone())) => Ok(Some(id)),
            Some(_) if !may_be_missing => Err(()),
            _ => Ok(None),
        }
    }
}

impl Seen {
    /// Whether it was posted with a sound. Slack has no quiet message, and Matrix no quiet file.
    pub fn rings(&self) -> bool {
        const SUPPRESS_NOTIFICATIONS: u64 = 1 << 12;
        match self.chat.platform {
            Platform::Telegram => self.raw["disable_notification"] != true,
            Platform::Discord => {
                self.raw["flags"].as_u64().unwrap_or(0) & SUPPRESS_NOTIFICATIONS == 0
            }
            Platform::Matrix => self.raw["msgtype"] != "m.notice",
            Platform::Slack => true,
        }
    }

    /// The ids of the people whom it pings by name.
    pub fn mentioned(&self) -> Vec<String> {
        let between = |text: &Value, open: &str, close: char| -> Vec<String> {
            let ids = text_in(text).split(open).skip(1);
            ids.filter_map(|rest| Some(rest.split_once(close)?.0.to_owned()))
                .collect()
        };
        match self.chat.platform {
            Platform::Telegram => {
                let html = self.raw.get("text").unwrap_or(&self.raw["caption"]);
                between(html, "<a href=\"tg://user?id=", '"')
            }
            Platform::Matrix => (items(&self.raw["m.mentions"]["user_ids"]).iter())
                .map(|id| text_in(id).to_owned())
                .collect(),
            Platform::Discord => {
                let allowed = items(&self.raw["allowed_mentions"]["users"]);
                let mut ids = between(&crate::discord::source(&self.raw).into(), "<@", '>');
                ids.retain(|id| allowed.iter().any(|user| user == id));
                ids
            }
            Platform::Slack => (items(&self.raw["blocks"]).iter())
                .flat_map(|block| items(&block["elements"]))
                .flat_map(|section| items(&section["elements"]))
                .filter(|element| element["type"] == "user")
                .map(|element| text_in(&element["user_id"]).to_owned())
                .collect(),
        }
    }
}
