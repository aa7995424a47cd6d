//! Which addresses a platform has, and how they are written.

use super::target::{CHANNEL, GENERAL_TOPIC, GROUP, ROOM, ThreadKind, USER};
use super::{Address, Platform};
use crate::base::{Error, UserId};
use crate::text::quoted;

const MAX_ID: usize = 255;

/// The users that Telegram puts in the place of a sender: its own service, an anonymous admin, someone who posts as a
/// channel, replies from a group that one is not in, and its spam filter. Every chat has the same ones.
const TELEGRAMS_STAND_INS: [i64; 5] = [
    777_000,
    1_087_968_824,
    136_817_688,
    1_271_266_957,
    5_434_988_373,
];

/// A chat's kind and id, in their canonical form.
type Chat = (&'static str, String);

/// Which addresses a platform has. A route to any other is refused when its task is created.
#[derive(Clone, Copy)]
pub struct Syntax {
    /// The platform.
    pub platform: Platform,
    /// What to write, for an error, like `irc:channel:<#name> or irc:user:<nick>`.
    pub forms: &'static str,
    /// Whether the platform could have this address.
    pub accepts: fn(&Address) -> bool,
    /// Another name that a target may start with.
    pub(super) short_name: Option<&'static str>,
    /// Reads a chat from its kind, if that was written, and its id.
    pub(super) chat: fn(Option<&str>, &str) -> Option<Chat>,
    /// What may be written after a chat, with the usual kind first.
    pub(super) thread_kinds: &'static [ThreadKind],
    /// Reads the id of a thread of this chat.
    pub(super) thread: fn(Address, ThreadKind, &str) -> Option<Address>,
    /// Whether a target spells out its chat's kind. Otherwise the id shows it.
    pub(super) writes_kind: bool,
    /// Whether ids may hold colons, and differ in nothing but case.
    pub(super) has_free_ids: bool,
    pub(super) is_direct: fn(&Address) -> bool,
    pub(super) is_nobody: fn(&UserId) -> bool,
}

/// Without the addresses of its functions, which differ from one process to the next.
impl std::fmt::Debug for Syntax {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Syntax").field(&self.platform).finish()
    }
}

/// The platforms whose targets OpenClaw spells in a way of their own.
static BUILT_IN: [Syntax; 3] = [
    Syntax {
        short_name: Some("tg"),
        chat: telegram_chat,
        thread_kinds: &[ThreadKind::Topic, ThreadKind::DirectTopic],
        thread: telegram_topic,
        writes_kind: false,
        has_free_ids: false,
        is_nobody: is_telegrams_stand_in,
        ..Syntax::new(Platform::TELEGRAM, "telegram:<chat id>[:topic:<n>]", any)
    },
    Syntax {
        chat: discord_chat,
        // A thread is a channel, and is written as one.
        thread_kinds: &[],
        thread: |chat, _, id| Some(Address::new(chat.platform(), discord_chat(None, id)?)),
        has_free_ids: false,
        ..Syntax::new(
            Platform::DISCORD,
            "discord:channel:<id> or discord:user:<id>",
            any,
        )
    },
    Syntax {
        chat: slack_chat,
        thread: |chat, kind, ts| is_slack_ts(ts).then(|| chat.with_thread(kind, ts)),
        has_free_ids: false,
        is_direct: |chat| chat.is_user() || chat.id().starts_with('D'),
        ..Syntax::new(
            Platform::SLACK,
            "slack:channel:<id>[:thread:<ts>] or slack:user:<id>",
            any,
        )
    },
];

/// How every other platform's targets are read. A ledger may be opened by a program that lacks their adapters.
static USUAL: Syntax = Syntax::new(
    Platform::named("elsewhere"),
    "<platform>:room:<id> or <platform>:user:<id>",
    any,
);

impl Syntax {
    /// The syntax of `platform`, whose targets read `<platform>:<kind>:<id>[:thread:<id>]`.
    pub const fn new(
        platform: Platform,
        forms: &'static str,
        accepts: fn(&Address) -> bool,
    ) -> Self {
        Self {
            platform,
            forms,
            accepts,
            short_name: None,
            chat: |kind, id| {
                let mut kinds = [USER, ROOM, CHANNEL, GROUP].into_iter();
                let kind = kinds.find(|known| Some(*known) == kind)?;
                is_well_formed(id).then(|| (kind, id.into()))
            },
            thread_kinds: &[ThreadKind::Thread],
            thread: |chat, kind, id| is_well_formed(id).then(|| chat.with_thread(kind, id)),
            writes_kind: true,
            has_free_ids: true,
            is_direct: Address::is_user,
            is_nobody: |_| false,
        }
    }

    /// The syntax of `platform`, if it is built in or among `others`.
    pub fn find(platform: Platform, others: &[Self]) -> Option<&Self> {
        (BUILT_IN.iter().chain(others)).find(|it| it.platform == platform)
    }

    /// Whether the platform's adapter could send to `address`.
    pub(crate) fn has(&self, address: &Address) -> bool {
        !address.kind().is_empty() && (self.accepts)(address)
    }

    /// The syntax by which the targets of `platform` are read and written.
    pub(super) fn of(platform: Platform) -> &'static Self {
        Self::find(platform, &[]).unwrap_or(&USUAL)
    }

    /// The platform that a target with this first word is on.
    pub(super) fn platform_of_prefix(prefix: &str) -> Option<Platform> {
        match BUILT_IN.iter().find(|it| it.has_short_name(prefix)) {
            Some(syntax) => Some(syntax.platform),
            None => prefix.to_ascii_lowercase().parse().ok(),
        }
    }

    pub(super) fn has_short_name(&self, name: &str) -> bool {
        (self.short_name).is_some_and(|short| short.eq_ignore_ascii_case(name))
    }

    /// Whether its chats are divided into topics. A chat itself is then one more of them, and not their parent.
    pub(super) fn has_topics(&self) -> bool {
        self.thread_kinds.contains(&ThreadKind::Topic)
    }

    /// What to write on the console, on the built-in platforms and on `others`.
    pub(crate) fn all_forms(others: &[Self]) -> String {
        let built_in = BUILT_IN.iter().map(|it| it.forms).chain(["console"]);
        Vec::from_iter(built_in.chain(others.iter().map(|it| it.forms))).join(", ")
    }

    /// What to write on `platform`, from a parser, which does not know a host's platforms.
    pub(super) fn advice(platform: Option<Platform>) -> String {
        match platform.and_then(|platform| Self::find(platform, &[])) {
            Some(syntax) => syntax.forms.into(),
            None if platform == Some(Platform::CONSOLE) => "console".into(),
            None => format!("{}, or elsewhere {}", Self::all_forms(&[]), USUAL.forms),
        }
    }
}

pub(crate) fn not_a_target(text: &str, forms: &str) -> Error {
    Error::invalid(format!("{} is not a target; write {forms}", quoted(text)))
}

fn any(_: &Address) -> bool {
    true
}

pub(super) fn is_well_formed(id: &str) -> bool {
    let is_one_word = !id.contains(|c: char| c.is_whitespace() || c.is_control());
    is_one_word && (1..=MAX_ID).contains(&id.len()) && id.split(':').all(|part| part != "thread")
}

/// A person's id is positive, and a group's or a channel's is negative.
pub(super) fn telegram_chat_of(id: i64) -> Chat {
    (if id > 0 { USER } else { GROUP }, id.to_string())
}

fn telegram_chat(kind: Option<&str>, id: &str) -> Option<Chat> {
    let id = id.parse().ok().filter(|&id| id != 0)?;
    matches!(kind, None | Some(GROUP)).then(|| telegram_chat_of(id))
}

fn telegram_topic(chat: Address, kind: ThreadKind, id: &str) -> Option<Address> {
    let topic = id.parse::<i64>().ok().filter(|&topic| topic > 0)?;
    match kind {
        ThreadKind::DirectTopic => (!chat.is_user()).then(|| chat.with_thread(kind, topic)),
        _ => Some(match i32::try_from(topic).ok()? {
            GENERAL_TOPIC => chat,
            topic => chat.with_thread(kind, topic),
        }),
    }
}

fn is_telegrams_stand_in(user: &UserId) -> bool {
    let id = user.as_str().rsplit(':').next();
    id.and_then(|id| id.trim().parse::<i64>().ok())
        .is_some_and(|id| id <= 0 || TELEGRAMS_STAND_INS.contains(&id))
}

/// A chat is a channel unless it says that it is a user.
fn channel_or_user(kind: Option<&str>) -> Option<&'static str> {
    match kind {
        None | Some(CHANNEL) => Some(CHANNEL),
        Some(USER) => Some(USER),
        Some(_) => None,
    }
}

fn discord_chat(kind: Option<&str>, id: &str) -> Option<Chat> {
    let id: std::num::NonZeroU64 = id.parse().ok()?;
    Some((channel_or_user(kind)?, id.to_string()))
}

fn slack_chat(kind: Option<&str>, id: &str) -> Option<Chat> {
    let is_only_a_kind = kind.is_none() && [CHANNEL, USER].contains(&id);
    let is_id = (2..=32).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let kind = channel_or_user(kind).filter(|_| is_id && !is_only_a_kind)?;
    Some((kind, id.to_ascii_uppercase()))
}

/// It stays text, because a float would lose digits.
fn is_slack_ts(id: &str) -> bool {
    let is_number =
        |it: &str| (1..=20).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_digit());
    id.split_once('.')
        .is_some_and(|(seconds, micros)| is_number(seconds) && is_number(micros))
}
