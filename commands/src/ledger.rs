use std::time::Duration;

use async_trait::async_trait;
use taskbell_core::audit::{AuditFilter, Report};
use taskbell_core::flow::{
    Flow, FlowAction, FlowCancellation, FlowDetail, FlowStatus, FlowStep, NewFlow,
};
use taskbell_core::outbox::{Redirect, Selection};
use taskbell_core::status::Overview;
use taskbell_core::task::{Cancellation, Created, Filter, Page, TaskDetail};
use taskbell_core::{Finish, NewTask, NotifyPolicy, Registry, Result, Task, Timestamp};

/// A ledger, here or behind another machine's daemon. Each method is the [`Registry`] method of the same name.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// See [`Registry::now`].
    fn now(&self) -> Timestamp;
    /// See [`Registry::create`].
    async fn create(&self, new: NewTask) -> Result<Created>;
    /// See [`Registry::record`].
    async fn record(&self, new: NewTask, finish: Finish) -> Result<Task>;
    /// See [`Registry::start`].
    async fn start(&self, lookup: &str) -> Result<Task>;
    /// See [`Registry::progress`].
    async fn progress(&self, lookup: &str, summary: String) -> Result<Task>;
    /// See [`Registry::heartbeat`].
    async fn heartbeat(&self, lookup: &str) -> Result<Task>;
    /// See [`Registry::finish`].
    async fn finish(&self, lookup: &str, report: Finish) -> Result<Task>;
    /// See [`Registry::cancel`].
    async fn cancel(&self, lookup: &str) -> Result<Cancellation>;
    /// See [`Registry::set_policy`].
    async fn set_policy(&self, lookup: &str, policy: NotifyPolicy) -> Result<Task>;
    /// See [`Registry::retry`]. `None` selects all that are stuck.
    async fn retry(&self, lookups: Option<&[String]>, redirect: Redirect) -> Result<Vec<Task>>;
    /// See [`Registry::dismiss`]. `None` selects all that are stuck.
    async fn dismiss(&self, lookups: Option<&[String]>) -> Result<Vec<Task>>;
    /// See [`Registry::get`].
    async fn get(&self, lookup: &str) -> Result<TaskDetail>;
    /// See [`Registry::wait`].
    async fn wait(&self, lookup: &str, patience: Duration) -> Result<TaskDetail>;
    /// See [`Registry::list`].
    async fn list(&self, filter: Filter) -> Result<Page>;
    /// See [`Registry::audit`].
    async fn audit(&self, filter: AuditFilter) -> Result<Report>;
    /// See [`Registry::overview`].
    async fn overview(&self) -> Result<Overview>;
    /// See [`Registry::flows`].
    async fn flows(&self, status: Option<FlowStatus>) -> Result<Vec<FlowDetail>>;
    /// See [`Registry::flow`].
    async fn flow(&self, lookup: &str) -> Result<FlowDetail>;
    /// See [`Registry::create_flow`].
    async fn create_flow(&self, new: NewFlow) -> Result<Flow>;
    /// See [`Registry::advance_flow`].
    async fn advance_flow(&self, lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow>;
    /// See [`Registry::cancel_flow`].
    async fn cancel_flow(&self, lookup: &str) -> Result<FlowCancellation>;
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
        Self::create(self, new).await
    }

    async fn record(&self, new: NewTask, finish: Finish) -> Result<Task> {
        Self::record(self, new, finish).await
    }

    async fn start(&self, lookup: &str) -> Result<Task> {
        Self::start(self, lookup).await
    }

    async fn progress(&self, lookup: &str, summary: String) -> Result<Task> {
        Self::progress(self, lookup, summary).await
    }

    async fn heartbeat(&self, lookup: &str) -> Result<Task> {
        Self::heartbeat(self, lookup).await
    }

    async fn finish(&self, lookup: &str, report: Finish) -> Result<Task> {
        Self::finish(self, lookup, report).await
    }

    async fn cancel(&self, lookup: &str) -> Result<Cancellation> {
        Self::cancel(self, lookup).await
    }

    async fn set_policy(&self, lookup: &str, policy: NotifyPolicy) -> Result<Task> {
        Self::set_policy(self, lookup, policy).await
    }

    async fn retry(&self, lookups: Option<&[String]>, redirect: Redirect) -> Result<Vec<Task>> {
        Self::retry(self, selection(lookups), redirect).await
    }

    async fn dismiss(&self, lookups: Option<&[String]>) -> Result<Vec<Task>> {
        Self::dismiss(self, selection(lookups)).await
    }

    async fn get(&self, lookup: &str) -> Result<TaskDetail> {
        Self::get(self, lookup).await
    }

    async fn wait(&self, lookup: &str, patience: Duration) -> Result<TaskDetail> {
        Self::wait(self, lookup, patience).await
    }

    async fn list(&self, filter: Filter) -> Result<Page> {
        Self::list(self, filter).await
    }

    async fn audit(&self, filter: AuditFilter) -> Result<Report> {
        Self::audit(self, filter).await
    }

    async fn overview(&self) -> Result<Overview> {
        Self::overview(self).await
    }

    async fn flows(&self, status: Option<FlowStatus>) -> Result<Vec<FlowDetail>> {
        Self::flows(self, status).await
    }

    async fn flow(&self, lookup: &str) -> Result<FlowDetail> {
        Self::flow(self, lookup).await
    }

    async fn create_flow(&self, new: NewFlow) -> Result<Flow> {
        Self::create_flow(self, new).await
    }

    async fn advance_flow(&self, lookup: &str, action: FlowAction, step: FlowStep) -> Result<Flow> {
        Self::advance_flow(self, lookup, action, step).await
    }

    async fn cancel_flow(&self, lookup: &str) -> Result<FlowCancellation> {
        Self::cancel_flow(self, lookup).await
    }
}
