use std::time::Duration;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{DeliveryStatus, NotifyPolicy, Outcome, RuntimeKind, ScopeKind, Status, Via};
use crate::macros::stored_as_json;
use crate::route::{Origin, SessionKey, Target, empty_when_none};
use crate::runtime::Handle;
use crate::store::{Db, record};
use crate::{AgentId, FlowId, Result, TaskId, Timestamp, text};

/// How much of a prompt stands in for a title.
const PROMPT_TITLE: usize = 80;

/// One piece of background work. Its JSON is OpenClaw's, with some fields added.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Task {
    /// Its id.
    pub task_id: TaskId,
    /// What kind of work it is.
    pub runtime: RuntimeKind,
    /// The caller's own finer kind.
    pub task_kind: Option<String>,
    /// The job that this is a run of.
    pub source_id: Option<String>,
    /// Who asked; empty for a system task.
    #[serialize_always]
    #[serde(with = "empty_when_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub requester_session_key: Option<SessionKey>,
    /// Who is told; empty for a system task.
    #[serialize_always]
    #[serde(with = "empty_when_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub owner_key: Option<SessionKey>,
    /// Whether a session asked for it.
    pub scope_kind: ScopeKind,
    /// The session that it runs in.
    pub child_session_key: Option<SessionKey>,
    /// The flow that it is a step of.
    pub parent_flow_id: Option<FlowId>,
    /// The task that started it.
    pub parent_task_id: Option<TaskId>,
    /// The agent that it counts towards.
    pub agent_id: Option<AgentId>,
    /// The requester's agent.
    pub requester_agent_id: Option<AgentId>,
    /// The caller's own id for this run.
    pub run_id: Option<String>,
    /// Its name, for people.
    pub label: Option<String>,
    /// The name of the program that it runs.
    pub program: Option<String>,
    /// The prompt or the command line.
    pub task: String,
    /// Where it stands.
    pub status: Status,
    /// How far the news of it has got.
    pub delivery_status: DeliveryStatus,
    /// What is announced.
    pub notify_policy: NotifyPolicy,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it started.
    pub started_at: Option<Timestamp>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// Its last activity. A heartbeat is not activity.
    pub last_event_at: Option<Timestamp>,
    /// When it may be pruned.
    pub cleanup_after: Option<Timestamp>,
    /// What went wrong.
    pub error: Option<String>,
    /// Its last progress.
    pub progress_summary: Option<String>,
    /// Its result.
    pub terminal_summary: Option<String>,
    /// Whether a success needs follow-up.
    pub terminal_outcome: Option<Outcome>,
    /// The route as the caller gave it.
    pub requester_origin: Option<Origin>,
    /// The route as filled, and frozen, when the task was created.
    pub route: Option<Origin>,
    /// Overrides the first step of delivery.
    pub via: Option<Via>,
    /// The command's exit code.
    pub exit_code: Option<i32>,
    /// The machine that it ran on.
    pub host: Option<String>,
    /// How long it may run, in milliseconds.
    pub timeout_ms: Option<i64>,
    /// The last lines of its output.
    pub log_tail: Option<String>,
    /// The result that arrived after it was called lost, or wrongly timed out.
    pub late_result: Option<LateResult>,
    #[serde(skip)]
    pub(crate) conversation: Option<Target>,
    #[serde(skip)]
    pub(crate) backing: Option<Backing>,
    #[serde(skip)]
    pub(crate) gone_since: Option<GoneSince>,
    #[serde(skip)]
    pub(crate) stall_warned: bool,
    #[serde(skip)]
    pub(crate) dismissed: bool,
    #[serde(skip)]
    pub(crate) imported: bool,
}

record! { Task in "task_runs":
    task_id, runtime, task_kind, source_id, requester_session_key, owner_key, scope_kind, child_session_key,
    parent_flow_id, parent_task_id, agent_id, requester_agent_id, run_id, status, delivery_status, notify_policy,
    created_at, started_at, ended_at, last_event_at, cleanup_after, terminal_outcome, exit_code, host, via,
    requester_origin, route, conversation, timeout_ms, backing, gone_since, stall_warned, dismissed, imported, program,
    label, task, error, progress_summary, terminal_summary, log_tail, late_result,
}

/// How a lost task turned out to have ended.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LateResult {
    /// The status reported.
    pub status: Status,
    /// When it ended.
    pub ended_at: Timestamp,
    /// Its result.
    pub summary: Option<String>,
    /// What went wrong.
    pub error: Option<String>,
}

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

/// When a backing was first seen gone, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GoneSince {
    pub wall: Timestamp,
    pub awake_millis: i64,
}

stored_as_json!(LateResult);
stored_as_json!(Backing);
stored_as_json!(GoneSince);

impl Task {
    /// What chats call it: the label, else the job, else the program, else the start of the prompt.
    pub fn title(&self) -> String {
        // OpenClaw copies the run id into the source of a task that is no job.
        let job = self
            .source_id
            .as_ref()
            .filter(|job| Some(*job) != self.run_id.as_ref());
        match self.label.as_ref().or(job).or(self.program.as_ref()) {
            Some(name) => text::one_line(name),
            None => text::head(
                &text::one_line(&self.task[..self.task.floor_char_boundary(1024)]),
                PROMPT_TITLE,
            ),
        }
    }

    /// How long it ran, or has been running or waiting.
    pub fn elapsed(&self, now: Timestamp) -> Duration {
        self.ended_at
            .unwrap_or(now)
            .since(self.started_at.unwrap_or(self.created_at))
    }

    /// Whether it ended but needs follow-up.
    pub fn is_blocked(&self) -> bool {
        self.terminal_outcome == Some(Outcome::Blocked)
    }

    /// Whether asking for its logs could show anything.
    pub(crate) fn may_have_output(&self) -> bool {
        self.handle().is_some() || self.log_tail.is_some()
    }

    /// What its runtime knows it by, if a runtime backs it.
    pub fn handle(&self) -> Option<&Handle> {
        match &self.backing {
            Some(Backing::Runtime(handle)) => Some(handle),
            Some(Backing::Lease { handle, .. }) => handle.as_ref(),
            _ => None,
        }
    }

    /// When its timeout runs out.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        Some(self.started_at? + Duration::from_millis(self.timeout_ms?.unsigned_abs()))
    }

    pub(crate) fn needs_attention(&self) -> bool {
        self.status.is_failure() || self.is_blocked()
    }

    pub(crate) fn last_activity(&self) -> Timestamp {
        self.last_event_at
            .or(self.started_at)
            .unwrap_or(self.created_at)
    }

    /// Imported tasks owe no notice, whatever their delivery status says.
    pub(crate) fn is_undelivered(&self) -> bool {
        !self.imported && !self.status.is_active() && self.delivery_status.is_outstanding()
    }

    pub(crate) fn load(db: &Db<'_>, id: &TaskId) -> Result<Option<Self>> {
        Ok(db.rows("WHERE task_id = ?1", [id])?.pop())
    }

    pub(crate) fn save_route(&mut self, db: &Db<'_>, route: Origin) -> Result<()> {
        self.conversation = route.target();
        self.route = Some(route);
        let sql = "UPDATE task_runs SET route = ?2, conversation = ?3 WHERE task_id = ?1";
        db.execute(sql, params![self.task_id, self.route, self.conversation])
            .map(drop)
    }

    /// Saves what changes while a task runs. No index covers these columns, so this is the cheap write.
    pub(crate) fn save_activity(&self, db: &Db<'_>) -> Result<()> {
        let sql = "UPDATE task_runs SET last_event_at = ?2, progress_summary = ?3, backing = ?4, gone_since = ?5,
                   stall_warned = ?6 WHERE task_id = ?1";
        let Self {
            task_id,
            last_event_at,
            progress_summary,
            backing,
            gone_since,
            stall_warned,
            ..
        } = self;
        db.execute(
            sql,
            params![
                task_id,
                last_event_at,
                progress_summary,
                backing,
                gone_since,
                stall_warned
            ],
        )
        .map(drop)
    }

    /// Saves a change of status, policy or result.
    pub(crate) fn save_state(&self, db: &Db<'_>) -> Result<()> {
        let sql = "UPDATE task_runs SET status = ?2, delivery_status = ?3, notify_policy = ?4, started_at = ?5,
                   ended_at = ?6, last_event_at = ?7, cleanup_after = ?8, terminal_outcome = ?9, exit_code = ?10,
                   error = ?11, terminal_summary = ?12, log_tail = ?13, late_result = ?14, dismissed = ?15,
                   backing = ?16, gone_since = ?17 WHERE task_id = ?1";
        let values = params![
            self.task_id,
            self.status,
            self.delivery_status,
            self.notify_policy,
            self.started_at,
            self.ended_at,
            self.last_event_at,
            self.cleanup_after,
            self.terminal_outcome,
            self.exit_code,
            self.error,
            self.terminal_summary,
            self.log_tail,
            self.late_result,
            self.dismissed,
            self.backing,
            self.gone_since,
        ];
        db.execute(sql, values).map(drop)
    }
}
