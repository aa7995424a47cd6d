use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};
use taskbell_core::audit::Overview;
use taskbell_core::audit::{AuditFilter, Report};
use taskbell_core::base::QuestionId;
use taskbell_core::flow::{
    Flow, FlowAction, FlowDetail, FlowFilter, FlowPage, FlowStatus, FlowStep, NewFlow,
};
use taskbell_core::job::Job;
use taskbell_core::message::LeftOut;
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::question::{Asked, NewAnswer, NewQuestion, Question, Withdrawal};
use taskbell_core::schedule::Expectation;
#[cfg(doc)]
use taskbell_core::service;
use taskbell_core::task::{Filter, Page};
use taskbell_core::work::FlowCancellation;
use taskbell_core::work::{Cancellation, Created, TaskDetail};
use taskbell_core::work::{Change, Watch};
use taskbell_core::{
    Error, Finish, NewTask, NotifyPolicy, Registry, Result, Task, Text, Timestamp,
};

/// A ledger, here or behind another machine's daemon. Each method is one of a [`Registry`]'s services.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// See [`Registry::now`].
    fn now(&self) -> Timestamp;
    /// See [`service::TaskService::create`].
    async fn create(&self, new: NewTask) -> Result<Created>;
    /// See [`service::TaskService::record`].
    async fn record(&self, new: NewTask, finish: Finish) -> Result<Task>;
    /// See [`service::TaskService::start_with_lease`].
    async fn start(&self, lookup: &str, lease_ms: Option<u64>) -> Result<Task>;
    /// See [`service::TaskService::progress`].
    async fn progress(&self, lookup: &str, summary: Text) -> Result<Task>;
    /// See [`service::TaskService::heartbeat`].
    async fn heartbeat(&self, lookup: &str) -> Result<Task>;
    /// See [`service::TaskService::finish`].
    async fn finish(&self, lookup: &str, report: Finish) -> Result<Task>;
    /// See [`service::TaskService::cancel`].
    async fn cancel(&self, lookup: &str) -> Result<Cancellation>;
    /// See [`service::TaskService::cancel_by`].
    async fn cancel_by(&self, lookup: &str, _who: Option<&str>) -> Result<Cancellation> {
        self.cancel(lookup).await
    }
    /// See [`service::TaskService::set_policy`].
    async fn set_policy(&self, lookup: &str, policy: NotifyPolicy) -> Result<Task>;
    /// See [`service::OutboxService::retry`]. `None` selects all that are stuck.
    async fn retry(&self, lookups: Option<&[String]>, redirect: Redirect) -> Result<Vec<Task>>;
    /// See [`service::OutboxService::dismiss`]. `None` selects all that are stuck.
    async fn dismiss(&self, lookups: Option<&[String]>) -> Result<Vec<Task>>;
    /// See [`service::TaskService::get`].
    async fn get(&self, lookup: &str) -> Result<TaskDetail>;
    /// See [`service::TaskService::wait`].
    async fn wait(&self, lookup: &str, patience: Duration) -> Result<TaskDetail>;
    /// See [`service::TaskService::list`].
    async fn list(&self, filter: Filter) -> Result<Page>;
    /// See [`service::HealthService::audit`].
    async fn audit(&self, filter: AuditFilter) -> Result<Report>;
    /// See [`service::HealthService::overview`].
    async fn overview(&self) -> Result<Overview>;
    /// Every flow, or every one in this status, newest first.
    async fn flows(&self, status: Option<FlowStatus>) -> Result<Vec<FlowDetail>>;
    /// See [`service::FlowService::list`]. Unless this is implemented, the first page has them all.
    async fn flow_page(&self, filter: FlowFilter) -> Result<FlowPage> {
        let mut page = FlowPage::default();
        page.flows = self.flows(filter.status).await?;
        Ok(page)
    }
    /// See [`service::FlowService::get`].
    async fn flow(&self, lookup: &str) -> Result<FlowDetail>;
    /// See [`service::FlowService::create`].
    async fn create_flow(&self, new: NewFlow) -> Result<Flow>;
    /// See [`service::FlowService::advance`].
    async fn advance_flow(&self, lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow>;
    /// See [`service::FlowService::cancel`].
    async fn cancel_flow(&self, lookup: &str) -> Result<FlowCancellation>;

    /// See [`service::QuestionService::ask`], and [`asking`](crate::asking) for asking and waiting in one.
    async fn ask(&self, _lookup: &str, _new: NewQuestion) -> Result<Asked> {
        Err(no_questions())
    }

    /// See [`service::QuestionService::wait`].
    async fn question(&self, _id: &QuestionId, _patience: Duration) -> Result<Question> {
        Err(no_questions())
    }

    /// See [`service::QuestionService::answer`].
    async fn answer(&self, _lookup: &str, _answer: NewAnswer) -> Result<Question> {
        Err(no_questions())
    }

    /// See [`service::QuestionService::withdraw`].
    async fn withdraw(&self, _id: &QuestionId, _reason: Withdrawal) -> Result<Question> {
        Err(no_questions())
    }
    /// See [`service::AttachmentService::add`].
    async fn attach(&self, _lookup: &str, _name: &str, _file: tokio::fs::File) -> Result<Task> {
        Err(no_files())
    }
    /// See [`service::AttachmentService::leave_out`].
    async fn leave_out(&self, _lookup: &str, _files: Vec<LeftOut>) -> Result<Task> {
        Err(no_files())
    }
    /// See [`service::TaskService::watch`]. It has no end, and after an error goes on from where it was.
    async fn changes(&self, _watch: Watch) -> Result<BoxStream<'_, Result<Change>>> {
        Err(Error::Refused(
            "this ledger has no stream of changes".into(),
        ))
    }

    /// See [`service::JobService::list`].
    async fn jobs(&self) -> Result<Vec<Job>> {
        Err(no_jobs())
    }
    /// See [`service::JobService::get`].
    async fn job(&self, _name: &str) -> Result<Job> {
        Err(no_jobs())
    }
    /// Does one of the things that [`service::JobService`] can do to a job.
    async fn change_job(&self, _name: &str, _change: JobChange) -> Result<Job> {
        Err(no_jobs())
    }
}

/// What [`Ledger::change_job`] does.
#[derive(Clone, Debug)]
pub enum JobChange {
    /// See [`service::JobService::declare`].
    Declare(Box<Expectation>),
    /// See [`service::JobService::pause`].
    Pause(Option<Duration>),
    /// See [`service::JobService::resume`].
    Resume,
    /// See [`service::JobService::forget`].
    Forget,
}

fn no_jobs() -> Error {
    Error::Refused("this ledger keeps no jobs".into())
}

fn no_files() -> Error {
    Error::Refused("this ledger takes no files".into())
}

fn no_questions() -> Error {
    Error::Refused("this ledger takes no questions".into())
}

fn selection(lookups: Option<&[String]>) -> Selection {
    lookups.map_or(Selection::All, |lookups| {
        Selection::These(lookups.iter().map(|text| text.as_str().into()).collect())
    })
}

#[async_trait]
impl Ledger for Registry {
    fn now(&self) -> Timestamp {
        Self::now(self)
    }

    async fn create(&self, new: NewTask) -> Result<Created> {
        self.tasks().create(new).await
    }

    async fn record(&self, new: NewTask, finish: Finish) -> Result<Task> {
        self.tasks().record(new, finish).await
    }

    async fn start(&self, lookup: &str, lease_ms: Option<u64>) -> Result<Task> {
        self.tasks().start_with_lease(lookup, lease_ms).await
    }

    async fn progress(&self, lookup: &str, summary: Text) -> Result<Task> {
        self.tasks().progress(lookup, summary).await
    }

    async fn heartbeat(&self, lookup: &str) -> Result<Task> {
        self.tasks().heartbeat(lookup).await
    }

    async fn finish(&self, lookup: &str, report: Finish) -> Result<Task> {
        self.tasks().finish(lookup, report).await
    }

    async fn cancel(&self, lookup: &str) -> Result<Cancellation> {
        self.tasks().cancel(lookup).await
    }

    async fn cancel_by(&self, lookup: &str, who: Option<&str>) -> Result<Cancellation> {
        self.tasks().cancel_by(lookup, who).await
    }

    async fn set_policy(&self, lookup: &str, policy: NotifyPolicy) -> Result<Task> {
        self.tasks().set_policy(lookup, policy).await
    }

    async fn retry(&self, lookups: Option<&[String]>, redirect: Redirect) -> Result<Vec<Task>> {
        self.outbox().retry(selection(lookups), redirect).await
    }

    async fn dismiss(&self, lookups: Option<&[String]>) -> Result<Vec<Task>> {
        self.outbox().dismiss(selection(lookups)).await
    }

    async fn get(&self, lookup: &str) -> Result<TaskDetail> {
        self.tasks().get(lookup).await
    }

    async fn wait(&self, lookup: &str, patience: Duration) -> Result<TaskDetail> {
        self.tasks().wait(lookup, patience).await
    }

    async fn list(&self, filter: Filter) -> Result<Page> {
        self.tasks().list(filter).await
    }

    async fn audit(&self, filter: AuditFilter) -> Result<Report> {
        self.health().audit(filter).await
    }

    async fn overview(&self) -> Result<Overview> {
        self.health().overview().await
    }

    async fn flows(&self, status: Option<FlowStatus>) -> Result<Vec<FlowDetail>> {
        let mut filter = FlowFilter::default();
        filter.status = status;
        Ok(self.flow_page(filter).await?.flows)
    }

    async fn flow_page(&self, filter: FlowFilter) -> Result<FlowPage> {
        self.task_flows().list(filter).await
    }

    async fn flow(&self, lookup: &str) -> Result<FlowDetail> {
        self.task_flows().get(lookup).await
    }

    async fn create_flow(&self, new: NewFlow) -> Result<Flow> {
        self.task_flows().create(new).await
    }

    async fn advance_flow(&self, lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow> {
        self.task_flows().advance(lookup, action, step).await
    }

    async fn cancel_flow(&self, lookup: &str) -> Result<FlowCancellation> {
        self.task_flows().cancel(lookup).await
    }

    async fn ask(&self, lookup: &str, new: NewQuestion) -> Result<Asked> {
        self.questions().ask(lookup, new).await
    }

    async fn question(&self, id: &QuestionId, patience: Duration) -> Result<Question> {
        self.questions().wait(id, patience).await
    }

    async fn answer(&self, lookup: &str, answer: NewAnswer) -> Result<Question> {
        self.questions().answer(lookup, answer).await
    }

    async fn withdraw(&self, id: &QuestionId, reason: Withdrawal) -> Result<Question> {
        self.questions().withdraw(id, reason).await
    }

    async fn attach(&self, lookup: &str, name: &str, file: tokio::fs::File) -> Result<Task> {
        self.attachments().add(lookup, name, file).await
    }

    async fn leave_out(&self, lookup: &str, files: Vec<LeftOut>) -> Result<Task> {
        self.attachments().leave_out(lookup, files).await
    }

    async fn changes(&self, watch: Watch) -> Result<BoxStream<'_, Result<Change>>> {
        let changes = self.tasks().watch(watch).await?;
        Ok(Box::pin(stream::unfold(changes, async |mut changes| {
            Some((changes.next().await, changes))
        })))
    }

    async fn jobs(&self) -> Result<Vec<Job>> {
        self.jobs().list().await
    }

    async fn job(&self, name: &str) -> Result<Job> {
        self.jobs().get(name).await
    }

    async fn change_job(&self, name: &str, change: JobChange) -> Result<Job> {
        match change {
            JobChange::Declare(expectation) => self.jobs().declare(name, *expectation).await,
            JobChange::Pause(length) => self.jobs().pause(name, length).await,
            JobChange::Resume => self.jobs().resume(name).await,
            JobChange::Forget => self.jobs().forget(name).await,
        }
    }
}
