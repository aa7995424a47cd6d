//! Discord, on serenity's routes, builders and models. It asks for no gateway intent.

mod answer;
mod api;
mod commands;
mod form;
mod gateway;
mod render;
mod session;

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use serenity::http::{Http, LightMethod, Route};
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
use crate::net::answering::while_receiving;
use crate::net::{self, failure, lock, socket};
use crate::network::{Endpoint, Fault};
use crate::{Adapter, SetupError, Timing};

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
    gateway: Mutex<session::State>,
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
        let api_url = net::api_url(api_url, "https://discord.com")?;
        Ok(Self {
            account: Account::new(Platform::DISCORD, id),
            token: net::clean_token("Discord bot token", &bare)?.into(),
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
        let address = failure::address(NAME, &self.account, target)?;
        let id: NonZeroU64 =
            (address.id().parse()).map_err(|_| failure::wrong_platform(NAME, target))?;
        match address.is_user() {
            true => self.dm_channel(id).await,
            false => Ok(id.into()),
        }
    }

    async fn dm_channel(&self, user: NonZeroU64) -> Result<ChannelId, SendError> {
        if let Some(known) = lock(&self.dm_channels).get(&user) {
            return Ok(*known);
        }
        let recipient = json!({ "recipient_id": user.to_string() });
        let opened = self.call(LightMethod::Post, Route::UserMeDmChannels, Some(&recipient));
        let channel: Created<ChannelId> = opened.await.map_err(failure::before_posting)?;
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
        let body = |markup| Body::posting(message, markup, nonce);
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
        let body = |markup| Body::posting(caption, markup, nonce);
        Ok(sent(self.upload(route, body, file).await?, to, channel_id))
    }

    /// A file is a part of an ordinary message.
    fn fits_caption(&self, _: &Message) -> bool {
        true
    }

    async fn edit(&self, at: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        let id: NonZeroU64 = id
            .as_str()
            .parse()
            .map_err(|_| SendError::Permanent(format!("{id} is not a Discord message")))?;
        let route = Route::ChannelMessage {
            channel_id: self.channel_of(at).await?,
            message_id: id.into(),
        };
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
        can.files = true;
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
        let receive = |interactions| {
            self.receive(interactions, words, health)
                .map(|Err(why)| why)
        };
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
