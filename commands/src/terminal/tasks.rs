use std::process::ExitCode;

use taskbell_core::Result;

use super::{ListArgs, Terminal, ask, audit, flow, operate, show, work};

/// The subcommands of `taskbell tasks` that any [`Ledger`](crate::Ledger) can serve.
#[derive(Debug, clap::Subcommand)]
pub enum TasksCommand {
    /// List tasks, newest first
    List(ListArgs),
    /// Show all that is known of a task and its notices
    Show(show::OneTask),
    /// Wait for a task to end; exit 0 only if it succeeded
    Wait(show::WaitArgs),
    /// Cancel a task and its descendants, and stop their work
    Cancel(show::OneTask),
    /// Answer a question that a task has asked
    Answer(ask::AnswerArgs),
    /// Change what is announced about a task
    Notify(operate::NotifyArgs),
    /// Record work that something else runs, and print its id
    Create(Box<work::CreateArgs>),
    /// Move a queued task to running; exit 1 if it has ended
    Start(work::StartArgs),
    /// Renew a task's lease; exit 1 if it has ended
    Heartbeat(show::OneTask),
    /// Record a task's progress; exit 1 if it has ended
    Progress(work::ProgressArgs),
    /// Record how a task ended, and announce it
    Finish(work::FinishArgs),
    /// Send undelivered notices again
    Retry(operate::RetryArgs),
    /// Give up on undelivered notices, and take lost tasks out of the audit
    Dismiss(operate::StuckTasks),
    /// Find what needs attention, with a remedy for each finding
    Audit(audit::AuditArgs),
    /// Group the steps of longer work
    #[command(subcommand)]
    Flow(Box<flow::FlowCommand>),
}

impl Terminal<'_> {
    /// Runs one of the `tasks` commands.
    pub async fn tasks(&mut self, command: TasksCommand) -> Result<ExitCode> {
        match command {
            TasksCommand::Wait(args) => return self.wait(args).await,
            TasksCommand::Audit(args) => return self.audit(args).await,
            TasksCommand::List(args) => self.list(args).await?,
            TasksCommand::Show(args) => self.show(args).await?,
            TasksCommand::Cancel(args) => self.cancel(args).await?,
            TasksCommand::Answer(args) => self.answer(args).await?,
            TasksCommand::Notify(args) => self.notify(args).await?,
            TasksCommand::Create(args) => self.create(*args).await?,
            TasksCommand::Start(args) => self.start(args).await?,
            TasksCommand::Heartbeat(args) => self.heartbeat(args).await?,
            TasksCommand::Progress(args) => self.progress(args).await?,
            TasksCommand::Finish(args) => self.finish(args).await?,
            TasksCommand::Retry(args) => self.retry(args).await?,
            TasksCommand::Dismiss(args) => self.dismiss(args).await?,
            TasksCommand::Flow(command) => self.flow(*command).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
