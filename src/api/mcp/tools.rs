//! The tools, and what each takes. Their comments are what the model reads.

use std::time::Duration;

use rmcp::handler::server::tool::IntoCallToolResult;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{
    CallToolResponse, CallToolResult, CancelTaskParams, GetTaskParams, GetTaskResult,
    Implementation, ServerCapabilities, ServerConfig,
};
use rmcp::schemars::{self, JsonSchema, Schema, SchemaGenerator};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};
use serde_json::json;
use taskbell_commands::asking;
use taskbell_commands::attaching::attach_all;
use taskbell_commands::coding::CodingAgent;
use taskbell_commands::ops::{
    CancelTask, Canceller, CreateTask, FinishTask, ReportProgress, SessionStatus, SessionTask,
    SessionTasks,
};
use taskbell_commands::terminal::{ACP_SESSION_VAR, TASK_ID_VAR};
use taskbell_core::question::NewQuestion;
use taskbell_core::route::SessionKey;
use taskbell_core::task::Progress;
use taskbell_core::work::TaskDetail;
use taskbell_core::{
    Ending, Error, Finish, NewTask, NotifyPolicy, Outcome, RuntimeKind, Task, TextFormat,
};
use tokio_util::sync::CancellationToken;

use super::Server;
use super::files::gather_allowed;
use super::questions::Owner;
use super::waits::{self, Wait};

const DEFAULT_ROWS: usize = 20;
/// Under the minute after which many clients give up on a call.
const DEFAULT_WAIT_SECONDS: u16 = 30;

/// A refusal is the tool's result, not a fault of the protocol, so that the model reads it.
struct Refusal(String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

impl IntoCallToolResult for Refusal {
    fn into_call_tool_result(self) -> Result<CallToolResponse, ErrorData> {
        self.0.into_call_tool_result()
    }
}

type Answer = Result<CallToolResponse, Refusal>;

fn answer(value: impl Serialize) -> Answer {
    serde_json::to_value(value)
        .map(|value| CallToolResult::structured(value).into())
        .map_err(|error| Refusal(error.to_string()))
}

fn patience(seconds: Option<u16>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(DEFAULT_WAIT_SECONDS).into())
}

impl Server {
    /// The only way in which the tools find a task. One that this session may not see is as good as missing.
    pub(super) async fn find(&self, lookup: &str) -> taskbell_core::Result<TaskDetail> {
        let in_session = |key| {
            self.ledger
                .call::<SessionTask>((key, lookup.to_owned()), ())
        };
        // What Claude Code has started in its own shell may report to another chat.
        let shell =
            (CodingAgent::Claude.conversation()).and_then(|id| CodingAgent::Claude.session(&id));
        match (in_session(self.session.clone()).await, shell) {
            (missing @ Err(Error::NotFound(_)), Some(shell)) => in_session(shell).await.or(missing),
            (found, _) => found,
        }
    }

    /// The full id of the task that `id` names in this session.
    async fn own(&self, id: &str) -> Result<String, Refusal> {
        let task = self.find(id).await?.task;
        // A session key names whichever task is newest, which is too loose for a change.
        if id.parse::<SessionKey>().is_ok() && task.run_id.as_deref() != Some(id) {
            return Err(Refusal(
                "that is a session key; name the task by its id".into(),
            ));
        }
        Ok(task.task_id.to_string())
    }

    /// A question belongs to the task that it names, else to this session's task that the agent runs in.
    async fn owner_of(&self, ask: &AskArgs) -> Result<Owner, Refusal> {
        if let Some(id) = &ask.id {
            return Ok(Owner::Task(self.own(id).await?));
        }
        for enclosing in [ACP_SESSION_VAR, TASK_ID_VAR]
            .into_iter()
            .flat_map(std::env::var)
        {
            if let Ok(found) = self.find(&enclosing).await
                && found.task.is_active()
            {
                return Ok(Owner::Task(found.task.task_id.to_string()));
            }
        }
        let mut new = NewTask::new(RuntimeKind::Cli, &ask.text);
        new.requester_session_key = Some(self.session.clone());
        (new.requester_origin, new.via) = (Some(self.origin.clone()), self.via);
        Ok(Owner::New(Box::new(new)))
    }
}

// No tool reaches beyond the ledger and its own chat. Codex asks for approval of each call unless it is told so.
#[tool_router]
impl Server {
    /// This session's background work in brief: what is active, or else what failed or ended recently.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn session_status(&self) -> Answer {
        let session = self.session.clone();
        answer(self.ledger.call::<SessionStatus>(session, ()).await?)
    }

    /// Lists this session's tasks: active first, then those with an undelivered result, then those that ended recently.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_tasks(&self, Parameters(list): Parameters<ListArgs>) -> Answer {
        let session = self.session.clone();
        let tasks = self.ledger.call::<SessionTasks>(session, ()).await?.tasks;
        let row = |task: &Task| {
            json!({
                "taskId": task.task_id,
                "title": task.title(),
                "runtime": task.runtime,
                "status": task.status(),
                "createdAt": task.created_at,
            })
        };
        let rows: Vec<_> = tasks
            .iter()
            .take(list.limit.unwrap_or(DEFAULT_ROWS))
            .map(row)
            .collect();
        answer(json!({ "more": tasks.len() - rows.len(), "tasks": rows }))
    }

    /// Shows one task in full, with its result and whether that was delivered.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn show_task(&self, Parameters(task): Parameters<TaskArgs>) -> Answer {
        answer(self.find(&task.id).await?)
    }

    /// Waits for a task to end. If the wait moves to the background, end your turn: you are woken with the result.
    /// If a task comes back that is still queued or running, call this again.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn wait_for_task(
        &self,
        Parameters(wait): Parameters<WaitArgs>,
        call: RequestContext<RoleServer>,
    ) -> Answer {
        let (id, patience) = (self.own(&wait.id).await?, patience(wait.seconds));
        if patience.is_zero() || !waits::is_wanted(&call) {
            return answer(self.ledger.wait(&id, patience).await?);
        }
        let found = self.ledger.get(&id).await?;
        match found.task.is_active() {
            true => Ok(self.in_background(&Wait::Task(found.task.task_id), found.task.created_at)),
            false => answer(found),
        }
    }

    /// Records work that you are starting, so that the chat can see it. This runs nothing; end it with finish_task.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn create_task(&self, Parameters(create): Parameters<CreateArgs>) -> Answer {
        let mut new = NewTask::new(create.runtime.unwrap_or(RuntimeKind::Subagent), create.task);
        (new.label, new.run_id) = (create.label.map(Into::into), create.run_id);
        (new.requester_session_key, new.requester_origin) =
            (Some(self.session.clone()), Some(self.origin.clone()));
        (new.notify_policy, new.via) = (
            create.notify_policy.or(Some(NotifyPolicy::DoneOnly)),
            self.via,
        );
        let millis = |seconds: u32| u64::from(seconds) * 1000;
        new.timeout_ms = create.timeout_seconds.map(millis);
        new.lease_ms = create.lease_seconds.map(millis);
        new.gather = create.gather;
        self.leases.grant(&mut new);
        if let Some(parent) = create.parent_id {
            new.parent_task_id = Some(self.own(&parent).await?);
        }
        let created = self.ledger.call::<CreateTask>((), new).await?;
        self.leases.hold(&created.task);
        self.app.nudge();
        answer(created.task)
    }

    /// Records a task's progress. If the task that comes back is cancelled, stop working on it.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn report_progress(&self, Parameters(progress): Parameters<ProgressArgs>) -> Answer {
        let (id, summary) = (self.own(&progress.id).await?, progress.summary);
        let task = self
            .ledger
            .call::<ReportProgress>(id, Progress::from(summary))
            .await?;
        self.leases.hold(&task);
        self.app.nudge();
        answer(task)
    }

    /// Records how a task ended, and announces it as its policy says.
    #[tool(annotations(
        destructive_hint = false,
        idempotent_hint = true,
        open_world_hint = false
    ))]
    async fn finish_task(&self, Parameters(finish): Parameters<FinishArgs>) -> Answer {
        let id = self.own(&finish.id).await?;
        let mut report = Finish::new(finish.status);
        (report.summary, report.error) =
            (finish.summary.map(Into::into), finish.error.map(Into::into));
        report.format = finish.format;
        report.terminal_outcome = finish.blocked.then_some(Outcome::Blocked);
        let gathered = gather_allowed(&self.app, &finish.attach).await;
        gathered.add_to(&mut report);
        let task = self.ledger.call::<FinishTask>(&id, report).await?;
        let attached = attach_all(&self.ledger, &id, &gathered.files).await;
        self.app.send_notices(Some(&task.task_id)).await;
        attached?;
        answer(self.ledger.get(&id).await?)
    }

    /// Asks the user a question in their chat, and waits for the answer. If the status that comes back is open, call
    /// wait_for_answer. If it is expired or withdrawn, nobody answered: do not take that for a yes.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn ask_user(
        &self,
        Parameters(ask): Parameters<AskArgs>,
        call: RequestContext<RoleServer>,
    ) -> Answer {
        let owner = self.owner_of(&ask).await?;
        let mut new = NewQuestion::choice(ask.text, ask.options);
        new.timeout_ms = ask.timeout_seconds.map(|seconds| u64::from(seconds) * 1000);
        if waits::is_wanted(&call) {
            let asked = match owner {
                Owner::Task(task) => asking::leave(&self.ledger, &task, new).await,
                Owner::New(task) => asking::leave_alone(&self.ledger, *task, new).await,
            };
            self.app.nudge();
            let asked = asked?;
            return Ok(self.in_background(&Wait::Question(asked.question_id), asked.asked_at));
        }
        let id = self
            .questions
            .ask(self.app.clone(), self.ledger.clone(), owner, new)
            .await;
        answer(
            self.questions
                .wait(id.as_str(), patience(ask.seconds), &call.ct)
                .await?,
        )
    }

    /// Waits for the answer to a question that ask_user left open. If it is still open, call this again.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn wait_for_answer(
        &self,
        Parameters(wait): Parameters<WaitForAnswerArgs>,
        call: CancellationToken,
    ) -> Answer {
        answer(
            self.questions
                .wait(&wait.question_id, patience(wait.seconds), &call)
                .await?,
        )
    }

    /// Cancels a task and those that it started, and says whether its work really stopped.
    #[tool(annotations(destructive_hint = true, open_world_hint = false))]
    async fn cancel_task(&self, Parameters(task): Parameters<TaskArgs>) -> Answer {
        let (id, by) = (self.own(&task.id).await?, None);
        let mut cancelled = self.ledger.call::<CancelTask>(id, Canceller { by }).await?;
        self.app.send_notices(Some(&cancelled.task.task_id)).await;
        // Its descendants may belong to other sessions.
        cancelled.stops.truncate(1);
        answer(cancelled)
    }
}

const INSTRUCTIONS: &str = "A ledger of this conversation's background work. It records tasks and tells the chat how they \
    ended; it does not run them. Start a long command in your shell with `taskbell run --detach --wake -- COMMAND`, which \
    says how to wait for it without polling.";

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_tasks();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("taskbell", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        self.poll(&request.task_id).await.map(GetTaskResult::new)
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.stop_waiting(&request.task_id).await
    }
}

fn one_of(names: &[impl serde::Serialize]) -> Schema {
    schemars::json_schema!({ "type": "string", "enum": names })
}

fn runtimes(_: &mut SchemaGenerator) -> Schema {
    one_of(RuntimeKind::ALL)
}

fn policies(_: &mut SchemaGenerator) -> Schema {
    one_of(NotifyPolicy::ALL)
}

fn endings(_: &mut SchemaGenerator) -> Schema {
    one_of(Ending::ALL)
}

fn formats(_: &mut SchemaGenerator) -> Schema {
    one_of(TextFormat::ALL)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListArgs {
    /// The most tasks to list; 20 unless given.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TaskArgs {
    /// The task's id, a unique prefix of it, or its run id.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CreateArgs {
    /// What the work is.
    task: String,
    /// Its short name in chat.
    label: Option<String>,
    /// Your own id for it. Creating the same one again returns the same task.
    run_id: Option<String>,
    /// What kind of work it is; subagent unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "runtimes")]
    runtime: Option<RuntimeKind>,
    /// What the chat is told; done_only unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "policies")]
    notify_policy: Option<NotifyPolicy>,
    /// The id of the task that this is part of.
    parent_id: Option<String>,
    /// It speaks for the tasks that are part of it: the chat gets one notice, once they have all ended.
    gather: Option<bool>,
    /// It ends timed_out if it is still running after this many seconds.
    timeout_seconds: Option<u32>,
    /// For work that outlives you: it is lost if no progress or heartbeat comes for this many seconds. Without it, the
    /// task is lost once you have exited.
    lease_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ProgressArgs {
    /// The task's id, a unique prefix of it, or its run id.
    id: String,
    /// What the work has got to, in one line.
    summary: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FinishArgs {
    /// The task's id, a unique prefix of it, or its run id.
    id: String,
    /// How it ended.
    #[schemars(schema_with = "endings")]
    status: Ending,
    /// Its result.
    summary: Option<String>,
    /// How the summary is written; text unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "formats")]
    format: Option<TextFormat>,
    /// What went wrong.
    error: Option<String>,
    /// Whether it succeeded but needs someone to follow up.
    #[serde(default)]
    blocked: bool,
    /// Files to send after the notice, such as a plot: up to 10 paths or globs inside the working folder.
    #[serde(default)]
    attach: Vec<std::path::PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitArgs {
    /// The task's id, a unique prefix of it, or its run id.
    id: String,
    /// How long to wait; 30 unless given.
    seconds: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AskArgs {
    /// The question, with all that someone who sees nothing else needs to answer it.
    text: String,
    /// Up to 10 answers to choose from. With none, any text is an answer.
    #[serde(default)]
    options: Vec<String>,
    /// The id of the task that it is about, if you have created one.
    id: Option<String>,
    /// How long the question stays open; an hour unless given.
    timeout_seconds: Option<u32>,
    /// How long this call waits; 30 seconds unless given.
    seconds: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WaitForAnswerArgs {
    /// What ask_user gave.
    question_id: String,
    /// How long this call waits; 30 seconds unless given.
    seconds: Option<u16>,
}
