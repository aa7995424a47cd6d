//! What one connection to the gateway leaves for the next.

use serde::Deserialize;
use tokio::time::Instant;

/// What outlives a socket.
#[derive(Default)]
pub(super) struct State {
    pub session: Option<Session>,
    pub next_identify: Option<Instant>,
}

/// Resuming costs no login, and replays what was missed.
#[derive(Clone, Deserialize)]
pub(super) struct Session {
    pub session_id: String,
    pub resume_gateway_url: String,
    #[serde(skip)]
    pub seq: u64,
}
