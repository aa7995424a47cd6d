//! A task's record: what it holds, what a signal does to it, and how it is found. Its life is in [`crate::work`].

mod alert;
pub(crate) mod audience;
mod backing;
mod batch;
mod lookup;
mod phase;
mod progress;
pub(crate) mod request;
pub(crate) mod rules;
mod seen;
pub(crate) mod sql;
mod states;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{
    AccountId, AgentId, FlowId, GoneSince, Json, MessageId, TaskId, Timestamp, TokenName, UserId,
};
use crate::message::{Attachment, Attachments, Mention};
use crate::reach::Token;
use crate::route::{Origin, SessionKey, Target, empty_when_none, none_when_empty};
use crate::text::{self, Text};

pub(crate) use self::alert::Alert;
pub(crate) use self::audience::Audience;
pub(crate) use self::backing::Backing;
pub use self::backing::{Handle, Liveness, Stop};
pub(crate) use self::batch::Tally;
pub use self::lookup::{Cursor, Filter, Lookup, Page, Part, Scope, StatusFilter, Window};
pub(crate) use self::phase::FlatPhase;
pub use self::phase::{Active, End, LateResult, Phase, WaitingOn};
pub use self::progress::{Figures, Progress};
pub(crate) use self::request::MAX_LEFT_OUT;
pub use self::request::{Finish, NewTask};
pub(crate) use self::rules::Effect;
pub use self::rules::cancelled_with;
pub use self::seen::Seen;
pub(crate) use self::sql::Quiet;
pub use self::states::{
    DeliveryStatus, Ending, NotifyPolicy, Outcome, RuntimeKind, ScopeKind, Status, Summary, Via,
};

/// How much of a prompt stands in for a title.
const PROMPT_TITLE: usize = 80;

/// One piece of background work. Its JSON is OpenClaw's, with some fields added.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// Its id.
    pub task_id: TaskId,
    /// What kind of work it is.
    pub runtime: RuntimeKind,
    /// The caller's own finer kind.
    pub task_kind: Option<String>,
    /// The job that this is a run of.
    pub source_id: Option<String>,
    /// Who asked; empty for a system task.
    #[serialize_always]
    #[serde(
        serialize_with = "empty_when_none",
        deserialize_with = "none_when_empty"
    )]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub requester_session_key: Option<SessionKey>,
    /// Who is told; empty for a system task.
    #[serialize_always]
    #[serde(
        serialize_with = "empty_when_none",
        deserialize_with = "none_when_empty"
    )]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub owner_key: Option<SessionKey>,
    /// Whether a session asked for it.
    pub scope_kind: ScopeKind,
    /// The session that it runs in.
    pub child_session_key: Option<SessionKey>,
    /// The flow that it is a step of.
    pub parent_flow_id: Option<FlowId>,
    /// The task that started it.
    pub parent_task_id: Option<TaskId>,
    /// The tasks that it started, if there are any.
    pub children: Option<Children>,
    /// The agent that it counts towards.
    pub agent_id: Option<AgentId>,
    /// The requester's agent.
    pub requester_agent_id: Option<AgentId>,
    /// The person who asked, by the platform's id.
    pub requester_user_id: Option<UserId>,
    /// When its notice pings that person, if not as the account says.
    pub mention: Option<Mention>,
    /// The caller's own JSON, which no chat is shown.
    pub metadata: Option<Json>,
    /// The caller's own id for this run.
    pub run_id: Option<String>,
    /// Its name, for people.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub label: Option<Text>,
    /// The name of the program that it runs.
    pub program: Option<String>,
    /// The prompt or the command line.
    pub task: String,
    /// Where it stands.
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(value_type = FlatPhase))]
    pub phase: Phase,
    /// How far the news of it has got.
    pub delivery_status: DeliveryStatus,
    /// What is announced.
    pub notify_policy: NotifyPolicy,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it started.
    pub started_at: Option<Timestamp>,
    /// Its last activity. A heartbeat is not activity.
    pub last_event_at: Option<Timestamp>,
    /// Its last progress.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub progress_summary: Option<Text>,
    /// How far it has got in numbers, if it has said.
    pub progress: Option<Figures>,
    /// How often it has been started.
    pub attempt: Option<u32>,
    /// The route as the caller gave it.
    pub requester_origin: Option<Origin>,
    /// The route as filled, and frozen, when the task was created.
    pub route: Option<Origin>,
    /// Overrides the first step of delivery.
    pub via: Option<Via>,
    /// Whether it speaks for its descendants, if that was said. A `cron` task does unless told otherwise.
    pub gather: Option<bool>,
    /// The machine that it ran on.
    pub host: Option<String>,
    /// How long it may run, in milliseconds.
    pub timeout_ms: Option<i64>,
    /// How long its job's runs usually took when it began, in milliseconds.
    pub typical_ms: Option<i64>,
    /// The last lines of its output.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub log_tail: Option<Text>,
    /// The lines of its output that best explain its failure, the best first. A line of `…` parts those from different places.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub evidence: Option<Text>,
    /// The files that go with its result, and those that were left out.
    pub files: Option<Attachments>,
    /// The worker's or agent's token that made it.
    pub made_by: Option<TokenName>,
    /// The worker's token that may work it too.
    pub worker: Option<TokenName>,
    /// Who has its failure in hand, if anyone has said so.
    pub seen: Option<Seen>,
    /// See [`NewTask::wake`].
    #[serde(skip)]
    pub wake: Option<Json>,
    /// Whether its flow was made along with it, to mirror it.
    #[serde(skip)]
    pub(crate) has_own_flow: bool,
    #[serde(skip)]
    pub(crate) alert: Option<Alert>,
    /// What it shares with the tasks that one answer is owed for.
    #[serde(skip)]
    pub(crate) sibling_key: Option<String>,
    #[serde(skip)]
    pub(crate) conversation: Option<Target>,
    #[serde(skip)]
    pub(crate) backing: Option<Backing>,
    #[serde(skip)]
    pub(crate) gone_since: Option<GoneSince>,
    #[serde(skip)]
    pub(crate) stall_warned: bool,
    #[serde(skip)]
    pub(crate) imported: bool,
    /// The last that is known of it comes from a restored backup.
    #[serde(skip)]
    pub(crate) restored: bool,
}

/// How a task's own children stand. Those that were cancelled count only towards the total.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Children {
    /// All that it has had.
    pub total: u64,
    /// Those that are queued or running.
    pub active: u64,
    /// Those that succeeded.
    pub succeeded: u64,
    /// Those that failed, timed out or were lost.
    pub failed: u64,
    /// Those that ended with an unknown outcome, if any did.
    pub ended: Option<u64>,
}

impl Children {
    pub(crate) fn add(&mut self, status: Status) {
        self.total = self.total.saturating_add(1);
        self.count(status, 1);
    }

    pub(crate) fn change(&mut self, from: Status, to: Status) {
        self.count(from, -1);
        self.count(to, 1);
    }

    fn count(&mut self, status: Status, by: i64) {
        let count = match status {
            Status::Succeeded => &mut self.succeeded,
            Status::Ended => self.ended.get_or_insert(0),
            _ if status.is_active() => &mut self.active,
            _ if status.is_failure() => &mut self.failed,
            _ => return,
        };
        *count = count.saturating_add_signed(by);
    }
}

/// OpenClaw copies the run id into the source of a task that is no job.
pub(crate) fn job_of<'a>(source_id: Option<&'a str>, run_id: Option<&str>) -> Option<&'a str> {
    source_id.filter(|job| Some(*job) != run_id)
}

impl Task {
    /// Its JSON. For a long list this beats calling serde from another crate, since this one is compiled for speed.
    #[inline(never)]
    pub fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        let mut json = Vec::with_capacity(1000);
        serde_json::to_writer(&mut json, self)?;
        json.shrink_to_fit();
        Ok(json)
    }

    /// A running task that nobody asked for, with nothing else set.
    pub(crate) fn new(
        task_id: TaskId,
        runtime: RuntimeKind,
        task: String,
        created_at: Timestamp,
    ) -> Self {
        Self {
            task_id,
            runtime,
            task,
            created_at,
            started_at: Some(created_at),
            last_event_at: Some(created_at),
            notify_policy: runtime.default_policy(),
            ..Self::default()
        }
    }

    /// What chats call it: the label, else the job, else the program, else the start of the prompt.
    pub fn title(&self) -> Text {
        match (&self.label, self.job().or(self.program.as_deref())) {
            (Some(label), _) => label.map(text::one_line),
            (None, Some(name)) => text::one_line(name).into(),
            (None, None) => {
                let start = &self.task[..self.task.floor_char_boundary(1024)];
                text::head(&text::one_line(start), PROMPT_TITLE).into()
            }
        }
    }

    /// The job that it is a run of.
    pub fn job(&self) -> Option<&str> {
        job_of(self.source_id.as_deref(), self.run_id.as_deref())
    }

    /// Whether it is a run of a job that nobody is waiting for, and so one whose failure a job's settings may keep quiet.
    pub(crate) fn is_unattended(&self) -> bool {
        let is_routine = self.runtime == RuntimeKind::Cron && self.requester_user_id.is_none();
        let policy = self.notify_policy;
        self.job().is_some()
            && (policy == NotifyPolicy::FailuresOnly
                || is_routine && policy == NotifyPolicy::DoneOnly)
    }

    /// The one piece of text that says most about it as it stands.
    pub fn gist(&self) -> Option<&Text> {
        match self.end() {
            None => self
                .waiting_on()
                .map(|it| &it.text)
                .or(self.progress_summary.as_ref()),
            Some(end) if end.status == Status::Succeeded => {
                end.summary.as_ref().or(end.error.as_ref())
            }
            Some(end) => [&end.cause, &end.error, &end.summary]
                .into_iter()
                .flatten()
                .next(),
        }
    }

    /// [`Task::gist`] without markup, for a line among others.
    pub fn plain_gist(&self) -> Option<Text> {
        let gist = self.gist()?;
        let format = self
            .end()
            .and_then(|end| end.format)
            .filter(|_| Some(gist) == self.terminal_summary());
        Some(gist.map(|gist| format.unwrap_or_default().plain(gist)))
    }

    /// How long it ran, or has been running or waiting.
    pub fn elapsed(&self, now: Timestamp) -> Duration {
        self.ended_at()
            .unwrap_or(now)
            .since(self.started_at.unwrap_or(self.created_at))
    }

    /// Whether it speaks for its descendants.
    pub(crate) fn gathers(&self) -> bool {
        self.gather.unwrap_or(self.runtime == RuntimeKind::Cron)
    }

    /// Whether it ended but needs follow-up.
    pub fn is_blocked(&self) -> bool {
        self.end()
            .is_some_and(|end| end.outcome == Some(Outcome::Blocked))
    }

    /// The session that it ran in, if `taskbell acp` ran it. A later prompt can go on there.
    pub fn acp_session(&self) -> Option<&SessionKey> {
        (self.child_session_key.as_ref())
            .filter(|key| key.as_str().contains(":acp:") && self.handle().is_some())
    }

    /// Its [`files`](Self::files), if any.
    pub fn attachments(&self) -> &[Attachment] {
        self.files.as_deref().unwrap_or_default()
    }

    pub(crate) fn has_omissions(&self) -> bool {
        self.attachments().iter().any(|it| it.left_out.is_some())
    }

    /// Removes all that the work itself said or made.
    pub fn withhold_output(&mut self) {
        self.evidence = None;
        (self.progress_summary, self.log_tail, self.files) = (None, None, None);
        self.progress = None;
        if let Some(end) = self.end_mut() {
            end.buttons = None;
            (end.summary, end.error, end.cause, end.late_result) = (None, None, None, None);
        }
    }

    /// Whether `user` asked for it.
    pub fn is_requested_by(&self, user: &UserId) -> bool {
        self.requester_user_id.as_ref() == Some(user)
    }

    /// Whether somebody other than `user` asked for it. Work that nobody asked for is the conversation's own.
    pub fn is_anothers(&self, user: &UserId) -> bool {
        self.requester_user_id.is_some() && !self.is_requested_by(user)
    }

    /// Whether asking for its logs could show anything.
    pub(crate) fn may_have_output(&self) -> bool {
        self.handle().is_some() || self.log_tail.is_some()
    }

    /// What its runtime knows it by, if a runtime backs it.
    pub fn handle(&self) -> Option<&Handle> {
        match &self.backing {
            Some(Backing::Runtime(handle)) => Some(handle),
            Some(Backing::Lease { handle, .. }) => handle.as_ref(),
            _ => None,
        }
    }

    /// When its timeout runs out.
    pub(crate) fn deadline(&self) -> Option<Timestamp> {
        Some(self.started_at? + Duration::from_millis(self.timeout_ms?.unsigned_abs()))
    }

    /// What its long texts weigh.
    pub(crate) fn bytes_of_text(&self) -> usize {
        let texts = [
            self.terminal_summary(),
            self.error(),
            self.progress_summary.as_ref(),
            self.log_tail.as_ref(),
            self.evidence.as_ref(),
        ];
        self.task.len()
            + texts
                .into_iter()
                .flatten()
                .map(|it| it.len())
                .sum::<usize>()
    }

    /// Whether it is no work, but something that taskbell has to say for itself.
    pub fn is_alert(&self) -> bool {
        self.alert.is_some()
    }

    /// Whether it failed, timed out, was lost or is blocked. The ledger's `went_wrong` says the same of work.
    pub fn needs_attention(&self) -> bool {
        self.status().is_failure() || self.is_blocked()
    }

    /// Whether it is lost, and nobody has dismissed that.
    pub(crate) fn is_flagged_lost(&self) -> bool {
        self.end()
            .is_some_and(|end| end.status == Status::Lost && !end.dismissed)
    }

    pub(crate) fn went_well(&self) -> bool {
        self.status() == Status::Succeeded && !self.is_blocked()
    }

    pub(crate) fn last_activity(&self) -> Timestamp {
        self.last_event_at
            .or(self.started_at)
            .unwrap_or(self.created_at)
    }

    /// How long it has shown no activity. Waiting for an answer does not count.
    pub(crate) fn idle_for(&self, now: Timestamp) -> Duration {
        match self.waiting_on() {
            Some(_) => Duration::ZERO,
            None => now.since(self.last_activity()),
        }
    }

    /// Imported tasks owe no notice, whatever their delivery status says.
    pub(crate) fn is_undelivered(&self) -> bool {
        !self.imported && !self.is_active() && self.delivery_status.is_outstanding()
    }

    /// The message that asked for it.
    pub(crate) fn asked_by_message(&self) -> Option<&MessageId> {
        self.requester_origin.as_ref()?.reply_to_id.as_ref()
    }

    /// The bot account of its route.
    pub(crate) fn account_id(&self) -> Option<&AccountId> {
        self.route.as_ref()?.account_id.as_ref()
    }

    pub(crate) fn set_route(&mut self, route: Origin) {
        self.conversation = route.target();
        // Other tasks inherit the route, and were not asked for by the same message.
        let route = Origin {
            reply_to_id: None,
            ..route
        };
        self.route = route.if_any();
    }
}

impl Token {
    pub(crate) fn sees(&self, task: &Task) -> bool {
        task.worker.as_ref() == Some(&self.name)
            || self.reaches(
                task.made_by.as_ref(),
                task.owner_key.as_ref(),
                task.route.as_ref(),
            )
    }
}
