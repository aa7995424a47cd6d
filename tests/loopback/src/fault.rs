//! What can go wrong with a call, and when it does.

use std::time::Duration;

use crate::{Call, CallKind, Chat};

/// A way to fail a call. Only [`Fault::DropReply`] lets the call take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// 429 with this retry-after, which Telegram and Slack round up to seconds.
    RateLimited(Duration),
    /// The same, marked as global on Discord.
    RateLimitedEverywhere(Duration),
    /// 503 with no body.
    Unavailable,
    /// 500 with the platform's JSON.
    ServerError,
    /// A proxy's 502 page, which echoes the path and the `Authorization` header.
    HtmlError,
    /// The same page with status 200.
    HtmlOk,
    /// A refusal in these words: 200 with `ok: false` on Slack, and 400 elsewhere.
    Refused(&'static str),
    /// No answer, ever.
    Stall,
    /// The call takes effect, and the connection breaks before the answer is complete.
    DropReply,
    /// The chat does not exist.
    ChatNotFound,
    /// The bot is not in the chat.
    NotInChannel,
    /// The token is refused. It hits every call.
    BadToken,
    /// Telegram's 409 for a second poller. It hits polls.
    Conflict,
    /// Telegram's 409 for a bot that has a webhook. It hits polls.
    WebhookSet,
}

impl Fault {
    /// Fails the next call.
    pub fn once(self) -> Rule {
        self.times(1)
    }

    /// Fails the next `count` calls.
    pub fn times(self, count: usize) -> Rule {
        Rule {
            left: count,
            ..self.always()
        }
    }

    /// Fails calls until [`Server::clear_faults`](crate::Server::clear_faults).
    pub fn always(self) -> Rule {
        let scope = match self {
            Self::BadToken => Scope::Everything,
            Self::Conflict | Self::WebhookSet => Scope::Method("getupdates"),
            _ => Scope::Messages,
        };
        Rule {
            fault: self,
            scope,
            chat: None,
            left: usize::MAX,
            chance: None,
        }
    }

    /// Fails this share of calls, from 0 to 1, until cleared.
    pub fn at_random(self, rate: f64, seed: u64) -> Rule {
        Rule {
            chance: Some((rate, fastrand::Rng::with_seed(seed))),
            ..self.always()
        }
    }
}

#[derive(Clone, Debug)]
enum Scope {
    Messages,
    Everything,
    Method(&'static str),
}

/// When a fault happens. It hits sends and edits in any chat, unless the fault or a method here says otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rule {
    fault: Fault,
    scope: Scope,
    chat: Option<Chat>,
    left: usize,
    chance: Option<(f64, fastrand::Rng)>,
}

impl Rule {
    /// Only in this conversation; for a Telegram group or Slack channel, in its threads too.
    pub fn in_chat(self, chat: &Chat) -> Self {
        Self {
            chat: Some(chat.clone()),
            ..self
        }
    }

    /// On calls of every kind, as in an outage.
    pub fn on_every_call(self) -> Self {
        Self {
            scope: Scope::Everything,
            ..self
        }
    }

    /// Only on this [`Call::method`].
    pub fn on(self, method: &'static str) -> Self {
        Self {
            scope: Scope::Method(method),
            ..self
        }
    }

    pub(crate) fn strike(&mut self, call: &Call) -> Option<Fault> {
        let in_scope = match self.scope {
            Scope::Messages => call.kind != CallKind::Other,
            Scope::Everything => true,
            Scope::Method(method) => call.method == method,
        };
        let covers = |ours: &Chat| {
            call.chat
                .as_ref()
                .is_some_and(|chat| chat == ours || chat.in_thread(None) == *ours)
        };
        let applies = self.left > 0 && in_scope && self.chat.as_ref().is_none_or(covers);
        if !applies
            || self
                .chance
                .as_mut()
                .is_some_and(|(rate, dice)| dice.f64() >= *rate)
        {
            return None;
        }
        self.left -= 1;
        Some(self.fault)
    }
}
