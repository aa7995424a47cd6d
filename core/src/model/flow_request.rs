//! What a flow's controller sends, and what it gets back.

use serde::{Deserialize, Serialize};

use super::answers::StoppedTask;
use super::flow::{Flow, FlowStatus, Json};
use super::macros::named_enum;
use super::origin::Origin;
use super::query::Cursor;
use super::session_key::SessionKey;
use super::summary::Summary;
use super::task::Task;

/// A managed flow to create.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct NewFlow {
    /// What it is for.
    pub goal: String,
    /// The session that it belongs to. Without it, that of the origin's conversation.
    pub owner_key: Option<SessionKey>,
    /// Where it was asked for. Its tasks inherit the route.
    pub requester_origin: Option<Origin>,
    /// The controller's own name for itself.
    pub controller_id: Option<String>,
    /// Its first step.
    pub current_step: Option<String>,
    /// The controller's own state.
    pub state_json: Option<Json>,
}

named_enum! {
    /// What a controller does to its flow.
    pub enum FlowAction as "flow action" {
        /// Pauses between steps.
        Wait = "wait",
        /// Pauses until someone follows up.
        Block = "block",
        /// Goes back to work, or moves on to another step.
        Resume = "resume",
        /// Ends well.
        Finish = "finish",
        /// Ends badly.
        Fail = "fail",
    }
}

/// What goes with a [`FlowAction`]. A step or state that is left out stays as it was.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct FlowStep {
    /// The revision that the controller last saw.
    pub expected_revision: u32,
    /// The step that it is now on.
    pub current_step: Option<String>,
    /// The controller's own state.
    pub state_json: Option<Json>,
    /// What it waits for.
    pub wait_json: Option<Json>,
    /// A lookup of the task that blocks it.
    pub blocked_task_id: Option<String>,
    /// Why it is blocked, or why it failed.
    pub blocked_summary: Option<String>,
}

/// A flow with its tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FlowDetail {
    /// The flow.
    #[serde(flatten)]
    pub flow: Flow,
    /// Its tasks, newest first.
    pub tasks: Vec<Task>,
    /// Counts of them.
    pub task_summary: Summary,
}

/// A cancelled flow, and what really stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FlowCancellation {
    /// The flow as it now stands.
    #[serde(flatten)]
    pub flow: FlowDetail,
    /// One entry for each task that was active.
    pub stops: Vec<StoppedTask>,
}

/// Which flows to list.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FlowFilter {
    /// Only flows in this status.
    pub status: Option<FlowStatus>,
    /// The most flows on the page. Without it, the page has them all.
    pub limit: Option<usize>,
    /// The previous page's `nextCursor`.
    #[cfg_attr(feature = "openapi", param(value_type = Option<String>))]
    pub cursor: Option<Cursor>,
}

/// Some flows, newest first.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FlowPage {
    /// The flows.
    pub flows: Vec<FlowDetail>,
    /// Present if there are more.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub next_cursor: Option<Cursor>,
}
