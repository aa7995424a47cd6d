//! Lists, which the ledger gives a page at a time, and tasks laid out under their parents.

use std::collections::{HashMap, HashSet};

use comfy_table::Cell;
use serde::Serialize;
use serde_json::json;
use taskbell_core::task::{Cursor, Filter, StatusFilter};
use taskbell_core::view::status_name;
use taskbell_core::{DeliveryStatus, Error, Result, RuntimeKind, Task, TaskId, UserId, text};

use super::output::{Format, cell, status_cell, unwritable};
use super::{Terminal, words};
use crate::Ledger;
use crate::ops::ListTasks;

/// How many rows a person is shown unless they ask for more.
const TABLE_ROWS: usize = 50;
/// Bytes of JSON that are printed at a time.
const WRITE_SIZE: usize = 64 * 1024;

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

impl ListArgs {
    fn filter(&self, from: Option<Cursor>, wanted: usize) -> Filter {
        Filter {
            runtime: self.runtime,
            status: self.status,
            job: self.job.clone(),
            requester_user_id: self.requester.clone(),
            parent_task_id: self.parent.clone(),
            cursor: from,
            limit: Some(wanted),
            ..Filter::default()
        }
    }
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
        let page = ledger
            .call::<ListTasks>((), self.filter(from, wanted))
            .await?;
        Ok((page.tasks, page.next_cursor))
    }

    async fn page_of_json(
        &self,
        ledger: &Ledger,
        from: Option<Cursor>,
        wanted: usize,
    ) -> Result<Rows<Vec<u8>>> {
        let Ledger::Local(registry) = ledger else {
            return as_json(self.page(ledger, from, wanted).await?);
        };
        let to_json = |task: Task| task.to_json().map_err(unwritable);
        registry
            .tasks()
            .list_as(self.filter(from, wanted), to_json)
            .await
    }

    async fn table(&self, terminal: &Terminal<'_>, mut tasks: Vec<Task>) -> Result<String> {
        if !self.tree {
            return Ok(terminal.task_table(&tasks));
        }
        add_ancestors(terminal.ledger, &mut tasks).await?;
        Ok(terminal.table_of(branches(&tasks)))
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

/// How much of a list to print, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args)]
pub(super) struct Extent {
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

/// Some rows, and where the next ones start if there are more.
pub(super) type Rows<T> = (Vec<T>, Option<Cursor>);

fn as_json<T: Serialize>((rows, next): Rows<T>) -> Result<Rows<Vec<u8>>> {
    let rows = serde_json::Result::from_iter(rows.iter().map(serde_json::to_vec));
    Ok((rows.map_err(unwritable)?, next))
}

/// A query whose rows come newest first.
pub(super) trait Listing {
    type Row: Serialize;
    /// What the rows are, in the plural.
    const NAME: &str;

    /// The members of the JSON object that repeat the query.
    fn echo(&self) -> String;

    /// No more than `wanted` rows.
    async fn page(
        &self,
        ledger: &Ledger,
        from: Option<Cursor>,
        wanted: usize,
    ) -> Result<Rows<Self::Row>>;

    /// The same rows, each as its JSON.
    async fn page_of_json(
        &self,
        ledger: &Ledger,
        from: Option<Cursor>,
        wanted: usize,
    ) -> Result<Rows<Vec<u8>>> {
        as_json(self.page(ledger, from, wanted).await?)
    }

    async fn table(&self, terminal: &Terminal<'_>, rows: Vec<Self::Row>) -> Result<String>;
}

impl Terminal<'_> {
    pub(super) async fn print_list(&mut self, query: &impl Listing, extent: Extent) -> Result<()> {
        if extent.format.json {
            self.stream_json(query, extent.limit).await
        } else {
            self.print_table(query, extent.limit).await
        }
    }

    /// Holds a few pages at most. The brackets close only after the last, so a list that broke off does not parse.
    async fn stream_json<L: Listing>(&mut self, query: &L, limit: Option<usize>) -> Result<()> {
        let (ledger, limit) = (self.ledger, limit.unwrap_or(usize::MAX));
        let mut next = Some(query.page_of_json(ledger, None, limit).await?);
        let mut buffer = format!(r#"{{{},"{}":["#, query.echo(), L::NAME).into_bytes();
        let mut count = 0;
        while let Some((rows, cursor)) = next.filter(|_| !self.out.is_closed()) {
            let left = limit.saturating_sub(count + rows.len());
            let read_ahead = async {
                let cursor = cursor.filter(|_| left > 0)?;
                Some(query.page_of_json(ledger, Some(cursor), left).await)
            };
            // The rows are freed only afterwards: the allocator would make the two threads wait for each other.
            let print = async {
                for row in &rows {
                    buffer.extend_from_slice(if count == 0 { b"\n" } else { b",\n" });
                    buffer.extend_from_slice(row);
                    count += 1;
                    if buffer.len() >= WRITE_SIZE {
                        self.out.bytes(&buffer)?;
                        buffer.clear();
                    }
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

    async fn print_table<L: Listing>(&mut self, query: &L, limit: Option<usize>) -> Result<()> {
        let wanted = limit.unwrap_or(TABLE_ROWS);
        let (mut rows, mut cursor) = query.page(self.ledger, None, wanted).await?;
        while cursor.is_some() && rows.len() < wanted {
            let (more, next) = query.page(self.ledger, cursor, wanted - rows.len()).await?;
            rows.extend(more);
            cursor = next;
        }
        if rows.is_empty() {
            return self.out.line(format_args!("No {}", L::NAME));
        }
        let table = query.table(self, rows).await?;
        self.out.line(table)?;
        if cursor.is_some() && limit.is_none() {
            self.out.line(format_args!(
                "These are the newest {wanted}; for more, use --limit"
            ))?;
        }
        Ok(())
    }
}

/// Each of `tasks` once, with the lines to draw before its title. Roots keep their order, and children come oldest first.
pub fn branches(tasks: &[Task]) -> Vec<(String, &Task)> {
    let listed: HashSet<_> = tasks.iter().map(|task| &task.task_id).collect();
    let mut children: HashMap<&TaskId, Vec<&Task>> = HashMap::new();
    let mut roots = Vec::new();
    for task in tasks {
        match task
            .parent_task_id
            .as_ref()
            .filter(|parent| listed.contains(parent))
        {
            Some(parent) => children.entry(parent).or_default().push(task),
            None => roots.push(task),
        }
    }
    // Imported tasks may form a cycle, which no root leads to.
    let starts = roots.into_iter().chain(tasks).rev();
    let mut unvisited: Vec<_> = starts
        .map(|task| (String::new(), String::new(), task))
        .collect();
    let (mut rows, mut seen) = (Vec::new(), HashSet::new());
    while let Some((branch, indent, task)) = unvisited.pop() {
        if !seen.insert(&task.task_id) {
            continue;
        }
        rows.push((branch, task));
        for (age, child) in children
            .remove(&task.task_id)
            .into_iter()
            .flatten()
            .enumerate()
        {
            let (branch, below) = if age == 0 {
                ("└ ", "  ")
            } else {
                ("├ ", "│ ")
            };
            unvisited.push((
                format!("{indent}{branch}"),
                format!("{indent}{below}"),
                child,
            ));
        }
    }
    rows
}

/// A parent is older than its children, so it is the first to fall outside a limit.
async fn add_ancestors(ledger: &Ledger, tasks: &mut Vec<Task>) -> Result<()> {
    let mut known: HashSet<_> = tasks.iter().map(|task| task.task_id.clone()).collect();
    let mut wanted: Vec<_> = tasks
        .iter()
        .filter_map(|task| task.parent_task_id.clone())
        .collect();
    while let Some(id) = wanted.pop() {
        if !known.insert(id.clone()) {
            continue;
        }
        match ledger.get(id.as_str()).await {
            Ok(parent) => {
                wanted.extend(parent.task.parent_task_id.clone());
                tasks.push(parent.task);
            }
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    tasks.sort_by_key(|task| std::cmp::Reverse(task.created_at));
    Ok(())
}
