//! Telegram, on teloxide, by long polling. This file has the account, its calls to the Bot API, and what refusals mean.

mod answer;
mod receive;
mod render;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::RequestBuilder;
use reqwest::multipart::Form;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use taskbell_core::channel::{
    Capabilities, Channel, CommandHandler, Health, Pace, SendError, Sent,
};
use taskbell_core::message::{Image, LocalFile, Message};
use taskbell_core::route::{Account, Platform, Target};
use taskbell_core::{AccountId, MessageId, Redactor};
use teloxide::Bot;
use teloxide::payloads::GetMe;
use teloxide::requests::Payload;
use tokio::sync::watch;
use url::Url;

use self::receive::Unconfirmed;
use self::render::Field;
use crate::kit::Kit;
use crate::network::{Endpoint, Fault};
use crate::shared::answering::retrying;
use crate::shared::call::{self, Answer, Markup, Refusal, Upload, or_plain};
use crate::{Adapter, SetupError, Timing, shared};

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
        let api_url = shared::api_url(api_url, "https://api.telegram.org")?;
        let token = shared::clean_token("Telegram bot token", &token)?;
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
            && let Err(why) = retrying(self.timing, || self.edit(to, &id, &message)).await
        {
            tracing::warn!(account = %self.account, "could not add the button that takes a reply: {why}");
        }
        Sent::new(id)
    }

    /// The fields that say where a new message goes.
    fn place(&self, to: &Target) -> Result<Value, SendError> {
        let address = call::address(NAME, &self.account, to)?;
        let number = |id: &str| (id.parse::<i64>()).map_err(|_| call::wrong_platform(NAME, to));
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
        (can.files, can.host_buttons) = (true, true);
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
        let edited =
            &json!({ "chat_id": self.place(at)?["chat_id"], "message_id": number_of(id)? });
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

fn number_of(id: &MessageId) -> Result<i64, SendError> {
    (id.as_str().parse())
        .map_err(|_| SendError::Permanent(format!("{id} is not a Telegram message")))
}

#[async_trait]
impl Adapter for Telegram {
    async fn check(&self) -> Result<String, SendError> {
        Ok(format!("@{}", self.username().await?))
    }

    async fn delete(&self, at: &Target, id: &MessageId) -> Result<(), SendError> {
        let fields = json!({ "chat_id": self.place(at)?["chat_id"], "message_id": number_of(id)? });
        let deleted =
            self.exchange::<IgnoredAny>(self.timing.call, "DeleteMessage", |it| it.json(&fields));
        Ok(deleted.await.map(drop)?)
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

/// Telegram's refusals have no codes of their own, so a remedy is found by its words.
const REMEDIES: &[(&str, &str)] = &[
    (
        "chat not found",
        "check the chat id, and add the bot to the group or press Start in a chat with it",
    ),
    ("thread not found", "the topic is gone, so send to another"),
    ("topic_deleted", "the topic is gone, so send to another"),
    (
        "direct messages topic must",
        "name one person's topic, as in telegram:<chat id>:direct-topic:<user id>",
    ),
    ("topic_closed", "reopen the topic"),
    ("blocked", "unblock the bot"),
    (
        "initiate conversation",
        "open a chat with the bot and press Start",
    ),
    ("kicked", "add the bot to the chat again"),
    ("not a member", "add the bot to the chat"),
    ("rights", "let the bot send messages in the chat"),
    (
        "webhook",
        "another program receives for this bot, so set receive = false or give taskbell a bot of its own",
    ),
    (
        "other getupdates",
        "another program polls this bot, so stop it, set receive = false or use a bot of its own",
    ),
];

/// The words by which Telegram refuses a message's formatting.
const BAD_MARKUP: [&str; 4] = ["can't parse", "entities", "entity", "url_invalid"];

impl Telegram {
    async fn call<P: Payload + Serialize, T: DeserializeOwned>(
        &self,
        payload: &P,
    ) -> Result<T, SendError> {
        self.call_within(self.timing.call, payload).await
    }

    async fn call_within<P, T>(&self, limit: Duration, payload: &P) -> Result<T, SendError>
    where
        P: Payload + Serialize,
        T: DeserializeOwned,
    {
        let with_body = |request: RequestBuilder| request.json(payload);
        Ok(self.exchange(limit, P::NAME, with_body).await?)
    }

    /// Makes a call that shows a message.
    async fn show<T: DeserializeOwned>(
        &self,
        method: &str,
        fields: impl Fn(Markup) -> Value,
    ) -> Result<T, SendError> {
        let call = |fields| self.exchange(self.timing.call, method, move |it| it.json(&fields));
        or_plain(fields, call).await
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        limit: Duration,
        method: &str,
        with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Refusal> {
        let mut url = self.api.url().clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty()
                .push(&format!("bot{}", self.token.expose_secret()))
                .push(method);
        }
        let answer = call::exchange(NAME, &self.api, limit, |client| {
            Ok(with_body(client.post(url)))
        })
        .await?;
        if answer.body["ok"] != true && !is_needless_edit(&answer) {
            let said = answer.body["description"]
                .as_str()
                .unwrap_or_default()
                .to_lowercase();
            return Err(match self.refusal(&answer) {
                SendError::Permanent(why)
                    if BAD_MARKUP.iter().any(|words| said.contains(words)) =>
                {
                    Refusal::Markup(why)
                }
                other => other.into(),
            });
        }
        T::deserialize(&answer.body["result"])
            .map_err(|_| call::unexpected(NAME, answer.status).into())
    }

    fn refusal(&self, answer: &Answer) -> SendError {
        let parameters = &answer.body["parameters"];
        let code = answer.body["error_code"]
            .as_u64()
            .and_then(|code| code.try_into().ok())
            .unwrap_or(answer.status);
        if code == 429 {
            return SendError::Wait(call::pause(
                parameters["retry_after"].as_f64().or(answer.retry_after()),
            ));
        }
        if let Some(chat) = parameters["migrate_to_chat_id"].as_i64() {
            return SendError::Moved(Target::telegram(chat, None));
        }
        let Some(description) = answer.body["description"]
            .as_str()
            .filter(|_| (400..500).contains(&code))
        else {
            return call::unexpected(NAME, code);
        };
        // The part before the colon is the bot's public id, and an echoed URL may spell the colon differently.
        let secret = self
            .token
            .expose_secret()
            .rsplit(':')
            .next()
            .unwrap_or_default();
        let said = call::quote(description, &[secret]);
        let lowercase = said.to_lowercase();
        let explained = match REMEDIES.iter().find(|(words, _)| lowercase.contains(words)) {
            Some((_, remedy)) => format!("Telegram says \"{said}\"; {remedy}"),
            None => format!("Telegram says \"{said}\""),
        };
        match code {
            401 | 404 => SendError::BadCredentials(
                "Telegram refuses the bot token; copy it again from @BotFather".into(),
            ),
            408 => SendError::Transient(explained),
            _ => SendError::Permanent(explained),
        }
    }
}

/// Telegram refuses an edit that changes nothing, and has no code for that, only this description.
fn is_needless_edit(answer: &Answer) -> bool {
    let description = answer.body["description"].as_str().unwrap_or_default();
    description.contains("message is not modified")
}

/// Telegram's limits for a photo: on its width and height together, and on how many times longer it is than wide.
const MAX_SIDES: u64 = 10_000;
const MAX_RATIO: u64 = 20;

/// As a photo, a GIF would stop moving.
fn is_photo(image: &Image) -> bool {
    let (width, height) = (u64::from(image.width), u64::from(image.height));
    width + height <= MAX_SIDES
        && width.max(height) <= MAX_RATIO * width.min(height)
        && image.media_type != "image/gif"
}

impl Telegram {
    async fn post_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
    ) -> Result<Sent, SendError> {
        if file.image.as_ref().is_some_and(is_photo) {
            match self.upload(("sendPhoto", "photo"), to, file, caption).await {
                Err(SendError::Permanent(_)) => {}
                settled => return settled,
            }
        }
        self.upload(("sendDocument", "document"), to, file, caption)
            .await
    }

    async fn upload(
        &self,
        (method, field): (&str, &'static str),
        to: &Target,
        file: &LocalFile,
        caption: &Message,
    ) -> Result<Sent, SendError> {
        let place = self.place(to)?;
        let fields = |markup| render::new_message(&place, caption, markup, Field::Caption);
        let call = |fields| async move {
            let form = form_of(fields).part(field, Upload::part(file).await?);
            self.exchange(call::UPLOAD_TIME, method, |request| request.multipart(form))
                .await
        };
        let posted = or_plain(fields, call).await?;
        Ok(self.confirm(posted, to, caption).await)
    }
}

/// In a form, whatever is not text is written as JSON.
fn form_of(fields: Value) -> Form {
    let fields = fields.as_object().into_iter().flatten();
    fields.fold(Form::new(), |form, (name, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        form.text(name.clone(), text)
    })
}
