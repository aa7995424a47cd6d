//! Following the bot's rooms. A server does not remember what a client has seen, so the position is the handler's to keep.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use ruma::RoomId;
use ruma::api::client::message::get_message_events;
use ruma::api::client::sync::sync_events::v3 as sync_events;
use ruma::presence::PresenceState;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskbell_core::base::{Clock, SystemClock};
use taskbell_core::channel::{AccountState, CommandHandler, Health, SendError};
use tokio::sync::{mpsc, watch};

use super::{Matrix, field};
use crate::shared::answering::while_receiving;
use crate::shared::lock;
use crate::supervise::report;

/// The most events that Synapse puts in one sync of a room, whatever it is asked for.
const PAGE: u32 = 100;
/// How many more pages of a room are caught up on after an absence.
const BACKLOG_PAGES: usize = 50;
const KINDS: [&str; 4] = [
    "m.room.message",
    "m.reaction",
    "m.room.member",
    "m.room.tombstone",
];

#[derive(Clone, Serialize, Deserialize)]
struct Position {
    /// The account may have been given another user's token.
    user: String,
    since: String,
    /// When this bot first listened, in milliseconds.
    first_start: i64,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Past all that has been received.
    position: Option<Position>,
    /// How many of those events are being answered. The position is stored only when none is.
    open: usize,
}

enum Incoming {
    Invitation { room: String, event: Value },
    Event { room: String, event: Value },
}

type Queue = mpsc::UnboundedSender<Incoming>;

impl Matrix {
    pub(super) async fn follow(
        &self,
        handler: &dyn CommandHandler,
        health: &watch::Sender<Health>,
    ) -> SendError {
        lock(&self.progress).open = 0;
        let receive = |queue| self.receive(queue, handler, health);
        let answer = |incoming| async move {
            let answering = async {
                match incoming {
                    Incoming::Invitation { room, event } => {
                        self.answer_invitation(handler, &room, &event).await
                    }
                    Incoming::Event { room, event } => {
                        self.answer_event(handler, &room, &event).await
                    }
                }
            };
            // An event that panics its handler is settled too, or the position would never move again.
            let outcome = AssertUnwindSafe(answering).catch_unwind().await;
            lock(&self.progress).open -= 1;
            self.keep_position(handler).await;
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        };
        while_receiving(self, health, receive, answer).await
    }

    async fn receive(
        &self,
        queue: Queue,
        handler: &dyn CommandHandler,
        health: &watch::Sender<Health>,
    ) -> Result<Infallible, SendError> {
        let me = self.me().await?.as_str();
        let known = lock(&self.progress).position.clone();
        let mut position = match known {
            Some(position) => position,
            None => {
                self.start(self.stored_position(handler, me).await?, &queue, handler)
                    .await?
            }
        };
        // The first sync does not wait, so that health is soon known.
        let mut wait = Duration::ZERO;
        loop {
            let mut batch = match self.sync(Some(&position.since), wait).await {
                // The server does not know the position, as after it was restored from a backup.
                Err(SendError::Permanent(why)) => {
                    self.start(None, &queue, handler).await?;
                    return Err(SendError::Transient(why));
                }
                batch => batch?,
            };
            self.fill_gaps(&mut batch, &position).await?;
            position.since = field(&batch, "next_batch")?.into();
            let incoming = invitations(&batch, me).chain(events(&batch, me, position.first_start));
            self.pass_on(incoming, &position, &queue);
            report(health, Health::new(AccountState::Connected));
            wait = self.timing.heartbeat.max(Duration::from_secs(1));
        }
    }

    /// Puts before each timeline that the server cut short what it left out.
    async fn fill_gaps(&self, batch: &mut Value, position: &Position) -> Result<(), SendError> {
        let rooms = batch
            .pointer_mut("/rooms/join")
            .and_then(Value::as_object_mut);
        for (id, room) in rooms.into_iter().flatten() {
            let Some(timeline) = room.get_mut("timeline").filter(|it| it["limited"] == true) else {
                continue;
            };
            let Some((room, from)) = RoomId::parse(id).ok().zip(timeline["prev_batch"].as_str())
            else {
                continue;
            };
            match self.missed(&room, from.into(), position).await {
                Err(SendError::Permanent(why)) => {
                    tracing::warn!(account = %self.account, %room, "cannot read what was written meanwhile: {why}");
                }
                missed => {
                    let newest = timeline["events"].as_array().into_iter().flatten().cloned();
                    timeline["events"] = missed?.into_iter().rev().chain(newest).collect();
                }
            }
        }
        Ok(())
    }

    /// The room's events between `position` and the token `from`, newest first.
    async fn missed(
        &self,
        room: &RoomId,
        mut from: String,
        position: &Position,
    ) -> Result<Vec<Value>, SendError> {
        let mut missed = Vec::new();
        for _ in 0..BACKLOG_PAGES {
            let mut request = get_message_events::v3::Request::backward(room.into());
            (request.from, request.to) = (Some(from), Some(position.since.clone()));
            request.limit = PAGE.into();
            request.filter.types = Some(KINDS.map(Into::into).into());
            request.filter.not_senders = vec![self.me().await?.clone()];
            let page = self.call(request).await?;
            let chunk = page["chunk"].as_array().map_or(&[][..], Vec::as_slice);
            missed.extend_from_slice(chunk);
            match page["end"].as_str() {
                Some(end) if page["start"] != end => from = end.into(),
                _ => return Ok(missed),
            }
        }
        tracing::warn!(account = %self.account, %room, "too much was written meanwhile, so the oldest of it is not answered");
        Ok(missed)
    }

    async fn stored_position(
        &self,
        handler: &dyn CommandHandler,
        me: &str,
    ) -> Result<Option<Position>, SendError> {
        let stored = handler.position(&self.account).await;
        let stored = stored.map_err(|error| SendError::Transient(error.to_string()))?;
        let position = stored.and_then(|json| serde_json::from_str::<Position>(&json).ok());
        Ok(position.filter(|position| position.user == me))
    }

    /// Takes up the open invitations. With no `stored` position, all that the rooms hold so far is passed over.
    async fn start(
        &self,
        stored: Option<Position>,
        queue: &Queue,
        handler: &dyn CommandHandler,
    ) -> Result<Position, SendError> {
        let (me, first_start) = (self.me().await?.as_str(), SystemClock.now().as_millis());
        // This sync never waits. Synapse would answer the same request from a cache, which is minutes old.
        let unlike_any_other = Duration::from_millis(fastrand::u64(1..5000));
        let state = self.sync(None, unlike_any_other).await?;
        let position = stored.unwrap_or(Position {
            user: me.into(),
            since: field(&state, "next_batch")?.into(),
            first_start,
        });
        lock(&self.progress).position = Some(position.clone());
        self.keep_position(handler).await;
        self.pass_on(invitations(&state, me), &position, queue);
        Ok(position)
    }

    fn pass_on(
        &self,
        incoming: impl Iterator<Item = Incoming>,
        position: &Position,
        queue: &Queue,
    ) {
        let mut progress = lock(&self.progress);
        progress.position = Some(position.clone());
        progress.open += incoming
            .filter_map(|incoming| queue.send(incoming).ok())
            .count();
    }

    async fn keep_position(&self, handler: &dyn CommandHandler) {
        let settled = {
            let progress = lock(&self.progress);
            progress.position.clone().filter(|_| progress.open == 0)
        };
        if let Some(position) = settled
            && let Err(error) = handler
                .keep_position(&self.account, json!(position).to_string())
                .await
        {
            tracing::warn!(account = %self.account, "cannot store the sync position: {error}");
        }
    }

    async fn sync(&self, since: Option<&str>, wait: Duration) -> Result<Value, SendError> {
        let nothing = json!({ "not_types": ["*"] });
        let timeline = json!({
            "limit": since.map_or(1, |_| PAGE),
            "types": KINDS,
            "not_senders": [self.me().await?],
        });
        let room = json!({ "timeline": timeline, "state": nothing, "ephemeral": nothing, "account_data": nothing });
        let filter = json!({ "room": room, "presence": nothing, "account_data": nothing });
        let mut request = sync_events::Request::new();
        // The API takes a whole filter in the place of a stored one's id.
        request.filter = Some(sync_events::Filter::FilterId(filter.to_string()));
        (request.since, request.timeout) = (since.map(Into::into), Some(wait));
        request.set_presence = PresenceState::Online;
        self.call_within(wait + self.timing.call, request, |built| built)
            .await
    }
}

/// Each room in this `section` of a sync, with its list of events called `list`.
fn rooms<'a>(
    batch: &'a Value,
    section: &str,
    list: &'static str,
) -> impl Iterator<Item = (&'a String, &'a [Value])> {
    let rooms = batch["rooms"][section].as_object().into_iter().flatten();
    rooms.filter_map(move |(id, room)| Some((id, room[list]["events"].as_array()?.as_slice())))
}

fn invites(event: &Value, me: &str) -> bool {
    event["type"] == "m.room.member"
        && event["state_key"] == me
        && event["content"]["membership"] == "invite"
}

fn invitations<'a>(batch: &'a Value, me: &'a str) -> impl Iterator<Item = Incoming> {
    rooms(batch, "invite", "invite_state").filter_map(move |(room, events)| {
        let (room, event) = (
            room.clone(),
            events.iter().rfind(|event| invites(event, me))?.clone(),
        );
        Some(Incoming::Invitation { room, event })
    })
}

/// A room that has just been joined comes with its history, of which only what was said to this bot counts.
fn events<'a>(batch: &'a Value, me: &'a str, first_start: i64) -> impl Iterator<Item = Incoming> {
    rooms(batch, "join", "timeline").flat_map(move |(room, events)| {
        let invited_at = events.iter().rposition(|event| invites(event, me));
        let is_for_us = move |event: &&Value| {
            invited_at.is_none() || event["origin_server_ts"].as_i64() >= Some(first_start)
        };
        (events[invited_at.unwrap_or(0)..].iter().filter(is_for_us)).map(|event| Incoming::Event {
            room: room.clone(),
            event: event.clone(),
        })
    })
}
