//! From Telegram's events to requests, and from replies back to the chat.

use serde::de::IgnoredAny;
use taskbell_core::channel::{Channel, CommandHandler, Inbound, Reply, Request};
use taskbell_core::message::Message;
use taskbell_core::route::{Origin, Target};
use taskbell_core::{MessageId, Timestamp, UserId, text};
use teloxide::payloads::AnswerCallbackQuery;
use teloxide::types::{self, CallbackQuery};

use super::Telegram;
use crate::net::answering::{log_unanswered, persist};

/// The longest answer to a button press that Telegram shows.
const MAX_ALERT: usize = 200;

impl Telegram {
    /// Where a task that `message` asked for reports.
    pub fn origin_of(&self, message: &types::Message) -> Origin {
        Origin::new(&conversation(message), Some(self.account.id.clone()))
    }

    /// Answers `message` as `/tasks` followed by `args`, whatever the command was called.
    pub async fn answer_command(
        &self,
        handler: &dyn CommandHandler,
        message: &types::Message,
        args: &str,
    ) {
        self.answer(handler, message, Request::Tasks(args.trim().into()))
            .await;
    }

    /// Passes on a message that is not a command, which tells where its session was last heard from. The service
    /// messages of a group that became a supergroup belong here too.
    pub async fn answer_message(&self, handler: &dyn CommandHandler, message: &types::Message) {
        self.answer(
            handler,
            message,
            Request::Text(message.text().unwrap_or_default().into()),
        )
        .await;
    }

    /// Answers a press of one of taskbell's buttons. Telegram leaves no room to mark them, so a host with buttons
    /// of its own passes the presses that it does not recognise.
    pub async fn answer_button(&self, handler: &dyn CommandHandler, press: &CallbackQuery) {
        let mut receipt = AnswerCallbackQuery::new(press.id.clone());
        // A message that Telegram no longer shows us does not say which topic it is in.
        let Some((pressed, action)) = press.regular_message().zip(press.data.clone()) else {
            receipt.text = Some("That message is too old. Ask for the board again.".into());
            return log_unanswered(&self.account, self.call::<_, IgnoredAny>(&receipt).await);
        };
        let (here, user) = (conversation(pressed), UserId::new(press.from.id));
        let inbound = Inbound::new(
            self.account.clone(),
            here.clone(),
            user,
            press.id.to_string(),
            Request::Button(action),
        );
        let reply = handler.handle(inbound).await;
        if let Reply::Private(line) = &reply {
            receipt.text = Some(text::head(&text::one_line(line), MAX_ALERT));
        }
        let show = async {
            match &reply {
                Reply::Post(message) => persist(self.timing, || self.post(&here, message, None))
                    .await
                    .map(drop),
                Reply::Replace(message) => {
                    let id = MessageId::new(pressed.id);
                    persist(self.timing, || self.edit(&here, &id, message)).await
                }
                _ => Ok(()),
            }
        };
        let (received, shown) = tokio::join!(self.call::<_, IgnoredAny>(&receipt), show);
        log_unanswered(&self.account, shown.and(received));
    }

    async fn answer(
        &self,
        handler: &dyn CommandHandler,
        message: &types::Message,
        request: Request,
    ) {
        let Some(sender) = &message.from else { return };
        let (user, event_id) = (
            UserId::new(sender.id),
            format!("{}:{}", message.chat.id, message.id),
        );
        let mut inbound = Inbound::new(
            self.account.clone(),
            conversation(message),
            user,
            event_id,
            request,
        );
        inbound.sent_at = Some(Timestamp::from_millis(message.date.timestamp_millis()));
        if let Some(former) = message.migrate_from_chat_id() {
            inbound.alias = Some(Target::telegram(former.0, None));
        } else if let Some(new) = message.migrate_to_chat_id() {
            inbound.alias = Some(std::mem::replace(
                &mut inbound.conversation,
                Target::telegram(new.0, None),
            ));
        }
        let here = inbound.conversation.clone();
        let reply = match handler.handle(inbound).await {
            Reply::Post(reply) | Reply::Replace(reply) => reply,
            // Telegram has no way to answer one member of a group.
            Reply::Private(line) => Message::plain(line),
            _ => return,
        };
        let quoting = (!here.is_direct()).then_some(message.id);
        log_unanswered(
            &self.account,
            persist(self.timing, || self.post(&here, &reply, quoting)).await,
        );
    }
}

/// A reply chain in an ordinary supergroup has a thread id too, but is not a topic.
fn conversation(message: &types::Message) -> Target {
    let topic = message.thread_id.filter(|_| message.is_topic_message);
    Target::telegram(message.chat.id.0, topic.map(|topic| topic.0.0))
}
