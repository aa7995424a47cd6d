//! What an operator asks: how things stand, and to retry or dismiss the notices that have not gone.

use serde::{Deserialize, Serialize};
use taskbell_core::audit::{AuditFilter, Overview, Report};
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::{Error, Registry, Result, Task};

use super::Method::{Get, Post};
use super::{Body, Operation, OptionalBody, Query, Scope, Spec};

#[cfg(feature = "openapi")]
pub(super) fn serve(server: &mut impl super::Server) {
    server.serve::<GetStatus>();
    server.serve::<Audit>();
    server.serve::<RetryTask>();
    server.serve::<DismissTask>();
    server.serve::<RetryTasks>();
    server.serve::<DismissTasks>();
}

pub struct GetStatus;

impl Operation for GetStatus {
    const SPEC: Spec = Spec {
        name: "status",
        about: "Counts of tasks, findings and owed notices, and each account's health",
        route: (Get, "/v1/status"),
        scopes: &[Scope::Read],
        answers: &[(200, "The overview")],
    };
    type Path = ();
    type Input = ();
    type Answer = Overview;

    async fn run(registry: &Registry, (): (), (): ()) -> Result<Overview> {
        registry.health().overview().await
    }
}

pub struct Audit;

impl Operation for Audit {
    const SPEC: Spec = Spec {
        name: "audit",
        about: "What needs an operator's attention",
        route: (Get, "/v1/audit"),
        scopes: &[Scope::Read],
        answers: &[(200, "The findings, each with its remedy")],
    };
    type Path = ();
    type Input = Query<AuditFilter>;
    type Answer = Report;

    async fn run(registry: &Registry, (): (), Query(filter): Self::Input) -> Result<Report> {
        registry.health().audit(filter).await
    }
}

pub struct RetryTask;

impl Operation for RetryTask {
    const SPEC: Spec = Spec {
        name: "retry_task",
        about: "Send a task's undelivered notices again",
        route: (Post, "/v1/tasks/{lookup}/retry"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    type Path = String;
    type Input = OptionalBody<Redirect>;
    type Answer = Task;

    async fn run(
        registry: &Registry,
        task: String,
        OptionalBody(redirect): Self::Input,
    ) -> Result<Task> {
        let task = Selection::These(vec![task.as_str().into()]);
        the_one(registry.outbox().retry(task, redirect).await?)
    }
}

pub struct DismissTask;

impl Operation for DismissTask {
    const SPEC: Spec = Spec {
        name: "dismiss_task",
        about: "Give up on a task's undelivered notices, or take a lost task out of the audit",
        route: (Post, "/v1/tasks/{lookup}/dismiss"),
        scopes: Scope::WORKING,
        answers: &[(200, "The task")],
    };
    type Path = String;
    type Input = ();
    type Answer = Task;

    async fn run(registry: &Registry, task: String, (): ()) -> Result<Task> {
        let task = Selection::These(vec![task.as_str().into()]);
        the_one(registry.outbox().dismiss(task).await?)
    }
}

fn the_one(mut tasks: Vec<Task>) -> Result<Task> {
    tasks
        .pop()
        .ok_or_else(|| Error::not_found("no task matches"))
}

pub struct RetryTasks;

impl Operation for RetryTasks {
    const SPEC: Spec = Spec {
        name: "retry_tasks",
        about: "Retry several tasks, or all that are stuck",
        route: (Post, "/v1/deliveries/retry"),
        scopes: Scope::WORKING,
        answers: &[(200, "The tasks that were changed")],
    };
    type Path = ();
    type Input = Body<BatchRetry>;
    type Answer = TaskList;

    async fn run(registry: &Registry, (): (), Body(batch): Self::Input) -> Result<TaskList> {
        let selected = selection(batch.tasks, batch.all)?;
        let tasks = registry.outbox().retry(selected, batch.redirect).await?;
        Ok(TaskList { tasks })
    }
}

/// Takes either `tasks` or `all`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct BatchRetry {
    /// Lookups. If any is refused, none is changed.
    pub tasks: Option<Vec<String>>,
    /// Every task whose delivery failed.
    #[serde(default)]
    pub all: bool,
    #[serde(default)]
    pub redirect: Redirect,
}

pub struct DismissTasks;

impl Operation for DismissTasks {
    const SPEC: Spec = Spec {
        name: "dismiss_tasks",
        about: "Dismiss several tasks, or all that are stuck",
        route: (Post, "/v1/deliveries/dismiss"),
        scopes: Scope::WORKING,
        answers: &[(200, "The tasks that were changed")],
    };
    type Path = ();
    type Input = Body<BatchDismiss>;
    type Answer = TaskList;

    async fn run(registry: &Registry, (): (), Body(batch): Self::Input) -> Result<TaskList> {
        let selected = selection(batch.tasks, batch.all)?;
        let tasks = registry.outbox().dismiss(selected).await?;
        Ok(TaskList { tasks })
    }
}

/// Takes either `tasks` or `all`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct BatchDismiss {
    /// Lookups. If any is refused, none is changed.
    pub tasks: Option<Vec<String>>,
    /// Every task that is lost, or whose notice is not on its way.
    #[serde(default)]
    pub all: bool,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TaskList {
    pub tasks: Vec<Task>,
}

fn selection(tasks: Option<Vec<String>>, all: bool) -> Result<Selection> {
    match (tasks, all) {
        (Some(tasks), false) => Ok(Selection::These(
            tasks.iter().map(|task| task.as_str().into()).collect(),
        )),
        (None, true) => Ok(Selection::All),
        _ => Err(Error::invalid(
            "give either a list of tasks or \"all\": true",
        )),
    }
}
