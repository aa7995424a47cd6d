//! What the adapter remembers between calls.

use std::collections::{BTreeMap, HashSet};

use ruma::OwnedRoomId;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// The bot's `m.direct`.
#[derive(Default)]
pub(super) struct Directs {
    /// Each user's rooms, oldest first.
    pub rooms: BTreeMap<String, Vec<String>>,
    pub read_at: Option<Instant>,
    /// The rooms that have been looked for in it. A new one may have been listed since it was read.
    pub asked_about: HashSet<OwnedRoomId>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Position {
    /// The account may have been given another user's token.
    pub user: String,
    pub since: String,
    /// When this bot first listened, in milliseconds.
    pub first_start: i64,
}

#[derive(Default)]
pub(super) struct Progress {
    /// Past all that has been received.
    pub position: Option<Position>,
    /// How many of those events are being answered. The position is stored only when none is.
    pub open: usize,
}
