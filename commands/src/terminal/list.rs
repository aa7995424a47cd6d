use serde_json::json;
use taskbell_core::task::{Cursor, Filter, StatusFilter};
use taskbell_core::{Result, RuntimeKind, Task, UserId, text};

use super::paging::{Extent, Listing, Rows};
use super::table::{cell, status_cell};
use super::{Terminal, words};
use crate::Ledger;

/// The arguments of `tasks list`.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct ListArgs {
    /// Only this runtime: acp, subagent, cron or cli
    #[arg(long)]
    runtime: Option<RuntimeKind>,
    /// Only this status: queued, running, succeeded, failed, timed_out, cancelled, lost or blocked
    #[arg(long)]
    status: Option<StatusFilter>,
    /// Only runs of this job
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// Only what this person asked for
    #[arg(long, value_name = "USER")]
    requester: Option<UserId>,
    #[command(flatten)]
    extent: Extent,
}

impl Listing for ListArgs {
    type Row = Task;
    const NAME: &str = "tasks";

    fn echo(&self) -> String {
        let (runtime, status) = (json!(self.runtime), json!(self.status));
        format!(r#""runtime":{runtime},"status":{status}"#)
    }

    async fn page(
        &self,
        ledger: &dyn Ledger,
        from: Option<Cursor>,
        wanted: usize,
    ) -> Result<Rows<Task>> {
        let mut filter = Filter::default();
        (filter.runtime, filter.status, filter.job) = (self.runtime, self.status, self.job.clone());
        filter.requester_user_id.clone_from(&self.requester);
        (filter.cursor, filter.limit) = (from, Some(wanted));
        let page = ledger.list(filter).await?;
        Ok((page.tasks, page.next_cursor))
    }

    fn table(terminal: &Terminal<'_>, tasks: &[Task]) -> String {
        terminal.task_table(tasks)
    }
}

impl Terminal<'_> {
    pub(super) async fn list(&mut self, args: ListArgs) -> Result<()> {
        self.print_list(&args, args.extent).await
    }

    pub(super) fn task_table(&self, tasks: &[Task]) -> String {
        let now = self.ledger.now();
        let rows = tasks.iter().map(|task| {
            let gist = task
                .plain_gist()
                .map(|gist| format!(": {}", words::excerpt(&gist)))
                .unwrap_or_default();
            [
                cell(task.task_id.short()),
                cell(task.runtime),
                status_cell(words::status(task)),
                cell(task.delivery_status),
                cell(text::duration(now.since(task.created_at))),
                cell(words::excerpt(&task.title()) + &gist),
            ]
        });
        self.screen
            .table(["ID", "RUNTIME", "STATUS", "DELIVERY", "AGE", "TASK"], rows)
    }
}
