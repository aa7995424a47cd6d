use serde_json::json;
use taskbell_core::task::{Cursor, Filter, Page, StatusFilter};
use taskbell_core::{Error, Result, RuntimeKind, Task, UserId, text};

use super::output::{Format, unwritable};
use super::table::{cell, status_cell};
use super::{Terminal, words};

/// How many rows a person is shown unless they ask for more.
const TABLE_ROWS: usize = 50;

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
    /// No more than this many [default: 50, or all with --json]
    #[arg(long, value_name = "N", value_parser = parse_limit)]
    limit: Option<usize>,
    #[command(flatten)]
    format: Format,
}

fn parse_limit(text: &str) -> Result<usize> {
    text.parse()
        .ok()
        .filter(|&limit| limit > 0)
        .ok_or_else(|| Error::Invalid("give a whole number above zero".into()))
}

impl ListArgs {
    fn page(&self, cursor: Option<Cursor>, wanted: usize) -> Filter {
        let mut filter = Filter::default();
        (filter.runtime, filter.status, filter.job) = (self.runtime, self.status, self.job.clone());
        filter.requester_user_id.clone_from(&self.requester);
        (filter.cursor, filter.limit) = (cursor, Some(wanted));
        filter
    }
}

impl Terminal<'_> {
    pub(super) async fn list(&mut self, args: ListArgs) -> Result<()> {
        if args.format.json {
            self.stream_json(&args).await
        } else {
            self.print_table(&args).await
        }
    }

    /// Holds two pages at most. The brackets close only after the last, so a list that broke off does not parse.
    async fn stream_json(&mut self, args: &ListArgs) -> Result<()> {
        let (ledger, limit) = (self.ledger, args.limit.unwrap_or(usize::MAX));
        let mut next = Some(ledger.list(args.page(None, limit)).await?);
        let mut buffer = format!(
            r#"{{"runtime":{},"status":{},"tasks":["#,
            json!(args.runtime),
            json!(args.status)
        )
        .into_bytes();
        let mut count = 0;
        while let Some(Page {
            tasks, next_cursor, ..
        }) = next.filter(|_| !self.out.is_closed())
        {
            let left = limit.saturating_sub(count + tasks.len());
            let read_ahead = async {
                let cursor = next_cursor.filter(|_| left > 0)?;
                Some(ledger.list(args.page(Some(cursor), left)).await)
            };
            let print = async {
                for task in &tasks {
                    buffer.extend_from_slice(if count == 0 { b"\n" } else { b",\n" });
                    serde_json::to_writer(&mut buffer, task).map_err(unwritable)?;
                    count += 1;
                }
                self.out.bytes(&buffer)
            };
            let (page, printed) = tokio::join!(biased; read_ahead, print);
            printed?;
            buffer.clear();
            next = page.transpose()?;
        }
        self.out.line(format_args!("\n],\"count\":{count}}}"))
    }

    async fn print_table(&mut self, args: &ListArgs) -> Result<()> {
        let limit = args.limit.unwrap_or(TABLE_ROWS);
        let Page {
            mut tasks,
            mut next_cursor,
            ..
        } = self.ledger.list(args.page(None, limit)).await?;
        while next_cursor.is_some() && tasks.len() < limit {
            let page = self
                .ledger
                .list(args.page(next_cursor, limit - tasks.len()))
                .await?;
            tasks.extend(page.tasks);
            next_cursor = page.next_cursor;
        }
        if tasks.is_empty() {
            return self.out.line("No tasks");
        }
        self.out.line(self.task_table(&tasks))?;
        if next_cursor.is_some() && args.limit.is_none() {
            self.out.line(format_args!(
                "These are the newest {limit}; for more, use --limit"
            ))?;
        }
        Ok(())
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
