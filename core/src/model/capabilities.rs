//! What a platform can do, and how fast it may be asked to.

use std::time::Duration;

use super::clock::Timestamp;
use super::message::Message;

/// `burst` messages at once, and then one each `interval`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub(crate) interval: Duration,
    pub(crate) burst: u32,
}

impl Pace {
    /// No limit.
    pub const UNLIMITED: Self = Self::new(1, Duration::ZERO);

    /// `burst` messages at once, and then one each `interval`.
    pub const fn new(burst: u32, interval: Duration) -> Self {
        Self { interval, burst }
    }
}

/// A platform's limits, as its adapter states them. The default is slow enough for any platform that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// For each DM.
    pub direct_pace: Pace,
    /// For each other chat, with all its threads.
    pub group_pace: Pace,
    /// For all of an account's chats together.
    pub account_pace: Pace,
    /// The most that a message may weigh, from 500 up to [`Message::BUDGET`].
    pub message_budget: usize,
    /// Whether a message can be edited. If not, there are no live cards.
    pub edits: bool,
    /// Whether edits and files are limited apart from posts, so that a wait which one is asked for holds no notice back.
    pub limits_edits_apart: bool,
    /// Whether a message can have buttons.
    pub buttons: bool,
    /// Whether the bot hears a reply to one of its messages. If not, text is asked for with a button.
    pub hears_replies: bool,
    /// Whether [`Channel::send_file`](crate::channel::Channel::send_file) works.
    pub files: bool,
    /// The name that a slash command's words must be given, as in `/tasks args:status`, to survive being pasted.
    pub command_field: Option<&'static str>,
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            direct_pace: Pace::new(3, Duration::from_secs(1)),
            group_pace: Pace::new(3, Duration::from_millis(3500)),
            account_pace: Pace::new(5, Duration::from_millis(40)),
            message_budget: Message::BUDGET,
            edits: true,
            limits_edits_apart: false,
            buttons: true,
            hears_replies: false,
            files: false,
            command_field: None,
        }
    }
}

/// How much of its [`Pace`] one chat, or a whole account, has used. It is stored, because senders take turns.
#[derive(Default)]
pub(crate) struct Bucket {
    pub account: String,
    /// Empty for the whole account.
    pub chat: String,
    pub drained_at: Timestamp,
    /// The platform's retry-after.
    pub paused_until: Timestamp,
    /// A pause after a refused token, which the next sender lifts since its token may differ.
    pub refused_until: Timestamp,
    pub updated_at: Timestamp,
}
