//! Matrix, on ruma's requests, by `/sync`. It has no encryption, and stays out of rooms that do.
//! This file has the account, its calls to the client API, and what refusals mean. Answers are read a field at a time.

mod answer;
mod post;
mod receive;
mod render;
mod rooms;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::RequestBuilder;
use ruma::api::auth_scheme::{AuthScheme, SendAccessToken};
use ruma::api::client::account::whoami;
use ruma::api::client::state::get_state_event_for_key;
use ruma::api::path_builder::VersionHistory;
use ruma::api::{MatrixVersion, OutgoingRequest, OutgoingRequestExt, SupportedVersions};
use ruma::events::StateEventType;
use ruma::serde::Raw;
use ruma::{EventId, OwnedRoomId, OwnedUserId, RoomId, UserId};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use taskbell_core::channel::{
    Capabilities, Channel, CommandHandler, Health, Pace, SendError, Sent,
};
use taskbell_core::message::{LocalFile, Message};
use taskbell_core::route::{Account, Address, Platform, Syntax, Target};
use taskbell_core::{AccountId, MessageId, Redactor};
use tokio::sync::{OnceCell, watch};
use tokio::time::Instant;
use url::Url;

use crate::kit::{Input, Kit};
use crate::network::{Endpoint, Fault};
use crate::shared::call::{self, Answer};
use crate::shared::lock;
use crate::{Adapter, SetupError, Timing, shared};

const NAME: &str = "Matrix";
const SERVER_KEY: &str = "homeserver";
/// Synapse remembers a transaction id for a day.
const NONCE_WINDOW: Duration = Duration::from_hours(23);

pub(crate) fn kit(kit: Kit) -> Kit {
    Kit {
        token: Input {
            name: "access token",
            variable: "MATRIX_ACCESS_TOKEN".into(),
            source: "of the bot's own Matrix account",
        },
        server: Some(Input {
            name: SERVER_KEY,
            variable: "MATRIX_HOMESERVER".into(),
            source: "like https://matrix.example.org",
        }),
        // Clients keep a slash for commands of their own.
        command: "!tasks",
        syntax: Some(syntax()),
        is_user_id: |id| UserId::parse(id).is_ok(),
        build: Some(|it| {
            let homeserver = it.url.ok_or(SetupError::Server(SERVER_KEY))?;
            Ok(Arc::new(Matrix::new(it.id, it.token, homeserver)?))
        }),
        ..kit
    }
}

fn syntax() -> Syntax {
    let accepts = |address: &Address| {
        let has_chat = match address.kind() {
            "room" => RoomId::parse(address.id()).is_ok(),
            kind => kind == "user" && UserId::parse(address.id()).is_ok(),
        };
        has_chat && address.thread().is_none_or(|id| EventId::parse(id).is_ok())
    };
    let forms = "matrix:room:<!id>[:thread:<$event id>] or matrix:user:<@id:server>";
    Syntax::new(Platform::named("matrix"), forms, accepts)
}

/// One Matrix user that is a bot.
pub struct Matrix {
    account: Account,
    token: SecretString,
    api: Endpoint,
    timing: Timing,
    user: OnceCell<OwnedUserId>,
    directs: tokio::sync::Mutex<rooms::Directs>,
    progress: Mutex<receive::Progress>,
    creations: Mutex<HashMap<OwnedRoomId, serde_json::Value>>,
    /// The addresses of uploads whose messages have yet to be taken, by nonce.
    uploads: Mutex<HashMap<String, String>>,
    /// When the server last said that the bot sends too much.
    limited_at: Mutex<Option<Instant>>,
}

impl Matrix {
    /// The user whose access token this is. `homeserver` is where its client API is served.
    pub fn new(id: AccountId, token: SecretString, homeserver: Url) -> Result<Self, SetupError> {
        let homeserver =
            shared::api_url(Some(homeserver), "").or(Err(SetupError::Server(SERVER_KEY)))?;
        Ok(Self {
            account: Account::new(syntax().platform, id),
            token: shared::clean_token("Matrix access token", &token)?.into(),
            api: Endpoint::new(homeserver),
            timing: Timing::default(),
            user: OnceCell::new(),
            directs: Default::default(),
            progress: Mutex::default(),
            creations: Mutex::default(),
            uploads: Mutex::default(),
            limited_at: Mutex::default(),
        })
    }

    /// Replaces the default timeouts and pauses.
    #[must_use]
    pub fn with_timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }
}

#[async_trait]
impl Channel for Matrix {
    fn account(&self) -> &Account {
        &self.account
    }

    async fn send(&self, to: &Target, message: &Message, nonce: &str) -> Result<Sent, SendError> {
        self.post(&self.place_of(to).await?, message, nonce).await
    }

    async fn send_file(
        &self,
        to: &Target,
        file: &LocalFile,
        caption: &Message,
        nonce: &str,
    ) -> Result<Sent, SendError> {
        self.post_file(&self.place_of(to).await?, file, caption, nonce)
            .await
    }

    /// Since Matrix 1.10, a file's event can have all that a text's has.
    fn fits_caption(&self, _: &Message) -> bool {
        true
    }

    /// One limit covers all that a user sends, so once it has been met, edits leave it to the notices for a while.
    async fn edit(&self, _: &Target, id: &MessageId, message: &Message) -> Result<(), SendError> {
        let limited_at = *lock(&self.limited_at);
        match limited_at.and_then(|at| self.timing.call.checked_sub(at.elapsed())) {
            Some(rest) => Err(SendError::Wait(rest)),
            None => self.replace(id, message).await,
        }
    }

    fn nonce_window(&self) -> Duration {
        NONCE_WINDOW
    }

    fn capabilities(&self) -> Capabilities {
        let mut can = Capabilities::default();
        // Each server has a limit of its own, and often none for a bot. Its answers say when to slow down.
        let per_chat = Pace::new(3, Duration::from_secs(1));
        (can.direct_pace, can.group_pace) = (per_chat, per_chat);
        can.account_pace = Pace::new(10, Duration::from_millis(50));
        (can.limits_edits_apart, can.hears_replies, can.files) = (true, true, true);
        can
    }

    fn syntax(&self) -> Option<Syntax> {
        Some(syntax())
    }
}

#[async_trait]
impl Adapter for Matrix {
    async fn check(&self) -> Result<String, SendError> {
        Ok(self.who_am_i().await?.into())
    }

    async fn delete(&self, _: &Target, id: &MessageId) -> Result<(), SendError> {
        self.redact(id).await
    }

    async fn probe_api(&self) -> Result<(), Fault> {
        self.api.probe().await
    }

    async fn listen(
        &self,
        handler: Arc<dyn CommandHandler>,
        health: &watch::Sender<Health>,
    ) -> SendError {
        self.follow(&*handler, health).await
    }

    fn hide_tokens(&self, redactor: &mut Redactor) {
        redactor.add(self.token.expose_secret());
    }

    fn timing(&self) -> Timing {
        self.timing
    }
}

/// A request that ruma can address to any server since Matrix 1.1.
trait Call: OutgoingRequest<Authentication: ByToken, PathBuilder = VersionHistory> {}

impl<R: OutgoingRequest<Authentication: ByToken, PathBuilder = VersionHistory>> Call for R {}

trait ByToken: for<'a> AuthScheme<Input<'a> = SendAccessToken<'a>> {}
impl<S: for<'a> AuthScheme<Input<'a> = SendAccessToken<'a>>> ByToken for S {}

fn raw<T>(content: &Value) -> Result<Raw<T>, SendError> {
    Raw::from_json_string(content.to_string()).map_err(|_| unformed())
}

fn unformed() -> SendError {
    SendError::Permanent(format!(
        "cannot form a request to Matrix; check {SERVER_KEY}"
    ))
}

/// The text at `key` of an answer that must have it.
fn field<'a>(answer: &'a Value, key: &str) -> Result<&'a str, SendError> {
    answer[key].as_str().ok_or_else(not_matrix)
}

fn not_matrix() -> SendError {
    in_own_terms(call::unexpected(NAME, 200))
}

impl Matrix {
    async fn call(&self, request: impl Call) -> Result<Value, SendError> {
        self.call_within(self.timing.call, request, |built| built)
            .await
    }

    async fn call_within(
        &self,
        limit: Duration,
        request: impl Call,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, SendError> {
        self.read(self.exchange(limit, request, complete).await?)
    }

    /// `None` if the server has no such thing.
    async fn look_up(&self, request: impl Call) -> Result<Option<Value>, SendError> {
        let found = async {
            match self
                .exchange(self.timing.call, request, |built| built)
                .await?
            {
                answer if answer.body["errcode"] == "M_NOT_FOUND" => Ok(None),
                answer => self.read(answer).map(Some),
            }
        };
        found.await.map_err(call::before_posting)
    }

    /// The content of the room's one state event of this kind, if it has that.
    async fn state(&self, room: &RoomId, kind: StateEventType) -> Result<Option<Value>, SendError> {
        let request = get_state_event_for_key::v3::Request::new(room.into(), kind, String::new());
        self.look_up(request).await
    }

    async fn who_am_i(&self) -> Result<OwnedUserId, SendError> {
        let me = self.call(whoami::v3::Request::new()).await?;
        UserId::parse(field(&me, "user_id")?).map_err(|_| not_matrix())
    }

    async fn me(&self) -> Result<&OwnedUserId, SendError> {
        let found = self.user.get_or_try_init(|| self.who_am_i()).await;
        found.map_err(call::before_posting)
    }

    async fn exchange(
        &self,
        limit: Duration,
        request: impl Call,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Answer, SendError> {
        let versions = SupportedVersions {
            versions: [MatrixVersion::V1_1].into(),
            features: Default::default(),
        };
        let token = SendAccessToken::Always(self.token.expose_secret());
        let request = request.try_into_http_request::<Vec<u8>>(
            self.api.url().as_str(),
            token,
            Cow::Owned(versions),
        );
        let (head, body) = request.map_err(|_| unformed())?.into_parts();
        let exchanged = call::exchange(NAME, &self.api, limit, |client| {
            let request = client.request(head.method, head.uri.to_string());
            Ok(complete(request.headers(head.headers).body(body)))
        });
        exchanged.await.map_err(in_own_terms)
    }

    fn read(&self, answer: Answer) -> Result<Value, SendError> {
        let (status, code) = (answer.status, answer.body["errcode"].as_str());
        if (200..300).contains(&status) && answer.body.is_object() {
            return Ok(answer.body);
        }
        let said = answer.body["error"].as_str().or(code).unwrap_or_default();
        let said = call::quote(said, &[self.token.expose_secret()]);
        let refused = |remedy| SendError::Permanent(format!("Matrix says \"{said}\"{remedy}"));
        Err(match (status, code) {
            (429, _) => {
                *lock(&self.limited_at) = Some(Instant::now());
                let asked = answer.body["retry_after_ms"].as_f64().map(|ms| ms / 1000.0);
                SendError::WaitEverywhere(call::pause(asked.or(answer.retry_after())))
            }
            (401, Some(_)) | (_, Some("M_USER_DEACTIVATED")) => SendError::BadCredentials(
                "Matrix refuses the access token; log the bot in again, and configure the new one"
                    .into(),
            ),
            (_, Some("M_UNRECOGNIZED")) => in_own_terms(call::unexpected(NAME, status)),
            (403, Some("M_FORBIDDEN")) if said.contains("room") => {
                refused("; invite the bot to the room, and let it post there")
            }
            (400, Some(_)) if said.to_lowercase().contains("relation") => {
                refused("; check the id of the thread's first event")
            }
            (404, Some(_)) => refused("; check the room id"),
            (400..500, Some(_)) => refused(""),
            _ => in_own_terms(call::unexpected(NAME, status)),
        })
    }
}

/// The shared remedies name the key that the other platforms have for their server.
fn in_own_terms(mut error: SendError) -> SendError {
    if let SendError::Transient(why) | SendError::Uncertain(why) = &mut error {
        *why = why.replace("api_url", SERVER_KEY);
    }
    error
}
