//! Telegram, on teloxide, by long polling.

mod answer;
mod api;
mod file;
mod form;
mod live_words;
mod poll;
mod render;
mod unconfirmed;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use taskbell_core::channel::{
    Capabilities, Channel, CommandHandler, Health, Pace, SendError, Sent,
};
use taskbell_core::message::{LocalFile, Message};
use taskbell_core::route::{Account, Platform, Target};
use taskbell_core::{AccountId, MessageId, Redactor};
use teloxide::Bot;
use teloxide::payloads::GetMe;
use tokio::sync::watch;
use url::Url;

use self::render::Field;
use self::unconfirmed::Unconfirmed;
use crate::kit::Kit;
use crate::net::answering::persist;
use crate::net::{self, failure};
use crate::network::{Endpoint, Fault};
use crate::{Adapter, SetupError, Timing};

const NAME: &str = "Telegram";

pub(crate) fn kit(mut kit: Kit) -> Kit {
    kit.token.source = "from @BotFather";
    kit.build = Some(|it| Ok(Arc::new(Telegram::new(it.id, it.token, it.url)?)));
    kit
}

/// One Telegram bot.
pub struct Telegram {
    account: Account,
    token: SecretString,
    api: Endpoint,
    timing: Timing,
    registered: AtomicBool,
    unconfirmed: Mutex<Unconfirmed>,
}

/// All that is read of a sent message, so that a change elsewhere in it cannot turn a delivery into a repeat.
#[derive(Deserialize)]
struct Posted {
    message_id: i64,
    #[serde(default)]
    chat: Value,
}

#[derive(Deserialize)]
struct Identity {
    username: String,
}

impl Telegram {
    /// The bot with this token. `api_url` is `https://api.telegram.org` unless given.
    pub fn new(
        id: AccountId,
        token: SecretString,
        api_url: Option<Url>,
    ) -> Result<Self, SetupError> {
        let api_url = net::api_url(api_url, "https://api.telegram.org")?;
        let token = net::clean_token("Telegram bot token", &token)?;
        Ok(Self::at(Endpoint::new(api_url), id, token))
    }

    /// Sends through a host's own bot. The host keeps polling, and calls the `answer_*` methods.
    pub fn from_bot(id: AccountId, bot: Bot) -> Self {
        Self::at(
            Endpoint::through(bot.client().clone(), bot.api_url()),
            id,
            bot.token(),
        )
    }

    fn at(api: Endpoint, id: AccountId, token: &str) -> Self {
        Self {
            account: Account::new(Platform::TELEGRAM, id),
            token: token.into(),
            api,
            timing: Timing::default(),
            registered: AtomicBool::new(false),
            unconfirmed: Mutex::default(),
        }
    }

    /// Replaces the default timeouts and pauses.
    #[must_use]
    pub fn with_timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    async fn username(&self) -> Result<String, SendError> {
        Ok(self.call::<_, Identity>(&GetMe::new()).await?.username)
    }

    async fn post(&self, to: &Target, message: &Message) -> Result<Sent, SendError> {
        let place = self.place(to)?;
        let request = |markup| render::new_message(&place, message, markup, Field::Text);
        let posted = self.show("SendMessage", request).await?;
        Ok(self.confirm(posted, to, message).await)
    }

    /// A chat's id does not say that it is a channel, where nobody can reply in person. Only a message there does.
    async fn confirm(&self, posted: Posted, to: &Target, message: &Message) -> Sent {
        let id = MessageId::new(posted.message_id);
        if posted.chat["type"] == "channel"
            && let Some(message) = message.with_reply_button()
            && let Err(why) = persist(self.timing, || self.edit(to, &id, &message)).await
        {
            tracing::warn!(account = %self.account, "could not add the button that takes a reply: {why}");
        }
        Sent::new(id)
    }

    /// The fields that say where a new message goes.
    fn place(&self, to: &Target) -> Result<Value, SendError> {
        let address = failure::address(NAME, &self.account, to)?;
        let number = |id: &str| (id.parse::<i64>()).map_err(|_| failure::wrong_platform(NAME, to));
        let topic = match address.is_direct_topic() {
            true => "direct_messages_topic_id",
            false => "message_thread_id",
        };
        let (chat, thread) = (number(address.id())?, address.thread().map(number));
        Ok(json!({ "chat_id": chat, topic: thread.transpose()? }))
    }
}

#[async_trait]
impl Channel for Telegram {
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        can.direct_pace = Pace::new(3, Duration::from_secs(1));
        // No minute then holds more than Telegram's 20 messages to a group, and no second more than its 30 in all.
        can.group_pace = Pace::new(3, Duration::from_millis(3500));
        can.account_pace = Pace::new(5, Duration::from_millis(40));
        // Even in a group, and with privacy mode on.
        can.hears_replies = true;
        can.files = true;
        can
    }
    fn account(&self) -> &Account {
        &self.account
    }

    async fn send(&self, to: &Target, message: &Message, _nonce: &str) -> Result<Sent, SendError> {
        self.post(to, message).await
    }

    async fn send_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
        _nonce: &str,
    ) -> Result<Sent, SendError> {
        self.post_file(to, file, caption).await
    }

    fn fits_caption(&self, message: &Message) -> bool {
        render::fits_caption(message)
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        let id: i64 = (id.as_str().parse())
            .map_err(|_| SendError::Permanent(format!("{id} is not a Telegram message")))?;
        let edited = &json!({ "chat_id": self.place(at)?["chat_id"], "message_id": id });
        let edit = |method, field| {
            let request = move |markup| render::edit(edited, message, markup, field);
            self.show::<IgnoredAny>(method, request)
        };
        match edit("EditMessageText", Field::Text).await {
            // An id does not say whether its message has a file.
            Err(SendError::Permanent(why)) if why.contains("no text in the message") => {
                edit("EditMessageCaption", Field::Caption).await
            }
            outcome => outcome,
        }
        .map(drop)
    }
}

#[async_trait]
impl Adapter for Telegram {
    async fn check(&self) -> Result<String, SendError> {
        Ok(format!("@{}", self.username().await?))
    }

    async fn probe_api(&self) -> Result<(), Fault> {
        self.api.probe().await
    }

    async fn listen(
        &self,
        handler: Arc<dyn CommandHandler>,
        health: &watch::Sender<Health>,
    ) -> SendError {
        self.poll(&*handler, health).await
    }

    fn hide_tokens(&self, redactor: &mut Redactor) {
        redactor.add(self.token.expose_secret());
    }

    fn timing(&self) -> Timing {
        self.timing
    }
}
