//! What a flow may do next, and how a mirrored one follows its task.

use serde_json::json;

use super::{Flow, FlowAction, FlowStatus, FlowStep, NewFlow, SyncMode};
use crate::base::{Error, FlowId, Json, Result, Timestamp};
use crate::limits::{NAME, TEXT};
use crate::reach::Token;
use crate::route::Origin;
use crate::task::{Audience, NotifyPolicy, Status, Task, request};
use crate::text::{Redactor, Text};

impl NewFlow {
    /// This request as the ledger would take it: checked against the limits, tidied and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        let goal = redactor.admit("goal", Some(self.goal), TEXT)?;
        Ok(Self {
            goal: goal.ok_or_else(|| {
                Error::Invalid("the goal is empty; say what the flow is for".into())
            })?,
            controller_id: redactor
                .for_names()
                .admit("controller id", self.controller_id, NAME)?,
            current_step: redactor.admit("step", self.current_step, NAME)?,
            state_json: request::admit_json(redactor, "flow state", self.state_json)?,
            requester_origin: self.requester_origin.map(Origin::validated).transpose()?,
            ..self
        })
    }
}

impl FlowStep {
    /// This step as the ledger would take it: checked against the limits, and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        Ok(Self {
            current_step: redactor.admit("step", self.current_step, NAME)?,
            state_json: request::admit_json(redactor, "flow state", self.state_json)?,
            wait_json: request::admit_json(redactor, "flow's wait", self.wait_json)?,
            blocked_summary: redactor.admit("summary", self.blocked_summary, TEXT)?,
            ..self
        })
    }
}

impl Token {
    pub(crate) fn sees_flow(&self, flow: &Flow) -> bool {
        self.reaches(
            flow.made_by.as_ref(),
            flow.owner_key.as_ref(),
            flow.requester_origin.as_ref(),
        )
    }
}

pub(super) fn new(sync_mode: SyncMode, goal: String, audience: Audience, now: Timestamp) -> Flow {
    Flow {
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
        made_by: None,
    }
}

/// A flow with the state of the task that it mirrors.
pub(super) fn reflecting(flow: Flow, task: &Task) -> Flow {
    let status = match task.status() {
        Status::Queued => FlowStatus::Queued,
        Status::Running => FlowStatus::Running,
        Status::Succeeded if task.is_blocked() => FlowStatus::Blocked,
        Status::Succeeded => FlowStatus::Succeeded,
        Status::Failed | Status::TimedOut => FlowStatus::Failed,
        Status::Cancelled => FlowStatus::Cancelled,
        Status::Lost | Status::Ended => FlowStatus::Lost,
    };
    Flow {
        status,
        notify_policy: task.notify_policy,
        blocked_task_id: task.is_blocked().then(|| task.task_id.clone()),
        blocked_summary: task
            .terminal_summary()
            .map(Text::as_str)
            .map(String::from)
            .filter(|_| task.is_blocked()),
        updated_at: task.ended_at().unwrap_or(task.last_activity()),
        ended_at: task.ended_at(),
        ..flow
    }
}

pub(crate) fn check_open(flow: &Flow) -> Result<()> {
    let why = match flow.sync_mode {
        SyncMode::TaskMirrored => "mirrors one task".into(),
        SyncMode::Managed if flow.has_ended() => format!("has ended ({})", flow.status),
        SyncMode::Managed if flow.cancel_requested_at.is_some() => "is being cancelled".into(),
        SyncMode::Managed => return Ok(()),
    };
    Err(Error::refused(format!(
        "flow {} {why}; create a new flow",
        flow.flow_id.short()
    )))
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
    let flow = new(
        SyncMode::TaskMirrored,
        task.title().into(),
        audience,
        task.created_at,
    );
    (task.parent_flow_id, task.has_own_flow) = (Some(flow.flow_id.clone()), true);
    Some(Flow {
        mirrored_task_id: Some(task.task_id.clone()),
        made_by: task.made_by.clone(),
        ..flow
    })
}

pub(super) fn advance(
    mut flow: Flow,
    action: FlowAction,
    step: FlowStep,
    blocker: Option<Task>,
    now: Timestamp,
) -> Result<Flow> {
    if blocker
        .as_ref()
        .is_some_and(|task| task.parent_flow_id.as_ref() != Some(&flow.flow_id))
    {
        return Err(Error::Refused(
            "the blocking task is not one of this flow's; name one that is".into(),
        ));
    }
    flow.status = match action {
        FlowAction::Wait => FlowStatus::Waiting,
        FlowAction::Block => FlowStatus::Blocked,
        FlowAction::Resume => FlowStatus::Running,
        FlowAction::Finish => FlowStatus::Succeeded,
        FlowAction::Fail => FlowStatus::Failed,
    };
    flow.current_step = step.current_step.or(flow.current_step);
    flow.state_json = step.state_json.or(flow.state_json);
    flow.wait_json = step.wait_json;
    flow.blocked_task_id = blocker.map(|task| task.task_id);
    flow.blocked_summary = step.blocked_summary;
    Ok(revised(flow, now))
}

/// Refuses a step by a controller that has not seen the flow as it stands, or one that it can no longer take.
pub(super) fn check_step(flow: &Flow, step: &FlowStep) -> Result<()> {
    if flow.sync_mode == SyncMode::Managed && flow.revision != step.expected_revision {
        return Err(Error::Conflict(Box::new(Json(json!(flow)))));
    }
    check_open(flow)
}

pub(crate) fn ask_to_cancel(mut flow: Flow, now: Timestamp) -> Result<Flow> {
    if flow.has_ended() {
        let (id, status) = (flow.flow_id.short(), flow.status);
        return Err(Error::refused(format!(
            "flow {id} has already ended ({status}); nothing was changed"
        )));
    }
    flow.cancel_requested_at.get_or_insert(now);
    Ok(revised(flow, now))
}

pub(crate) fn cancelled(flow: Flow, now: Timestamp) -> Flow {
    revised(
        Flow {
            status: FlowStatus::Cancelled,
            wait_json: None,
            blocked_task_id: None,
            ..flow
        },
        now,
    )
}

/// A change makes the next revision.
fn revised(mut flow: Flow, now: Timestamp) -> Flow {
    flow.revision = flow.revision.saturating_add(1);
    flow.updated_at = now.max(flow.updated_at);
    if flow.has_ended() {
        flow.ended_at = Some(flow.updated_at);
    }
    flow
}

impl Audience {
    /// What a new task inherits. A flow is always named on purpose, while a parent may just be the task that the
    /// flow's controller runs in.
    pub fn inherited(flow: Option<&Flow>, parent: Option<&Task>) -> Option<Self> {
        let candidates = [flow.map(Self::of_flow), parent.map(Self::of_task)];
        candidates
            .into_iter()
            .flatten()
            .find(|audience| audience.requester.is_some())
    }
}

impl Audience {
    fn of_flow(flow: &Flow) -> Self {
        let route = flow.requester_origin.clone().unwrap_or_default();
        Self {
            requester: flow.owner_key.clone(),
            route,
            via: flow.via,
            by_default: false,
        }
    }
}
