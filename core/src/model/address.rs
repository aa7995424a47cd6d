//! A conversation on any platform: `<platform>:<kind>:<id>[:thread:<id>]`.

use super::platform::Platform;

/// `user` is a DM. A platform calls its other chats whichever of the rest suits it.
const KINDS: [&str; 4] = ["user", "room", "channel", "group"];
const THREAD: &str = ":thread:";
const MAX_ID: usize = 255;

/// A conversation on a platform that only its adapter knows. Parse a [`Target`](crate::route::Target) to get one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    platform: Platform,
    kind: &'static str,
    id: String,
    thread: Option<String>,
}

fn well_formed(id: &str) -> Option<String> {
    let is_one_word = !id.contains(|c: char| c.is_whitespace() || c.is_control());
    (is_one_word && (1..=MAX_ID).contains(&id.len()) && !format!(":{id}:").contains(THREAD))
        .then(|| id.to_owned())
}

impl Address {
    /// Its platform.
    pub fn platform(&self) -> Platform {
        self.platform
    }

    /// `user`, `room`, `channel` or `group`.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The platform's id for the user or the chat.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The platform's id for the thread.
    pub fn thread(&self) -> Option<&str> {
        self.thread.as_deref()
    }

    /// Reads what follows the platform's name.
    pub(super) fn on(platform: Platform, text: &str) -> Option<Self> {
        let (chat, thread) = text
            .split_once(THREAD)
            .map_or((text, None), |(chat, thread)| (chat, Some(thread)));
        let (kind, id) = chat.split_once(':')?;
        let kind = KINDS.into_iter().find(|known| *known == kind)?;
        let chat = Self {
            platform,
            kind,
            id: well_formed(id)?,
            thread: None,
        };
        match thread {
            Some(thread) => chat.in_thread(thread),
            None => Some(chat),
        }
    }

    pub(super) fn is_direct(&self) -> bool {
        self.kind == KINDS[0]
    }

    pub(super) fn in_thread(self, thread: &str) -> Option<Self> {
        Some(Self {
            thread: Some(well_formed(thread)?),
            ..self
        })
    }

    pub(super) fn leave_thread(&mut self) {
        self.thread = None;
    }
}

/// Which addresses a platform has. A route to any other is refused when its task is created.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Syntax {
    /// The platform.
    pub platform: Platform,
    /// What to write, for an error, like `irc:channel:<#name> or irc:user:<nick>`.
    pub forms: &'static str,
    /// Whether the platform could have this address.
    pub accepts: fn(&Address) -> bool,
}

impl Syntax {
    /// The syntax of `platform`.
    pub fn new(platform: Platform, forms: &'static str, accepts: fn(&Address) -> bool) -> Self {
        Self {
            platform,
            forms,
            accepts,
        }
    }

    /// The address of `chat`, an id and perhaps its thread, as whichever kind of chat this platform has.
    pub(super) fn address_of(&self, is_direct: bool, chat: &str) -> Option<Address> {
        let (direct, others) = KINDS.split_at(1);
        (if is_direct { direct } else { others }.iter())
            .filter_map(|kind| Address::on(self.platform, &format!("{kind}:{chat}")))
            .find(self.accepts)
    }
}
