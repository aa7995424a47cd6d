//! The WebSocket under Discord's gateway and Slack's Socket Mode.
//!
//! The SDKs' own runners spawn tasks that outlive them and reconnect without saying why. serenity's also dials the
//! real gateway when another was asked for, and slack-morphism's holds each acknowledgement until the last callback
//! returns. So the adapters hold the socket, and the SDKs parse what arrives on it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use rustls::{ClientConfig, RootCertStore};
use serde_json::Value;
use taskbell_core::channel::SendError;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{
    Connector, MaybeTlsStream, WebSocketStream, connect_async_tls_with_config,
};

use super::failure::root_cause;
use crate::{SetupError, Timing};

const READ_BUFFER: usize = 8 * 1024;

/// TLS that needs neither a process-wide provider nor the machine's root store, which a container may lack.
pub(crate) fn tls() -> Result<ClientConfig, SetupError> {
    #[allow(
        deprecated,
        reason = "ring is the one provider that builds with only a C compiler"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots = RootCertStore {
        roots: webpki_roots::TLS_SERVER_ROOTS.to_vec(),
    };
    let versions =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = versions.map_err(|error| SetupError::Client(error.to_string()))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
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
    stream: WebSocketStream<MaybeTlsStream<TcpStream>>,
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
        tls: &Arc<ClientConfig>,
        timing: Timing,
    ) -> Result<Self, SendError> {
        let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER);
        let dial = connect_async_tls_with_config(
            url,
            Some(config),
            true,
            Some(Connector::Rustls(Arc::clone(tls))),
        );
        let failed = |why: &str| {
            SendError::Transient(format!("cannot open the socket to {platform} ({why})"))
        };
        let stream = match timeout(timing.call, dial).await {
            Ok(Ok((stream, _))) => stream,
            Ok(Err(tungstenite::Error::Url(_))) => return Err(failed("its address is unusable")),
            Ok(Err(error)) => return Err(failed(&root_cause(&error))),
            Err(_) => return Err(failed("timed out")),
        };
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
                        serde_json::from_str(&text).unwrap_or_default(),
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
