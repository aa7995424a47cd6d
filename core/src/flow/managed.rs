use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::query::{detail, find, tasks_of};
use super::{Flow, FlowDetail, FlowStatus, Json, SyncMode};
use crate::limits::{self, NAME, TEXT};
use crate::macros::named_enum;
use crate::route::audience::Audience;
use crate::route::{Origin, SessionKey};
use crate::store::Db;
use crate::task::{StoppedTask, lookup};
use crate::{Error, FlowId, Redactor, Registry, Result, Task};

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

impl NewFlow {
    /// This request as the ledger would take it: checked against the limits, tidied and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        let goal = redactor.admit("goal", Some(self.goal), TEXT)?;
        Ok(Self {
            goal: goal.ok_or_else(|| {
                Error::Invalid("the goal is empty; say what the flow is for".into())
            })?,
            controller_id: redactor.admit("controller id", self.controller_id, NAME)?,
            current_step: redactor.admit("step", self.current_step, NAME)?,
            state_json: admit_json(redactor, "flow state", self.state_json)?,
            requester_origin: self.requester_origin.map(Origin::validated).transpose()?,
            ..self
        })
    }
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

impl FlowStep {
    /// This step as the ledger would take it: checked against the limits, and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        Ok(Self {
            current_step: redactor.admit("step", self.current_step, NAME)?,
            state_json: admit_json(redactor, "flow state", self.state_json)?,
            wait_json: admit_json(redactor, "flow's wait", self.wait_json)?,
            blocked_summary: redactor.admit("summary", self.blocked_summary, TEXT)?,
            ..self
        })
    }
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

impl Registry {
    /// Creates a managed flow, running at revision 0.
    pub async fn create_flow(&self, new: NewFlow) -> Result<Flow> {
        let NewFlow {
            goal,
            owner_key,
            requester_origin,
            controller_id,
            current_step,
            state_json,
        } = new.admitted(&self.settings().redactor)?;
        self.write(move |db| {
            let audience =
                Audience::resolve(db, owner_key, requester_origin.unwrap_or_default(), None)?;
            let flow = Flow {
                controller_id,
                current_step,
                state_json,
                ..Flow::new(SyncMode::Managed, goal, audience, db.now)
            };
            db.insert(&flow).map(|()| flow)
        })
        .await
    }

    /// Advances a managed flow, unless it has changed since the expected revision.
    pub async fn advance_flow(
        &self,
        lookup: &str,
        action: FlowAction,
        step: FlowStep,
    ) -> Result<Flow> {
        let (lookup, step) = (lookup.to_owned(), step.admitted(&self.settings().redactor)?);
        self.write(move |db| advance(db, find(db, &lookup)?, action, step))
            .await
    }

    /// Cancels the flow's active tasks and refuses it new ones, for good.
    pub async fn cancel_flow(&self, lookup: &str) -> Result<FlowCancellation> {
        let lookup = lookup.to_owned();
        let (flow, cancelled) = self
            .write(move |db| {
                let flow = find(db, &lookup)?;
                if flow.has_ended() {
                    let (id, status) = (flow.flow_id.short(), flow.status);
                    return Err(Error::Refused(format!(
                        "flow {id} has already ended ({status}); nothing was changed"
                    )));
                }
                let id = flow.flow_id.clone();
                let cancelled = cancel(db, flow)?;
                Ok((detail(db, find(db, id.as_str())?)?, cancelled))
            })
            .await?;
        Ok(FlowCancellation {
            flow,
            stops: self.stop_all(&cancelled).await,
        })
    }
}

pub(crate) fn admit_json(
    redactor: &Redactor,
    what: &str,
    json: Option<Json>,
) -> Result<Option<Json>> {
    fn redact(redactor: &Redactor, value: &mut Value) {
        match value {
            Value::String(text) => *text = redactor.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| redact(redactor, item)),
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| redact(redactor, field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    let Some(Json(mut value)) = json else {
        return Ok(None);
    };
    limits::check(what, &value.to_string(), TEXT)?;
    redact(redactor, &mut value);
    Ok(Some(Json(value)))
}

fn advance(db: &Db<'_>, mut flow: Flow, action: FlowAction, step: FlowStep) -> Result<Flow> {
    if flow.sync_mode == SyncMode::Managed && flow.revision != step.expected_revision {
        return Err(Error::Conflict(Box::new(flow)));
    }
    flow.check_open()?;
    let blocker = step
        .blocked_task_id
        .as_deref()
        .map(|task| lookup::find(db, &task.into()))
        .transpose()?;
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
    flow.save(db).map(|()| flow)
}

fn cancel(db: &Db<'_>, mut flow: Flow) -> Result<Vec<Task>> {
    flow.cancel_requested_at = flow.cancel_requested_at.or(Some(db.now));
    flow.save(db)?;
    let mut cancelled = Vec::new();
    for listed in tasks_of(db, &flow.flow_id)? {
        // Read afresh: it may have gone already, as the descendant of another.
        if let Some(task) = Task::load(db, &listed.task_id)? {
            cancelled.extend(task.cancel_tree(db)?);
        }
    }
    conclude_cancel(db, &flow.flow_id).map(|()| cancelled)
}

/// Ends a flow that was asked to cancel, once none of its tasks is active.
pub(crate) fn conclude_cancel(db: &Db<'_>, id: &FlowId) -> Result<()> {
    let asked =
        "WHERE flow_id = ?1 AND cancel_requested_at IS NOT NULL AND mirrored_task_id IS NULL";
    match db.rows::<Flow>(asked, [id])?.pop() {
        Some(mut flow)
            if !flow.has_ended()
                && tasks_of(db, id)?
                    .iter()
                    .all(|task| !task.status.is_active()) =>
        {
            (flow.status, flow.wait_json, flow.blocked_task_id) =
                (FlowStatus::Cancelled, None, None);
            flow.save(db)
        }
        _ => Ok(()),
    }
}
