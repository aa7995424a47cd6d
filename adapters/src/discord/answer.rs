//! From Discord's interactions to requests, and from replies back to the channel.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serenity::builder::{CreateInteractionResponse, CreateInteractionResponseMessage};
use serenity::http::{LightMethod, Route};
use serenity::model::application::{
    CommandInteraction, ComponentInteraction, ComponentType, InputTextStyle, InteractionContext,
    ModalInteraction,
};
use serenity::model::channel::MessageFlags;
use serenity::model::id::{self, ApplicationId, ChannelId, GuildId, InteractionId};
use taskbell_core::channel::{CommandHandler, Inbound, Reply, Request, SendError};
use taskbell_core::message::{Button, Message};
use taskbell_core::route::{Origin, Platform, Target};
use taskbell_core::{MessageId, Timestamp, UserId, phrase};

use super::Discord;
use super::render::Body;
use crate::shared::answering::{log_unanswered, retrying};
use crate::shared::call::Markup;
use crate::shared::text::BUTTON_PREFIX;

/// What a command and a button press have in common.
pub(super) struct Asked<'a> {
    id: InteractionId,
    application_id: ApplicationId,
    token: &'a str,
    user: id::UserId,
    user_name: Option<&'a str>,
    channel: ChannelId,
    guild: Option<GuildId>,
    context: Option<InteractionContext>,
}

/// serenity's interaction types share these fields but no trait.
macro_rules! asked {
    ($interaction:expr) => {
        asked!($interaction, $interaction.context)
    };
    ($interaction:expr, $context:expr) => {
        Asked {
            id: $interaction.id,
            application_id: $interaction.application_id,
            token: &$interaction.token,
            user: $interaction.user.id,
            user_name: Some($interaction.user.display_name()),
            channel: $interaction.channel_id,
            guild: $interaction.guild_id,
            context: $context,
        }
    };
}

impl<'a> Asked<'a> {
    /// Reads only what an answer needs, so that nothing else in an interaction can cost one.
    pub fn read(interaction: &'a Value) -> Option<Self> {
        fn at<'a, T: Deserialize<'a>>(interaction: &'a Value, pointer: &str) -> Option<T> {
            T::deserialize(interaction.pointer(pointer)?).ok()
        }
        Some(Self {
            id: at(interaction, "/id")?,
            application_id: at(interaction, "/application_id")?,
            token: at(interaction, "/token")?,
            user: at(interaction, "/member/user/id").or_else(|| at(interaction, "/user/id"))?,
            user_name: [
                "/member/user/global_name",
                "/member/user/username",
                "/user/global_name",
                "/user/username",
            ]
            .into_iter()
            .find_map(|pointer| at(interaction, pointer)),
            channel: at(interaction, "/channel_id").or_else(|| at(interaction, "/channel/id"))?,
            guild: at(interaction, "/guild_id"),
            context: at(interaction, "/context"),
        })
    }

    /// The conversation, and any other name for it.
    fn conversation(&self) -> (Target, Option<Target>) {
        let channel = Target::channel(Platform::DISCORD, self.channel, None);
        let is_dm_with_bot =
            self.guild.is_none() && self.context != Some(InteractionContext::PrivateChannel);
        if is_dm_with_bot {
            (
                Target::user(Platform::DISCORD, self.user, None),
                Some(channel),
            )
        } else {
            (channel, None)
        }
    }

    fn original(&self) -> Route<'_> {
        Route::WebhookOriginalInteractionResponse {
            application_id: self.application_id,
            token: self.token,
        }
    }

    fn follow_up(&self) -> Route<'_> {
        Route::WebhookFollowupMessages {
            application_id: self.application_id,
            token: self.token,
        }
    }
}

impl Discord {
    /// Where a task that `command` asked for reports.
    pub fn origin_of(&self, command: &CommandInteraction) -> Origin {
        Origin::new(
            &asked!(command).conversation().0,
            Some(self.account.id.clone()),
        )
    }

    /// Acknowledges `command` and answers it as `/tasks` followed by `args`, whatever it was called.
    pub async fn answer_command(
        &self,
        handler: &dyn CommandHandler,
        command: &CommandInteraction,
        args: &str,
    ) {
        self.answer_tasks(handler, asked!(command), args).await;
    }

    pub(super) async fn answer_tasks(
        &self,
        handler: &dyn CommandHandler,
        asked: Asked<'_>,
        args: &str,
    ) {
        let answer = async {
            self.acknowledge(
                &asked,
                CreateInteractionResponse::Defer(CreateInteractionResponseMessage::new()),
            )
            .await?;
            let private = match handler
                .handle(self.inbound(&asked, Request::Tasks(args.trim().into())))
                .await
            {
                Reply::Post(message) | Reply::Replace(message) if message.is_private() => message,
                Reply::Post(message) | Reply::Replace(message) => {
                    return self
                        .reply(LightMethod::Patch, asked.original(), |markup| {
                            Body::new(&message, markup)
                        })
                        .await;
                }
                Reply::Private(line) => Message::plain(line),
                _ => Message::plain(
                    (handler.words(&self.account)).say(phrase!("command-not-available")),
                ),
            };
            // "Thinking" is public, and the first follow-up would take its place. Discord does not promise one after
            // it is deleted, so it is filled in first, and goes last.
            let filler = Message::plain("…");
            let filler = |markup| Body::new(&filler, markup);
            self.reply(LightMethod::Patch, asked.original(), filler)
                .await?;
            let shown = self.show_privately(&asked, &private).await;
            shown.and(
                self.call_retrying(LightMethod::Delete, asked.original(), None)
                    .await,
            )
        };
        log_unanswered(&self.account, answer.await);
    }

    /// Acknowledges and answers a press of one of taskbell's buttons. Any other is left alone.
    pub async fn answer_button(&self, handler: &dyn CommandHandler, press: &ComponentInteraction) {
        self.answer_press(
            handler,
            asked!(press),
            &press.data.custom_id,
            &json!(press.message),
            Layout::ActionRow,
        )
        .await;
    }

    /// Acknowledges and answers the submission of a modal that one of taskbell's buttons opened. Any other is left alone.
    pub async fn answer_modal(&self, handler: &dyn CommandHandler, modal: &ModalInteraction) {
        // serenity does not keep the context of a submission.
        let asked = asked!(modal, None);
        self.answer_form(handler, asked, &json!(modal.data)).await;
    }

    pub(super) async fn answer_press(
        &self,
        handler: &dyn CommandHandler,
        asked: Asked<'_>,
        button: &str,
        message: &Value,
        layout: Layout,
    ) {
        let Some(action) = button.strip_prefix(BUTTON_PREFIX) else {
            return;
        };
        let answered = match reply_modal(message, layout).filter(|_| action == Button::REPLY) {
            Some(modal) => self.acknowledge(&asked, modal).await,
            None => {
                self.pass_on(handler, &asked, Request::Button(action.into()), message)
                    .await
            }
        };
        log_unanswered(&self.account, answered);
    }

    pub(super) async fn answer_form(
        &self,
        handler: &dyn CommandHandler,
        asked: Asked<'_>,
        data: &Value,
    ) {
        if let Some(reply) = reply_in(data) {
            let answered = self.pass_on(handler, &asked, reply, &Value::Null).await;
            log_unanswered(&self.account, answered);
        }
    }

    /// Acknowledges a request that was made at the message `at`, and shows the reply there.
    async fn pass_on(
        &self,
        handler: &dyn CommandHandler,
        asked: &Asked<'_>,
        request: Request,
        at: &Value,
    ) -> Result<(), SendError> {
        let is_answer = matches!(&request, Request::Button(action) if Button::is_answer(action));
        let acknowledging = self.acknowledge(asked, CreateInteractionResponse::Acknowledge);
        let mut inbound = self.inbound(asked, request);
        let pressed = at["id"]
            .as_str()
            .filter(|_| !has_flag(at, MessageFlags::EPHEMERAL));
        inbound.pressed = pressed.map(MessageId::new);
        let reply = if is_answer {
            let (acknowledged, reply) = tokio::join!(acknowledging, handler.handle(inbound));
            acknowledged.map(|()| reply)?
        } else {
            acknowledging.await?;
            handler.handle(inbound).await
        };
        match reply {
            Reply::Replace(new) if !new.is_private() || has_flag(at, MessageFlags::EPHEMERAL) => {
                let form = match items(&at["attachments"]).next() {
                    Some(_) => Body::classic,
                    None => Body::new,
                };
                self.reply(LightMethod::Patch, asked.original(), |markup| {
                    form(&new, markup)
                })
                .await
            }
            Reply::Post(new) | Reply::Replace(new) if new.is_private() => {
                self.show_privately(asked, &new).await
            }
            Reply::Post(new) => {
                self.reply(LightMethod::Post, asked.follow_up(), |markup| {
                    Body::new(&new, markup)
                })
                .await
            }
            Reply::Private(line) => self.show_privately(asked, &Message::plain(line)).await,
            _ => Ok(()),
        }
    }

    fn inbound(&self, asked: &Asked<'_>, request: Request) -> Inbound {
        let (here, alias) = asked.conversation();
        let mut inbound = Inbound::new(
            self.account.clone(),
            here,
            UserId::new(asked.user),
            asked.id.to_string(),
            request,
        );
        inbound.alias = alias;
        inbound.user_name = asked.user_name.map(Into::into);
        inbound.sent_at = Some(Timestamp::from_millis(
            asked.id.created_at().unix_timestamp() * 1000,
        ));
        inbound
    }

    /// Fails if the interaction expired or was answered already. The asker has then been told that it failed, or
    /// has an answer, so the command must not run.
    async fn acknowledge(
        &self,
        asked: &Asked<'_>,
        response: impl Serialize,
    ) -> Result<(), SendError> {
        let route = Route::InteractionResponse {
            interaction_id: asked.id,
            token: asked.token,
        };
        match self
            .call_retrying(LightMethod::Post, route, Some(json!(response)))
            .await
        {
            Err(SendError::Uncertain(_)) => Ok(()),
            acknowledged => acknowledged,
        }
    }

    async fn show_privately(&self, asked: &Asked<'_>, message: &Message) -> Result<(), SendError> {
        self.reply(LightMethod::Post, asked.follow_up(), |markup| {
            Body::new(message, markup).private()
        })
        .await
    }

    async fn reply(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: impl Fn(Markup) -> Body<'static>,
    ) -> Result<(), SendError> {
        retrying(self.timing, || {
            self.show::<IgnoredAny>(method, route, &body)
        })
        .await
        .map(drop)
    }

    async fn call_retrying(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<Value>,
    ) -> Result<(), SendError> {
        retrying(self.timing, || {
            self.call::<IgnoredAny>(method, route, body.as_ref())
        })
        .await
        .map(drop)
    }
}

/// The kind of response that opens a modal, and the kind of component that labels an input.
const MODAL: u8 = 9;
const LABEL: u8 = 18;

/// What holds a modal's input.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Label,
    /// Deprecated by Discord. It is for a host on serenity, which drops what was typed under a label.
    ActionRow,
}

fn has_flag(message: &Value, flag: MessageFlags) -> bool {
    message["flags"].as_u64().unwrap_or(0) & flag.bits() != 0
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn components(holder: &Value) -> impl Iterator<Item = &Value> {
    items(&holder["components"]).flat_map(|it| items(&it["components"]).chain(it.get("component")))
}

/// The response that opens the modal of the reply button under `message`, since reading a reply would need a privileged
/// intent. Its id names the message, so nothing need be kept meanwhile.
fn reply_modal(message: &Value, layout: Layout) -> Option<Value> {
    let button = format!("{BUTTON_PREFIX}{}", Button::REPLY);
    let label = components(message).find(|it| it["custom_id"] == *button)?["label"].as_str()?;
    let mut input = json!({ "type": ComponentType::InputText, "style": InputTextStyle::Paragraph, "custom_id": "text" });
    let holder = match layout {
        Layout::Label => json!({ "type": LABEL, "label": label, "component": input }),
        Layout::ActionRow => {
            input["label"] = label.into();
            json!({ "type": ComponentType::ActionRow, "components": [input] })
        }
    };
    let id = format!("{button} {}", message["id"].as_str()?);
    Some(
        json!({ "type": MODAL, "data": { "custom_id": id, "title": label, "components": [holder] } }),
    )
}

/// What was typed into one of our modals, from the submission's data.
fn reply_in(data: &Value) -> Option<Request> {
    let ours = data["custom_id"].as_str()?.strip_prefix(BUTTON_PREFIX)?;
    Some(Request::Reply {
        to: MessageId::new(ours.strip_prefix(Button::REPLY)?.trim()),
        text: components(data).next()?["value"].as_str()?.into(),
    })
}
