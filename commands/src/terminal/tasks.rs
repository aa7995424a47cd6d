//! The subcommands of `tasks`, and those among them that change a task.

use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Number, json};
use taskbell_core::base::{TokenName, parse_duration};
use taskbell_core::outbox::Redirect;
use taskbell_core::route::{SessionKey, Target};
use taskbell_core::task::Progress;
use taskbell_core::{
    AccountId, Ending, Error, Finish, NotifyPolicy, Outcome, Result, RuntimeKind, Status, Task,
    Text, TextFormat,
};

use super::ask::AnswerArgs;
use super::flags::{adopting_parent, enclosing_task, millis};
use super::flow::FlowArgs;
use super::health::AuditArgs;
use super::output::Format;
use super::show::{OneTask, WaitArgs};
use super::{AttachFlags, Change, Lazy, ListArgs, TaskFlags, Terminal, words};
use crate::ops::{
    AckTask, BatchDismiss, BatchRetry, CancelTask, Canceller, CreateTask, DismissTasks, FinishTask,
    Heartbeat, PolicyChange, ReportProgress, Requeue, RequeueTask, RetryTasks, SetPolicy, Start,
    StartTask, Witness,
};

/// The subcommands of `taskbell tasks` that any [`Ledger`](crate::Ledger) can serve.
#[derive(Debug, clap::Subcommand)]
pub enum TasksCommand {
    /// List tasks, newest first
    List(Lazy<ListArgs>),
    /// Show all that is known of a task and its notices
    Show(Lazy<OneTask>),
    /// Wait for a task to end; exit 0 only if it succeeded
    Wait(Lazy<WaitArgs>),
    /// Cancel a task and its descendants, and stop their work
    Cancel(Lazy<OneTask>),
    /// Say that you have a failure in hand, which stops its reminders
    Ack(Lazy<OneTask>),
    /// Answer a question that a task has asked
    Answer(Lazy<AnswerArgs>),
    /// Change what is announced about a task
    Notify(Lazy<NotifyArgs>),
    /// Record work that something else runs, and print its id
    Create(Lazy<Box<CreateArgs>>),
    /// Move a queued task to running; exit 1 if it has ended
    Start(Lazy<StartArgs>),
    /// Put a running task back in the queue, for another attempt; exit 1 if it has ended
    Requeue(Lazy<RequeueArgs>),
    /// Renew a task's lease; exit 1 if it has ended
    Heartbeat(Lazy<OneTask>),
    /// Record a task's progress; exit 1 if it has ended
    Progress(Lazy<ProgressArgs>),
    /// Record how a task ended, and announce it
    Finish(Lazy<FinishArgs>),
    /// Send undelivered notices again
    Retry(Lazy<RetryArgs>),
    /// Give up on undelivered notices, and take lost tasks out of the audit
    Dismiss(Lazy<StuckTasks>),
    /// Find what needs attention, with a remedy for each finding
    Audit(Lazy<AuditArgs>),
    /// Group the steps of longer work
    Flow(Lazy<Box<FlowArgs>>),
}

impl Terminal<'_> {
    /// Runs one of the `tasks` commands.
    pub async fn tasks(&mut self, command: TasksCommand) -> Result<ExitCode> {
        match command {
            TasksCommand::Wait(Lazy(args)) => return self.wait(args).await,
            TasksCommand::Audit(Lazy(args)) => return self.audit(args).await,
            TasksCommand::List(Lazy(args)) => self.list(args).await?,
            TasksCommand::Show(Lazy(args)) => self.show(args).await?,
            TasksCommand::Cancel(Lazy(args)) => self.cancel(args).await?,
            TasksCommand::Ack(Lazy(args)) => self.ack(args).await?,
            TasksCommand::Answer(Lazy(args)) => self.answer(args).await?,
            TasksCommand::Notify(Lazy(args)) => self.notify(args).await?,
            TasksCommand::Create(Lazy(args)) => self.create(*args).await?,
            TasksCommand::Start(Lazy(args)) => self.start(args).await?,
            TasksCommand::Requeue(Lazy(args)) => self.requeue(args).await?,
            TasksCommand::Heartbeat(Lazy(args)) => self.heartbeat(args).await?,
            TasksCommand::Progress(Lazy(args)) => self.progress(args).await?,
            TasksCommand::Finish(Lazy(args)) => self.finish(args).await?,
            TasksCommand::Retry(Lazy(args)) => self.retry(args).await?,
            TasksCommand::Dismiss(Lazy(args)) => self.dismiss(args).await?,
            TasksCommand::Flow(Lazy(args)) => self.flow(*args).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Debug, clap::Args)]
pub struct CreateArgs {
    /// What the work is
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: String,
    #[command(flatten)]
    flags: TaskFlags,
    /// Your own id for this run; creating it again gives the same task
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// It has not started yet
    #[arg(long)]
    queued: bool,
    #[command(flatten)]
    lease: Lease,
    /// Let the worker's token of this name work it
    #[arg(long, value_name = "NAME")]
    worker: Option<TokenName>,
    /// The session that it runs in
    #[arg(long, value_name = "KEY")]
    child: Option<SessionKey>,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, clap::Args)]
pub struct StartArgs {
    #[command(flatten)]
    task: OneTask,
    #[command(flatten)]
    lease: Lease,
}

#[derive(Debug, clap::Args)]
struct Lease {
    /// Once it runs, it counts as gone when this long passes with no heartbeat or progress
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    lease: Option<Duration>,
}

#[derive(Debug, clap::Args)]
pub struct ProgressArgs {
    #[command(flatten)]
    task: OneTask,
    /// How far it has got
    #[arg(allow_hyphen_values = true, required_unless_present = "done")]
    text: Option<Text>,
    /// How much is done
    #[arg(long, value_name = "N")]
    done: Option<Number>,
    /// How much there is in all
    #[arg(long, value_name = "N", requires = "done")]
    total: Option<Number>,
    /// What is counted, like frames
    #[arg(long, requires = "done")]
    unit: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct RequeueArgs {
    #[command(flatten)]
    task: OneTask,
    /// Why this attempt failed
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<Text>,
}

#[derive(Debug, clap::Args)]
pub struct FinishArgs {
    #[command(flatten)]
    task: OneTask,
    /// succeeded, failed, timed_out, aborted, cancelled or lost
    #[arg(long)]
    status: Ending,
    /// Its result
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<Text>,
    /// The summary is Markdown
    #[arg(long, requires = "summary")]
    markdown: bool,
    /// What went wrong
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    error: Option<Text>,
    /// It succeeded, but needs follow-up
    #[arg(long)]
    blocked: bool,
    /// The exit code of its command
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: Option<i32>,
    #[command(flatten)]
    files: AttachFlags,
}

impl Terminal<'_> {
    async fn create(&mut self, args: CreateArgs) -> Result<()> {
        let mut new = args.flags.new_task(RuntimeKind::Cli, args.task);
        new.host.clone_from(&self.host);
        (new.run_id, new.worker) = (args.run_id, args.worker);
        new.status = args.queued.then_some(Status::Queued);
        new.lease_ms = millis(args.lease.lease);
        new.child_session_key = args.child;
        let ledger = self.ledger;
        let task = adopting_parent(&mut new, |new| ledger.call::<CreateTask>((), new))
            .await?
            .task;
        self.change = Some(Change::Written);
        self.out
            .answer(args.format, &task, |task| task.task_id.to_string())
    }

    async fn start(&mut self, StartArgs { task: one, lease }: StartArgs) -> Result<()> {
        let start = Start {
            lease_ms: millis(lease.lease),
        };
        let task = self.ledger.call::<StartTask>(one.lookup, start).await?;
        self.carry_on(&task, one.format)
    }

    async fn heartbeat(&mut self, OneTask { lookup, format }: OneTask) -> Result<()> {
        let task = self.ledger.call::<Heartbeat>(lookup, ()).await?;
        self.carry_on(&task, format)
    }

    async fn requeue(&mut self, RequeueArgs { task: one, reason }: RequeueArgs) -> Result<()> {
        let task = self
            .ledger
            .call::<RequeueTask>(one.lookup, Requeue { reason })
            .await?;
        self.carry_on(&task, one.format)
    }

    async fn progress(&mut self, args: ProgressArgs) -> Result<()> {
        let ProgressArgs {
            task: one,
            text: summary,
            done,
            total,
            unit,
        } = args;
        let progress = Progress {
            summary,
            done,
            total,
            unit,
        };
        let task = self
            .ledger
            .call::<ReportProgress>(one.lookup, progress)
            .await?;
        self.carry_on(&task, one.format)
    }

    /// Silent while the task is active, since a worker calls these in a loop. The refusal is how it learns of a cancel.
    fn carry_on(&mut self, task: &Task, format: Format) -> Result<()> {
        self.change = task.is_active().then_some(Change::Written);
        if format.json {
            self.out.json(task)?;
        }
        if task.is_active() {
            return Ok(());
        }
        Err(Error::refused(format!(
            "task {} has ended ({}); stop its work",
            task.task_id.short(),
            task.status()
        )))
    }

    async fn finish(&mut self, args: FinishArgs) -> Result<()> {
        let mut report = Finish::new(args.status);
        (report.summary, report.error, report.exit_code) =
            (args.summary, args.error, args.exit_code);
        report.format = args.markdown.then_some(TextFormat::Markdown);
        report.terminal_outcome = args.blocked.then_some(Outcome::Blocked);
        let gathered = args.files.gather().await;
        gathered.add_to(&mut report);
        let task = self
            .ledger
            .call::<FinishTask>(&args.task.lookup, report)
            .await?;
        self.change = Some(Change::NoticeDue(Some(task.task_id.clone())));
        let task = self.attach(task, &gathered.files).await?;
        self.out
            .answer(args.task.format, &task, |task| match task.late_result() {
                Some(late) => format!(
                    "{}, with a late result: {}",
                    words::standing(task),
                    late.status
                ),
                None if task.status() == args.status.into() => words::standing(task),
                None if !gathered.files.is_empty() => {
                    format!("{}; the files are attached", words::standing(task))
                }
                None => format!(
                    "Task {} had already ended ({}); nothing was changed",
                    words::name(task),
                    task.status()
                ),
            })
    }
}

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
    /// Work that gives a command is not the person whose account it runs under.
    fn person(&self) -> Option<String> {
        let host = self.host.as_ref().filter(|_| enclosing_task().is_none());
        host.map(|host| match std::env::var("USER") {
            Ok(user) => format!("{user}@{host}"),
            Err(_) => host.clone(),
        })
    }

    async fn ack(&mut self, OneTask { lookup, format }: OneTask) -> Result<()> {
        let by = self.person();
        let task = self.ledger.call::<AckTask>(lookup, Witness { by }).await?;
        self.change = Some(Change::Written);
        self.out.answer(format, &task, |task| {
            let who = task.seen.as_ref().and_then(|seen| seen.by.as_ref());
            let by = who.map(|who| format!(" by {who}")).unwrap_or_default();
            format!("Task {} is marked as seen{by}", words::name(task))
        })
    }

    async fn cancel(&mut self, OneTask { lookup, format }: OneTask) -> Result<()> {
        let by = self.person();
        let cancelled = self
            .ledger
            .call::<CancelTask>(lookup, Canceller { by })
            .await?;
        self.change = Some(Change::NoticeDue(Some(cancelled.task.task_id.clone())));
        self.out.answer(format, &cancelled, |done| {
            words::with_stops(words::standing(&done.task), &done.stops)
        })
    }

    async fn notify(&mut self, NotifyArgs { task: one, policy }: NotifyArgs) -> Result<()> {
        let task = self
            .ledger
            .call::<SetPolicy>(one.lookup, PolicyChange { policy })
            .await?;
        self.change = Some(Change::Written);
        self.out.answer(one.format, &task, |task| {
            format!("Task {} now has the policy {policy}", words::name(task))
        })
    }

    async fn retry(
        &mut self,
        RetryArgs {
            tasks: stuck,
            to,
            account,
        }: RetryArgs,
    ) -> Result<()> {
        let redirect = Redirect {
            to,
            account_id: account,
        };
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

    async fn dismiss(&mut self, stuck: StuckTasks) -> Result<()> {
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
