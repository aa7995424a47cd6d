//! Recording tasks, reading them, and stopping them.

use serde::{Deserialize, Serialize};
use taskbell_core::message::LeftOut;
use taskbell_core::task::{Filter, Page, Progress};
use taskbell_core::text::quoted;
use taskbell_core::work::{Cancellation, Created, TaskDetail};
use taskbell_core::{
    Error, Finish, NewTask, NotifyPolicy, Redactor, Registry, Result, Task, TaskId, Text, limits,
};

use super::Method::{Get, Post};
use super::{Body, Operation, OptionalBody, Query, Scope, Spec, Wait};
use crate::chat;

#[cfg(feature = "openapi")]
pub(super) fn serve(server: &mut impl super::Server) {
    server.serve::<CreateTask>();
    server.serve::<RecordResult>();
    server.serve::<ListTasks>();
    server.serve::<GetTask>();
    server.serve::<StartTask>();
    server.serve::<RequeueTask>();
    server.serve::<ReportProgress>();
    server.serve::<Heartbeat>();
    server.serve::<FinishTask>();
    server.serve::<LeaveOut>();
    server.serve::<CancelTask>();
    server.serve::<AckTask>();
    server.serve::<SetPolicy>();
    server.serve::<AnnounceTask>();
}

pub struct CreateTask;

impl Operation for CreateTask {
    const SPEC: Spec = Spec {
        name: "create_task",
        about: "Record a task",
        route: (Post, "/v1/tasks"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task was there already"), (201, "The new task")],
    };
    const IS_REPEATABLE: bool = true;
    type Path = ();
    type Input = Body<NewTask>;
    type Answer = CreatedTask;

    async fn run(registry: &Registry, (): (), Body(new): Self::Input) -> Result<CreatedTask> {
        let Created { task, is_new } = registry.tasks().create(new).await?;
        Ok(CreatedTask { task, is_new })
    }

    fn outgoing(Body(new): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        repeatable(new, redactor).map(Body)
    }

    fn status(created: &CreatedTask) -> u16 {
        if created.is_new { 201 } else { 200 }
    }
}

/// With an id of its own, a task whose request is repeated is still one task.
fn repeatable(mut new: NewTask, redactor: &Redactor) -> Result<NewTask> {
    new.task_id.get_or_insert_with(TaskId::random);
    new.admitted(redactor)
}

/// Over HTTP this is the task alone, and the status says whether it is new.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct CreatedTask {
    pub task: Task,
    #[serde(skip)]
    is_new: bool,
}

#[cfg(feature = "openapi")]
impl utoipa::PartialSchema for CreatedTask {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        Task::schema()
    }
}

#[cfg(feature = "openapi")]
impl utoipa::ToSchema for CreatedTask {
    fn name() -> std::borrow::Cow<'static, str> {
        Task::name()
    }
}

pub struct RecordResult;

impl Operation for RecordResult {
    const SPEC: Spec = Spec {
        name: "record_result",
        about: "Record a task and its end, both or neither\n\n\
            With a `taskId` or `runId` it is safe to repeat.",
        route: (Post, "/v1/results"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    const IS_REPEATABLE: bool = true;
    type Path = ();
    type Input = Body<EndedTask>;
    type Answer = Task;

    async fn run(registry: &Registry, (): (), Body(ended): Self::Input) -> Result<Task> {
        check_buttons(&ended.finish)?;
        registry.tasks().record(ended.task, ended.finish).await
    }

    fn outgoing(Body(ended): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        Ok(Body(EndedTask {
            task: repeatable(ended.task, redactor)?,
            finish: ended.finish.admitted(redactor)?,
        }))
    }
}

/// Work that has already ended.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct EndedTask {
    pub task: NewTask,
    pub finish: Finish,
}

pub struct ListTasks;

impl Operation for ListTasks {
    const SPEC: Spec = Spec {
        name: "list_tasks",
        about: "List tasks, newest first",
        route: (Get, "/v1/tasks"),
        scopes: Scope::ANY,
        answers: &[(200, "One page")],
    };
    type Path = ();
    type Input = Query<Filter>;
    type Answer = Page;

    async fn run(registry: &Registry, (): (), Query(filter): Self::Input) -> Result<Page> {
        registry.tasks().list(filter).await
    }
}

pub struct GetTask;

impl Operation for GetTask {
    const SPEC: Spec = Spec {
        name: "get_task",
        about: "Get a task, optionally waiting for its end",
        route: (Get, "/v1/tasks/{lookup}"),
        scopes: Scope::ANY,
        answers: &[(200, "The task, ended or not, and its notices")],
    };
    type Path = String;
    type Input = Wait;
    type Answer = TaskDetail;

    async fn run(registry: &Registry, task: String, wait: Wait) -> Result<TaskDetail> {
        registry.tasks().wait(task.as_str(), wait.patience()?).await
    }
}

pub struct StartTask;

impl Operation for StartTask {
    const SPEC: Spec = Spec {
        name: "start_task",
        about: "Move a queued task to running",
        route: (Post, "/v1/tasks/{lookup}/start"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    type Path = String;
    type Input = OptionalBody<Start>;
    type Answer = Task;

    async fn run(
        registry: &Registry,
        task: String,
        OptionalBody(start): Self::Input,
    ) -> Result<Task> {
        let tasks = registry.tasks();
        tasks.start_with_lease(task.as_str(), start.lease_ms).await
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Start {
    /// How long each heartbeat or progress keeps it alive from now on, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_ms: Option<u64>,
}

pub struct RequeueTask;

impl Operation for RequeueTask {
    const SPEC: Spec = Spec {
        name: "requeue_task",
        about: "Put a running task back in the queue, for another attempt\n\n\
            Nothing is announced. Its timeout and its lease begin again at its next start.",
        route: (Post, "/v1/tasks/{lookup}/requeue"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task; do not try again if it has ended")],
    };
    type Path = String;
    type Input = OptionalBody<Requeue>;
    type Answer = Task;

    async fn run(
        registry: &Registry,
        task: String,
        OptionalBody(requeue): Self::Input,
    ) -> Result<Task> {
        registry
            .tasks()
            .requeue(task.as_str(), requeue.reason)
            .await
    }

    fn outgoing(OptionalBody(requeue): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        let reason = redactor.admit("reason", requeue.reason, limits::TEXT)?;
        Ok(OptionalBody(Requeue { reason }))
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Requeue {
    /// Why this attempt failed. The card shows it until the next one starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Text>,
}

pub struct ReportProgress;

impl Operation for ReportProgress {
    const SPEC: Spec = Spec {
        name: "report_progress",
        about: "Report progress, which also renews a lease",
        route: (Post, "/v1/tasks/{lookup}/progress"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task; stop work if it has ended")],
    };
    type Path = String;
    type Input = Body<Progress>;
    type Answer = Task;

    async fn run(registry: &Registry, task: String, Body(progress): Self::Input) -> Result<Task> {
        registry.tasks().progress(task.as_str(), progress).await
    }

    fn outgoing(Body(progress): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        progress.admitted(redactor).map(Body)
    }
}

pub struct Heartbeat;

impl Operation for Heartbeat {
    const SPEC: Spec = Spec {
        name: "heartbeat",
        about: "Renew a lease",
        route: (Post, "/v1/tasks/{lookup}/heartbeat"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task; stop work if it has ended")],
    };
    type Path = String;
    type Input = ();
    type Answer = Task;

    async fn run(registry: &Registry, task: String, (): ()) -> Result<Task> {
        registry.tasks().heartbeat(task.as_str()).await
    }
}

pub struct FinishTask;

impl Operation for FinishTask {
    const SPEC: Spec = Spec {
        name: "finish_task",
        about: "Report how a task ended",
        route: (Post, "/v1/tasks/{lookup}/finish"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    const IS_REPEATABLE: bool = true;
    type Path = String;
    type Input = Body<Finish>;
    type Answer = Task;

    async fn run(registry: &Registry, task: String, Body(report): Self::Input) -> Result<Task> {
        check_buttons(&report)?;
        registry.tasks().finish(task.as_str(), report).await
    }

    fn outgoing(Body(report): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        report.admitted(redactor).map(Body)
    }
}

/// Where buttons carry no mark, a press would be taken for ours, and do what its label does not say.
fn check_buttons(report: &Finish) -> Result<()> {
    let mut buttons = report.buttons.iter().flat_map(|buttons| &buttons.0);
    match buttons.find(|button| chat::would_act(&button.action)) {
        Some(button) => Err(Error::invalid(format!(
            "the action {} reads as a /tasks command; write it as one word, like cancel:17",
            quoted(&button.action)
        ))),
        None => Ok(()),
    }
}

pub struct LeaveOut;

impl Operation for LeaveOut {
    const SPEC: Spec = Spec {
        name: "leave_out",
        about: "Have the chat told that some files do not go with the result",
        route: (Post, "/v1/tasks/{lookup}/left-out"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    type Path = String;
    type Input = Body<Omissions>;
    type Answer = Task;

    async fn run(registry: &Registry, task: String, Body(omissions): Self::Input) -> Result<Task> {
        let attachments = registry.attachments();
        attachments.leave_out(task.as_str(), omissions.files).await
    }

    fn outgoing(Body(omissions): Self::Input, redactor: &Redactor) -> Result<Self::Input> {
        let redacted = |file: LeftOut| LeftOut::new(redactor.redact(&file.name), file.reason);
        let files = omissions.files.into_iter().map(redacted).collect();
        Ok(Body(Omissions { files }))
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Omissions {
    /// The files that the chat should be told it does not get.
    pub files: Vec<LeftOut>,
}

pub struct CancelTask;

impl Operation for CancelTask {
    const SPEC: Spec = Spec {
        name: "cancel_task",
        about: "Cancel a task and its descendants",
        route: (Post, "/v1/tasks/{lookup}/cancel"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task, and what really stopped")],
    };
    type Path = String;
    type Input = Query<Canceller>;
    type Answer = Cancellation;

    async fn run(
        registry: &Registry,
        task: String,
        Query(Canceller { by }): Self::Input,
    ) -> Result<Cancellation> {
        let tasks = registry.tasks();
        tasks.cancel_by(task.as_str(), by.as_deref()).await
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Canceller {
    /// Who asks for it, for the notice to name.
    pub by: Option<String>,
}

pub struct AckTask;

impl Operation for AckTask {
    const SPEC: Spec = Spec {
        name: "ack_task",
        about: "Say that a failure is in hand, which stops its reminders",
        route: (Post, "/v1/tasks/{lookup}/ack"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task, with who saw it first")],
    };
    type Path = String;
    type Input = Query<Witness>;
    type Answer = Task;

    async fn run(
        registry: &Registry,
        task: String,
        Query(Witness { by }): Self::Input,
    ) -> Result<Task> {
        let tasks = registry.tasks();
        tasks.acknowledge(task.as_str(), by.as_deref()).await
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Witness {
    /// Who has it in hand.
    pub by: Option<String>,
}

pub struct SetPolicy;

impl Operation for SetPolicy {
    const SPEC: Spec = Spec {
        name: "set_policy",
        about: "Change what is announced about an active task",
        route: (Post, "/v1/tasks/{lookup}/notify"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    type Path = String;
    type Input = Body<PolicyChange>;
    type Answer = Task;

    async fn run(registry: &Registry, task: String, Body(change): Self::Input) -> Result<Task> {
        let tasks = registry.tasks();
        tasks.set_policy(task.as_str(), change.policy).await
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct PolicyChange {
    pub policy: NotifyPolicy,
}

pub struct AnnounceTask;

impl Operation for AnnounceTask {
    const SPEC: Spec = Spec {
        name: "announce_task",
        about: "Announce a task that has ended in silence\n\n\
            Any other task is left as it is.",
        route: (Post, "/v1/tasks/{lookup}/announce"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    const IS_REPEATABLE: bool = true;
    type Path = String;
    type Input = ();
    type Answer = Task;

    async fn run(registry: &Registry, task: String, (): ()) -> Result<Task> {
        registry.tasks().announce(task.as_str()).await
    }
}
