//! Long polling. teloxide's dispatcher deletes a webhook that it finds and confirms updates before they are
//! handled, so the loop is our own.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use taskbell_core::channel::{
    AccountState, CommandHandler, Health, Inbound, Reply, Request, SendError,
};
use taskbell_core::message::Words;
use taskbell_core::phrase;
use taskbell_core::route::Account;
use teloxide::payloads::{GetMyCommands, GetUpdates, SetMyCommands};
use teloxide::types::BotCommand;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::timeout;

use super::Telegram;
use crate::shared::answering::while_receiving;
use crate::shared::lock;
use crate::shared::text::{describe_command, is_our_command};
use crate::supervise::report;

/// While an update is being handled every poll returns it at once, so newer ones are looked for this often. Asked for
/// the same offset again within half a second, Telegram would return that one update and no other.
const BUSY_POLL: Duration = Duration::from_millis(600);

/// Notes when the handler is done with one update.
struct Watched<'a> {
    handler: &'a dyn CommandHandler,
    unconfirmed: &'a Mutex<Unconfirmed>,
    id: i32,
}

#[async_trait]
impl CommandHandler for Watched<'_> {
    async fn handle(&self, inbound: Inbound) -> Reply {
        let reply = self.handler.handle(inbound).await;
        lock(self.unconfirmed).advance(self.id, Stage::Handled);
        reply
    }

    fn words(&self, account: &Account) -> Words {
        self.handler.words(account)
    }
}

impl Telegram {
    pub(super) async fn poll(
        &self,
        handler: &dyn CommandHandler,
        health: &watch::Sender<Health>,
    ) -> SendError {
        let username = match self.username().await {
            Ok(username) => username,
            Err(why) => return why,
        };
        lock(&self.unconfirmed).rewind();
        let (username, all_handled) = (&username, &Notify::new());
        let words = &handler.words(&self.account);
        let receive = |updates| self.receive(updates, all_handled, words, health);
        let answer = |(id, update): (i32, Value)| async move {
            let handler = Watched {
                handler,
                unconfirmed: &self.unconfirmed,
                id,
            };
            // An update that panics its handler is settled too, or it would hold back every later one.
            let outcome = AssertUnwindSafe(self.dispatch(&handler, username, &update))
                .catch_unwind()
                .await;
            let mut unconfirmed = lock(&self.unconfirmed);
            unconfirmed.advance(id, Stage::Answered);
            if unconfirmed.first_open().is_none() {
                all_handled.notify_waiters();
            }
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        };
        while_receiving(self, health, receive, answer).await
    }

    async fn receive(
        &self,
        updates: mpsc::UnboundedSender<(i32, Value)>,
        all_handled: &Notify,
        words: &Words,
        health: &watch::Sender<Health>,
    ) -> Result<Infallible, SendError> {
        // The first poll does not wait: it shows whether this bot is ours to poll, before anything is registered.
        self.fetch(Duration::ZERO, &updates).await?;
        self.register_commands(words).await;
        report(health, Health::new(AccountState::Connected));
        loop {
            let handled = all_handled.notified();
            if lock(&self.unconfirmed).first_open().is_some() {
                timeout(BUSY_POLL, handled).await.ok();
            }
            self.fetch(self.timing.heartbeat.max(Duration::from_secs(1)), &updates)
                .await?;
        }
    }

    /// Polls once, and passes on the updates that are new.
    async fn fetch(
        &self,
        wait: Duration,
        updates: &mpsc::UnboundedSender<(i32, Value)>,
    ) -> Result<(), SendError> {
        let mut request = GetUpdates::new();
        request.offset = lock(&self.unconfirmed).offset();
        request.timeout = wait.as_secs().try_into().ok();
        // Empty means the usual kinds. Left out, it would mean whatever the bot's last program asked for.
        request.allowed_updates = Some(Vec::new());
        let batch: Vec<Value> = self.call_within(wait + self.timing.call, &request).await?;
        let mut unconfirmed = lock(&self.unconfirmed);
        unconfirmed.polled(request.offset);
        for update in batch {
            let id = i32::deserialize(&update["update_id"]).map_err(|_| {
                SendError::Transient("Telegram sent an update with no id; check api_url".into())
            })?;
            if unconfirmed.take(id) {
                updates.send((id, update)).ok();
            }
        }
        Ok(())
    }

    /// Commands work without a menu entry, so a failure here only waits for the next connection.
    async fn register_commands(&self, words: &Words) {
        if self.registered.load(Ordering::Relaxed) {
            return;
        }
        match self.add_to_menu(words).await {
            Ok(()) => self.registered.store(true, Ordering::Relaxed),
            Err(why) => {
                tracing::warn!(account = %self.account, "could not add /tasks to the bot's menu: {why}")
            }
        }
    }

    async fn add_to_menu(&self, words: &Words) -> Result<(), SendError> {
        let before: Vec<BotCommand> = self.call(&GetMyCommands::new()).await?;
        let mut entries = before.clone();
        for (name, phrase) in [
            ("tasks", phrase!("menu-tasks")),
            ("status", phrase!("menu-status")),
        ] {
            let ours = BotCommand::new(name, describe_command(words, &phrase));
            match entries.iter_mut().find(|entry| entry.command == name) {
                Some(entry) if is_our_command(&entry.description, &phrase) => *entry = ours,
                Some(_) => {}
                None => entries.push(ours),
            }
        }
        if entries != before {
            self.call::<_, IgnoredAny>(&SetMyCommands::new(entries))
                .await?;
        }
        Ok(())
    }

    async fn dispatch(&self, handler: &dyn CommandHandler, username: &str, update: &Value) {
        let (press, message) = (&update["callback_query"], &update["message"]);
        let answered = match request_in(message, username) {
            Some(request) => self.answer(handler, message, request).await,
            None => self.answer_press(handler, press).await,
        };
        if answered.is_none() {
            tracing::debug!(account = %self.account, id = %update["update_id"], "skipped an update of another kind");
        }
    }
}

fn request_in(message: &Value, username: &str) -> Option<Request> {
    let Some(text) = message["text"].as_str().or(message["caption"].as_str()) else {
        let has_moved =
            message["migrate_to_chat_id"].is_i64() || message["migrate_from_chat_id"].is_i64();
        return has_moved.then(|| Request::Text(String::new()));
    };
    // Forwarding someone's command is quoting it, not giving it.
    let args = command_args(text, username).filter(|_| message["forward_origin"].is_null());
    Some(args.map_or_else(
        || Request::Text(text.into()),
        |args| Request::Tasks(args.trim().into()),
    ))
}

/// What follows `/tasks`, if `text` is one of our commands and is not addressed to another bot.
fn command_args(text: &str, username: &str) -> Option<String> {
    let (command, args) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let (name, addressee) = command.split_once('@').unwrap_or((command, username));
    match name.to_ascii_lowercase().as_str() {
        _ if !addressee.eq_ignore_ascii_case(username) => None,
        "/tasks" => Some(args.into()),
        "/status" => Some("status".into()),
        // What follows may be a pairing code.
        "/start" | "/help" => Some(format!("help {args}")),
        _ => None,
    }
}

/// The most updates that one poll returns. With this many unconfirmed, no newer one can be seen.
const WINDOW: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// An earlier link took it and did not finish.
    Abandoned,
    Taken,
    /// The command has had its effect, and only the reply is still on its way.
    Handled,
    Answered,
}

/// The updates that Telegram still holds, by id. An offset confirms all before it, so one slow update holds back the rest.
///
/// A highest id would not do: after a quiet week, Telegram starts again from a random one.
#[derive(Default)]
pub(super) struct Unconfirmed(BTreeMap<i32, Stage>);

impl Unconfirmed {
    /// The update that must not be confirmed yet. A slow reply is waited for until it would keep other chats out.
    fn first_open(&self) -> Option<i32> {
        let enough = if self.0.len() < WINDOW {
            Stage::Answered
        } else {
            Stage::Handled
        };
        let mut updates = self.0.iter();
        updates.find_map(|(id, stage)| (*stage < enough).then_some(*id))
    }

    /// The offset that confirms all it may.
    fn offset(&self) -> Option<i32> {
        self.first_open()
            .or_else(|| self.0.keys().next_back().map(|last| last.saturating_add(1)))
    }

    /// Has whatever an earlier link left unanswered taken again.
    fn rewind(&mut self) {
        let unanswered = self
            .0
            .values_mut()
            .filter(|stage| **stage < Stage::Answered);
        unanswered.for_each(|stage| *stage = Stage::Abandoned);
    }

    /// Forgets what a poll at `offset` confirmed. What was abandoned has come again with it, or has expired.
    fn polled(&mut self, offset: Option<i32>) {
        self.0
            .retain(|id, stage| Some(*id) >= offset && *stage != Stage::Abandoned);
    }

    /// Whether this update is new.
    fn take(&mut self, id: i32) -> bool {
        let known = self.0.len();
        self.0.entry(id).or_insert(Stage::Taken);
        self.0.len() > known
    }

    fn advance(&mut self, id: i32, stage: Stage) {
        self.0.entry(id).and_modify(|known| *known = stage);
    }
}
