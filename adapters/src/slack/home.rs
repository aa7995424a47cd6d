//! The app's Home tab, which shows a person their own tasks from every conversation.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::Value;
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request};
use taskbell_core::message::{Block, Message};
use taskbell_core::route::{Platform, Target};
use taskbell_core::{EventId, UserId};
use tokio::time::{Instant, sleep};

use super::{Slack, render};
use crate::shared::answering::{log_unanswered, retrying};
use crate::shared::text::BUTTON_PREFIX;

/// Slack says when the tab is opened, and not when it is left.
const VISIT: Duration = Duration::from_hours(1);
/// At five seconds a round, this keeps within Slack's hundred views a minute.
const VIEWS_PER_ROUND: usize = 6;
const MAX_VISITS: usize = 200;

/// Who is looking at their board, by user id.
pub(super) type Visits = HashMap<String, Visit>;

pub(super) struct Visit {
    began: Instant,
    drawn: Instant,
    shown: Message,
}

impl Slack {
    /// Shows the tab to someone who has opened it, or pressed a button in it.
    pub(super) async fn answer_at_home(
        &self,
        handler: &dyn CommandHandler,
        payload: &Value,
    ) -> Option<()> {
        let (event, button) = (&payload["event"], &payload["actions"][0]);
        let (user, action, event_id) = match button["action_id"].as_str() {
            Some(action) => (
                payload["user"]["id"].as_str()?,
                action.strip_prefix(BUTTON_PREFIX)?,
                payload["trigger_id"].as_str()?,
            ),
            None => (
                event["user"].as_str().filter(|_| event["tab"] == "home")?,
                "list 0",
                payload["event_id"].as_str()?,
            ),
        };
        let mut inbound = self.at_home(user, action, event_id.into());
        inbound.user_name = payload["user"]["username"].as_str().map(Into::into);
        let Reply::Replace(shown) = handler.handle(inbound).await else {
            return Some(());
        };
        let mut visits = self.visits.lock().await;
        self.publish(user, &shown).await;
        let oldest = visits.iter().min_by_key(|(_, visit)| visit.began);
        if let Some(oldest) = oldest.filter(|_| visits.len() >= MAX_VISITS) {
            let oldest = oldest.0.clone();
            visits.remove(&oldest);
        }
        let (began, drawn) = (Instant::now(), Instant::now());
        visits.insert(
            user.into(),
            Visit {
                began,
                drawn,
                shown,
            },
        );
        Some(())
    }

    /// Draws a board again when its tasks have changed, starting with those that were drawn longest ago.
    pub(super) async fn keep_homes_current(&self, handler: &dyn CommandHandler) -> Infallible {
        loop {
            sleep(self.timing.heartbeat / 5).await;
            // Held throughout, so that an old board cannot replace the answer to a press.
            let mut visits = self.visits.lock().await;
            visits.retain(|_, visit| visit.began.elapsed() < VISIT);
            let mut in_turn = Vec::from_iter(visits.iter_mut());
            in_turn.sort_by_key(|(_, visit)| visit.drawn);
            let mut left = VIEWS_PER_ROUND;
            for (user, visit) in in_turn {
                let Some(action) = visit.shown.refreshed_by().filter(|_| left > 0) else {
                    continue;
                };
                let inbound = self.at_home(user, action, EventId::random().to_string());
                if let Reply::Replace(new) = handler.handle(inbound).await
                    && !substance(&new).eq(substance(&visit.shown))
                {
                    left -= 1;
                    visit.drawn = Instant::now();
                    if self.publish(user, &new).await {
                        visit.shown = new;
                    }
                }
            }
        }
    }

    fn at_home(&self, user: &str, action: &str, event_id: String) -> Inbound {
        let mut inbound = Inbound::new(
            self.account.clone(),
            Target::user(Platform::SLACK, user, None),
            UserId::new(user),
            event_id,
            Request::Button(action.into()),
        );
        inbound.is_home = true;
        inbound
    }

    /// Whether Slack took it.
    async fn publish(&self, user: &str, message: &Message) -> bool {
        let request = |markup| render::home(user, message, markup);
        let call = || self.display::<IgnoredAny>("views.publish", request);
        let published = retrying(self.timing, call).await;
        let is_taken = published.is_ok();
        log_unanswered(&self.account, published);
        is_taken
    }
}

/// All but the notes, whose times change by the second.
fn substance(message: &Message) -> impl Iterator<Item = &Block> {
    (message.blocks().iter()).filter(|block| !matches!(block, Block::Note(_)))
}
