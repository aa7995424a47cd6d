//! Long polling. teloxide's dispatcher deletes a webhook that it finds and confirms updates before they are
//! handled, so the loop is our own.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use taskbell_core::channel::{AccountState, CommandHandler, Health, SendError};
use teloxide::payloads::{GetMyCommands, GetUpdates, SetMyCommands};
use teloxide::types::{BotCommand, CallbackQuery, Message};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::timeout;

use super::Telegram;
use crate::net::answering::while_receiving;
use crate::net::lock;
use crate::supervise::report;

const COMMANDS: [(&str, &str); 2] = [
    ("tasks", "Background tasks in this chat"),
    ("status", "What is running now"),
];

/// While an update is being handled every poll returns it at once, so newer ones are looked for this often.
const BUSY_POLL: Duration = Duration::from_millis(250);

/// The updates that Telegram still holds, by id, and whether each has been handled.
///
/// A highest id would not do: after a quiet week, Telegram starts again from a random one.
#[derive(Default)]
pub(super) struct Unconfirmed(BTreeMap<i32, bool>);

impl Unconfirmed {
    fn first_unhandled(&self) -> Option<i32> {
        self.0
            .iter()
            .find(|(_, handled)| !**handled)
            .map(|(id, _)| *id)
    }

    /// The offset that confirms all it can without confirming an unhandled update.
    fn offset(&self) -> Option<i32> {
        self.first_unhandled()
            .or_else(|| self.0.keys().next_back().map(|last| last.saturating_add(1)))
    }

    /// Forgets what an earlier link left unhandled, so that it is taken again.
    fn rewind(&mut self) {
        if let Some(first) = self.first_unhandled() {
            self.0.retain(|id, _| *id < first);
        }
    }

    fn confirmed(&mut self, offset: Option<i32>) {
        self.0.retain(|id, _| Some(*id) >= offset);
    }

    /// Whether this update is new.
    fn take(&mut self, id: i32) -> bool {
        let known = self.0.len();
        self.0.entry(id).or_insert(false);
        self.0.len() > known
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
        let receive = |updates| {
            self.receive(updates, all_handled, health)
                .map(|Err(why)| why)
        };
        let answer = |(id, update): (i32, Value)| async move {
            // An update that panics its handler is settled too, or it would hold back every later one.
            let outcome = AssertUnwindSafe(self.dispatch(handler, username, &update))
                .catch_unwind()
                .await;
            let mut unconfirmed = lock(&self.unconfirmed);
            unconfirmed.0.insert(id, true);
            if unconfirmed.first_unhandled().is_none() {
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
        health: &watch::Sender<Health>,
    ) -> Result<Infallible, SendError> {
        // The first poll does not wait: it shows whether this bot is ours to poll, before anything is registered.
        let mut batch = self.fetch(Duration::ZERO).await?;
        self.register_commands().await;
        report(health, Health::new(AccountState::Connected));
        loop {
            for update in batch {
                let id = i32::deserialize(&update["update_id"]).map_err(|_| {
                    SendError::Transient("Telegram sent an update with no id; check api_url".into())
                })?;
                if lock(&self.unconfirmed).take(id) {
                    updates.send((id, update)).ok();
                }
            }
            let handled = all_handled.notified();
            if lock(&self.unconfirmed).first_unhandled().is_some() {
                timeout(BUSY_POLL, handled).await.ok();
            }
            batch = self
                .fetch(self.timing.heartbeat.max(Duration::from_secs(1)))
                .await?;
        }
    }

    async fn fetch(&self, wait: Duration) -> Result<Vec<Value>, SendError> {
        let mut request = GetUpdates::new();
        request.offset = lock(&self.unconfirmed).offset();
        request.timeout = wait.as_secs().try_into().ok();
        // Empty means the usual kinds. Left out, it would mean whatever the bot's last program asked for.
        request.allowed_updates = Some(Vec::new());
        let batch = self.call_within(wait + self.timing.call, &request).await?;
        lock(&self.unconfirmed).confirmed(request.offset);
        Ok(batch)
    }

    /// Commands work without a menu entry, so a failure here only waits for the next connection.
    async fn register_commands(&self) {
        if self.registered.load(Ordering::Relaxed) {
            return;
        }
        match self.add_to_menu().await {
            Ok(()) => self.registered.store(true, Ordering::Relaxed),
            Err(why) => {
                tracing::warn!(account = %self.account, "could not add /tasks to the bot's menu: {why}")
            }
        }
    }

    async fn add_to_menu(&self) -> Result<(), SendError> {
        let menu: Vec<BotCommand> = self.call(&GetMyCommands::new()).await?;
        let missing = COMMANDS
            .into_iter()
            .filter(|(name, _)| menu.iter().all(|entry| entry.command != *name));
        let missing: Vec<_> = missing
            .map(|(name, description)| BotCommand::new(name, description))
            .collect();
        if !missing.is_empty() {
            self.call::<_, IgnoredAny>(&SetMyCommands::new([menu, missing].concat()))
                .await?;
        }
        Ok(())
    }

    async fn dispatch(&self, handler: &dyn CommandHandler, username: &str, update: &Value) {
        if let Ok(press) = CallbackQuery::deserialize(&update["callback_query"]) {
            self.answer_button(handler, &press).await;
        } else if let Ok(message) = Message::deserialize(&update["message"]) {
            // Forwarding someone's command is quoting it, not giving it.
            let typed = message
                .text()
                .filter(|_| message.forward_origin().is_none());
            match typed.and_then(|text| command_args(text, username)) {
                Some(args) => self.answer_command(handler, &message, args).await,
                None if message.text().is_some() || message.chat_migration().is_some() => {
                    self.answer_message(handler, &message).await;
                }
                None => {}
            }
        } else {
            tracing::debug!(account = %self.account, id = %update["update_id"], "skipped an update of another kind");
        }
    }
}

/// What follows `/tasks`, if `text` is one of our commands and is not addressed to another bot.
fn command_args<'a>(text: &'a str, username: &str) -> Option<&'a str> {
    let (command, args) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let (name, addressee) = command.split_once('@').unwrap_or((command, username));
    match name.to_ascii_lowercase().as_str() {
        _ if !addressee.eq_ignore_ascii_case(username) => None,
        "/tasks" => Some(args),
        "/status" => Some("status"),
        _ => None,
    }
}
