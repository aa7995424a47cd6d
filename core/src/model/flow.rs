//! Flows group the steps of longer work. A controller drives a managed flow; a mirrored one reflects a single task.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::clock::Timestamp;
use super::ids::{FlowId, TaskId, TokenName};
use super::macros::named_enum;
use super::origin::Origin;
use super::session_key::{SessionKey, empty_when_none, none_when_empty};
use super::states::{NotifyPolicy, Via};

named_enum! {
    /// What moves a flow along.
    pub enum SyncMode as "sync mode" {
        /// Its one task.
        TaskMirrored = "task_mirrored",
        /// A controller.
        Managed = "managed",
    }
}

named_enum! {
    /// Where a flow stands.
    pub enum FlowStatus as "flow status" {
        /// Waiting to start.
        Queued = "queued",
        /// At work.
        Running = "running",
        /// Between steps.
        Waiting = "waiting",
        /// In need of follow-up.
        Blocked = "blocked",
        /// Ended well.
        Succeeded = "succeeded",
        /// Ended badly.
        Failed = "failed",
        /// Stopped on request.
        Cancelled = "cancelled",
        /// Its task was lost.
        Lost = "lost",
    }
}

/// Any JSON value, which the ledger keeps for a controller and does not interpret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Json(pub Value);

/// A flow. Its JSON is OpenClaw's.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Flow {
    /// Its id.
    pub flow_id: FlowId,
    /// What moves it along.
    pub sync_mode: SyncMode,
    /// The session that it belongs to; empty if none.
    #[serialize_always]
    #[serde(
        serialize_with = "empty_when_none",
        deserialize_with = "none_when_empty"
    )]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub owner_key: Option<SessionKey>,
    /// Where it was asked for.
    pub requester_origin: Option<Origin>,
    /// The controller's own name for itself.
    pub controller_id: Option<String>,
    /// Rises with each change that a controller or a cancel makes.
    pub revision: u32,
    /// Where it stands.
    pub status: FlowStatus,
    /// Its task's policy, if it mirrors one. A flow announces nothing itself.
    pub notify_policy: NotifyPolicy,
    /// What it is for.
    pub goal: String,
    /// The step that it is on.
    pub current_step: Option<String>,
    /// The task that blocks it.
    pub blocked_task_id: Option<TaskId>,
    /// Why it is blocked, or why it failed.
    pub blocked_summary: Option<String>,
    /// The controller's own state.
    pub state_json: Option<Json>,
    /// What it waits for.
    pub wait_json: Option<Json>,
    /// When a cancel was asked for.
    pub cancel_requested_at: Option<Timestamp>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) mirrored_task_id: Option<TaskId>,
    #[serde(skip)]
    pub(crate) via: Option<Via>,
    #[serde(skip)]
    pub(crate) made_by: Option<TokenName>,
}

impl Flow {
    /// Whether nothing more can happen to it. A blocked flow with no end can still resume.
    pub fn has_ended(&self) -> bool {
        use FlowStatus::{Cancelled, Failed, Lost, Succeeded};
        self.ended_at.is_some() || matches!(self.status, Succeeded | Failed | Cancelled | Lost)
    }

    /// What it waits for or is blocked on, in words.
    pub fn awaited(&self) -> Option<String> {
        let plain = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        self.blocked_summary
            .clone()
            .or_else(|| match &self.wait_json.as_ref()?.0 {
                Value::Null => None,
                Value::Object(fields) => Some(
                    fields
                        .iter()
                        .map(|(name, value)| format!("{name} {}", plain(value)))
                        .collect::<Vec<_>>()
                        .join(", "),
                ),
                value => Some(plain(value)),
            })
    }
}
