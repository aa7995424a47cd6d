//! Calls to the Bot API, and what its refusals mean.

use std::time::Duration;

use reqwest::RequestBuilder;
use secrecy::ExposeSecret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use taskbell_core::channel::SendError;
use taskbell_core::route::Target;
use teloxide::requests::Payload;

use super::{NAME, Telegram};
use crate::net::failure;
use crate::net::http::{self, Answer};
use crate::net::markup::{Markup, Refusal, or_plain};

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
    pub(super) async fn call<P: Payload + Serialize, T: DeserializeOwned>(
        &self,
        payload: &P,
    ) -> Result<T, SendError> {
        self.call_within(self.timing.call, payload).await
    }

    pub(super) async fn call_within<P, T>(
        &self,
        limit: Duration,
        payload: &P,
    ) -> Result<T, SendError>
    where
        P: Payload + Serialize,
        T: DeserializeOwned,
    {
        let with_body = |request: RequestBuilder| request.json(payload);
        Ok(self.exchange(limit, P::NAME, with_body).await?)
    }

    /// Makes a call that shows a message.
    pub(super) async fn show<T: DeserializeOwned>(
        &self,
        method: &str,
        fields: impl Fn(Markup) -> Value,
    ) -> Result<T, SendError> {
        let call = |fields| self.exchange(self.timing.call, method, move |it| it.json(&fields));
        or_plain(fields, call).await
    }

    pub(super) async fn exchange<T: DeserializeOwned>(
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
        let answer = http::exchange(NAME, &self.api, limit, |client| {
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
            .map_err(|_| failure::unexpected(NAME, answer.status).into())
    }

    fn refusal(&self, answer: &Answer) -> SendError {
        let parameters = &answer.body["parameters"];
        let code = answer.body["error_code"]
            .as_u64()
            .and_then(|code| code.try_into().ok())
            .unwrap_or(answer.status);
        if code == 429 {
            return SendError::Wait(failure::pause(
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
            return failure::unexpected(NAME, code);
        };
        // The part before the colon is the bot's public id, and an echoed URL may spell the colon differently.
        let secret = self
            .token
            .expose_secret()
            .rsplit(':')
            .next()
            .unwrap_or_default();
        let said = failure::quote(description, &[secret]);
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
