//! Discord's gateway: identify or resume, keep the heartbeat, pass on interactions.

use std::convert::Infallible;
use std::time::Duration;

use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::constants::{GATEWAY_VERSION, Opcode, close_codes};
use serenity::http::{LightMethod, Route};
use serenity::model::gateway::GatewayIntents;
use taskbell_core::channel::{AccountState, Health, SendError};
use taskbell_core::message::Words;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::api::BAD_TOKEN;
use super::session::Session;
use super::{Discord, NAME};
use crate::net::lock;
use crate::net::socket::{Heard, Socket};
use crate::supervise::report;

/// Discord resets the token of a bot that spends its day's 1,000 logins, so the last few are never used.
const SPARE_IDENTIFIES: u64 = 50;
const IDENTIFY_SPACING: Duration = Duration::from_secs(5);
const SHORTEST_HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub(super) struct Gateway {
    pub url: String,
    #[serde(default)]
    session_start_limit: Value,
}

impl Discord {
    pub(super) async fn locate_gateway(&self) -> Result<Gateway, SendError> {
        self.call(LightMethod::Get, Route::GatewayBot, None).await
    }

    pub(super) async fn receive(
        &self,
        interactions: mpsc::UnboundedSender<Value>,
        words: &Words,
        health: &watch::Sender<Health>,
    ) -> Result<Infallible, SendError> {
        self.register_commands(words).await?;
        loop {
            let (mut socket, greeting) = self.dial().await?;
            self.converse(&mut socket, greeting, &interactions, health)
                .await?;
            if !socket.has_lasted() {
                return Err(socket.lost("Discord asked for a new one"));
            }
        }
    }

    /// Opens a socket, at no address but one that the API gave, and says how to log in on it.
    async fn dial(&self) -> Result<(Socket, Value), SendError> {
        let gateway = self.locate_gateway().await?;
        let token = self.token.expose_secret();
        let session = lock(&self.gateway).session.clone();
        let (url, greeting) = match session {
            Some(Session {
                session_id,
                resume_gateway_url,
                seq,
            }) => {
                let resume = json!({ "token": token, "session_id": session_id, "seq": seq });
                (
                    resume_gateway_url,
                    json!({ "op": Opcode::Resume, "d": resume }),
                )
            }
            None => {
                self.wait_for_a_login(gateway.session_start_limit["remaining"].as_u64())
                    .await?;
                let properties = json!({ "os": std::env::consts::OS, "browser": "taskbell", "device": "taskbell" });
                let identify = json!({ "token": token, "intents": GatewayIntents::empty(), "properties": properties });
                (
                    gateway.url,
                    json!({ "op": Opcode::Identify, "d": identify }),
                )
            }
        };
        let url = format!(
            "{}/?v={GATEWAY_VERSION}&encoding=json",
            url.trim_end_matches('/')
        );
        // The API has just answered, so if the session's own address does not, it is the session that is gone.
        let socket = Socket::open(NAME, &url, self.timing)
            .await
            .inspect_err(|_| self.forget_session())?;
        Ok((socket, greeting))
    }

    async fn wait_for_a_login(&self, left: Option<u64>) -> Result<(), SendError> {
        if left.is_some_and(|left| left <= SPARE_IDENTIFIES) {
            return Err(SendError::Transient(
                "this bot has nearly used up Discord's logins for the day, so commands wait until they are renewed; \
                 look for another program that keeps reconnecting with its token"
                    .into(),
            ));
        }
        let earliest = lock(&self.gateway).next_identify;
        sleep_until(earliest.unwrap_or_else(Instant::now)).await;
        lock(&self.gateway).next_identify = Some(Instant::now() + IDENTIFY_SPACING);
        Ok(())
    }

    /// Returns when Discord asks for a new socket.
    async fn converse(
        &self,
        socket: &mut Socket,
        greeting: Value,
        interactions: &mpsc::UnboundedSender<Value>,
        health: &watch::Sender<Health>,
    ) -> Result<(), SendError> {
        let mut every = self.timing.heartbeat;
        loop {
            let frame = match socket.next(every).await? {
                Heard::Frame(frame) => frame,
                Heard::HeartbeatDue => json!({ "op": Opcode::Heartbeat }),
                Heard::Closed(code) => return Err(self.closed(socket, code)),
            };
            match Opcode::deserialize(&frame["op"]) {
                Ok(Opcode::Hello) => {
                    let asked = frame["d"]["heartbeat_interval"]
                        .as_u64()
                        .map_or(every, Duration::from_millis);
                    every = every.min(asked.max(SHORTEST_HEARTBEAT));
                    socket.send(greeting.clone()).await?;
                }
                Ok(Opcode::Heartbeat) => {
                    let seq = lock(&self.gateway)
                        .session
                        .as_ref()
                        .map(|session| session.seq);
                    socket
                        .send(json!({ "op": Opcode::Heartbeat, "d": seq }))
                        .await?;
                }
                Ok(Opcode::Dispatch) => self.take_event(&frame, interactions, health),
                Ok(Opcode::InvalidSession) if frame["d"] != true => {
                    self.forget_session();
                    return Ok(());
                }
                Ok(Opcode::InvalidSession | Opcode::Reconnect) => return Ok(()),
                _ => {}
            }
        }
    }

    fn take_event(
        &self,
        frame: &Value,
        interactions: &mpsc::UnboundedSender<Value>,
        health: &watch::Sender<Health>,
    ) {
        let mut state = lock(&self.gateway);
        let kind = frame["t"].as_str().unwrap_or_default();
        if kind == "READY" {
            state.session = Session::deserialize(&frame["d"]).ok();
        }
        if let Some((session, seq)) = state.session.as_mut().zip(frame["s"].as_u64()) {
            session.seq = seq;
        }
        match kind {
            "READY" | "RESUMED" => report(health, Health::new(AccountState::Connected)),
            "INTERACTION_CREATE" => drop(interactions.send(frame["d"].clone())),
            _ => {}
        }
    }

    fn closed(&self, socket: &Socket, code: u16) -> SendError {
        use close_codes::*;
        // A normal close ends the session only when it is the bot that sends it, so a socket is just dropped.
        if matches!(
            code,
            NOT_AUTHENTICATED | AUTHENTICATION_FAILED | INVALID_SEQUENCE | SESSION_TIMEOUT..
        ) {
            self.forget_session();
        }
        match code {
            AUTHENTICATION_FAILED => SendError::BadCredentials(BAD_TOKEN.into()),
            INVALID_SHARD..=DISALLOWED_GATEWAY_INTENTS => SendError::BadCredentials(format!(
                "Discord refuses this bot's gateway session (code {code}); set receive = false or use another bot"
            )),
            _ => socket.lost(&format!("closed with code {code}")),
        }
    }

    fn forget_session(&self) {
        lock(&self.gateway).session = None;
    }
}
