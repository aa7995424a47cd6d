//! Slack, in Socket Mode, so that no public URL is needed. A host can hand it slack-morphism's events.
//! This file has the account, its calls to the Web API, and what refusals mean.

mod answer;
mod home;
mod receive;
mod render;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use taskbell_core::channel::{
    Capabilities, Channel, CommandHandler, Health, Pace, SendError, Sent,
};
use taskbell_core::message::{LocalFile, Message};
use taskbell_core::route::{Account, Platform, Target};
use taskbell_core::{AccountId, MessageId, Redactor};
use tokio::sync::watch;
use url::Url;

use self::render::Links;
use crate::kit::{Input, Kit};
use crate::network::{Endpoint, Fault};
use crate::shared::answering::while_receiving;
use crate::shared::call::{self, Answer, Markup, Refusal, Upload, or_plain};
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

const BOT_TOKEN_REMEDY: &str = "install the app with the manifest's scopes, and copy its xoxb- bot token from OAuth & Permissions";
const APP_TOKEN_REMEDY: &str = "turn on Socket Mode, and make an xapp- app token with connections:write under Basic Information";

/// Slack warns of JSON that does not name its character set.
const JSON: &str = "application/json; charset=utf-8";

#[derive(Deserialize)]
struct Opened {
    url: String,
}

impl Slack {
    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        request: &Value,
    ) -> Result<T, SendError> {
        Ok(self
            .call_as(&self.bot_token, BOT_TOKEN_REMEDY, method, request)
            .await?)
    }

    /// Makes a call that shows a message.
    async fn display<T: DeserializeOwned>(
        &self,
        method: &str,
        request: impl Fn(Markup) -> Value,
    ) -> Result<T, SendError> {
        let call = |request| async move {
            self.call_as(&self.bot_token, BOT_TOKEN_REMEDY, method, &request)
                .await
        };
        or_plain(request, call).await
    }

    /// The address holds a ticket, good for one socket.
    async fn socket_url(&self) -> Result<String, SendError> {
        let missing =
            || format!("Slack needs an app token to receive commands; {APP_TOKEN_REMEDY}");
        let token = self
            .app_token
            .as_ref()
            .ok_or_else(|| SendError::BadCredentials(missing()))?;
        let opened: Opened = self
            .call_as(token, APP_TOKEN_REMEDY, "apps.connections.open", &json!({}))
            .await?;
        Ok(opened.url)
    }

    /// Answers through an event's own address, which works where the bot is not a member and takes no token.
    async fn respond(
        &self,
        url: &str,
        response: impl Fn(Markup) -> Value,
    ) -> Result<(), SendError> {
        let url = &Url::parse(url)
            .map_err(|_| SendError::Permanent("Slack gave no address to answer at".into()))?;
        let call = |response| async move {
            let answer = self
                .post_json(&Endpoint::new(url.clone()), url.clone(), None, &response)
                .await?;
            // A success here may be a bare `ok`, which is not JSON.
            complaint(&answer, url.path(), BOT_TOKEN_REMEDY).map_or(Ok(()), Err)
        };
        or_plain(response, call).await
    }

    async fn call_as<T: DeserializeOwned>(
        &self,
        token: &SecretString,
        token_remedy: &str,
        method: &str,
        request: &Value,
    ) -> Result<T, Refusal> {
        let token = token.expose_secret();
        let answer = self
            .post_json(&self.api, self.url_of(method), Some(token), request)
            .await?;
        read(&answer, token, token_remedy)
    }

    /// For the methods that take no JSON, and for answers that say more than their body.
    async fn post_form(&self, method: &str, fields: &[(&str, &str)]) -> Result<Answer, SendError> {
        call::exchange(NAME, &self.api, self.timing.call, |client| {
            let request = client.post(self.url_of(method));
            Ok(request
                .bearer_auth(self.bot_token.expose_secret())
                .form(fields))
        })
        .await
    }

    fn read<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T, SendError> {
        Ok(read(
            answer,
            self.bot_token.expose_secret(),
            BOT_TOKEN_REMEDY,
        )?)
    }

    fn url_of(&self, method: &str) -> Url {
        let mut url = self.api.url().clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push(method);
        }
        url
    }

    async fn post_json(
        &self,
        server: &Endpoint,
        url: Url,
        token: Option<&str>,
        body: &Value,
    ) -> Result<Answer, SendError> {
        call::exchange(NAME, server, self.timing.call, |client| {
            let request = client.post(url).header(CONTENT_TYPE, JSON).json(body);
            Ok(match token {
                Some(token) => request.bearer_auth(token),
                None => request,
            })
        })
        .await
    }
}

fn read<T: DeserializeOwned>(
    answer: &Answer,
    token: &str,
    token_remedy: &str,
) -> Result<T, Refusal> {
    if let Some(why) = complaint(answer, token, token_remedy) {
        return Err(why);
    }
    T::deserialize(&answer.body)
        .ok()
        .filter(|_| answer.body["ok"] == true)
        .ok_or_else(|| call::unexpected(NAME, answer.status).into())
}

fn complaint(answer: &Answer, secret: &str, token_remedy: &str) -> Option<Refusal> {
    let code = answer.body["error"]
        .as_str()
        .filter(|_| answer.body["ok"] != true);
    let error = match (answer.status, code) {
        (429, _) => SendError::Wait(call::pause(answer.retry_after())),
        (
            _,
            Some(
                code @ ("invalid_blocks"
                | "invalid_blocks_format"
                | "msg_blocks_too_long"
                | "invalid_arguments"
                | "block_mismatch"),
            ),
        ) => {
            return Some(Refusal::Markup(format!("Slack says {code}")));
        }
        (200..300, Some("missing_scope")) => {
            let needed = answer.body["needed"].as_str().unwrap_or_default();
            missing_scope(&call::quote(needed, &[secret]), token_remedy)
        }
        (200..300, Some(code)) => refusal(&call::quote(code, &[secret]), token_remedy),
        (200..300, None) => return None,
        (status, _) => call::unexpected(NAME, status),
    };
    Some(error.into())
}

/// Only an app that can post nothing, or open no socket, has a bad token. Any other scope costs the one call.
fn missing_scope(needed: &str, token_remedy: &str) -> SendError {
    let is_vital = |scope: &str| {
        matches!(
            scope.trim(),
            "chat:write" | "chat:write:bot" | "connections:write"
        )
    };
    match needed {
        _ if needed.split(',').any(is_vital) => SendError::BadCredentials(format!(
            "Slack says missing_scope ({needed}); {token_remedy}"
        )),
        "" => SendError::Permanent(format!("Slack says missing_scope; {token_remedy}")),
        _ => SendError::Permanent(format!("Slack says missing_scope: {}", lacking(needed))),
    }
}

fn lacking(scope: &str) -> String {
    format!(
        "the Slack app lacks the {scope} scope; add it under OAuth & Permissions, and install the app again"
    )
}

fn refusal(code: &str, token_remedy: &str) -> SendError {
    let said = format!("Slack says {code}");
    let remedy = match code {
        "ratelimited" | "rate_limited" | "message_limit_exceeded" => {
            return SendError::Wait(call::pause(None));
        }
        "service_unavailable"
        | "request_timeout"
        | "team_added_to_org"
        | "org_login_required"
        | "update_failed"
        | "external_channel_migrating"
        | "streaming_state_conflict" => {
            return SendError::Transient(said);
        }
        // Slack documents that these may follow a partial success.
        "internal_error" | "fatal_error" => return SendError::Uncertain(said),
        "invalid_auth"
        | "not_authed"
        | "token_revoked"
        | "token_expired"
        | "account_inactive"
        | "not_allowed_token_type" => {
            return SendError::BadCredentials(format!("{said}; {token_remedy}"));
        }
        "not_in_channel" => "add the bot to the channel with /invite",
        "channel_not_found" => {
            "check the channel id, and add the bot to a private channel with /invite"
        }
        "is_archived" => "unarchive the channel",
        "messages_tab_disabled" => "turn on the Messages tab under App Home in the app's settings",
        "cannot_reply_to_message" | "thread_not_found" => {
            "that message takes no replies, so send to the channel"
        }
        _ if code.starts_with("restricted_action") => {
            "ask a workspace admin to let the bot post there"
        }
        _ => return SendError::Permanent(said),
    };
    SendError::Permanent(format!("{said}; {remedy}"))
}
