//! From Slack's events to requests, and from replies back to the conversation.
//!
//! These methods do not acknowledge: Slack takes that from whoever holds the socket. Events are read as JSON, a field
//! at a time, so that one which is not needed cannot cost a command.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slack_morphism::prelude::{
    SlackCommandEvent, SlackInteractionBlockActionsEvent, SlackInteractionViewSubmissionEvent,
    SlackPushEventCallback,
};
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request, SendError};
use taskbell_core::message::{Button, Message};
use taskbell_core::route::{Origin, Platform, Target};
use taskbell_core::{MessageId, Timestamp, UserId, phrase};

use super::render::{self, Links};
use super::{Slack, message_id};
use crate::shared::answering::{log_unanswered, retrying};
use crate::shared::lock;
use crate::shared::text::BUTTON_PREFIX;

/// Who asked, and where.
struct Asked<'a> {
    user: &'a str,
    user_name: Option<&'a str>,
    channel: &'a str,
    thread: Option<&'a str>,
    event_id: &'a str,
    at: Option<&'a str>,
    /// The message that asked.
    ts: Option<&'a str>,
    /// The message whose button was pressed, if all can see it.
    pressed: Option<&'a str>,
    response_url: Option<&'a str>,
}

fn is_dm(channel: &str) -> bool {
    Target::channel(Platform::SLACK, channel, None).is_direct()
}

impl Asked<'_> {
    fn is_direct(&self) -> bool {
        is_dm(self.channel)
    }
}

impl Slack {
    /// Where a task that `command` asked for reports.
    pub fn origin_of(&self, command: &SlackCommandEvent) -> Origin {
        // The DM may be with another person, where the bot cannot post, so it is named by its user.
        let target = match &command.channel_id.0 {
            channel if is_dm(channel) => Target::user(Platform::SLACK, &command.user_id.0, None),
            channel => Target::channel(Platform::SLACK, channel, None),
        };
        Origin::new(&target, Some(self.account.id.clone()))
    }

    /// Answers a slash command as `/tasks`, whatever it was called.
    ///
    /// slack-morphism acknowledges only when a callback returns, so a host spawns this and returns at once. The
    /// same goes for the other `answer_*` methods.
    pub async fn answer_command(&self, handler: &dyn CommandHandler, command: &SlackCommandEvent) {
        self.answer_slash(handler, &json!(command)).await;
    }

    /// Answers a mention or a DM. `@bot tasks` is a command, which is how one is given in a thread. Other events
    /// are left alone.
    pub async fn answer_event(&self, handler: &dyn CommandHandler, event: &SlackPushEventCallback) {
        self.answer_message(handler, &json!(event)).await;
    }

    /// Answers a press of one of taskbell's buttons. Any other is left alone.
    pub async fn answer_button(
        &self,
        handler: &dyn CommandHandler,
        press: &SlackInteractionBlockActionsEvent,
    ) {
        self.answer_press(handler, &json!(press)).await;
    }

    /// Answers the submission of a modal that one of taskbell's buttons opened. Any other is left alone.
    pub async fn answer_modal(
        &self,
        handler: &dyn CommandHandler,
        submission: &SlackInteractionViewSubmissionEvent,
    ) {
        self.answer_form(handler, &json!(submission)).await;
    }

    /// `None` here and below means that the event is not for us, or lacks something that an answer needs.
    pub(super) async fn answer_slash(
        &self,
        handler: &dyn CommandHandler,
        command: &Value,
    ) -> Option<()> {
        let asked = Asked {
            user: command["user_id"].as_str()?,
            user_name: command["user_name"].as_str(),
            channel: command["channel_id"].as_str()?,
            thread: None,
            event_id: command["trigger_id"].as_str()?,
            at: None,
            ts: None,
            pressed: None,
            response_url: command["response_url"].as_str(),
        };
        let args = render::as_typed(command["text"].as_str().unwrap_or_default().trim());
        let reply = match self.ask(handler, &asked, Request::Tasks(args)).await {
            Reply::Silence => Reply::Private(
                handler
                    .words(&self.account)
                    .say(phrase!("command-not-available")),
            ),
            reply => reply,
        };
        log_unanswered(&self.account, self.show(handler, &asked, reply).await);
        Some(())
    }

    pub(super) async fn answer_message(
        &self,
        handler: &dyn CommandHandler,
        callback: &Value,
    ) -> Option<()> {
        let event = &callback["event"];
        let asked = Asked {
            user: event["user"].as_str()?,
            user_name: event["user_profile"]["name"].as_str(),
            channel: event["channel"].as_str()?,
            thread: event["thread_ts"].as_str(),
            event_id: callback["event_id"].as_str()?,
            at: event["ts"].as_str(),
            ts: event["ts"].as_str(),
            pressed: None,
            response_url: None,
        };
        let is_typed = event["subtype"].is_null() && event["bot_id"].is_null();
        match event["type"].as_str()? {
            "app_mention" if event["edited"].is_null() => {}
            "message" if is_typed && asked.is_direct() => {
                lock(&self.dm_channels).insert(asked.user.into(), asked.channel.into());
            }
            _ => return None,
        }
        let request = self.request_in(event["text"].as_str().unwrap_or_default());
        let reply = self.ask(handler, &asked, request).await;
        log_unanswered(&self.account, self.show(handler, &asked, reply).await);
        Some(())
    }

    pub(super) async fn answer_press(
        &self,
        handler: &dyn CommandHandler,
        press: &Value,
    ) -> Option<()> {
        let (pressed, button) = (&press["container"], &press["actions"][0]);
        let action = button["action_id"].as_str()?.strip_prefix(BUTTON_PREFIX)?;
        let ts = pressed["message_ts"].as_str()?;
        let asked = Asked {
            user: press["user"]["id"].as_str()?,
            user_name: press["user"]["username"].as_str(),
            channel: pressed["channel_id"].as_str()?,
            // A message that has replies names itself as its thread, yet stands in the channel.
            thread: (press["message"]["thread_ts"].as_str())
                .or(pressed["thread_ts"].as_str())
                .filter(|thread| *thread != ts),
            event_id: press["trigger_id"].as_str()?,
            at: button["action_ts"].as_str(),
            ts: None,
            pressed: Some(ts).filter(|_| pressed["is_ephemeral"] != true),
            response_url: press["response_url"].as_str(),
        };
        if action == Button::REPLY {
            let place = Place {
                channel: asked.channel.into(),
                thread: asked.thread.map(Into::into),
                ts: ts.into(),
            };
            let opening = reply_modal(asked.event_id, button["text"]["text"].as_str()?, &place);
            log_unanswered(
                &self.account,
                self.call::<IgnoredAny>("views.open", &opening).await,
            );
            return Some(());
        }
        let shown = match self
            .ask(handler, &asked, Request::Button(action.into()))
            .await
        {
            Reply::Replace(new) if pressed["is_ephemeral"] == true => {
                self.show_privately(&asked, &new, true).await
            }
            Reply::Replace(new) if !new.is_private() => {
                retrying(self.timing, || self.update(asked.channel, ts, &new)).await
            }
            reply => self.show(handler, &asked, reply).await,
        };
        log_unanswered(&self.account, shown);
        Some(())
    }

    pub(super) async fn answer_form(
        &self,
        handler: &dyn CommandHandler,
        submission: &Value,
    ) -> Option<()> {
        let (place, text) = submitted(&submission["view"])?;
        let asked = Asked {
            ts: None,
            user: submission["user"]["id"].as_str()?,
            user_name: submission["user"]["username"].as_str(),
            channel: &place.channel,
            thread: place.thread.as_deref(),
            event_id: submission["view"]["id"].as_str()?,
            at: None,
            pressed: None,
            response_url: None,
        };
        let (to, text) = (message_id(&place.channel, &place.ts), text.into());
        let reply = self.ask(handler, &asked, Request::Reply { to, text }).await;
        log_unanswered(&self.account, self.show(handler, &asked, reply).await);
        Some(())
    }

    fn request_in(&self, text: &str) -> Request {
        let after_mention = text
            .trim_start()
            .strip_prefix("<@")
            .and_then(|rest| rest.split_once('>'));
        let words = after_mention.map_or("", |(_, words)| words.trim());
        let (word, args) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
        match word.trim_start_matches('/').to_lowercase().as_str() {
            name if name == "tasks" || name == self.command => {
                Request::Tasks(render::as_typed(args.trim()))
            }
            "status" if args.is_empty() => Request::Tasks("status".into()),
            _ => Request::Text(render::as_typed(after_mention.map_or(text, |_| words))),
        }
    }

    async fn ask(
        &self,
        handler: &dyn CommandHandler,
        asked: &Asked<'_>,
        request: Request,
    ) -> Reply {
        let channel = |thread| Target::channel(Platform::SLACK, asked.channel, thread);
        let user = |thread| Target::user(Platform::SLACK, asked.user, thread);
        let (here, alias) = if !asked.is_direct() {
            (channel(asked.thread), None)
        } else if self.is_dm_with_bot(asked).await {
            (user(asked.thread), Some(channel(None)))
        } else {
            (user(None), None)
        };
        let mut inbound = Inbound::new(
            self.account.clone(),
            here,
            UserId::new(asked.user),
            asked.event_id.into(),
            request,
        );
        inbound.alias = alias;
        inbound.user_name = asked.user_name.map(Into::into);
        // In a DM, a thread would only hide the result.
        inbound.message_id = asked.ts.filter(|_| !asked.is_direct()).map(MessageId::new);
        inbound.pressed = asked.pressed.map(|ts| message_id(asked.channel, ts));
        let seconds = asked
            .at
            .and_then(|ts| ts.split('.').next()?.parse::<i64>().ok());
        inbound.sent_at =
            seconds.map(|seconds| Timestamp::from_millis(seconds.saturating_mul(1000)));
        handler.handle(inbound).await
    }

    /// A slash command can come from a DM between two people, which looks the same but is not the user's DM with us.
    async fn is_dm_with_bot(&self, asked: &Asked<'_>) -> bool {
        let warn =
            |why: &_| tracing::warn!(account = %self.account, "could not look up a DM: {why}");
        let ours = self.dm_channel(asked.user).await.inspect_err(warn);
        ours.is_ok_and(|ours| ours == asked.channel)
    }

    async fn show(
        &self,
        handler: &dyn CommandHandler,
        asked: &Asked<'_>,
        reply: Reply,
    ) -> Result<(), SendError> {
        let message = match reply {
            Reply::Post(message) | Reply::Replace(message) if message.is_private() => {
                return self.show_privately(asked, &message, false).await;
            }
            Reply::Post(message) | Reply::Replace(message) => message,
            Reply::Private(line) if asked.is_direct() && asked.response_url.is_none() => {
                Message::plain(line)
            }
            Reply::Private(line) => {
                return self
                    .show_privately(asked, &Message::plain(line), false)
                    .await;
            }
            _ => return Ok(()),
        };
        match retrying(self.timing, || {
            self.post(asked.channel, asked.thread, &message)
        })
        .await
        {
            // A command can come from a conversation that the bot is not in. The asker still gets the answer, and
            // learns now that results would not arrive there.
            Err(SendError::Permanent(why)) if asked.response_url.is_some() => {
                self.show_privately(asked, &message, false).await?;
                if asked.is_direct() {
                    return Ok(());
                }
                self.show_privately(
                    asked,
                    &Message::plain(
                        handler
                            .words(&self.account)
                            .say(phrase!("cannot-post-here", why = why)),
                    ),
                    false,
                )
                .await
            }
            posted => posted.map(drop),
        }
    }

    /// Shows `message` to the asker alone, as a new message or in place of the one whose button was pressed.
    async fn show_privately(
        &self,
        asked: &Asked<'_>,
        message: &Message,
        replace: bool,
    ) -> Result<(), SendError> {
        let thread = ("thread_ts", asked.thread);
        let Some(url) = asked.response_url else {
            let request = |markup| {
                render::body(
                    message,
                    markup,
                    Links::Plain,
                    [
                        ("channel", Some(asked.channel)),
                        ("user", Some(asked.user)),
                        thread,
                    ],
                )
            };
            return retrying(self.timing, || {
                self.display::<IgnoredAny>("chat.postEphemeral", request)
            })
            .await
            .map(drop);
        };
        let response = |markup| {
            let fields = [("response_type", Some("ephemeral")), thread];
            let mut response = match replace {
                true => render::replacement(message, markup, fields),
                false => render::body(message, markup, Links::Plain, fields),
            };
            response["replace_original"] = replace.into();
            response
        };
        retrying(self.timing, || self.respond(url, response)).await
    }
}

const MAX_TITLE: usize = 24;
/// Names the modal's one block, and the input in it.
const FIELD: &str = "text";

/// The message whose button was pressed. It travels with the modal, so nothing need be kept meanwhile.
#[derive(Serialize, Deserialize)]
struct Place {
    channel: String,
    thread: Option<String>,
    ts: String,
}

fn callback_id() -> String {
    format!("{BUTTON_PREFIX}form")
}

/// The request to `views.open`. A button opens a modal, since reading a reply would need a channel's history.
fn reply_modal(trigger_id: &str, label: &str, place: &Place) -> Value {
    let plain = |text: &str| json!({ "type": "plain_text", "text": text });
    let input = json!({ "type": "plain_text_input", "action_id": FIELD, "multiline": true });
    json!({
        "trigger_id": trigger_id,
        "view": {
            "type": "modal",
            "callback_id": callback_id(),
            "private_metadata": json!(place).to_string(),
            "title": plain(&label.chars().take(MAX_TITLE).collect::<String>()),
            "submit": plain("OK"),
            "blocks": [{ "type": "input", "block_id": FIELD, "label": plain(label), "element": input }],
        },
    })
}

/// Where one of our modals was opened, and what was typed into it.
fn submitted(view: &Value) -> Option<(Place, &str)> {
    let place = view["private_metadata"]
        .as_str()
        .filter(|_| view["callback_id"] == *callback_id())?;
    let text = view["state"]["values"][FIELD][FIELD]["value"].as_str()?;
    Some((serde_json::from_str(place).ok()?, text))
}
