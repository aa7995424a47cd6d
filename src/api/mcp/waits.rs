//! MCP's tasks extension, by which a client waits in the background and wakes its agent itself.
//!
//! A wait's id names what it waits for, and the ledger has all the rest, so any server of the session can answer for it.

use std::str::FromStr;

use rmcp::model::{
    self, CallToolResponse, CallToolResult, CreateTaskResult, DetailedTask, TaskPayload, TaskStatus,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use taskbell_commands::ops::{self, GetQuestion, Withdraw, WithdrawQuestion};
use taskbell_commands::terminal::ACP_SESSION_VAR;
use taskbell_core::base::QuestionId;
use taskbell_core::question::{Question, Withdrawal};
use taskbell_core::{Error, Result, TaskId, Timestamp, text};

use super::Server;

const POLL_MS: u64 = 500;
/// Each poll of another machine's ledger is a request.
const REMOTE_POLL_MS: u64 = 1000;

/// Whether the client takes a task for an answer. Under ACP its turn is a task of ours, which ends with the turn.
pub fn is_wanted(call: &RequestContext<RoleServer>) -> bool {
    (call.client_capabilities()).is_some_and(|it| it.supports_tasks())
        && std::env::var_os(ACP_SESSION_VAR).is_none()
}

pub enum Wait {
    Task(TaskId),
    Question(QuestionId),
}

impl std::fmt::Display for Wait {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Task(id) => write!(f, "task:{id}"),
            Self::Question(id) => write!(f, "question:{id}"),
        }
    }
}

impl FromStr for Wait {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        match id.split_once(':') {
            Some(("task", task)) => task.parse().map(Self::Task),
            Some(("question", question)) => question.parse().map(Self::Question),
            _ => Err(Error::not_found(format!(
                "there is no wait {}",
                text::quoted(id)
            ))),
        }
    }
}

fn refusal(error: Error) -> ErrorData {
    ErrorData::invalid_params(error.to_string(), None)
}

impl Server {
    /// The answer that has a client wait for something that began `since`.
    pub(super) fn in_background(&self, wait: &Wait, since: Timestamp) -> CallToolResponse {
        CreateTaskResult::new(self.working(wait, since)).into()
    }

    fn working(&self, wait: &Wait, since: Timestamp) -> model::Task {
        let (since, now) = (since.iso_8601(), self.ledger.now().iso_8601());
        let poll = if self.app.is_remote() {
            REMOTE_POLL_MS
        } else {
            POLL_MS
        };
        model::Task::new(wait.to_string(), TaskStatus::Working, since, now)
            .with_poll_interval_ms(poll)
    }

    /// `tasks/get`.
    pub(super) async fn poll(&self, id: &str) -> Result<DetailedTask, ErrorData> {
        let wait: Wait = id.parse().map_err(refusal)?;
        let (since, answer) = match self.look_at(&wait).await {
            Ok(found) => found,
            // An error would end the wait, and a daemon that restarts is soon back.
            Err(Error::Unavailable(_)) => (self.ledger.now(), None),
            Err(error) => return Err(refusal(error)),
        };
        let payload = match answer.map(|answer| json!(CallToolResult::structured(answer))) {
            Some(Value::Object(result)) => TaskPayload::Completed { result },
            _ => TaskPayload::Working,
        };
        Ok(DetailedTask::new(self.working(&wait, since), payload))
    }

    /// When it began, and once it is over what the tool would have answered.
    async fn look_at(&self, wait: &Wait) -> Result<(Timestamp, Option<Value>)> {
        Ok(match wait {
            Wait::Task(id) => {
                let found = self.find(id.as_str()).await?;
                (
                    found.task.created_at,
                    (!found.task.is_active()).then(|| json!(found)),
                )
            }
            Wait::Question(id) => {
                let found = self.question(id).await?;
                (found.asked_at, (!found.is_open()).then(|| json!(found)))
            }
        })
    }

    /// `tasks/cancel`. The work goes on, but nobody would hear the answer to a question.
    pub(super) async fn stop_waiting(&self, id: &str) -> Result<(), ErrorData> {
        let wait: Wait = id.parse().map_err(refusal)?;
        self.look_at(&wait).await.map_err(refusal)?;
        if let Wait::Question(id) = wait {
            let reason = Withdrawal::GaveUp;
            let withdrawn = self
                .ledger
                .call::<WithdrawQuestion>(id.as_str(), Withdraw { reason });
            withdrawn.await.map_err(refusal)?;
            self.app.nudge();
        }
        Ok(())
    }

    /// One that another session's task has asked is as good as missing.
    async fn question(&self, id: &QuestionId) -> Result<Question> {
        let question = self
            .ledger
            .call::<GetQuestion>(id.as_str(), ops::Wait::default())
            .await?;
        match self.find(question.task_id.as_str()).await {
            Err(Error::NotFound(_)) => Err(Error::not_found(format!("there is no question {id}"))),
            found => found.map(|_| question),
        }
    }
}
