//! From Telegram's events to requests, and from replies back to the chat.
//!
//! Events are read as JSON, a field at a time, so that one which is not needed cannot cost a command.

use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use taskbell_core::channel::{Channel, CommandHandler, Inbound, Reply, Request, SendError};
use taskbell_core::message::{Addressee, Button, Message, Words};
use taskbell_core::route::{Origin, Target};
use taskbell_core::{MessageId, Timestamp, UserId, phrase, text};
use teloxide::payloads::AnswerCallbackQuery;
use teloxide::types::{self, CallbackQuery, CallbackQueryId};
use url::Url;

use super::Telegram;
use super::render::{self, Field};
use crate::shared::answering::{log_unanswered, retrying};
use crate::shared::call::Markup;

/// The longest answer to a button press that Telegram shows.
const MAX_ALERT: usize = 200;
/// The `message_id` of every message that only one member sees.
const EPHEMERAL: i64 = 0;

impl Telegram {
    /// Where a task that `message` asked for reports.
    pub fn origin_of(&self, message: &types::Message) -> Origin {
        let here = Target::telegram(message.chat.id.0, topic(&json!(message)));
        Origin::new(&here, Some(self.account.id.clone()))
    }

    /// Answers `message` as `/tasks` followed by `args`, whatever the command was called.
    pub async fn answer_command(
        &self,
        handler: &dyn CommandHandler,
        message: &types::Message,
        args: &str,
    ) {
        self.answer(handler, &json!(message), Request::Tasks(args.trim().into()))
            .await;
    }

    /// Passes on a message that is not a command, which may answer a question, and tells where its session was last
    /// heard from. The service messages of a group that became a supergroup belong here too.
    pub async fn answer_message(&self, handler: &dyn CommandHandler, message: &types::Message) {
        self.answer(
            handler,
            &json!(message),
            Request::Text(
                message
                    .text()
                    .or(message.caption())
                    .unwrap_or_default()
                    .into(),
            ),
        )
        .await;
    }

    /// Answers a press of one of taskbell's buttons, and says whether it was one. Any other is left for the host to answer.
    pub async fn answer_button(&self, handler: &dyn CommandHandler, press: &CallbackQuery) -> bool {
        let press = json!(press);
        let is_ours = match self.press_in(&press) {
            Some(inbound) => asks_for_text(&press) || handler.owns_button(&inbound).await,
            None => false,
        };
        is_ours && self.answer_press(handler, &press).await.is_some()
    }

    /// `None` here and below means that the event lacks something that an answer needs.
    fn press_in(&self, press: &Value) -> Option<Inbound> {
        let (id, action) = (press["id"].as_str()?, press["data"].as_str()?);
        let request = Request::Button(action.into());
        let message = &press["message"];
        let mut inbound = self.inbound(conversation(message)?, press, id.into(), request)?;
        let pressed = message["message_id"].as_i64().filter(|id| *id != EPHEMERAL);
        inbound.pressed = pressed.map(MessageId::new);
        Some(inbound)
    }

    pub(super) async fn answer_press(
        &self,
        handler: &dyn CommandHandler,
        press: &Value,
    ) -> Option<()> {
        let (id, pressed) = (press["id"].as_str()?, &press["message"]);
        let mut receipt = AnswerCallbackQuery::new(CallbackQueryId(id.into()));
        let words = handler.words(&self.account);
        // A message that Telegram no longer shows us has no date, and does not say which topic it is in.
        let inbound = self
            .press_in(press)
            .filter(|_| pressed["date"].as_u64() > Some(0));
        let Some(inbound) = inbound else {
            receipt.text = Some(text::head(&words.say(phrase!("button-too-old")), MAX_ALERT));
            log_unanswered(&self.account, self.call::<_, IgnoredAny>(&receipt).await);
            return Some(());
        };
        let here = inbound.conversation.clone();
        let reply = match asks_for_text(press) {
            true => self.ask_in_a_dm(press, &words).await?,
            false => handler.handle(inbound).await,
        };
        let (has_file, can_whisper) = (pressed["caption"].is_string(), can_whisper_at(pressed));
        let (user, ephemeral) = (&press["from"]["id"], &pressed["ephemeral_message_id"]);
        let pressed = pressed["message_id"].as_i64()?;
        let (is_whispered, pressed) = (pressed == EPHEMERAL, MessageId::new(pressed));
        if let Reply::Private(line) = &reply {
            receipt.text = Some(text::head(&text::one_line(line), MAX_ALERT));
        }
        let show = async {
            match &reply {
                Reply::Replace(message) if ephemeral.is_i64() => {
                    retrying(self.timing, || {
                        self.edit_whisper(&here, user, ephemeral, message)
                    })
                    .await
                }
                // A host's SDK may have dropped the id of an ephemeral message.
                Reply::Replace(message) if is_whispered => {
                    self.whisper(&here, user, Some(id), message).await
                }
                Reply::Post(message) | Reply::Replace(message)
                    if message.is_private() && can_whisper =>
                {
                    self.whisper(&here, user, Some(id), message).await
                }
                // A caption has less room than a text.
                Reply::Replace(message) if !has_file || self.fits_caption(message) => {
                    retrying(self.timing, || self.edit(&here, &pressed, message)).await
                }
                Reply::Post(message) | Reply::Replace(message) => {
                    retrying(self.timing, || self.post(&here, message))
                        .await
                        .map(drop)
                }
                _ => Ok(()),
            }
        };
        let (received, shown) = tokio::join!(self.call::<_, IgnoredAny>(&receipt), show);
        log_unanswered(&self.account, shown.and(received));
        Some(())
    }

    async fn ask_in_a_dm(&self, press: &Value, words: &Words) -> Option<Reply> {
        let lead = words.say(phrase!("channel-reply-here"));
        let prompt = reply_prompt(press["from"]["id"].as_i64()?, &press["message"], &lead)?;
        let asking = || self.show::<IgnoredAny>("SendMessage", |_| prompt.clone());
        Some(Reply::Private(words.say(
            match retrying(self.timing, asking).await {
                Ok(_) => phrase!("channel-reply-in-dm"),
                Err(_) => phrase!("channel-reply-needs-dm"),
            },
        )))
    }

    pub(super) async fn answer(
        &self,
        handler: &dyn CommandHandler,
        message: &Value,
        request: Request,
    ) -> Option<()> {
        let request = match (request, self.replied_to(message)) {
            (Request::Text(text), Some(to)) => Request::Reply { to, text },
            (request, _) => request,
        };
        let id = i32::deserialize(&message["message_id"]).ok()?;
        let event_id = format!("{}:{id}", message["chat"]["id"]);
        let mut inbound = self.inbound(conversation(message)?, message, event_id, request)?;
        inbound.message_id = Some(MessageId::new(id));
        inbound.sent_at = (message["date"].as_i64())
            .map(|seconds| Timestamp::from_millis(seconds.saturating_mul(1000)));
        if let Some(former) = message["migrate_from_chat_id"].as_i64() {
            inbound.alias = Some(Target::telegram(former, None));
        } else if let Some(new) = message["migrate_to_chat_id"].as_i64() {
            inbound.alias = Some(std::mem::replace(
                &mut inbound.conversation,
                Target::telegram(new, None),
            ));
        }
        let here = inbound.conversation.clone();
        if let Request::Reply { to, .. } = &mut inbound.request
            && let Some(post) = post_behind(&message["reply_to_message"])
        {
            (inbound.conversation, *to) = post;
            (inbound.message_id, inbound.needs_answer) = (None, true);
        }
        let (reply, is_aside) = match handler.handle(inbound).await {
            Reply::Post(reply) | Reply::Replace(reply) => (reply, false),
            Reply::Private(line) => (Message::plain(line), true),
            _ => return Some(()),
        };
        let mut stand_in = None;
        if (is_aside || reply.is_private()) && can_whisper_at(message) {
            // Only an administrator may answer a typed command in private, but any bot may answer a press so.
            match (self.whisper(&here, &message["from"]["id"], None, &reply)).await {
                Err(SendError::Permanent(_)) => {
                    stand_in = reply.stand_in(&handler.words(&self.account));
                }
                whispered => {
                    log_unanswered(&self.account, whispered);
                    return Some(());
                }
            }
        }
        let reply = stand_in.unwrap_or(reply);
        let addressee = Addressee {
            reply_to: (!here.is_direct()).then(|| MessageId::new(id)),
            ..Addressee::default()
        };
        let reply = reply.addressed(addressee);
        log_unanswered(
            &self.account,
            retrying(self.timing, || self.post(&here, &reply)).await,
        );
        Some(())
    }

    /// Shows `message` to one member of a group, as the answer to their `press` if there was one. It may not arrive.
    async fn whisper(
        &self,
        here: &Target,
        user: &Value,
        press: Option<&str>,
        message: &Message,
    ) -> Result<(), SendError> {
        let (mut place, mut to) = (self.place(here)?, json!({ "receiver_user_id": user }));
        if let Some(press) = press {
            to["callback_query_id"] = press.into();
        }
        place["ephemeral_message_parameters"] = to;
        let fields = |markup| render::new_message(&place, message, markup, Field::Text);
        let sending = || self.show::<IgnoredAny>("SendMessage", fields);
        retrying(self.timing, sending).await.map(drop)
    }

    async fn edit_whisper(
        &self,
        here: &Target,
        user: &Value,
        id: &Value,
        message: &Message,
    ) -> Result<(), SendError> {
        let chat = &self.place(here)?["chat_id"];
        let edited =
            json!({ "chat_id": chat, "receiver_user_id": user, "ephemeral_message_id": id });
        let fields = |markup| render::edit(&edited, message, markup, Field::Text);
        let editing = self.show::<IgnoredAny>("EditEphemeralMessageText", fields);
        editing.await.map(drop)
    }

    /// The message of ours that `message` replies to. A bot's token starts with its id.
    fn replied_to(&self, message: &Value) -> Option<MessageId> {
        let original = &message["reply_to_message"];
        let (own_id, _) = self.token.expose_secret().split_once(':')?;
        let is_ours = original["from"]["id"].as_u64()? == own_id.parse::<u64>().ok()?;
        original["message_id"]
            .as_i64()
            .filter(|_| is_ours)
            .map(MessageId::new)
    }

    fn inbound(
        &self,
        here: Target,
        event: &Value,
        event_id: String,
        request: Request,
    ) -> Option<Inbound> {
        // A message in the name of a chat has a made-up user.
        let sender = event.get("sender_chat").filter(|chat| !chat.is_null());
        let user = UserId::new(sender.unwrap_or(&event["from"])["id"].as_i64()?);
        let mut inbound = Inbound::new(self.account.clone(), here, user, event_id, request);
        inbound.user_name = event["from"]["first_name"].as_str().map(Into::into);
        inbound.needs_answer = false;
        Some(inbound)
    }
}

/// Whether one person can be answered alone where `message` is, and others would see the answer otherwise.
fn can_whisper_at(message: &Value) -> bool {
    let is_in_a_group =
        message["chat"]["id"].as_i64() < Some(0) && message["chat"]["type"] != "channel";
    is_in_a_group && message["direct_messages_topic"].is_null() && message["sender_chat"].is_null()
}

fn asks_for_text(press: &Value) -> bool {
    press["data"] == Button::REPLY && press["message"]["chat"]["type"] == "channel"
}

fn conversation(message: &Value) -> Option<Target> {
    let chat = message["chat"]["id"].as_i64()?;
    Some(
        match message["direct_messages_topic"]["topic_id"].as_i64() {
            Some(topic) => Target::telegram_direct_topic(chat, topic),
            None => Target::telegram(chat, topic(message)),
        },
    )
}

/// A reply chain in an ordinary supergroup has a thread id too, but is not a topic.
fn topic(message: &Value) -> Option<i32> {
    i32::deserialize(&message["message_thread_id"])
        .ok()
        .filter(|_| message["is_topic_message"] == true)
}

/// Links number channels from zero, and the Bot API downwards from this.
const FIRST_CHANNEL: i64 = -1_000_000_000_000;

/// Whatever is written in a channel is the channel's and no person's, so a button has the bot ask for a reply in a DM.
///
/// These are the fields of the message that asks `user` for a reply to `post`. It starts with a link to that post, so
/// nothing need be kept meanwhile. No task's text can make such a link, since it is not to the web.
fn reply_prompt(user: i64, post: &Value, lead: &str) -> Option<Value> {
    let channel = FIRST_CHANNEL.checked_sub(post["chat"]["id"].as_i64()?)?;
    let link = format!(
        "tg://privatepost?channel={channel}&post={}",
        post["message_id"].as_i64()?
    );
    let asked = post["text"].as_str().or(post["caption"].as_str())?;
    let message = Message::plain(format!("✍️ {lead}\n\n{asked}"));
    let mut fields = render::new_message(
        &json!({ "chat_id": user }),
        &message,
        Markup::Plain,
        Field::Text,
    );
    let link =
        json!({ "type": "text_link", "offset": 0, "length": render::units("✍️"), "url": link });
    fields["entities"].as_array_mut()?.insert(0, link);
    fields["reply_markup"] = json!({ "force_reply": true });
    Some(fields)
}

/// The channel and the post that `prompt`, a message of the bot's own, stands for.
fn post_behind(prompt: &Value) -> Option<(Target, MessageId)> {
    let link = Url::parse(prompt["entities"][0]["url"].as_str()?).ok();
    let link =
        link.filter(|link| link.scheme() == "tg" && link.host_str() == Some("privatepost"))?;
    let number = |name| {
        link.query_pairs()
            .find(|(key, _)| key == name)?
            .1
            .parse::<i64>()
            .ok()
    };
    let channel = FIRST_CHANNEL.checked_sub(number("channel")?)?;
    Some((
        Target::telegram(channel, None),
        MessageId::new(number("post")?),
    ))
}
