//! The flags of the commands that make or end a task, and the parent that it gets without one.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use taskbell_core::base::{Json, parse_duration};
use taskbell_core::files::Gathered;
use taskbell_core::message::LocalFile;
use taskbell_core::route::{Origin, SessionKey};
use taskbell_core::{
    AccountId, Error, Mention, MessageId, NewTask, NotifyPolicy, Result, RuntimeKind, Task, UserId,
    Via,
};

use super::Terminal;
use crate::Ledger;
use crate::attaching::attach_all;

/// Tells a process which task it is part of, so that the tasks that it starts become descendants.
pub const TASK_ID_VAR: &str = "TASKBELL_TASK_ID";

/// What every command that makes a task takes.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TaskFlags {
    /// Where to report: telegram:CHAT, discord:channel:ID, slack:channel:ID, and so on
    #[arg(long, value_name = "TARGET")]
    pub to: Option<Origin>,
    /// The bot account to report through
    #[arg(long, value_name = "ID")]
    pub account: Option<AccountId>,
    /// The session that asked
    #[arg(long, value_name = "KEY")]
    pub session: Option<SessionKey>,
    /// The task's name in chat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub label: Option<String>,
    /// acp, subagent, cron or cli
    #[arg(long)]
    pub runtime: Option<RuntimeKind>,
    /// The job that this is a run of
    #[arg(long, value_name = "ID")]
    pub job: Option<String>,
    /// What to announce: done_only, state_changes, failures_only or silent
    #[arg(long, value_name = "POLICY")]
    pub notify: Option<NotifyPolicy>,
    /// Tell the chat (direct) or its agent (session) first
    #[arg(long)]
    pub via: Option<Via>,
    /// Speak for the tasks that it starts, in one notice once they have all ended [default: only a cron task does]
    #[arg(long, hide_short_help = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub gather: Option<bool>,
    /// How long it may run, like 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// The flow that it is a step of
    #[arg(long, value_name = "ID")]
    pub flow: Option<String>,
    /// The task that started it; by default the one that this command runs inside
    #[arg(long, value_name = "ID")]
    pub parent: Option<String>,
    /// The person who asked, by the platform's id
    #[arg(long, value_name = "USER")]
    pub requester: Option<UserId>,
    /// Ping that person in a group: always, failures or never
    #[arg(long, value_name = "WHEN")]
    pub mention: Option<Mention>,
    /// The message in --to that the notice is a reply to
    #[arg(long, value_name = "MESSAGE", hide_short_help = true)]
    pub reply_to: Option<MessageId>,
    /// Your own JSON, which no chat is shown
    #[arg(long, value_name = "JSON", value_parser = parse_json, hide_short_help = true)]
    pub metadata: Option<Json>,
}

pub(super) fn millis(duration: Option<Duration>) -> Option<u64> {
    duration.map(|duration| duration.as_millis().try_into().unwrap_or(u64::MAX))
}

pub(super) fn parse_json(text: &str) -> Result<Json> {
    taskbell_core::json::read(text)
        .map_err(|error| Error::invalid(format!("this is not JSON: {error}")))
}

impl TaskFlags {
    /// The task that these flags describe, of the runtime `default` unless they name another.
    pub fn new_task(self, default: RuntimeKind, task: impl Into<String>) -> NewTask {
        let mut origin = self.to.unwrap_or_default();
        (origin.account_id, origin.reply_to_id) = (self.account, self.reply_to);
        let mut new = NewTask::new(self.runtime.unwrap_or(default), task);
        new.requester_origin = Some(origin);
        new.requester_session_key = self.session;
        new.requester_user_id = self.requester;
        new.mention = self.mention;
        new.metadata = self.metadata;
        new.label = self.label.map(Into::into);
        new.source_id = self.job;
        new.notify_policy = self.notify;
        new.via = self.via;
        new.gather = self.gather;
        new.timeout_ms = millis(self.timeout);
        new.parent_flow_id = self.flow;
        new.parent_task_id = self.parent;
        new
    }
}

/// What every command that ends a task takes.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct AttachFlags {
    /// Send this file after the notice. Repeat it for more, or quote a glob, which is read when the work ends
    // clap refuses an empty path, as from a variable that is not set, and then the job would not run.
    #[arg(long, value_name = "PATH", value_parser = OsStringValueParser::new().map(PathBuf::from))]
    pub attach: Vec<PathBuf>,
}

impl AttachFlags {
    pub(super) async fn gather(&self) -> Gathered {
        Gathered::from_patterns(&self.attach, None).await
    }
}

impl Terminal<'_> {
    /// The task, with these files.
    pub(super) async fn attach(&self, task: Task, files: &[LocalFile]) -> Result<Task> {
        let attached = attach_all(self.ledger, task.task_id.as_str(), files).await?;
        Ok(attached.unwrap_or(task))
    }
}

/// The task that this process runs inside.
pub(super) fn enclosing_task() -> Option<String> {
    std::env::var(TASK_ID_VAR).ok()
}

/// The same, if it is one of this `ledger`'s.
pub(super) async fn enclosing_task_in(ledger: &Ledger) -> Option<String> {
    let id = enclosing_task()?;
    ledger.get(&id).await.is_ok().then_some(id)
}

/// Puts `new` to a ledger by `attempt`. If it names no parent, it gets the task that this process runs inside, unless
/// the ledger refuses that: it may be another ledger's, long pruned, or too deep in its tree.
///
/// `new` is left as it was last tried, so that it can be tried again when a ledger did not answer.
pub async fn adopting_parent<T, F>(new: &mut NewTask, attempt: impl Fn(NewTask) -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    if let (None, Some(parent)) = (&new.parent_task_id, enclosing_task()) {
        new.parent_task_id = Some(parent);
        match attempt(new.clone()).await {
            answer @ (Ok(_) | Err(Error::Unavailable(_))) => return answer,
            Err(_) => new.parent_task_id = None,
        }
    }
    attempt(new.clone()).await
}
