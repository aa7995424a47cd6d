//! What callers send about a task, the checks that it passes, and the record that it becomes.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::audience::Audience;
use super::phase::{Active, Phase};
use super::{
    Backing, Ending, Handle, NotifyPolicy, Outcome, RuntimeKind, ScopeKind, Status, Task, Via,
    rules,
};
use crate::base::{
    AgentId, Error, Json, Result, TaskId, Timestamp, TokenName, UserId, check_platform_id,
    check_size,
};
use crate::limits::{self, JSON_DEPTH, METADATA, NAME, TEXT};
use crate::message::{Buttons, LeftOut, Mention, TextFormat};
use crate::phrase;
use crate::route::{Origin, SessionKey};
use crate::schedule::Expectation;
use crate::text::{self, Redactor, Text, json, with_phrases};

/// A task to record.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// The name of a worker's token that may work it, as if that had made it.
    pub worker: Option<TokenName>,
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
    /// Owes the session that it runs in a wake at its end, and tells that session's handler how to make it. It may name
    /// a program, so it is never sent or taken over the API.
    #[serde(skip)]
    pub wake: Option<Json>,
}

impl NewTask {
    /// A running task with nothing else set.
    pub fn new(runtime: RuntimeKind, task: impl Into<String>) -> Self {
        Self {
            runtime,
            task: task.into(),
            ..Self::default()
        }
    }
}

/// A report of how a task ended.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The end of its output. All of it is searched for the cause of a failure, and its last lines are kept.
    #[serde(serialize_with = "with_phrases")]
    pub log_tail: Option<Text>,
    /// How many lines of that the notice of a success should show.
    pub tail_lines: Option<u16>,
    /// Up to five buttons of the host's own for its notice, each with a `url` or an `action`.
    pub buttons: Option<Buttons>,
    /// Files that should have gone with the result and cannot, for its notice to name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Its one file is about to be attached. The notice waits up to three seconds for it, so that they can go together.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub file_follows: bool,
    #[serde(skip)]
    pub(crate) cancelled_by: Option<String>,
}

impl Finish {
    /// A report with nothing but the status.
    pub fn new(status: Ending) -> Self {
        Self {
            status,
            ..Self::default()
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

impl Redactor {
    /// The gate for text entering the ledger: refused if too long, dropped if blank, and redacted.
    pub fn admit<T>(&self, what: &str, text: Option<T>, limit: usize) -> Result<Option<T>>
    where
        T: Into<Text> + From<Text>,
    {
        let Some(text) = text.map(T::into) else {
            return Ok(None);
        };
        check_size(what, &text, limit)?;
        Ok((!text.trim().is_empty()).then(|| text.map(|text| self.redact(text)).into()))
    }

    /// A name is cut and not refused, since no file may keep a result out.
    pub(crate) fn admit_files(&self, files: Vec<LeftOut>) -> Vec<LeftOut> {
        let admit = |LeftOut { name, reason }| {
            let name = self.redact(&name[..name.floor_char_boundary(TEXT)]);
            LeftOut::new(text::excerpt(&name, NAME), reason)
        };
        files.into_iter().take(MAX_LEFT_OUT).map(admit).collect()
    }
}

impl NewTask {
    /// The job that it is a run of, if any.
    pub fn job(&self) -> Option<&str> {
        super::job_of(self.source_id.as_deref(), self.run_id.as_deref())
    }

    /// This request as the ledger would take it: checked against the limits, tidied and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        let invalid = |message: &str| Err(Error::Invalid(message.into()));
        if self.status.is_some_and(|status| !status.is_active()) {
            return invalid("a new task is queued or running; create it, then finish it");
        }
        if self.timeout_ms == Some(0) || self.lease_ms == Some(0) {
            return invalid("a timeout or lease must be longer than zero");
        }
        let Some(task) = redactor.admit("task", Some(self.task), TEXT)? else {
            return invalid("the task is empty; say what the work is");
        };
        if self.expectation.is_some() && self.source_id.is_none() {
            return invalid("an expectation is of a job; name the job too");
        }
        self.expectation.iter().try_for_each(Expectation::check)?;
        // A run id is a key: redacting it could make two runs one.
        self.run_id
            .iter()
            .try_for_each(|id| check_size("run id", id, NAME))?;
        self.requester_user_id
            .iter()
            .try_for_each(|user| check_platform_id("a user", user.as_str()))?;
        self.metadata
            .iter()
            .try_for_each(|Json(value)| check_json("metadata", value, METADATA))?;
        let names = redactor.for_names();
        Ok(Self {
            task,
            metadata: admit_json(redactor, "metadata", self.metadata)?,
            run_id: self
                .run_id
                .map(|id| id.trim().to_owned())
                .filter(|id| !id.is_empty()),
            label: redactor.admit("label", self.label, NAME)?,
            program: redactor.admit("program", self.program, NAME)?,
            task_kind: names.admit("task kind", self.task_kind, NAME)?,
            source_id: names.admit("job", self.source_id, NAME)?,
            host: names.admit("host", self.host, NAME)?,
            requester_origin: self
                .requester_origin
                .map(Origin::validated)
                .transpose()?
                .and_then(Origin::if_any),
            ..self
        })
    }
}

impl Finish {
    /// This report as the ledger would take it: checked against the limits, and redacted.
    pub fn admitted(self, redactor: &Redactor) -> Result<Self> {
        if self.terminal_outcome.is_some() && self.status != Ending::Succeeded {
            return Err(Error::Invalid(
                "only a task that succeeded has an outcome such as blocked; leave it out".into(),
            ));
        }
        Ok(Self {
            summary: redactor.admit("summary", self.summary, TEXT)?,
            error: redactor.admit("error", self.error, TEXT)?,
            cause: redactor.admit("cause", self.cause, TEXT)?,
            log_tail: redactor
                .admit("log tail", self.log_tail, TEXT)?
                .map(|tail| tail.last_bytes(TEXT)),
            buttons: self.buttons.unwrap_or_default().admitted(redactor)?,
            left_out: redactor.admit_files(self.left_out),
            ..self
        })
    }
}

fn check_json(what: &str, value: &Value, bytes: usize) -> Result<()> {
    if json::is_deeper_than(value, JSON_DEPTH) {
        return Err(Error::too_large(format!(
            "the {what} is nested over the limit of {JSON_DEPTH} levels deep; flatten it"
        )));
    }
    check_size(what, &value.to_string(), bytes)
}

pub(crate) fn admit_json(
    redactor: &Redactor,
    what: &str,
    json: Option<Json>,
) -> Result<Option<Json>> {
    let Some(Json(mut value)) = json else {
        return Ok(None);
    };
    check_json(what, &value, TEXT)?;
    redactor.redact_json(&mut value);
    Ok(Some(Json(value)))
}
/// More than this many are not worth naming in a notice.
pub(crate) const MAX_LEFT_OUT: usize = 20;

/// The task that `new` describes, as yet with no parent or flow.
pub(crate) fn assemble(new: NewTask, audience: Audience, now: Timestamp) -> Task {
    let notify_policy = new
        .notify_policy
        .unwrap_or_else(|| default_policy(&new, &audience));
    let status = new.status.unwrap_or(Status::Running);
    let created_at = new.created_at.map_or(now, |at| at.min(now));
    let owner_key = new.owner_key.or_else(|| audience.requester.clone());
    let backing = match (new.lease_ms, new.handle) {
        (Some(millis), handle) => Some(Backing::Lease {
            millis,
            until: now + Duration::from_millis(millis),
            handle,
        }),
        (None, Some(handle)) => Some(Backing::Runtime(handle)),
        (None, None) => new
            .child_session_key
            .as_ref()
            .map(|_| Backing::ChildSession),
    };
    let mut task = Task {
        task_kind: new.task_kind,
        source_id: new.source_id,
        scope_kind: if owner_key.is_some() {
            ScopeKind::Session
        } else {
            ScopeKind::System
        },
        agent_id: Some(
            new.agent_id
                .or(owner_key.as_ref().map(SessionKey::agent))
                .unwrap_or_default(),
        ),
        requester_agent_id: audience.requester.as_ref().map(SessionKey::agent),
        requester_session_key: audience.requester,
        requester_user_id: new.requester_user_id,
        mention: new.mention,
        metadata: new.metadata,
        owner_key,
        child_session_key: new.child_session_key,
        run_id: new.run_id,
        label: new.label,
        program: new.program,
        phase: match status {
            Status::Queued => Phase::Queued(Active::default()),
            _ => Phase::default(),
        },
        notify_policy,
        started_at: (status == Status::Running).then_some(created_at),
        attempt: (status == Status::Running).then_some(1),
        worker: new.worker,
        requester_origin: new.requester_origin,
        via: new.via.or(audience.via),
        gather: new.gather,
        wake: new.wake,
        host: new.host,
        timeout_ms: new
            .timeout_ms
            .map(|millis| i64::try_from(millis).unwrap_or(i64::MAX)),
        backing,
        ..Task::new(
            new.task_id.unwrap_or_else(TaskId::random),
            new.runtime,
            new.task,
            created_at,
        )
    };
    task.set_route(audience.route);
    task.delivery_status = rules::status_while_active(&task);
    task
}

fn default_policy(new: &NewTask, audience: &Audience) -> NotifyPolicy {
    if new
        .requester_origin
        .as_ref()
        .is_some_and(|origin| origin.channel.is_some())
    {
        NotifyPolicy::DoneOnly
    } else if audience.by_default {
        new.runtime.policy_under_default_to()
    } else {
        new.runtime.default_policy()
    }
}

/// Refuses a task that would have this many ancestors.
pub(crate) fn check_depth(ancestors: usize) -> Result<()> {
    if ancestors < limits::DEPTH {
        return Ok(());
    }
    Err(Error::too_large(format!(
        "a tree of tasks may be {} deep; start this one without a parent",
        limits::DEPTH
    )))
}
