//! The ledger behind another machine's daemon.

mod bearer;
mod client;
mod events;

use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use reqwest::{Method, StatusCode};
use taskbell_commands::{JobChange, Ledger};
use taskbell_core::audit::{AuditFilter, Overview, Report};
use taskbell_core::base::{Clock, QuestionId, SystemClock};
use taskbell_core::flow::{
    Flow, FlowAction, FlowDetail, FlowFilter, FlowPage, FlowStatus, FlowStep, NewFlow,
};
use taskbell_core::job::Job;
use taskbell_core::message::LeftOut;
use taskbell_core::outbox::Redirect;
use taskbell_core::question::{Asked, NewAnswer, NewQuestion, Question, Withdrawal};
use taskbell_core::task::{Filter, Page};
use taskbell_core::work::{Cancellation, Change, Created, FlowCancellation, TaskDetail, Watch};
use taskbell_core::{
    Finish, NewTask, NotifyPolicy, Redactor, Result, Task, TaskId, Text, Timestamp, limits,
};
use tokio::time::Instant;

use self::bearer::Reread;
use self::client::{Client, segment};
use crate::config::RemoteConfig;
use crate::runtime::wire::{
    BatchDismiss, BatchRetry, EndedTask, JobList, Link, MAX_WAIT, Omissions, Pause, PolicyChange,
    Progress, TaskList, Withdraw,
};

/// How long an asker may be out of touch before the daemon takes it for dead.
const ASKER_LEASE_MS: u64 = 15_000;

/// Text is redacted here as well as there, since only this machine knows its own secrets.
pub struct RemoteLedger {
    client: Client,
    redactor: Redactor,
}

impl RemoteLedger {
    /// This makes no request.
    pub fn new(config: &RemoteConfig, reread: Reread, redactor: Redactor) -> Result<Self> {
        Ok(Self {
            client: Client::new(config, reread)?,
            redactor,
        })
    }

    /// Gets what is at `path` under the session's own routes, where the daemon limits what it may see.
    #[cfg(feature = "mcp")]
    pub async fn get_in_session<T: serde::de::DeserializeOwned>(
        &self,
        session: &taskbell_core::route::SessionKey,
        path: &[&str],
    ) -> Result<T> {
        let segments: Vec<_> = ["sessions", session.as_str()]
            .iter()
            .chain(path)
            .copied()
            .map(segment)
            .collect();
        self.client.get(&segments.join("/"), &()).await
    }

    /// The path and query at which a browser can sign in, once.
    pub async fn new_link(&self) -> Result<String> {
        Ok(self.client.post::<Link>("links", &()).await?.path)
    }

    /// With an id of its own, a task whose request is repeated is still one task.
    fn repeatable(&self, mut new: NewTask) -> Result<NewTask> {
        new.task_id.get_or_insert_with(TaskId::random);
        new.admitted(&self.redactor)
    }
}

fn task(lookup: &str) -> String {
    format!("tasks/{}", segment(lookup))
}

fn question(lookup: &str) -> String {
    format!("questions/{}", segment(lookup))
}

fn job(name: &str) -> String {
    format!("jobs/{}", segment(name))
}

fn flow(lookup: &str) -> String {
    format!("flows/{}", segment(lookup))
}

#[async_trait]
impl Ledger for RemoteLedger {
    fn now(&self) -> Timestamp {
        SystemClock.now()
    }

    async fn create(&self, new: NewTask) -> Result<Created> {
        let (status, task) = self
            .client
            .post_surely("tasks", &self.repeatable(new)?)
            .await?;
        Ok(Created::new(task, status == StatusCode::CREATED))
    }

    async fn record(&self, new: NewTask, finish: Finish) -> Result<Task> {
        let ended = EndedTask {
            task: self.repeatable(new)?,
            finish: finish.admitted(&self.redactor)?,
        };
        Ok(self.client.post_surely("results", &ended).await?.1)
    }

    async fn start(&self, lookup: &str, lease_ms: Option<u64>) -> Result<Task> {
        self.client
            .post(&(task(lookup) + "/start"), &super::wire::Start { lease_ms })
            .await
    }

    async fn progress(&self, lookup: &str, summary: Text) -> Result<Task> {
        let summary = self
            .redactor
            .admit("progress", Some(summary), limits::TEXT)?
            .unwrap_or_default();
        self.client
            .post(&(task(lookup) + "/progress"), &Progress { summary })
            .await
    }

    async fn heartbeat(&self, lookup: &str) -> Result<Task> {
        self.client.post(&(task(lookup) + "/heartbeat"), &()).await
    }

    async fn finish(&self, lookup: &str, report: Finish) -> Result<Task> {
        Ok(self
            .client
            .post_surely(
                &(task(lookup) + "/finish"),
                &report.admitted(&self.redactor)?,
            )
            .await?
            .1)
    }

    async fn cancel(&self, lookup: &str) -> Result<Cancellation> {
        self.cancel_by(lookup, None).await
    }

    async fn cancel_by(&self, lookup: &str, who: Option<&str>) -> Result<Cancellation> {
        let path = task(lookup) + "/cancel";
        self.client.post_query(&path, &[("by", who)]).await
    }

    async fn set_policy(&self, lookup: &str, policy: NotifyPolicy) -> Result<Task> {
        self.client
            .post(&(task(lookup) + "/notify"), &PolicyChange { policy })
            .await
    }

    async fn retry(&self, lookups: Option<&[String]>, redirect: Redirect) -> Result<Vec<Task>> {
        let batch = BatchRetry {
            tasks: lookups.map(<[_]>::to_vec),
            all: lookups.is_none(),
            redirect,
        };
        Ok(self
            .client
            .post::<TaskList>("deliveries/retry", &batch)
            .await?
            .tasks)
    }

    async fn dismiss(&self, lookups: Option<&[String]>) -> Result<Vec<Task>> {
        let batch = BatchDismiss {
            tasks: lookups.map(<[_]>::to_vec),
            all: lookups.is_none(),
        };
        Ok(self
            .client
            .post::<TaskList>("deliveries/dismiss", &batch)
            .await?
            .tasks)
    }

    async fn get(&self, lookup: &str) -> Result<TaskDetail> {
        self.client.get(&task(lookup), &()).await
    }

    async fn wait(&self, lookup: &str, patience: Duration) -> Result<TaskDetail> {
        let started = Instant::now();
        let mut detail = self.get(lookup).await?;
        while detail.task.is_active()
            && let Some(left) = patience.checked_sub(started.elapsed())
        {
            detail = self
                .client
                .long_poll(&task(detail.task.task_id.as_str()), left.min(MAX_WAIT))
                .await?;
        }
        Ok(detail)
    }

    async fn changes(&self, watch: Watch) -> Result<BoxStream<'_, Result<Change>>> {
        events::follow(&self.client, watch).await
    }

    async fn ask(&self, lookup: &str, mut new: NewQuestion) -> Result<Asked> {
        new.question_id.get_or_insert_with(QuestionId::random);
        new.lease_ms.get_or_insert(ASKER_LEASE_MS);
        let (path, new) = (task(lookup) + "/questions", new.admitted(&self.redactor)?);
        Ok(Asked::new(
            self.client.post_surely(&path, &new).await?.1,
            (),
        ))
    }

    async fn question(&self, id: &QuestionId, patience: Duration) -> Result<Question> {
        let (started, path) = (Instant::now(), question(id.as_str()));
        loop {
            let left = patience.saturating_sub(started.elapsed());
            let question: Question = self.client.long_poll(&path, left.min(MAX_WAIT)).await?;
            if !question.is_open() || left <= MAX_WAIT {
                return Ok(question);
            }
        }
    }

    async fn answer(&self, lookup: &str, answer: NewAnswer) -> Result<Question> {
        self.client
            .post(&(question(lookup) + "/answer"), &answer)
            .await
    }

    async fn withdraw(&self, id: &QuestionId, reason: Withdrawal) -> Result<Question> {
        let path = question(id.as_str()) + "/withdraw";
        Ok(self
            .client
            .post_surely(&path, &Withdraw { reason })
            .await?
            .1)
    }

    async fn attach(&self, lookup: &str, name: &str, file: tokio::fs::File) -> Result<Task> {
        let path = format!(
            "{}/files/{}",
            task(lookup),
            segment(&self.redactor.redact(name))
        );
        self.client.put_file(&path, file).await
    }

    async fn leave_out(&self, lookup: &str, files: Vec<LeftOut>) -> Result<Task> {
        let redacted = |file: LeftOut| LeftOut::new(self.redactor.redact(&file.name), file.reason);
        let files = files.into_iter().map(redacted).collect();
        self.client
            .post(&(task(lookup) + "/left-out"), &Omissions { files })
            .await
    }

    async fn jobs(&self) -> Result<Vec<Job>> {
        Ok(self.client.get::<JobList>("jobs", &()).await?.jobs)
    }

    async fn job(&self, name: &str) -> Result<Job> {
        self.client.get(&job(name), &()).await
    }

    async fn change_job(&self, name: &str, change: JobChange) -> Result<Job> {
        match change {
            JobChange::Declare(expectation) => {
                self.client
                    .send(Method::PUT, &job(name), &expectation)
                    .await
            }
            JobChange::Pause(length) => {
                let for_ms = length.map(|length| length.as_millis().try_into().unwrap_or(u64::MAX));
                self.client
                    .post(&(job(name) + "/pause"), &Pause { for_ms })
                    .await
            }
            JobChange::Resume => self.client.post(&(job(name) + "/resume"), &()).await,
            JobChange::Forget => self.client.send(Method::DELETE, &job(name), &()).await,
        }
    }

    async fn list(&self, filter: Filter) -> Result<Page> {
        self.client.get("tasks", &filter).await
    }

    async fn audit(&self, filter: AuditFilter) -> Result<Report> {
        self.client.get("audit", &filter).await
    }

    async fn overview(&self) -> Result<Overview> {
        self.client.get("status", &()).await
    }

    async fn flows(&self, status: Option<FlowStatus>) -> Result<Vec<FlowDetail>> {
        let mut filter = FlowFilter::default();
        filter.status = status;
        Ok(self.flow_page(filter).await?.flows)
    }

    async fn flow_page(&self, filter: FlowFilter) -> Result<FlowPage> {
        self.client.get("flows", &filter).await
    }

    async fn flow(&self, lookup: &str) -> Result<FlowDetail> {
        self.client.get(&flow(lookup), &()).await
    }

    async fn create_flow(&self, new: NewFlow) -> Result<Flow> {
        self.client
            .post("flows", &new.admitted(&self.redactor)?)
            .await
    }

    async fn advance_flow(&self, lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow> {
        self.client
            .post(
                &format!("{}/{action}", flow(lookup)),
                &step.admitted(&self.redactor)?,
            )
            .await
    }

    async fn cancel_flow(&self, lookup: &str) -> Result<FlowCancellation> {
        self.client.post(&(flow(lookup) + "/cancel"), &()).await
    }
}
