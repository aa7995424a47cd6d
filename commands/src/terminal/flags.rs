use std::time::Duration;

use taskbell_core::base::Json;
use taskbell_core::route::{Origin, SessionKey};
use taskbell_core::{
    AccountId, Error, Mention, MessageId, NewTask, NotifyPolicy, Result, RuntimeKind, UserId, Via,
};

use super::parse_duration;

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
    /// Speak for the tasks that it starts, in one notice once they have all ended
    #[arg(long, hide_short_help = true)]
    pub gather: bool,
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
        new.gather = self.gather.then_some(true);
        new.timeout_ms = self
            .timeout
            .map(|timeout| u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX));
        new.parent_flow_id = self.flow;
        new.parent_task_id = self.parent;
        new
    }
}
