//! Everything that a server knows.

use std::collections::{HashMap, HashSet, VecDeque};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::Notify;

use crate::cast::BOTS;
use crate::link::Links;
use crate::{Bot, Chat, Event, Fault, Form, Platform, Rule, Upload, discord, matrix, slack};

/// Above any id that a test chooses.
const FIRST_NUMBER: u64 = 1_000_000;

/// A message from a bot, as people see it now.
#[derive(Clone, Debug)]
pub struct Seen {
    /// The id that taskbell stores for it. On Slack that is `<channel>:<ts>`.
    pub id: String,
    /// Where it is.
    pub chat: Chat,
    /// The [`Bot::number`] of its author.
    pub bot: usize,
    /// What it shows, once markup is parsed.
    pub text: String,
    /// Its buttons, row after row.
    pub buttons: Vec<Button>,
    /// Its file, of which `text` is the caption.
    pub file: Option<Upload>,
    /// What it showed before each edit, oldest first.
    pub earlier: Vec<String>,
    /// Whether any version of it mentioned someone or, on Telegram, held a tappable command.
    pub pings: bool,
    /// The person's message that it is a reply to. On Slack a reply is a thread.
    pub replies_to: Option<String>,
    /// Whether any version of it let a link be previewed.
    pub unfurls: bool,
    /// Whether only the asker sees it: an ephemeral message, or the answer to a Telegram button.
    pub private: bool,
    /// The body of the call that last wrote it.
    pub raw: Value,
    /// When it was posted.
    pub at: Instant,
}

/// A button under a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Button {
    /// What it says.
    pub label: String,
    /// What a press sends to the bot.
    pub action: String,
}

/// A message body that the platform accepts, parsed.
#[derive(Default)]
pub(crate) struct Content {
    pub text: String,
    pub buttons: Vec<Button>,
    pub pings: bool,
    pub unfurls: bool,
}

/// What a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// Posting an ordinary message.
    Send,
    /// Editing an ordinary message.
    Edit,
    /// Anything else, replies through an interaction or a response URL included.
    Other,
}

/// An HTTP request that a bot made.
#[derive(Clone, Debug)]
pub struct Call {
    /// Like `sendmessage`, `POST channels/*/messages` or `chat.postMessage`.
    pub method: String,
    /// What it is for.
    pub kind: CallKind,
    /// The [`Bot::number`] that its token belongs to, if any.
    pub bot: Option<usize>,
    /// The conversation that it names, if the server knows that chat.
    pub chat: Option<Chat>,
    /// Its JSON, or null.
    pub body: Value,
    /// The fault that was injected into it.
    pub fault: Option<Fault>,
    /// When it arrived.
    pub at: Instant,
    /// The parts of its path that vary.
    pub(crate) ids: Vec<String>,
    pub(crate) upload: Option<Upload>,
}

impl Call {
    pub(crate) fn new(method: String, bot: Option<usize>, body: Value) -> Self {
        Self {
            method,
            kind: CallKind::Other,
            bot,
            chat: None,
            body,
            fault: None,
            at: Instant::now(),
            ids: Vec::new(),
            upload: None,
        }
    }
}

pub(crate) struct Room {
    pub chat: Chat,
    pub threads: HashSet<String>,
    pub moved_to: Option<i64>,
}

#[derive(Default)]
pub(crate) struct Delivery {
    pub sent: Option<Instant>,
    pub acknowledged_after: Option<Duration>,
}

pub(crate) struct BotState {
    pub bot: Bot,
    /// Events that wait for a socket, or on Telegram for confirmation.
    pub queue: VecDeque<Event>,
    pub commands: Vec<Value>,
    /// The offset of its last Telegram poll, and when that came.
    pub last_poll: Option<(u64, Instant)>,
    /// Whether it is an administrator of its Telegram groups.
    pub is_admin: bool,
}

pub(crate) type Alteration = Arc<dyn Fn(&mut Value) + Send + Sync>;

pub(crate) struct World {
    pub platform: Platform,
    pub address: SocketAddr,
    /// Where bots are told to open their sockets.
    pub socket_origin: String,
    /// Where Slack's response URLs lead.
    pub response_origin: String,
    /// What becomes of every event and every answer on its way to a bot.
    pub alteration: Option<Alteration>,
    pub bots: Vec<BotState>,
    pub rooms: HashMap<String, Room>,
    pub messages: HashMap<String, Seen>,
    /// The ids of the messages in each target, oldest first.
    pub timelines: HashMap<String, Vec<String>>,
    /// People's messages: the chat's id, and the message's.
    pub said: HashSet<(String, String)>,
    pub calls: Vec<Call>,
    pub rules: Vec<Rule>,
    pub deliveries: HashMap<u64, Delivery>,
    pub links: Links,
    /// The conversation of each Telegram button press that awaits its answer, and its delivery.
    pub presses: HashMap<String, (Chat, u64)>,
    /// The modals that have been opened, oldest first.
    pub forms: Vec<Form>,
    pub discord: discord::State,
    pub slack: slack::State,
    pub matrix: matrix::State,
    last_number: u64,
}

impl World {
    pub fn new(platform: Platform, address: SocketAddr) -> Self {
        let bot = |number| BotState {
            bot: Bot::new(platform, number),
            queue: VecDeque::new(),
            commands: Vec::new(),
            last_poll: None,
            is_admin: false,
        };
        Self {
            platform,
            address,
            socket_origin: format!("ws://{address}"),
            response_origin: format!("http://{address}"),
            alteration: None,
            bots: (0..BOTS).map(bot).collect(),
            rooms: HashMap::new(),
            messages: HashMap::new(),
            timelines: HashMap::new(),
            said: HashSet::new(),
            calls: Vec::new(),
            rules: Vec::new(),
            deliveries: HashMap::new(),
            links: Links::default(),
            presses: HashMap::new(),
            forms: Vec::new(),
            discord: discord::State::default(),
            slack: slack::State::default(),
            matrix: matrix::State::default(),
            last_number: FIRST_NUMBER,
        }
    }

    /// A number that nothing else on this server has.
    pub fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn bot_with(&self, token: &str) -> Option<usize> {
        self.bots.iter().position(|state| {
            state.bot.token == token || state.bot.app_token.as_deref() == Some(token)
        })
    }

    pub fn create(&mut self, chat: Chat) -> Chat {
        let room = || Room {
            chat: chat.in_thread(None),
            threads: HashSet::new(),
            moved_to: None,
        };
        self.rooms
            .entry(chat.id.clone())
            .or_insert_with(room)
            .threads
            .extend(chat.thread.clone());
        chat
    }

    pub fn chat(&self, id: &str, thread: Option<String>) -> Option<Chat> {
        self.rooms.get(id).map(|room| room.chat.in_thread(thread))
    }

    pub fn has_thread(&self, chat: &Chat) -> bool {
        chat.thread
            .as_ref()
            .is_none_or(|thread| self.rooms[&chat.id].threads.contains(thread))
    }

    pub fn post(
        &mut self,
        id: String,
        chat: &Chat,
        bot: usize,
        content: Content,
        raw: &Value,
    ) -> &mut Seen {
        let Content {
            text,
            buttons,
            pings,
            unfurls,
        } = content;
        self.timelines
            .entry(chat.target())
            .or_default()
            .push(id.clone());
        let (chat, raw, at, earlier) = (chat.clone(), raw.clone(), Instant::now(), Vec::new());
        let seen = Seen {
            id: id.clone(),
            chat,
            bot,
            text,
            buttons,
            earlier,
            pings,
            unfurls,
            file: None,
            replies_to: None,
            private: false,
            raw,
            at,
        };
        self.messages.entry(id).insert_entry(seen).into_mut()
    }

    /// The bot's own message with this id in this chat.
    pub fn own_message(&mut self, id: &str, chat: &Chat, bot: usize) -> Option<&mut Seen> {
        self.messages
            .get_mut(id)
            .filter(|seen| seen.chat.id == chat.id && seen.bot == bot)
    }

    /// `None` if the bot has no such message.
    pub fn delete_own(&mut self, id: &str, bot: usize) -> Option<()> {
        self.messages.get(id).filter(|seen| seen.bot == bot)?;
        self.delete(id);
        Some(())
    }

    pub fn delete(&mut self, id: &str) {
        if let Some(seen) = self.messages.remove(id) {
            self.timelines
                .entry(seen.chat.target())
                .or_default()
                .retain(|other| other != id);
        }
    }

    pub fn enqueue(&mut self, bot: usize, mut payload: Value, number: u64) -> Event {
        if let Some(alter) = &self.alteration {
            alter(&mut payload);
        }
        let event = Event {
            payload,
            bot,
            number,
        };
        self.deliveries.insert(number, Delivery::default());
        self.bots[bot].queue.push_back(event.clone());
        event
    }

    pub fn mark_sent(&mut self, number: u64) {
        self.deliveries
            .entry(number)
            .or_default()
            .sent
            .get_or_insert_with(Instant::now);
    }

    pub fn acknowledge(&mut self, number: u64) {
        if let Some(Delivery {
            sent: Some(sent),
            acknowledged_after,
        }) = self.deliveries.get_mut(&number)
        {
            acknowledged_after.get_or_insert(sent.elapsed());
        }
    }
}

impl Seen {
    pub(crate) fn edit(&mut self, content: Content, raw: &Value) {
        self.earlier
            .push(std::mem::replace(&mut self.text, content.text));
        self.buttons = content.buttons;
        self.pings |= content.pings;
        self.unfurls |= content.unfurls;
        self.raw = raw.clone();
    }
}

/// The world, shared by the server's thread and the test's.
pub(crate) struct Shared {
    world: Mutex<World>,
    changed: Notify,
}

impl Shared {
    pub fn new(world: World) -> Self {
        Self {
            world: Mutex::new(world),
            changed: Notify::new(),
        }
    }

    pub fn look(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let outcome = change(&mut self.look());
        self.changed.notify_waiters();
        outcome
    }

    /// Waits until `probe` finds something. It runs after every change, so it should be cheap.
    pub async fn until<T>(&self, mut probe: impl FnMut(&mut World) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = probe(&mut self.look()) {
                return found;
            }
            changed.await;
        }
    }
}

/// A string or number as text. The platforms take either for an id.
pub(crate) fn id_in(value: &Value) -> Option<String> {
    value
        .as_str()
        .map(String::from)
        .or_else(|| value.as_i64().map(|id| id.to_string()))
}

/// The items of an array, or none.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string, or none.
pub(crate) fn text_in(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The strictest way in which a platform might count.
pub(crate) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}
