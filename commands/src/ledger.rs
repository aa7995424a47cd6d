//! A ledger that is here, or behind another machine's daemon.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};
use serde::de::DeserializeOwned;
use serde_json::Value;
use taskbell_core::base::{Clock, SystemClock};
use taskbell_core::work::{Change, TaskDetail, Watch};
use taskbell_core::{Error, Redactor, Registry, Result, Task, Timestamp, json};
use tokio::time::Instant;

use crate::ops::{GetTask, Input, Method, Operation, Place, Wait};

/// Where operations are carried out.
#[derive(Clone)]
pub enum Ledger {
    /// In this process.
    Local(Registry),
    /// By another machine's daemon.
    Remote(Arc<dyn Remote>),
}

/// The connection to another machine's daemon.
#[async_trait]
pub trait Remote: Send + Sync {
    /// What knows this machine's secrets.
    fn redactor(&self) -> &Redactor;
    /// The body of the daemon's answer, or its refusal as the error that it was there.
    async fn send(&self, request: Request) -> Result<Vec<u8>>;
    /// The error for an answer that no daemon of ours would give.
    fn foreign_answer(&self) -> Error;
    /// See [`Ledger::attach`].
    async fn attach(&self, task: &str, name: &str, file: tokio::fs::File) -> Result<Task>;
    /// See [`Ledger::changes`].
    async fn changes(&self, watch: Watch) -> Result<BoxStream<'_, Result<Change>>>;
}

/// An operation on its way to a daemon.
pub struct Request {
    /// Its method, and its path with the braces still in it.
    pub route: (Method, &'static str),
    /// What goes in the braces, unescaped.
    pub parameters: Vec<String>,
    /// Its query, escaped.
    pub query: Option<String>,
    /// Its JSON.
    pub body: Option<Vec<u8>>,
    /// How long it asks the daemon to wait.
    pub wait: Option<Duration>,
    /// See [`Operation::IS_REPEATABLE`].
    pub is_repeatable: bool,
}

impl Ledger {
    /// Carries out the operation `O`, as in `ledger.call::<FinishTask>(id, report)`.
    pub async fn call<O: Operation<Answer: DeserializeOwned>>(
        &self,
        path: impl Into<O::Path>,
        input: impl Into<O::Input>,
    ) -> Result<O::Answer> {
        match self {
            Self::Local(registry) => O::run(registry, path.into(), input.into()).await,
            Self::Remote(remote) => {
                let input = O::outgoing(input.into(), remote.redactor())?;
                let answer = remote.send(Request::of::<O>(path.into(), input)?).await?;
                json::read(answer).map_err(|_| remote.foreign_answer())
            }
        }
    }

    /// What knows this process's secrets.
    pub(crate) fn redactor(&self) -> &Redactor {
        match self {
            Self::Local(registry) => &registry.settings().redactor,
            Self::Remote(remote) => remote.redactor(),
        }
    }

    /// The time, by the ledger's clock if it is here.
    pub fn now(&self) -> Timestamp {
        match self {
            Self::Local(registry) => registry.now(),
            Self::Remote(_) => SystemClock.now(),
        }
    }

    /// A task as it stands.
    pub async fn get(&self, task: &str) -> Result<TaskDetail> {
        self.call::<GetTask>(task, Wait::default()).await
    }

    /// A task once it has ended, or as it stands after `patience`, which may be longer than one request can wait.
    pub async fn wait(&self, task: &str, patience: Duration) -> Result<TaskDetail> {
        let (started, mut detail) = (Instant::now(), self.get(task).await?);
        loop {
            let left = patience.saturating_sub(started.elapsed());
            if !detail.task.is_active() || left.as_millis() == 0 {
                return Ok(detail);
            }
            let id = detail.task.task_id.to_string();
            detail = self.call::<GetTask>(id, Wait::new(left)).await?;
        }
    }

    /// Attaches a file to a task. It is no operation, since what it sends is not JSON.
    pub async fn attach(&self, task: &str, name: &str, file: tokio::fs::File) -> Result<Task> {
        match self {
            Self::Local(registry) => registry.attachments().add(task, name, file).await,
            Self::Remote(remote) => remote.attach(task, name, file).await,
        }
    }

    /// The changes to tasks. The stream has no end, and after an error goes on from where it was.
    pub async fn changes(&self, watch: Watch) -> Result<BoxStream<'_, Result<Change>>> {
        match self {
            Self::Local(registry) => {
                let changes = registry.tasks().watch(watch).await?;
                Ok(Box::pin(stream::unfold(changes, async |mut changes| {
                    Some((changes.next().await, changes))
                })))
            }
            Self::Remote(remote) => remote.changes(watch).await,
        }
    }
}

impl Request {
    fn of<O: Operation>(path: O::Path, input: O::Input) -> Result<Self> {
        let (query, body) = match O::Input::PLACE {
            Place::Nowhere => (None, None),
            Place::Query => (
                Some(serde_urlencoded::to_string(&input).map_err(unsendable)?),
                None,
            ),
            Place::Body => (None, Some(serde_json::to_vec(&input).map_err(unsendable)?)),
        };
        Ok(Self {
            route: O::SPEC.route,
            parameters: texts_in(serde_json::to_value(path).map_err(unsendable)?),
            query,
            body,
            wait: input.wait().map(|(patience, _)| patience),
            is_repeatable: O::IS_REPEATABLE,
        })
    }
}

fn texts_in(path: Value) -> Vec<String> {
    match path {
        Value::Null => Vec::new(),
        Value::Array(tuple) => tuple.into_iter().flat_map(texts_in).collect(),
        Value::String(text) => vec![text],
        other => vec![other.to_string()],
    }
}

fn unsendable(error: impl ToString) -> Error {
    Error::invalid(error.to_string())
}
