//! The evidence that a task is alive, and what a runtime says of its work.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::Timestamp;
use crate::text::Text;

/// What gives evidence that a task is alive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Backing {
    Runtime(Handle),
    Lease {
        millis: u64,
        until: Timestamp,
        /// With one, the lease counts only where its runtime cannot tell.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        handle: Option<Handle>,
    },
    ChildSession,
}

/// Names a piece of work in terms that its [`Runtime`](crate::registry::Runtime) understands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handle {
    /// The runtime's [`name`](crate::registry::Runtime::name).
    pub runtime: String,
    /// What is passed back to it.
    pub work: Value,
}

impl Handle {
    /// A handle on `work`, for the runtime of this name.
    pub fn new(runtime: impl Into<String>, work: Value) -> Self {
        Self {
            runtime: runtime.into(),
            work,
        }
    }
}

/// Evidence of life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// The work is there.
    Alive,
    /// The work is known to be gone.
    Gone,
    /// This process cannot tell.
    Unknown,
}

/// What an attempt to stop work achieved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Stop {
    /// Whether work was running and is now known to have stopped.
    pub stopped: bool,
    /// A phrase for the person who asked, like `stopped 3 processes`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub detail: Text,
}

impl Stop {
    /// The work has stopped.
    pub fn done(detail: impl Into<Text>) -> Self {
        Self {
            stopped: true,
            detail: detail.into(),
        }
    }

    /// Nothing is known to have stopped.
    pub fn not_done(detail: impl Into<Text>) -> Self {
        Self {
            stopped: false,
            detail: detail.into(),
        }
    }
}
