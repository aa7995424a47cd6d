//! Discord, on serenity's routes, builders and models. It asks for no gateway intent. This file has the account, its
//! calls to the REST API, and what refusals mean.

mod answer;
mod receive;
mod render;

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_LENGTH;
use reqwest::multipart::Form;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use serenity::http::{Http, LightMethod, Request, Route};
use serenity::model::Permissions;
use serenity::model::id::{ApplicationId, ChannelId};
use taskbell_core::channel::{
    Capabilities, Channel, CommandHandler, Health, Pace, SendError, Sent,
};
use taskbell_core::message::{LocalFile, Message};
use taskbell_core::route::{Account, Platform, Target};
use taskbell_core::{AccountId, MessageId, Redactor};
use tokio::sync::watch;
use url::Url;

use self::render::Body;
use crate::kit::Kit;
use crate::network::{Endpoint, Fault};
use crate::shared::answering::while_receiving;
use crate::shared::call::{self, Answer, Markup, Refusal, Upload, or_plain};
use crate::shared::{lock, socket};
use crate::{Adapter, SetupError, Timing, shared};

const NAME: &str = "Discord";
/// The option of `/tasks` that takes whatever follows it.
const FIELD: &str = "args";

/// Discord promises only "a few minutes".
const NONCE_WINDOW: Duration = Duration::from_secs(120);

/// What the bot needs in a channel.
const NEEDED: Permissions = Permissions::VIEW_CHANNEL
    .union(Permissions::SEND_MESSAGES)
    .union(Permissions::SEND_MESSAGES_IN_THREADS)
    .union(Permissions::ATTACH_FILES);

pub(crate) fn kit(mut kit: Kit) -> Kit {
    kit.token.source = "from the Bot page of the Developer Portal";
    // A bot with no intent sees commands, but no messages.
    kit.pairing_prefix = "/tasks args:";
    kit.build = Some(|it| Ok(Arc::new(Discord::new(it.id, it.token, it.url)?)));
    kit
}

/// One Discord bot.
pub struct Discord {
    account: Account,
    token: SecretString,
    api: Endpoint,
    timing: Timing,
    dm_channels: Mutex<HashMap<NonZeroU64, ChannelId>>,
    /// The names of the commands that are ours, by id, once they are registered.
    commands: OnceLock<HashMap<String, &'static str>>,
    gateway: Mutex<receive::GatewayState>,
}

/// All that is read of a message or channel, so that a change elsewhere in it cannot turn a delivery into a repeat.
#[derive(Deserialize)]
struct Created<Id> {
    id: Id,
}

#[derive(Deserialize)]
struct Identity {
    username: String,
}

impl Discord {
    /// The bot with this token. `api_url` is `https://discord.com` unless given.
    pub fn new(
        id: AccountId,
        token: SecretString,
        api_url: Option<Url>,
    ) -> Result<Self, SetupError> {
        let bare = SecretString::from(
            token
                .expose_secret()
                .trim_start()
                .trim_start_matches("Bot "),
        );
        let api_url = shared::api_url(api_url, "https://discord.com")?;
        Ok(Self {
            account: Account::new(Platform::DISCORD, id),
            token: shared::clean_token("Discord bot token", &bare)?.into(),
            api: Endpoint::new(api_url),
            timing: Timing::default(),
            dm_channels: Mutex::default(),
            commands: OnceLock::new(),
            gateway: Mutex::default(),
        })
    }

    /// Sends with the token and proxy of a host's own client. The host keeps its gateway, and calls the
    /// `answer_*` methods.
    pub fn from_http(id: AccountId, http: &Http) -> Result<Self, SetupError> {
        let proxy = http
            .proxy
            .as_deref()
            .map(Url::parse)
            .transpose()
            .map_err(|_| SetupError::ApiUrl)?;
        Self::new(id, http.token().into(), proxy)
    }

    /// Replaces the default timeouts and pauses.
    #[must_use]
    pub fn with_timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    async fn channel_of(&self, target: &Target) -> Result<ChannelId, SendError> {
        let address = call::address(NAME, &self.account, target)?;
        let id: NonZeroU64 =
            (address.id().parse()).map_err(|_| call::wrong_platform(NAME, target))?;
        match address.is_user() {
            true => self.dm_channel(id).await,
            false => Ok(id.into()),
        }
    }

    async fn route_to(&self, at: &Target, id: &MessageId) -> Result<Route<'static>, SendError> {
        let id: NonZeroU64 = (id.as_str().parse())
            .map_err(|_| SendError::Permanent(format!("{id} is not a Discord message")))?;
        Ok(Route::ChannelMessage {
            channel_id: self.channel_of(at).await?,
            message_id: id.into(),
        })
    }

    async fn dm_channel(&self, user: NonZeroU64) -> Result<ChannelId, SendError> {
        if let Some(known) = lock(&self.dm_channels).get(&user) {
            return Ok(*known);
        }
        let recipient = json!({ "recipient_id": user.to_string() });
        let opened = self.call(LightMethod::Post, Route::UserMeDmChannels, Some(&recipient));
        let channel: Created<ChannelId> = opened.await.map_err(call::before_posting)?;
        Ok(*lock(&self.dm_channels).entry(user).or_insert(channel.id))
    }
}

fn sent(posted: Created<serenity::model::id::MessageId>, to: &Target, channel: ChannelId) -> Sent {
    let sent = Sent::new(MessageId::new(posted.id));
    if to.is_direct() {
        sent.with_alias(Target::channel(Platform::DISCORD, channel, None))
    } else {
        sent
    }
}

#[async_trait]
impl Channel for Discord {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        let channel_id = self.channel_of(to).await?;
        let route = Route::ChannelMessages { channel_id };
        // What rings has to be readable on a locked phone.
        let form = match message.is_quiet() {
            true => Body::new,
            false => Body::classic,
        };
        let body = |markup| form(message, markup).posting(message, nonce);
        let posted = self.show(LightMethod::Post, route, body).await?;
        Ok(sent(posted, to, channel_id))
    }

    async fn send_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        let channel_id = self.channel_of(to).await?;
        let route = Route::ChannelMessages { channel_id };
        let body = |markup| Body::classic(caption, markup).posting(caption, nonce);
        Ok(sent(self.upload(route, body, file).await?, to, channel_id))
    }

    /// A file is a part of an ordinary message.
    fn fits_caption(&self, _: &Message) -> bool {
        true
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        let route = self.route_to(at, id).await?;
        let edited = self
            .show::<Created<String>>(LightMethod::Patch, route, |markup| {
                Body::new(message, markup)
            })
            .await;
        edited.map(drop)
    }

    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        let per_chat = Pace::new(3, Duration::from_secs(1));
        (can.direct_pace, can.group_pace) = (per_chat, per_chat);
        // No second then holds more than Discord's 50 requests.
        can.account_pace = Pace::new(10, Duration::from_millis(25));
        (can.files, can.host_buttons) = (true, true);
        can.command_field = Some(FIELD);
        can
    }

    fn nonce_window(&self) -> Duration {
        NONCE_WINDOW
    }
}

#[async_trait]
impl Adapter for Discord {
    async fn check(&self) -> Result<String, SendError> {
        let me: Identity = self.call(LightMethod::Get, Route::UserMe, None).await?;
        Ok(me.username)
    }

    async fn delete(&self, at: &Target, id: &MessageId) -> Result<(), SendError> {
        let route = self.route_to(at, id).await?;
        let deleted = self.call::<IgnoredAny>(LightMethod::Delete, route, None);
        deleted.await.map(drop)
    }

    async fn probe_api(&self) -> Result<(), Fault> {
        self.api.probe().await
    }

    async fn probe_socket(&self) -> Result<(), Fault> {
        match self.locate_gateway().await {
            Ok(gateway) => socket::endpoint(&gateway.url)?.probe().await,
            Err(_) => Ok(()),
        }
    }

    async fn listen(
        &self,
        handler: Arc<dyn CommandHandler>,
        health: &watch::Sender<Health>,
    ) -> SendError {
        let words = &handler.words(&self.account);
        let receive = |interactions| self.receive(interactions, words, health);
        while_receiving(self, health, receive, |interaction| {
            self.dispatch(&*handler, interaction)
        })
        .await
    }

    fn hide_tokens(&self, redactor: &mut Redactor) {
        redactor.add(self.token.expose_secret());
    }

    async fn invite_link(&self) -> Option<String> {
        let application = self.call::<Created<ApplicationId>>(
            LightMethod::Get,
            Route::Oauth2ApplicationCurrent,
            None,
        );
        let (id, scope) = (application.await.ok()?.id, "bot+applications.commands");
        Some(format!(
            "https://discord.com/oauth2/authorize?client_id={id}&scope={scope}&permissions={}",
            NEEDED.bits()
        ))
    }

    fn timing(&self) -> Timing {
        self.timing
    }
}

const BAD_TOKEN: &str = "Discord refuses the bot token; reset it on the Bot page of the Developer Portal and configure the new one";

const ABOUT_COMPONENTS: &str = ", about a message of components";

const INVALID_FORM_BODY: u64 = 50035;
const OPENING_DMS_TOO_FAST: u64 = 40003;
const TOO_MANY_EDITS_OF_AN_OLD_MESSAGE: u64 = 30046;

impl Discord {
    async fn call<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<&Value>,
    ) -> Result<T, SendError> {
        Ok(self.exchange(method, route, body, None).await?)
    }

    /// Makes a call that shows a message.
    async fn show<'a, T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: impl Fn(Markup) -> Body<'a>,
    ) -> Result<T, SendError> {
        let call = |body| async move { self.exchange(method, route, Some(&body), None).await };
        let may_be_of_components = |why: &str| {
            let is_invalid = why.contains(&format!("({INVALID_FORM_BODY})"));
            why.ends_with(ABOUT_COMPONENTS) || is_invalid && body(Markup::Native).is_of_components()
        };
        match or_plain(|markup| json!(body(markup)), call).await {
            // An id does not say whether its message is one of components.
            Err(SendError::Permanent(why))
                if method == LightMethod::Patch && may_be_of_components(&why) =>
            {
                Ok(call(json!(body(Markup::Plain).without_content())).await?)
            }
            outcome => outcome,
        }
    }

    /// Posts `body` with one file.
    async fn upload<'a, T: DeserializeOwned>(
        &self,
        route: Route<'_>,
        body: impl Fn(Markup) -> Body<'a>,
        file: &LocalFile,
    ) -> Result<T, SendError> {
        let call = |mut body: Value| async move {
            body["attachments"] = json!([{ "id": "0", "filename": file.name }]);
            let form = Form::new()
                .text("payload_json", body.to_string())
                .part("files[0]", Upload::part(file).await?);
            self.exchange(LightMethod::Post, route, None, Some(form))
                .await
        };
        or_plain(|markup| json!(body(markup)), call).await
    }

    /// serenity's `Http` is not used: with its rate limiter on, it ignores a proxy and calls the real Discord.
    async fn exchange<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<&Value>,
        form: Option<Form>,
    ) -> Result<T, Refusal> {
        let limit = form
            .as_ref()
            .map_or(self.timing.call, |_| call::UPLOAD_TIME);
        let token = self.token.expose_secret();
        let interaction_token = match route {
            Route::InteractionResponse { token, .. }
            | Route::WebhookOriginalInteractionResponse { token, .. }
            | Route::WebhookFollowupMessages { token, .. } => token,
            _ => "",
        };
        let request =
            Request::new(route, method).body(body.map(|body| body.to_string().into_bytes()));
        let answer = call::exchange(NAME, &self.api, limit, |client| {
            let built = request.build(
                client,
                &format!("Bot {token}"),
                Some(self.api.url().as_str()),
            );
            let built = match form {
                Some(form) => built.ok().and_then(|built| with_form(built, form)),
                None => built.ok(),
            };
            built.ok_or_else(|| {
                SendError::Permanent("cannot form a request to Discord; check api_url".into())
            })
        })
        .await?;
        if !(200..300).contains(&answer.status) {
            return Err(match refusal(&answer, &[token, interaction_token]) {
                SendError::Permanent(why) if answer.body["code"] == INVALID_FORM_BODY => {
                    let is_about_form = answer.body.to_string().contains("COMPONENTS_V2");
                    Refusal::Markup(why + if is_about_form { ABOUT_COMPONENTS } else { "" })
                }
                other => other.into(),
            });
        }
        T::deserialize(&answer.body).map_err(|_| call::unexpected(NAME, answer.status).into())
    }
}

/// serenity's own forms hold a whole file in memory.
fn with_form(request: RequestBuilder, form: Form) -> Option<RequestBuilder> {
    let (client, request) = request.build_split();
    let mut request = request.ok()?;
    request.headers_mut().remove(CONTENT_LENGTH);
    Some(RequestBuilder::from_parts(client, request).multipart(form))
}

fn refusal(answer: &Answer, secrets: &[&str]) -> SendError {
    let own_wait = answer.body["retry_after"].as_f64();
    let wait = call::pause(own_wait.or(answer.retry_after()));
    match (
        answer.status,
        answer.body["code"].as_u64(),
        answer.body["message"].as_str(),
    ) {
        // A limit without Discord's own body comes from its edge, and covers this whole address.
        (429, ..) if answer.body["global"] == true || own_wait.is_none() => {
            SendError::WaitEverywhere(wait)
        }
        (429, ..) | (_, Some(OPENING_DMS_TOO_FAST | TOO_MANY_EDITS_OF_AN_OLD_MESSAGE), _) => {
            SendError::Wait(wait)
        }
        (401, Some(0), _) => SendError::BadCredentials(BAD_TOKEN.into()),
        (400.., Some(code @ 1..), Some(said)) => {
            let remedy = remedy(code)
                .map(|remedy| format!("; {remedy}"))
                .unwrap_or_default();
            SendError::Permanent(format!(
                "Discord says \"{}\" ({code}){remedy}",
                call::quote(said, secrets)
            ))
        }
        (status, ..) => call::unexpected(NAME, status),
    }
}

fn remedy(code: u64) -> Option<&'static str> {
    Some(match code {
        10003 => "check the channel id, and that the channel or thread still exists",
        10013 | 50033 => "check the user id",
        50001 => "invite the bot to the server and give it View Channel there",
        50013 => {
            "give the bot Send Messages, Send Messages in Threads and Attach Files in that channel"
        }
        50007 | 50278 => "the user must share a server with the bot and allow DMs from its members",
        50008 => "a forum takes no messages, so send to one of its posts",
        50083 | 160005 => "unarchive or unlock the thread",
        200000 => "exempt the bot from the server's AutoMod rule",
        _ => return None,
    })
}
