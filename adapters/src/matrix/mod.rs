//! Matrix, on ruma's requests, by `/sync`. It has no encryption, and stays out of rooms that do.

mod answer;
mod api;
mod post;
mod render;
mod rooms;
mod state;
mod sync;
mod upgrades;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use ruma::{EventId, OwnedRoomId, OwnedUserId, RoomId, UserId};
use secrecy::{ExposeSecret, SecretString};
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
use crate::net::{self, lock};
use crate::network::{Endpoint, Fault};
use crate::{Adapter, SetupError, Timing};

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
    directs: tokio::sync::Mutex<state::Directs>,
    progress: Mutex<state::Progress>,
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
            net::api_url(Some(homeserver), "").or(Err(SetupError::Server(SERVER_KEY)))?;
        Ok(Self {
            account: Account::new(syntax().platform, id),
            token: net::clean_token("Matrix access token", &token)?.into(),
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
