//! Telegram, on teloxide, by long polling.

mod answer;
mod api;
mod file;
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
use taskbell_core::attachment::LocalFile;
use taskbell_core::channel::{
    Capabilities, Channel, CommandHandler, Health, Pace, SendError, Sent,
};
use taskbell_core::message::Message;
use taskbell_core::route::{Account, Platform, Target};
use taskbell_core::{AccountId, MessageId, Redactor};
use teloxide::Bot;
use teloxide::payloads::{EditMessageText, GetMe, SendMessage};
use teloxide::types::{self, ChatId, ReplyParameters, ThreadId};
use tokio::sync::watch;
use url::Url;

use self::unconfirmed::Unconfirmed;
use crate::kit::Kit;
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
            account: Account::new(Platform::Telegram, id),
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

    async fn post(
        &self,
        to: &Target,
        message: &Message,
        quoting: Option<types::MessageId>,
    ) -> Result<Sent, SendError> {
        let (chat, topic) = address(to)?;
        let request = |markup| {
            let body = render::body(message, markup).addressed(message.addressee());
            let mut request = SendMessage::new(chat, body.text);
            (request.parse_mode, request.entities) = (body.parse_mode, body.entities);
            request.message_thread_id = topic;
            request.link_preview_options = Some(render::NO_PREVIEW);
            request.reply_markup = render::keyboard(message).map(Into::into);
            request.reply_parameters =
                quoting.map(|id| ReplyParameters::new(id).allow_sending_without_reply());
            request
        };
        let posted: Posted = self.show(request).await?;
        Ok(Sent::new(MessageId::new(posted.message_id)))
    }
}

fn address(target: &Target) -> Result<(ChatId, Option<ThreadId>), SendError> {
    match *target {
        Target::Telegram { chat, topic, .. } => {
            Ok((ChatId(chat), topic.map(|id| ThreadId(types::MessageId(id)))))
        }
        _ => Err(failure::wrong_platform(NAME, target)),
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
        let asked = message.addressee().reply_to.as_ref();
        let quoting = asked.and_then(|id| id.as_str().parse().ok());
        self.post(to, message, quoting.map(types::MessageId)).await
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

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        let id = id
            .as_str()
            .parse()
            .map_err(|_| SendError::Permanent(format!("{id} is not a Telegram message")))?;
        let (chat, _) = address(at)?;
        let request = |markup| {
            let body = render::body(message, markup);
            let mut request = EditMessageText::new(chat, types::MessageId(id), body.text);
            (request.parse_mode, request.entities) = (body.parse_mode, body.entities);
            request.link_preview_options = Some(render::NO_PREVIEW);
            request.reply_markup = render::keyboard(message);
            request
        };
        self.show::<_, IgnoredAny>(request).await.map(drop)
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
