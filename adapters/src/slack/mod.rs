//! Slack, in Socket Mode, so that no public URL is needed. A host can hand it slack-morphism's events.
//! This file has the account, and the messages and files that it sends.

mod answer;
mod api;
mod home;
mod receive;
mod render;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::CONTENT_LENGTH;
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
use tokio::sync::watch;
use url::Url;

use self::api::lacking;
use self::render::Links;
use crate::kit::{Input, Kit};
use crate::network::{Endpoint, Fault};
use crate::shared::answering::while_receiving;
use crate::shared::call::{self, Upload};
use crate::shared::{lock, socket};
use crate::{Adapter, SetupError, Timing, shared};

const NAME: &str = "Slack";
const MAX_COMMAND_LEN: usize = 32;

pub(crate) fn kit(mut kit: Kit) -> Kit {
    kit.token.source = "xoxb-, from OAuth & Permissions";
    kit.app_token = Some(Input {
        name: "app token",
        variable: "SLACK_APP_TOKEN".into(),
        source: "xapp-, from Basic Information",
    });
    kit.build = Some(|it| {
        Ok(Arc::new(Slack::new(
            it.id,
            it.token,
            it.app_token,
            &it.command,
            it.url,
        )?))
    });
    kit
}

/// One Slack app in one workspace.
pub struct Slack {
    account: Account,
    api: Endpoint,
    bot_token: SecretString,
    app_token: Option<SecretString>,
    /// Without its slash.
    command: String,
    timing: Timing,
    /// The bot's DM channel with each user.
    dm_channels: Mutex<HashMap<String, String>>,
    visits: tokio::sync::Mutex<home::Visits>,
}

/// All that is read of a sent message, so that a change elsewhere in it cannot turn a delivery into a repeat.
#[derive(Deserialize)]
struct Posted {
    channel: Option<String>,
    ts: String,
}

#[derive(Deserialize)]
struct Identity {
    #[serde(default)]
    user: Value,
}

impl Slack {
    /// The app with these tokens, whose slash command is `command`, like `/tasks`. `api_url` is
    /// `https://slack.com/api` unless given.
    ///
    /// Only [`Adapter::listen`] needs `app_token`. A host with a listener of its own leaves it out, and calls the
    /// `answer_*` methods.
    pub fn new(
        id: AccountId,
        bot_token: SecretString,
        app_token: Option<SecretString>,
        command: &str,
        api_url: Option<Url>,
    ) -> Result<Self, SetupError> {
        let token = |what, token| shared::clean_token(what, token).map(SecretString::from);
        let command = command.strip_prefix('/').unwrap_or(command).to_lowercase();
        let is_one_word =
            !command.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control());
        if !is_one_word || !(1..MAX_COMMAND_LEN).contains(&command.chars().count()) {
            return Err(SetupError::Command);
        }
        Ok(Self {
            account: Account::new(Platform::SLACK, id),
            api: Endpoint::new(shared::api_url(api_url, "https://slack.com/api")?),
            bot_token: token("Slack bot token", &bot_token)?,
            app_token: app_token
                .as_ref()
                .map(|app_token| token("Slack app token", app_token))
                .transpose()?,
            command,
            timing: Timing::default(),
            dm_channels: Mutex::default(),
            visits: Default::default(),
        })
    }

    /// Replaces the default timeouts and pauses.
    #[must_use]
    pub fn with_timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    async fn bot_name(&self) -> Result<String, SendError> {
        let me: Identity = self.call("auth.test", &json!({})).await?;
        Ok(me.user.as_str().unwrap_or("the app").into())
    }

    async fn post(
        &self,
        channel: &str,
        thread: Option<&str>,
        message: &Message,
    ) -> Result<Posted, SendError> {
        let to = message.addressee();
        // A reply is a thread under the message, and threads do not nest.
        let thread = thread.or(to.reply_to.as_ref().map(MessageId::as_str));
        let request = |markup| {
            let fields = [("channel", Some(channel)), ("thread_ts", thread)];
            let mut request = render::body(message, markup, Links::Tappable, fields);
            if let Some(user) = &to.user {
                render::add_mention(&mut request, user);
            }
            request
        };
        self.display("chat.postMessage", request).await
    }

    async fn update(&self, channel: &str, ts: &str, message: &Message) -> Result<(), SendError> {
        let fields = [("channel", Some(channel)), ("ts", Some(ts))];
        let request = |markup| render::replacement(message, markup, fields);
        self.display::<IgnoredAny>("chat.update", request)
            .await
            .map(drop)
    }
}

/// An edit needs the channel's own id, which a user's id does not stand in for.
fn message_id(channel: &str, ts: &str) -> MessageId {
    MessageId::new(format!("{channel}:{ts}"))
}

#[async_trait]
impl Channel for Slack {
    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        let per_chat = Pace::new(3, Duration::from_secs(1));
        (can.direct_pace, can.group_pace) = (per_chat, per_chat);
        can.account_pace = Pace::new(10, Duration::from_millis(25));
        // Each method has a limit of its own.
        can.limits_edits_apart = true;
        (can.files, can.host_buttons) = (true, true);
        can
    }
    fn account(&self) -> &Account {
        &self.account
    }

    async fn send(&self, to: &Target, message: &Message, _nonce: &str) -> Result<Sent, SendError> {
        let address = call::address(NAME, &self.account, to)?;
        let id = address.id();
        let Posted { channel, ts } = self.post(id, address.thread(), message).await?;
        let channel = channel.unwrap_or_else(|| id.into());
        let sent = Sent::new(message_id(&channel, &ts));
        if address.is_user() && channel != id {
            lock(&self.dm_channels).insert(id.into(), channel.clone());
            return Ok(sent.with_alias(Target::channel(Platform::SLACK, channel, None)));
        }
        Ok(sent)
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

    async fn edit(&self, _: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        let (channel, ts) = id
            .as_str()
            .split_once(':')
            .ok_or_else(|| SendError::Permanent(format!("{id} is not a Slack message")))?;
        self.update(channel, ts, message).await
    }
}

#[async_trait]
impl Adapter for Slack {
    async fn check(&self) -> Result<String, SendError> {
        let name = self.bot_name().await?;
        if self.app_token.is_some() {
            self.socket_url().await?;
        }
        Ok(name)
    }

    async fn shortcomings(&self) -> Vec<String> {
        self.lack_of_scopes().await.unwrap_or_default()
    }

    async fn delete(&self, _: &Target, id: &MessageId) -> Result<(), SendError> {
        let (method, request) = match id.as_str().split_once(':') {
            Some((channel, ts)) => ("chat.delete", json!({ "channel": channel, "ts": ts })),
            None => ("files.delete", json!({ "file": id })),
        };
        self.call::<IgnoredAny>(method, &request).await.map(drop)
    }

    async fn probe_api(&self) -> Result<(), Fault> {
        self.api.probe().await
    }

    async fn probe_socket(&self) -> Result<(), Fault> {
        match self.socket_url().await {
            Ok(url) => socket::endpoint(&url)?.probe().await,
            Err(_) => Ok(()),
        }
    }

    async fn listen(
        &self,
        handler: Arc<dyn CommandHandler>,
        health: &watch::Sender<Health>,
    ) -> SendError {
        let receive = |envelopes| self.receive(envelopes, health);
        let answering = while_receiving(self, health, receive, |envelope| {
            self.dispatch(&*handler, envelope)
        });
        tokio::select! {
            why = answering => why,
            never = self.keep_homes_current(&*handler) => match never {},
        }
    }

    fn hide_tokens(&self, redactor: &mut Redactor) {
        self.app_token
            .iter()
            .chain([&self.bot_token])
            .for_each(|token| redactor.add(token.expose_secret()));
    }

    fn timing(&self) -> Timing {
        self.timing
    }
}

/// The scopes that only files need, and which files.
const SCOPES: [(&str, &str); 2] = [
    ("files:write", "no file can be sent"),
    ("im:write", "files may not reach a DM"),
];

#[derive(Deserialize)]
struct Ticket {
    upload_url: String,
    file_id: String,
}

impl Slack {
    /// Slack names an address, takes the bytes there, and is then told where to show them.
    async fn post_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
    ) -> Result<Sent, SendError> {
        let preparing = async { Ok((self.place_of(to).await?, self.upload(file).await?)) };
        let ((channel, thread), id) = preparing.await.map_err(call::before_posting)?;
        // A title is plain text, while a comment could mention someone.
        let mut request =
            json!({ "files": [{ "id": id, "title": caption.to_string() }], "channel_id": channel });
        if let Some(thread) = thread {
            request["thread_ts"] = thread.into();
        }
        self.call::<IgnoredAny>("files.completeUploadExternal", &request)
            .await?;
        Ok(Sent::new(MessageId::new(id)))
    }

    /// Why files cannot be sent, if the token shows that.
    async fn lack_of_scopes(&self) -> Option<Vec<String>> {
        let answer = self.post_form("auth.test", &[]).await.ok()?;
        let granted = answer.header("x-oauth-scopes")?;
        let lacks = |scope| granted.split(',').all(|granted| granted.trim() != scope);
        let lacked = SCOPES.into_iter().filter(|(scope, _)| lacks(*scope));
        Some(
            lacked
                .map(|(scope, loss)| format!("{loss}: {}", lacking(scope)))
                .collect(),
        )
    }

    /// The channel and thread. Here a user's id does not stand for their DM.
    async fn place_of<'a>(&self, to: &'a Target) -> Result<(String, Option<&'a str>), SendError> {
        let address = call::address(NAME, &self.account, to)?;
        let channel = match address.is_user() {
            true => self.dm_channel(address.id()).await?,
            false => address.id().into(),
        };
        Ok((channel, address.thread()))
    }

    /// The bot's DM with `user`.
    async fn dm_channel(&self, user: &str) -> Result<String, SendError> {
        if let Some(known) = lock(&self.dm_channels).get(user) {
            return Ok(known.clone());
        }
        let request = json!({ "users": user });
        let opened: Value = self.call("conversations.open", &request).await?;
        let channel =
            (opened["channel"]["id"].as_str()).ok_or_else(|| call::unexpected(NAME, 200))?;
        lock(&self.dm_channels).insert(user.into(), channel.into());
        Ok(channel.into())
    }

    /// Returns the file's id. Nobody sees it yet.
    async fn upload(&self, file: &LocalFile) -> Result<String, SendError> {
        let Upload { body, size } = Upload::open(file).await?;
        let fields = [("filename", &*file.name), ("length", &size.to_string())];
        let answer = self
            .post_form("files.getUploadURLExternal", &fields)
            .await?;
        let Ticket {
            upload_url,
            file_id,
        } = self.read(&answer)?;
        let url = Url::parse(&upload_url).map_err(|_| call::unexpected(NAME, answer.status))?;
        let taken = call::exchange(
            NAME,
            &Endpoint::new(url.clone()),
            call::UPLOAD_TIME,
            |client| Ok(client.post(url).header(CONTENT_LENGTH, size).body(body)),
        )
        .await?;
        match taken.status {
            200 => Ok(file_id),
            status => Err(call::unexpected(NAME, status)),
        }
    }
}
