use comfy_table::Cell;
use serde_json::json;
use taskbell_core::task::{Cursor, Filter, StatusFilter};
use taskbell_core::view::status_name;
use taskbell_core::{DeliveryStatus, Result, RuntimeKind, Task, UserId, text};

use super::paging::{Extent, Listing, Rows};
use super::table::{cell, status_cell};
use super::{Terminal, tree, words};
use crate::Ledger;
use crate::ops::ListTasks;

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
    /// Only the children of this task
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// Show each task under the one that started it
    #[arg(long, conflicts_with = "json")]
    tree: bool,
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
        ledger: &Ledger,
        from: Option<Cursor>,
        wanted: usize,
    ) -> Result<Rows<Task>> {
        let mut filter = Filter::default();
        (filter.runtime, filter.status, filter.job) = (self.runtime, self.status, self.job.clone());
        filter.requester_user_id.clone_from(&self.requester);
        filter.parent_task_id.clone_from(&self.parent);
        (filter.cursor, filter.limit) = (from, Some(wanted));
        let page = ledger.call::<ListTasks>((), filter).await?;
        Ok((page.tasks, page.next_cursor))
    }

    async fn table(&self, terminal: &Terminal<'_>, mut tasks: Vec<Task>) -> Result<String> {
        if !self.tree {
            return Ok(terminal.task_table(&tasks));
        }
        tree::add_ancestors(terminal.ledger, &mut tasks).await?;
        Ok(terminal.table_of(tree::branches(&tasks)))
    }
}

impl Terminal<'_> {
    pub(super) async fn list(&mut self, args: ListArgs) -> Result<()> {
        self.print_list(&args, args.extent).await
    }

    pub(super) fn task_table(&self, tasks: &[Task]) -> String {
        self.table_of(tasks.iter().map(|task| (String::new(), task)))
    }

    /// Each task comes with what to draw before its title.
    fn table_of<'a>(&self, tasks: impl IntoIterator<Item = (String, &'a Task)>) -> String {
        let now = self.ledger.now();
        let rows = tasks.into_iter().map(|(branch, task)| {
            let children = words::children(task).map(|children| format!(" ({children})"));
            let (title, children) = (words::excerpt(&task.title()), children.unwrap_or_default());
            let took = task.ended_at().map(|_| text::duration(task.elapsed(now)));
            [
                cell(task.task_id.short()),
                cell(task.runtime),
                status_cell(status_name(task)),
                cell(match task.delivery_status {
                    // Its name would take the room of the cause.
                    DeliveryStatus::NotApplicable => "-",
                    status => status.as_str(),
                }),
                cell(text::duration(now.since(task.created_at))),
                cell(took.as_deref().unwrap_or("-")),
                Cell::new(format!("{branch}{title}{children}{}", words::gist(task))),
            ]
        });
        self.screen.table(
            ["ID", "RUNTIME", "STATUS", "DELIVERY", "AGE", "TOOK", "TASK"],
            rows,
        )
    }
}
