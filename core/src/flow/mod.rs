//! Flows group the steps of longer work. A controller drives a managed flow; a mirrored one reflects a single task.

pub(crate) mod rules;
pub(crate) mod sql;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{FlowId, Json, Result, TaskId, Timestamp, TokenName, named};
use crate::reach::Token;
use crate::registry::service;
use crate::route::{Origin, SessionKey, empty_when_none, none_when_empty};
use crate::session;
use crate::task::{self, Cursor, NotifyPolicy, Summary, Task, Via};

service! {
    /// Flows, which group the steps of longer work.
    task_flows -> FlowService
}

/// What moves a flow along.
#[apply(named)]
pub enum SyncMode {
    /// Its one task.
    TaskMirrored,
    /// A controller.
    Managed,
}

/// Where a flow stands.
#[apply(named)]
pub enum FlowStatus {
    /// Waiting to start.
    Queued,
    /// At work.
    Running,
    /// Between steps.
    Waiting,
    /// In need of follow-up.
    Blocked,
    /// Ended well.
    Succeeded,
    /// Ended badly.
    Failed,
    /// Stopped on request.
    Cancelled,
    /// Its task was lost.
    Lost,
}

/// A flow. Its JSON is OpenClaw's.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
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

/// A managed flow to create.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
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

/// What a controller does to its flow.
#[apply(named)]
pub enum FlowAction {
    /// Pauses between steps.
    Wait,
    /// Pauses until someone follows up.
    Block,
    /// Goes back to work, or moves on to another step.
    Resume,
    /// Ends well.
    Finish,
    /// Ends badly.
    Fail,
}

/// What goes with a [`FlowAction`]. A step or state that is left out stays as it was.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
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
pub struct FlowDetail {
    /// The flow.
    #[serde(flatten)]
    pub flow: Flow,
    /// Its tasks, newest first.
    pub tasks: Vec<Task>,
    /// Counts of them.
    pub task_summary: Summary,
}

/// Which flows to list.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(deny_unknown_fields)]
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
pub struct FlowPage {
    /// The flows.
    pub flows: Vec<FlowDetail>,
    /// Present if there are more.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub next_cursor: Option<Cursor>,
}

impl FlowService<'_> {
    /// Creates a managed flow, running at revision 0.
    pub async fn create(self, new: NewFlow) -> Result<Flow> {
        let settings = self.0.settings();
        let NewFlow {
            goal,
            owner_key,
            requester_origin,
            controller_id,
            current_step,
            state_json,
        } = new.admitted(&settings.redactor)?;
        let origin = self
            .0
            .admit_origin(requester_origin.unwrap_or_default())
            .await?;
        self.0
            .store()
            .write(move |db| {
                let of_token = db.token.and_then(Token::audience);
                let audience = session::audience(db, owner_key.clone(), origin.clone(), of_token)?;
                session::check_named_account(
                    db,
                    Some(&origin),
                    owner_key.as_ref(),
                    &audience.route,
                )?;
                db.token
                    .map(|token| {
                        token.check_audience(
                            Some(&audience.route),
                            [audience.requester.as_ref(), None],
                            db.settings,
                        )
                    })
                    .transpose()?;
                let flow = Flow {
                    made_by: db.maker(),
                    controller_id,
                    current_step,
                    state_json,
                    ..rules::new(SyncMode::Managed, goal, audience, db.now)
                };
                sql::insert(db, &flow).map(|()| flow)
            })
            .await
    }

    /// Advances a managed flow, unless it has changed since the expected revision.
    pub async fn advance(self, lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow> {
        let (lookup, step) = (
            lookup.to_owned(),
            step.admitted(&self.0.settings().redactor)?,
        );
        self.0
            .store()
            .write(move |db| {
                let flow = sql::find(db, &lookup)?;
                rules::check_step(&flow, &step)?;
                let blocker = step
                    .blocked_task_id
                    .as_deref()
                    .map(|task| task::sql::find(db, &task.into()))
                    .transpose()?;
                let flow = rules::advance(flow, action, step, blocker, db.now)?;
                sql::save(db, &flow).map(|()| flow)
            })
            .await
    }

    /// The flow named by its id, its owner's key (the newest) or a unique prefix of its id.
    pub async fn get(self, lookup: &str) -> Result<FlowDetail> {
        let lookup = lookup.to_owned();
        self.0
            .store()
            .read(move |db| sql::detail(db, sql::find(db, &lookup)?))
            .await
    }

    /// The flow alone, without its tasks.
    pub async fn record(self, id: &FlowId) -> Result<Flow> {
        let id = id.clone();
        self.0
            .store()
            .read(move |db| sql::find(db, id.as_str()))
            .await
    }

    /// One page of flows.
    pub async fn list(self, filter: FlowFilter) -> Result<FlowPage> {
        self.0.store().read(move |db| sql::page(db, &filter)).await
    }
}
