//! What callers send: a task to record, and how one ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attachment::LeftOut;
use super::clock::Timestamp;
use super::flow::Json;
use super::ids::{AgentId, TaskId, UserId};
use super::job::Expectation;
use super::origin::Origin;
use super::phrase::{Text, with_phrases};
use super::requester::Mention;
use super::session_key::SessionKey;
use super::states::{Ending, NotifyPolicy, Outcome, RuntimeKind, Status, Via};
use super::text_format::TextFormat;
use super::work::Handle;
use crate::phrase;

/// A task to record.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct NewTask {
    /// What kind of work it is.
    pub runtime: RuntimeKind,
    /// The prompt or the command line.
    pub task: String,
    /// Its id, for a caller that needs one before the ledger answers. Creating it again returns the same task.
    pub task_id: Option<TaskId>,
    /// Its name, for people.
    #[serde(serialize_with = "with_phrases")]
    pub label: Option<Text>,
    /// The program's name. It titles a task with no label or job, so that arguments never reach a chat.
    pub program: Option<String>,
    /// The caller's own finer kind.
    pub task_kind: Option<String>,
    /// The caller's own id. Creating with the same run id, runtime and owner returns the same task.
    pub run_id: Option<String>,
    /// The job that this is a run of.
    pub source_id: Option<String>,
    /// What is expected of that job from now on. What this leaves out stays as it was.
    pub expectation: Option<Expectation>,
    /// Records it even if the account that it names is not configured. Its notice is held until that account is.
    pub allow_unknown_account: Option<bool>,
    /// Who asked. Without it, the session is that of the origin's conversation.
    pub requester_session_key: Option<SessionKey>,
    /// The person who asked, by the platform's id. They may cancel it wherever they may look.
    pub requester_user_id: Option<UserId>,
    /// When its notice pings that person in a group, if not as the account says.
    pub mention: Option<Mention>,
    /// The caller's own JSON, of 16 KiB at most. No chat is shown it.
    pub metadata: Option<Json>,
    /// Who is told, if not the requester.
    pub owner_key: Option<SessionKey>,
    /// The agent that it counts towards, if not the owner's.
    pub agent_id: Option<AgentId>,
    /// The machine that it runs on.
    pub host: Option<String>,
    /// The session that it runs in, which this registers.
    pub child_session_key: Option<SessionKey>,
    /// A lookup of the task that started it, whose requester and route it inherits.
    pub parent_task_id: Option<String>,
    /// A lookup of the flow that it is a step of.
    pub parent_flow_id: Option<String>,
    /// Where it was asked for. What is missing comes from the requester's stored route.
    pub requester_origin: Option<Origin>,
    /// What is announced.
    pub notify_policy: Option<NotifyPolicy>,
    /// Overrides the first step of delivery.
    pub via: Option<Via>,
    /// Whether it speaks for its descendants, in one notice once they have all ended. By default only a `cron` task does.
    pub gather: Option<bool>,
    /// `queued`, or by default `running`.
    pub status: Option<Status>,
    /// When it began, if it is recorded late.
    pub created_at: Option<Timestamp>,
    /// How long it may run, in milliseconds.
    pub timeout_ms: Option<u64>,
    /// How long each heartbeat or progress keeps it alive, in milliseconds. If its runtime can see the work, that counts instead.
    pub lease_ms: Option<u64>,
    /// What its runtime knows it by. It means nothing on another machine, so it is never sent.
    #[serde(skip)]
    pub handle: Option<Handle>,
}

impl NewTask {
    /// A running task with nothing else set.
    pub fn new(runtime: RuntimeKind, task: impl Into<String>) -> Self {
        Self {
            runtime,
            task: task.into(),
            task_id: None,
            label: None,
            program: None,
            task_kind: None,
            run_id: None,
            source_id: None,
            expectation: None,
            allow_unknown_account: None,
            requester_session_key: None,
            requester_user_id: None,
            mention: None,
            metadata: None,
            owner_key: None,
            agent_id: None,
            host: None,
            child_session_key: None,
            parent_task_id: None,
            parent_flow_id: None,
            requester_origin: None,
            notify_policy: None,
            via: None,
            gather: None,
            status: None,
            created_at: None,
            timeout_ms: None,
            lease_ms: None,
            handle: None,
        }
    }
}

/// A report of how a task ended.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Finish {
    /// How it ended.
    pub status: Ending,
    /// Its result.
    #[serde(serialize_with = "with_phrases")]
    pub summary: Option<Text>,
    /// How the summary is written: `text`, the default, or `markdown`.
    pub format: Option<TextFormat>,
    /// What went wrong.
    #[serde(serialize_with = "with_phrases")]
    pub error: Option<Text>,
    /// The line that explains a failure. Without it, one is looked for in the exit code and the log tail.
    #[serde(serialize_with = "with_phrases")]
    pub cause: Option<Text>,
    /// `blocked`, for a success that needs follow-up.
    pub terminal_outcome: Option<Outcome>,
    /// The command's exit code.
    pub exit_code: Option<i32>,
    /// When it ended, if not now.
    pub ended_at: Option<Timestamp>,
    /// The last lines of its output.
    #[serde(serialize_with = "with_phrases")]
    pub log_tail: Option<Text>,
    /// How many lines of that the notice of a success should show.
    pub tail_lines: Option<u16>,
    /// Files that should have gone with the result and cannot, for its notice to name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Its one file is about to be attached. The notice waits up to three seconds for it, so that they can go together.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub file_follows: bool,
}

impl Finish {
    /// A report with nothing but the status.
    pub fn new(status: Ending) -> Self {
        Self {
            status,
            summary: None,
            format: None,
            error: None,
            cause: None,
            terminal_outcome: None,
            exit_code: None,
            ended_at: None,
            log_tail: None,
            tail_lines: None,
            left_out: Vec::new(),
            file_follows: false,
        }
    }

    /// A success with this result.
    pub fn succeeded(summary: impl Into<Text>) -> Self {
        Self {
            summary: Some(summary.into()),
            ..Self::new(Ending::Succeeded)
        }
    }

    /// The same report, with its summary read as Markdown.
    #[must_use]
    pub fn in_markdown(self) -> Self {
        Self {
            format: Some(TextFormat::Markdown),
            ..self
        }
    }

    /// An ending with this error.
    pub fn with_error(status: Ending, error: impl Into<Text>) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::new(status)
        }
    }

    /// The end of work that ran past `timeout`.
    pub fn timed_out(timeout: Duration) -> Self {
        Self::with_error(
            Ending::TimedOut,
            phrase!("stored-timeout-of", timeout = timeout),
        )
    }
}
