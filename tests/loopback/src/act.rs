//! What people do.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::{Bot, Chat, Seen, User};

#[derive(Clone, Debug)]
pub(crate) enum Deed {
    Command {
        name: String,
        args: String,
    },
    Say(String),
    Press {
        message: String,
        action: String,
    },
    Reply {
        message: String,
        text: String,
    },
    Submit {
        message: String,
        form: Value,
        text: String,
    },
}

/// Something for [`Server::act`](crate::Server::act) to do. Unless changed, it happens now, is addressed to bot 0,
/// and is done by the DM's user or else by user 0.
#[derive(Clone, Debug)]
#[must_use]
pub struct Act {
    pub(crate) deed: Deed,
    pub(crate) chat: Chat,
    pub(crate) user: User,
    pub(crate) bot: usize,
    pub(crate) id: Option<u32>,
    pub(crate) at: SystemTime,
    pub(crate) telegram_fields: Option<Value>,
}

impl Act {
    pub(crate) fn new(chat: &Chat, deed: Deed) -> Self {
        let user = chat
            .user
            .clone()
            .unwrap_or_else(|| User::new(chat.platform, 0));
        Self {
            deed,
            chat: chat.clone(),
            user,
            bot: 0,
            id: None,
            at: SystemTime::now(),
            telegram_fields: None,
        }
    }

    /// Has this person do it.
    pub fn by(self, user: &User) -> Self {
        Self {
            user: user.clone(),
            ..self
        }
    }

    /// Has it happen in this conversation, as a client that lies about that could.
    pub fn in_chat(self, chat: &Chat) -> Self {
        Self {
            chat: chat.clone(),
            ..self
        }
    }

    /// Addresses it to this bot.
    pub fn to(self, bot: &Bot) -> Self {
        Self {
            bot: bot.number,
            ..self
        }
    }

    /// Fixes the platform's id for the event, so that two acts can be the same event. Use a number under a million.
    pub fn with_id(self, id: u32) -> Self {
        Self {
            id: Some(id),
            ..self
        }
    }

    /// Dates it this long ago, where the platform dates it: not Telegram's buttons, nor Slack's slash commands.
    pub fn aged(self, age: Duration) -> Self {
        Self {
            at: self.at - age,
            ..self
        }
    }

    /// Sets these fields of a Telegram message, such as its `entities`, its `caption` or its `sender_chat`.
    pub fn with_fields(self, fields: Value) -> Self {
        Self {
            telegram_fields: Some(fields),
            ..self
        }
    }

    pub(crate) fn since_epoch(&self) -> Duration {
        self.at
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
    }
}

impl Chat {
    /// `/tasks` and `args`, given the usual way: as `/tasks@bot` in a Telegram group, and `@bot tasks` in a Slack thread.
    pub fn command(&self, args: &str) -> Act {
        self.command_named("tasks", args)
    }

    /// `/status`, which on Slack is `/tasks status`.
    pub fn status(&self) -> Act {
        if self.platform == crate::Platform::Slack {
            self.command("status")
        } else {
            self.command_named("status", "")
        }
    }

    /// A command of any name, without its slash.
    pub fn command_named(&self, name: &str, args: &str) -> Act {
        Act::new(
            self,
            Deed::Command {
                name: name.into(),
                args: args.into(),
            },
        )
    }

    /// A plain message. In a Slack channel it mentions the bot. Discord shows none to a bot without intents.
    pub fn say(&self, text: &str) -> Act {
        Act::new(self, Deed::Say(text.into()))
    }
}

impl Seen {
    /// A press of this message's button with that label. `Stop backup` is also the Stop that stands beside that row.
    pub fn press(&self, label: &str) -> Act {
        let beside_its_row = || {
            let ((verb, row), raw) = (label.split_once(' ')?, self.raw.to_string());
            let from_row = &raw[raw.find(row)?..];
            (self.buttons.iter()).find(|it| it.label == verb && from_row.contains(&it.action))
        };
        let button = self.buttons.iter().find(|button| button.label == label);
        let button = button.or_else(beside_its_row);
        let action = button
            .unwrap_or_else(|| panic!("no button {label:?} in {self:#?}"))
            .action
            .clone();
        self.press_action(&action)
    }

    /// A press that carries `action`, whether or not the message has such a button.
    pub fn press_action(&self, action: &str) -> Act {
        let (message, action) = (self.id.clone(), action.into());
        self.act(Deed::Press { message, action })
    }

    /// A reply to this message. Only Telegram shows one to a bot that may not read the chat.
    pub fn reply(&self, text: &str) -> Act {
        let (message, text) = (self.id.clone(), text.into());
        self.act(Deed::Reply { message, text })
    }

    fn act(&self, deed: Deed) -> Act {
        Act {
            bot: self.bot,
            ..Act::new(&self.chat, deed)
        }
    }
}

/// An act as the platform delivers it.
#[derive(Clone, Debug)]
pub struct Event {
    /// What is delivered, without the update id, sequence number or envelope id that each delivery adds.
    pub payload: Value,
    pub(crate) bot: usize,
    /// Names this delivery.
    pub(crate) number: u64,
}
