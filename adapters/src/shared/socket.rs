//! The WebSocket under Discord's gateway and Slack's Socket Mode.
//!
//! The SDKs' own runners spawn tasks that outlive them and reconnect without saying why. serenity's also dials the
//! real gateway when another was asked for, and slack-morphism's holds each acknowledgement until the last callback
//! returns. So the adapters hold the socket. It starts as a request like any other, and so takes the same way out.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use reqwest::{StatusCode, Upgraded};
use serde_json::Value;
use taskbell_core::channel::SendError;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use url::Url;

use crate::Timing;
use crate::network::{Endpoint, Fault, root_cause};

const READ_BUFFER: usize = 8 * 1024;

/// The server behind a `ws` or `wss` address.
pub(crate) fn endpoint(address: &str) -> Result<Endpoint, Fault> {
    let as_http = |mut url: Url| {
        let scheme = match url.scheme() {
            "ws" => "http",
            "wss" => "https",
            _ => return None,
        };
        url.set_scheme(scheme).ok().map(|()| Endpoint::new(url))
    };
    (address.parse().ok().and_then(as_http))
        .ok_or_else(|| Fault::Unreachable("its address is unusable".into()))
}

async fn handshake(address: &str) -> Result<WebSocketStream<Upgraded>, Fault> {
    let (endpoint, key) = (endpoint(address)?, generate_key());
    let request = (endpoint.client().await?.get(endpoint.url().clone()))
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key);
    let response = endpoint.send(request).await?;
    let (status, accept) = (
        response.status(),
        response.headers().get(SEC_WEBSOCKET_ACCEPT),
    );
    let is_accepted = accept.is_some_and(|accept| *accept == derive_accept_key(key.as_bytes()));
    if status != StatusCode::SWITCHING_PROTOCOLS || !is_accepted {
        return Err(Fault::Unreachable(format!(
            "HTTP {status} came instead of a WebSocket"
        )));
    }
    let stream = response.upgrade().await.map_err(Fault::after_sending)?;
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER);
    Ok(WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await)
}

pub(crate) enum Heard {
    /// Null unless the frame was JSON.
    Frame(Value),
    /// It is time to send something that the platform must answer.
    HeartbeatDue,
    /// The platform closed the socket, with this code.
    Closed(u16),
}

pub(crate) struct Socket {
    platform: &'static str,
    stream: WebSocketStream<Upgraded>,
    timing: Timing,
    opened: Instant,
    last_heartbeat: Instant,
    answer_due: Option<Instant>,
}

impl Socket {
    /// Dials `url`, which may hold a ticket and so appears in no error.
    pub async fn open(
        platform: &'static str,
        url: &str,
        timing: Timing,
    ) -> Result<Self, SendError> {
        let opened = timeout(timing.call, handshake(url)).await;
        let stream = opened.unwrap_or(Err(Fault::TimedOut)).map_err(|fault| {
            SendError::Transient(format!(
                "cannot open the socket to {platform} ({fault}); {}",
                fault.remedy().as_deref().unwrap_or("check the network")
            ))
        })?;
        let now = Instant::now();
        // Both platforms speak first.
        Ok(Self {
            platform,
            stream,
            timing,
            opened: now,
            last_heartbeat: now,
            answer_due: Some(now + timing.call),
        })
    }

    /// Whether a request to reconnect is routine, and not part of a loop that needs back-off.
    pub fn has_lasted(&self) -> bool {
        self.opened.elapsed() >= self.timing.heartbeat
    }

    /// Waits for a frame, or until the last heartbeat is `every` old. Fails if a heartbeat brings nothing back.
    pub async fn next(&mut self, every: Duration) -> Result<Heard, SendError> {
        loop {
            let wake = self.answer_due.unwrap_or(self.last_heartbeat + every);
            if self.answer_due.is_none() && wake <= Instant::now() {
                self.last_heartbeat = Instant::now();
                self.answer_due = Some(self.last_heartbeat + self.timing.call);
                return Ok(Heard::HeartbeatDue);
            }
            let frame = match timeout_at(wake, self.stream.next()).await {
                Ok(Some(frame)) => frame.map_err(|error| self.lost(&root_cause(&error)))?,
                Ok(None) => return Err(self.lost("it ended")),
                Err(_) if self.answer_due.is_some() => return Err(self.lost("it went silent")),
                Err(_) => continue,
            };
            self.answer_due = None;
            match frame {
                Message::Text(text) => {
                    return Ok(Heard::Frame(
                        taskbell_core::json::read(text).unwrap_or_default(),
                    ));
                }
                Message::Close(frame) => {
                    return Ok(Heard::Closed(frame.map_or(1005, |frame| frame.code.into())));
                }
                _ => {}
            }
        }
    }

    pub async fn send(&mut self, frame: Value) -> Result<(), SendError> {
        self.write(Message::text(frame.to_string())).await
    }

    pub async fn write(&mut self, frame: Message) -> Result<(), SendError> {
        match timeout(self.timing.call, self.stream.send(frame)).await {
            Ok(sent) => sent.map_err(|error| self.lost(&root_cause(&error))),
            Err(_) => Err(self.lost("it went silent")),
        }
    }

    pub fn lost(&self, why: &str) -> SendError {
        SendError::Transient(format!(
            "lost the socket to {} ({why}); reconnecting",
            self.platform
        ))
    }
}
