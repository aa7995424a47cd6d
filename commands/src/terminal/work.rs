//! What a script says about the work that it does.

use std::time::Duration;

use taskbell_core::route::SessionKey;
use taskbell_core::{
    Ending, Error, Finish, Outcome, Result, RuntimeKind, Status, Task, Text, TextFormat,
};

use super::output::Format;
use super::parent::adopting_parent;
use super::show::OneTask;
use super::{AttachFlags, Change, TaskFlags, Terminal, parse_duration, words};
use crate::ops::{CreateTask, FinishTask, Heartbeat, Progress, ReportProgress, Start, StartTask};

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

impl Lease {
    fn millis(&self) -> Option<u64> {
        self.lease
            .map(|lease| u64::try_from(lease.as_millis()).unwrap_or(u64::MAX))
    }
}

#[derive(Debug, clap::Args)]
pub struct ProgressArgs {
    #[command(flatten)]
    task: OneTask,
    /// How far it has got
    #[arg(allow_hyphen_values = true)]
    text: String,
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
    pub(super) async fn create(&mut self, args: CreateArgs) -> Result<()> {
        let mut new = args.flags.new_task(RuntimeKind::Cli, args.task);
        new.host.clone_from(&self.host);
        new.run_id = args.run_id;
        new.status = args.queued.then_some(Status::Queued);
        new.lease_ms = args.lease.millis();
        new.child_session_key = args.child;
        let ledger = self.ledger;
        let task = adopting_parent(&mut new, |new| ledger.call::<CreateTask>((), new))
            .await?
            .task;
        self.change = Some(Change::Written);
        self.out
            .answer(args.format, &task, |task| task.task_id.to_string())
    }

    pub(super) async fn start(&mut self, StartArgs { task: one, lease }: StartArgs) -> Result<()> {
        let start = Start {
            lease_ms: lease.millis(),
        };
        let task = self.ledger.call::<StartTask>(one.lookup, start).await?;
        self.carry_on(&task, one.format)
    }

    pub(super) async fn heartbeat(&mut self, OneTask { lookup, format }: OneTask) -> Result<()> {
        let task = self.ledger.call::<Heartbeat>(lookup, ()).await?;
        self.carry_on(&task, format)
    }

    pub(super) async fn progress(
        &mut self,
        ProgressArgs { task: one, text }: ProgressArgs,
    ) -> Result<()> {
        let summary = text.into();
        let task = self
            .ledger
            .call::<ReportProgress>(one.lookup, Progress { summary })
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

    pub(super) async fn finish(&mut self, args: FinishArgs) -> Result<()> {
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
            .answer(args.task.format, &task, |task| match &task.late_result() {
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
