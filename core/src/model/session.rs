//! What is known of a session.

use serde::{Deserialize, Serialize};

use super::clock::Timestamp;
use super::ids::AccountId;
use super::origin::{Origin, ThreadId};
use super::session_key::SessionKey;

/// What is known of a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Session {
    /// Its key.
    pub session_key: SessionKey,
    /// Where it was last heard from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Origin>,
    /// Whether it has been closed.
    pub closed: bool,
    /// When it last changed.
    pub updated_at: Timestamp,
}

/// A session's route under the names that OpenClaw stores it by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LastRoute {
    /// The platform.
    pub last_channel: Option<String>,
    /// The chat.
    pub last_to: Option<String>,
    /// The bot account.
    pub last_account_id: Option<AccountId>,
    /// The thread or topic.
    pub last_thread_id: Option<ThreadId>,
}

impl From<LastRoute> for Origin {
    fn from(last: LastRoute) -> Self {
        Self {
            channel: last.last_channel,
            to: last.last_to,
            account_id: last.last_account_id,
            thread_id: last.last_thread_id,
            reply_to_id: None,
        }
    }
}
