//! Socket Mode: acknowledge each envelope as it arrives, then pass it on.

use std::convert::Infallible;

use serde_json::{Value, json};
use taskbell_core::channel::{AccountState, CommandHandler, Health, SendError};
use taskbell_core::text;
use tokio::sync::{mpsc, watch};
use tokio_tungstenite::tungstenite::Message;

use super::{NAME, Slack};
use crate::shared::socket::{Heard, Socket};
use crate::supervise::report;

impl Slack {
    pub(super) async fn receive(
        &self,
        envelopes: mpsc::UnboundedSender<Value>,
        health: &watch::Sender<Health>,
    ) -> Result<Infallible, SendError> {
        // The socket opens on the app token alone, and would look well while no reply could be sent.
        self.bot_name().await?;
        loop {
            let mut socket = Socket::open(NAME, &self.socket_url().await?, self.timing).await?;
            self.read_frames(&mut socket, &envelopes, health).await?;
            if !socket.has_lasted() {
                return Err(socket.lost("Slack asked for a new one"));
            }
        }
    }

    /// Returns when Slack asks for a new socket, which it does every few hours.
    async fn read_frames(
        &self,
        socket: &mut Socket,
        envelopes: &mpsc::UnboundedSender<Value>,
        health: &watch::Sender<Health>,
    ) -> Result<(), SendError> {
        loop {
            let frame = match socket.next(self.timing.heartbeat).await? {
                Heard::Frame(frame) => frame,
                Heard::HeartbeatDue => {
                    socket.write(Message::Ping(Default::default())).await?;
                    continue;
                }
                Heard::Closed(code) => return Err(socket.lost(&format!("closed with code {code}"))),
            };
            if let Some(id) = frame["envelope_id"].as_str() {
                socket.send(json!({ "envelope_id": id })).await?;
                envelopes.send(frame).ok();
            } else if frame["type"] == "hello" {
                report(health, Health::new(AccountState::Connected));
                if frame["num_connections"].as_u64() > Some(1) {
                    let account = &self.account;
                    tracing::info!(%account, "this app has other sockets open; Slack shares commands out among them");
                }
            } else if frame["reason"] == "link_disabled" {
                return Err(SendError::Permanent(
                    "Socket Mode is off; turn it on in the Slack app's settings".into(),
                ));
            } else if frame["type"] == "disconnect" {
                return Ok(());
            }
        }
    }

    pub(super) async fn dispatch(&self, handler: &dyn CommandHandler, envelope: Value) {
        let payload = &envelope["payload"];
        let answered = match (envelope["type"].as_str(), payload["command"].as_str()) {
            (Some("slash_commands"), Some(name))
                if name.strip_prefix('/') != Some(&self.command) =>
            {
                let name = text::quoted(name);
                return tracing::warn!(account = %self.account, "ignored {name}: the configured command is /{}", self.command);
            }
            (Some("slash_commands"), _) => self.answer_slash(handler, payload).await,
            _ if payload["event"]["type"] == "app_home_opened"
                || payload["view"]["type"] == "home" =>
            {
                self.answer_at_home(handler, payload).await
            }
            (Some("events_api"), _) => self.answer_message(handler, payload).await,
            (Some("interactive"), _) if payload["type"] == "view_submission" => {
                self.answer_form(handler, payload).await
            }
            (Some("interactive"), _) => self.answer_press(handler, payload).await,
            _ => None,
        };
        if answered.is_none() {
            tracing::debug!(account = %self.account, kind = %envelope["type"], "skipped an event of another kind");
        }
    }
}
