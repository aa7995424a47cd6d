use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::macros::{named_enum, stored_as_json};
use crate::route::audience::Audience;
use crate::route::{Origin, SessionKey, empty_when_none};
use crate::store::{Db, record};
use crate::{Error, FlowId, NotifyPolicy, Result, Status, Task, TaskId, Timestamp, Via};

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

stored_as_json!(Json);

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
    #[serde(with = "empty_when_none")]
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
}

record! { Flow in "flow_runs":
    flow_id, sync_mode, mirrored_task_id, owner_key, requester_origin, via, controller_id, revision, status,
    notify_policy, blocked_task_id, cancel_requested_at, created_at, updated_at, ended_at, goal, current_step,
    blocked_summary, state_json, wait_json,
}

impl Flow {
    pub(super) fn new(
        sync_mode: SyncMode,
        goal: String,
        audience: Audience,
        now: Timestamp,
    ) -> Self {
        Self {
            flow_id: FlowId::random(),
            sync_mode,
            owner_key: audience.requester,
            requester_origin: audience.route.if_any(),
            controller_id: None,
            revision: 0,
            status: FlowStatus::Running,
            notify_policy: NotifyPolicy::DoneOnly,
            goal,
            current_step: None,
            blocked_task_id: None,
            blocked_summary: None,
            state_json: None,
            wait_json: None,
            cancel_requested_at: None,
            created_at: now,
            updated_at: now,
            ended_at: None,
            mirrored_task_id: None,
            via: audience.via,
        }
    }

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

    /// This flow with the state of the task that it mirrors.
    pub(crate) fn reflecting(self, task: &Task) -> Self {
        let status = match task.status {
            Status::Queued => FlowStatus::Queued,
            Status::Running => FlowStatus::Running,
            Status::Succeeded if task.is_blocked() => FlowStatus::Blocked,
            Status::Succeeded => FlowStatus::Succeeded,
            Status::Failed | Status::TimedOut => FlowStatus::Failed,
            Status::Cancelled => FlowStatus::Cancelled,
            Status::Lost => FlowStatus::Lost,
        };
        Self {
            status,
            notify_policy: task.notify_policy,
            blocked_task_id: task.is_blocked().then(|| task.task_id.clone()),
            blocked_summary: task.terminal_summary.clone().filter(|_| task.is_blocked()),
            updated_at: task.ended_at.unwrap_or(task.last_activity()),
            ended_at: task.ended_at,
            ..self
        }
    }

    pub(crate) fn audience(&self) -> Audience {
        let route = self.requester_origin.clone().unwrap_or_default();
        Audience {
            requester: self.owner_key.clone(),
            route,
            via: self.via,
            by_default: false,
        }
    }

    /// The flow's id, if it can take another task.
    pub(crate) fn accept_task(self) -> Result<FlowId> {
        self.check_open().map(|()| self.flow_id)
    }

    pub(super) fn check_open(&self) -> Result<()> {
        let why = match self.sync_mode {
            SyncMode::TaskMirrored => "mirrors one task".into(),
            SyncMode::Managed if self.has_ended() => format!("has ended ({})", self.status),
            SyncMode::Managed if self.cancel_requested_at.is_some() => "is being cancelled".into(),
            SyncMode::Managed => return Ok(()),
        };
        Err(Error::Refused(format!(
            "flow {} {why}; create a new flow",
            self.flow_id.short()
        )))
    }

    /// Saves a change as the next revision.
    pub(super) fn save(&mut self, db: &Db<'_>) -> Result<()> {
        self.revision = self.revision.saturating_add(1);
        self.updated_at = db.now.max(self.updated_at);
        if self.has_ended() {
            self.ended_at = Some(self.updated_at);
        }
        self.store(db)
    }

    /// Saves all that can change, exactly as it stands.
    pub(crate) fn store(&self, db: &Db<'_>) -> Result<()> {
        let sql = "UPDATE flow_runs SET revision = ?2, status = ?3, current_step = ?4, blocked_task_id = ?5,
                   blocked_summary = ?6, state_json = ?7, wait_json = ?8, cancel_requested_at = ?9, updated_at = ?10,
                   ended_at = ?11 WHERE flow_id = ?1";
        let values = params![
            self.flow_id,
            self.revision,
            self.status,
            self.current_step,
            self.blocked_task_id,
            self.blocked_summary,
            self.state_json,
            self.wait_json,
            self.cancel_requested_at,
            self.updated_at,
            self.ended_at,
        ];
        db.execute(sql, values).map(drop)
    }
}

/// Links a new task to a mirrored flow if it should have one, and returns that flow.
pub(crate) fn mirror_for(task: &mut Task) -> Option<Flow> {
    let wanted = task.runtime.is_agent()
        && task.owner_key.is_some()
        && task.notify_policy != NotifyPolicy::Silent;
    if !wanted || task.parent_flow_id.is_some() {
        return None;
    }
    let audience = Audience {
        requester: task.owner_key.clone(),
        ..Audience::of_task(task)
    };
    let flow = Flow::new(
        SyncMode::TaskMirrored,
        task.title(),
        audience,
        task.created_at,
    );
    task.parent_flow_id = Some(flow.flow_id.clone());
    Some(Flow {
        mirrored_task_id: Some(task.task_id.clone()),
        ..flow
    })
}
