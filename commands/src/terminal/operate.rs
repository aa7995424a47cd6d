//! What an operator does to tasks.

use serde_json::json;
use taskbell_core::outbox::Redirect;
use taskbell_core::route::Target;
use taskbell_core::{AccountId, NotifyPolicy, Result, Task};

use super::output::Format;
use super::parent::enclosing_task;
use super::show::OneTask;
use super::{Change, Terminal, words};
use crate::ops::{
    BatchDismiss, BatchRetry, CancelTask, Canceller, DismissTasks, PolicyChange, RetryTasks,
    SetPolicy,
};

#[derive(Debug, clap::Args)]
pub struct NotifyArgs {
    #[command(flatten)]
    task: OneTask,
    /// done_only, state_changes, failures_only or silent
    policy: NotifyPolicy,
}

#[derive(Debug, clap::Args)]
pub struct StuckTasks {
    /// Task ids or their starts, run ids, or session keys
    #[arg(
        value_name = "TASK",
        required_unless_present = "all",
        conflicts_with = "all"
    )]
    lookups: Vec<String>,
    /// Every task that is stuck
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl StuckTasks {
    fn named(&self) -> Option<Vec<String>> {
        (!self.all).then(|| self.lookups.clone())
    }
}

#[derive(Debug, clap::Args)]
pub struct RetryArgs {
    #[command(flatten)]
    tasks: StuckTasks,
    /// Send to this chat instead
    #[arg(long, value_name = "TARGET")]
    to: Option<Target>,
    /// Send through this bot account instead
    #[arg(long, value_name = "ID")]
    account: Option<AccountId>,
}

impl Terminal<'_> {
    pub(super) async fn cancel(&mut self, OneTask { lookup, format }: OneTask) -> Result<()> {
        // Work that cancels a task is not the person whose account it runs under.
        let host = self.host.as_ref().filter(|_| enclosing_task().is_none());
        let by = host.map(|host| match std::env::var("USER") {
            Ok(user) => format!("{user}@{host}"),
            Err(_) => host.clone(),
        });
        let cancelled = self
            .ledger
            .call::<CancelTask>(lookup, Canceller { by })
            .await?;
        self.change = Some(Change::NoticeDue(Some(cancelled.task.task_id.clone())));
        self.out.answer(format, &cancelled, |done| {
            words::with_stops(words::standing(&done.task), &done.stops)
        })
    }

    pub(super) async fn notify(
        &mut self,
        NotifyArgs { task: one, policy }: NotifyArgs,
    ) -> Result<()> {
        let task = self
            .ledger
            .call::<SetPolicy>(one.lookup, PolicyChange { policy })
            .await?;
        self.change = Some(Change::Written);
        self.out.answer(one.format, &task, |task| {
            format!("Task {} now has the policy {policy}", words::name(task))
        })
    }

    pub(super) async fn retry(
        &mut self,
        RetryArgs {
            tasks: stuck,
            to,
            account,
        }: RetryArgs,
    ) -> Result<()> {
        let mut redirect = Redirect::default();
        (redirect.to, redirect.account_id) = (to, account);
        let batch = BatchRetry {
            tasks: stuck.named(),
            all: stuck.all,
            redirect,
        };
        let tasks = self.ledger.call::<RetryTasks>((), batch).await?.tasks;
        self.change = Some(Change::NoticeDue(
            tasks
                .first()
                .filter(|_| tasks.len() == 1)
                .map(|t| t.task_id.clone()),
        ));
        self.report_each(stuck.format, &tasks, "Retrying", "Nothing to retry")
    }

    pub(super) async fn dismiss(&mut self, stuck: StuckTasks) -> Result<()> {
        let batch = BatchDismiss {
            tasks: stuck.named(),
            all: stuck.all,
        };
        let tasks = self.ledger.call::<DismissTasks>((), batch).await?.tasks;
        self.change = Some(Change::Written);
        self.report_each(stuck.format, &tasks, "Dismissed", "Nothing to dismiss")
    }

    fn report_each(
        &mut self,
        format: Format,
        tasks: &[Task],
        verb: &str,
        none: &str,
    ) -> Result<()> {
        match tasks {
            _ if format.json => self
                .out
                .json(&json!({ "count": tasks.len(), "tasks": tasks })),
            [] => self.out.line(none),
            _ => tasks
                .iter()
                .try_for_each(|task| self.out.line(format_args!("{verb} {}", words::name(task)))),
        }
    }
}
